recipe!("github_rate_limits");

use retry_with_backoff::testing;

use crate::server::serve;

#[tokio::test]
async fn both_rate_limits_are_retried_and_an_authorization_failure_is_not() {
    let url = serve(&[
        "403 No\ndate: Sun, 06 Nov 1994 08:49:37 GMT\r\nx-ratelimit-remaining: 0\r\nx-ratelimit-reset: 784115377\r\n\r\n",
        "403 No\n\r\n{\"message\":\"You have exceeded a secondary rate limit.\"}",
        "429 Slow\nretry-after: 120\r\n\r\n{\"message\":\"You have exceeded a secondary rate limit.\"}",
        "403 No\n\r\n{\"message\":\"Resource not accessible by integration\"}",
    ]);
    let (outcome, delays) =
        testing::record_async(fetch_text(&crate::create_client_builder().build().unwrap(), &url))
            .await;
    assert!(outcome.unwrap_err().to_string().contains("not accessible"));
    let honors_hint =
        |(delay, hint): (&Duration, u64)| (hint..=hint + hint / 10).contains(&delay.as_secs());
    assert!(
        delays.len() == 3 && delays.iter().zip([3_600, 60, 120]).all(honors_hint),
        "{delays:?}"
    );
}
