recipe!("permanent_429_errors");

use retry_with_backoff::{HttpError, Policy, Retry, Scope, testing};

use crate::server::serve;

mod error_bodies {
    recipe!("error_bodies");

    /// Disables the recipe's own retries, so that only the caller's `when` applies.
    pub async fn fetch_once(client: &reqwest::Client, url: &str) -> anyhow::Result<String> {
        let scope = super::Scope::new().policy(|policy| policy.retries(0));
        scope.run_async(fetch_text(client, url)).await
    }
}

#[tokio::test]
async fn a_rate_limit_is_retried_and_an_exhausted_billing_quota_is_not() {
    let client = crate::create_client_builder().build().unwrap();
    let url = serve(&[
        "429 Slow\n\r\n{\"error\":{\"type\":\"requests\",\"code\":\"rate_limit_exceeded\"}}",
        "429 Slow\n\r\n{\"error\":{\"type\":\"insufficient_quota\",\"code\":\"insufficient_quota\"}}",
        "200 OK\n\r\n",
    ]);
    let retry = Retry::new(Policy::new()).when(classify_error);
    let call = retry.run_async(|| error_bodies::fetch_once(&client, &url));
    let (result, delays) = testing::record_async(call).await;
    let status = result.unwrap_err().downcast_ref::<HttpError>().unwrap().status();
    assert_eq!((status.as_u16(), delays.len()), (429, 1));
}
