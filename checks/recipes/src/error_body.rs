recipe!("error_bodies");

use retry_with_backoff::testing;

use crate::server::serve;

#[tokio::test]
async fn the_last_body_is_kept_and_the_status_is_still_classified() {
    let client = crate::create_client_builder().build().unwrap();
    let url = serve(&[
        "429 Slow\nretry-after: 30\r\n\r\nlater",
        "503 Down\n\r\n",
        "400 Bad\n\r\nno such field",
    ]);
    let (result, delays) = testing::record_async(fetch_text(&client, &url)).await;
    let error = result.unwrap_err();
    assert_eq!(
        (error.to_string().as_str(), delays.len(), delays[0].as_secs() >= 30),
        ("response body: no such field", 2, true)
    );
    assert_eq!(error.downcast_ref::<HttpError>().unwrap().status(), 400);

    let truncated_url = serve(&["404 Gone\ncontent-length: 9\r\n\r\nabc"]);
    assert_eq!(testing::record_async(fetch_text(&client, &truncated_url)).await.1.len(), 0);
}
