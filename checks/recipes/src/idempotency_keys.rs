recipe!("idempotency_keys");

use retry_with_backoff::{HttpError, testing};

use crate::server::serve;

async fn get_status_and_delays(responses: &[&str]) -> (u16, Vec<u64>) {
    let (client, url) = (crate::create_client_builder().build().unwrap(), serve(responses));
    let (response, delays) = testing::record_async(create_order(&client, &url, "7")).await;
    (
        response.unwrap_err().downcast::<HttpError>().unwrap().status().into(),
        delays.iter().map(|delay| delay.as_secs()).collect(),
    )
}

#[tokio::test]
async fn a_409_to_a_repeated_key_is_retried_and_a_400_is_not() {
    assert_eq!(
        get_status_and_delays(&["", "409 Busy\n\r\n", "400 Bad\n\r\n"]).await,
        (400, vec![1, 2])
    );
}

#[tokio::test]
async fn a_409_honors_retry_after_and_stripe_should_retry() {
    let responses =
        ["409 Busy\nretry-after: 9\r\n\r\n", "409 Taken\nstripe-should-retry: false\r\n\r\n"];
    assert_eq!(get_status_and_delays(&responses).await, (409, vec![9]));
}
