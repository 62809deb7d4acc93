recipe!("retry_after_and_quota_headers");

use std::time::Instant;

use retry_with_backoff::{NotSent, Scope};

use crate::server::serve;

/// The cases share the recipe's `static` throttle, so they run in sequence.
#[tokio::test]
async fn a_hint_or_an_exhausted_quota_pauses_other_calls() {
    let client = crate::create_client_builder().build().unwrap();
    let url = serve(&[
        "200 OK\nx-ratelimit-remaining: 1\r\nx-ratelimit-reset: 3600\r\n\r\n",
        "200 OK\ndate: Sun, 06 Nov 1994 08:49:37 GMT\r\nx-ratelimit-remaining: 0\r\nx-ratelimit-reset: 784111778\r\n\r\n",
        "429 Slow\nretry-after: 60\r\n\r\n",
    ]);
    let fetch_with_deadline = async |deadline| {
        let scope = Scope::new().policy(|policy| policy.retries(0)).deadline(deadline);
        scope.run_async(fetch_text(&client, &url)).await
    };

    // A quota with one request left causes no pause.
    fetch_with_deadline(Duration::from_secs(10)).await.unwrap();
    let start = Instant::now();
    fetch_with_deadline(Duration::from_secs(10)).await.unwrap();

    // That success exhausted the quota for 1 s.
    let error = fetch_with_deadline(Duration::from_secs(10)).await.unwrap_err();
    assert!(error.to_string().contains("429"), "{error}");
    assert!(start.elapsed() >= Duration::from_secs(1), "{:?}", start.elapsed());

    // The adaptive rate alone would send this call before its deadline.
    let error = fetch_with_deadline(Duration::from_millis(200)).await.unwrap_err();
    assert!(error.is::<NotSent>(), "{error}");
}
