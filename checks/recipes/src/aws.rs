recipe!("aws_sdk");

use aws_sdk_sqs::config::{BehaviorVersion, Credentials, Region, retry::RetryConfig};
use retry_with_backoff::{Cancel, NotSent, Policy, Retry, testing};

use crate::server::{reserve_closed_port, serve};

/// Uses static credentials and a fixed region, so the client contacts only `url`.
fn create_client(url: &str) -> Client {
    let config = aws_sdk_sqs::Config::builder()
        .behavior_version(BehaviorVersion::latest())
        .http_client(aws_smithy_http_client::Builder::new().build_http())
        .credentials_provider(Credentials::new("id", "secret", None, None, "tests"))
        .region(Region::new("us-east-1"))
        .retry_config(RetryConfig::disabled())
        .endpoint_url(url);
    Client::from_conf(config.build())
}

#[tokio::test]
async fn throttling_error_status_500_and_connection_loss_are_retried() {
    let url = serve(&[
        "400 Bad\nx-amz-retry-after: 30000\r\n\r\n{\"__type\":\"ThrottlingException\"}",
        "500 Down\n\r\n{}",
        "",
        "200 OK\ncontent-length: 99\r\n\r\n{",
        "200 OK\n\r\n{\"QueueUrl\":\"found\"}",
    ]);
    let (output, delays) = testing::record_async(find_queue(&create_client(&url), "jobs")).await;
    assert_eq!((output.unwrap().as_deref(), delays.len()), (Some("found"), 4));
    assert!(delays[0] >= Duration::from_secs(30));
}

#[tokio::test]
async fn only_throttling_errors_are_classified_as_throttled() {
    for (response, expected) in [
        ("400 Bad\n\r\n{\"__type\":\"ThrottlingException\"}", Decision::Throttled),
        ("403 No\n\r\n{\"__type\":\"RequestTimeTooSkewed\"}", Decision::Retry),
        ("400 Bad\n\r\n{\"__type\":\"ExpiredTokenException\"}", Decision::Retry),
        ("429 Slow\n\r\n{}", Decision::Throttled),
        ("503 Slow\n\r\n{}", Decision::Throttled),
        ("502 Down\n\r\n{}", Decision::Retry),
    ] {
        let request = create_client(&serve(&[response])).get_queue_url().queue_name("jobs");
        assert_eq!(classify_error(&request.send().await.unwrap_err()), expected);
    }
}

#[tokio::test]
async fn a_refused_connection_is_retried_and_access_denied_is_not() {
    let (_socket, closed_url) = reserve_closed_port();
    let denied_url = serve(&["400 Bad\n\r\n{\"__type\":\"AccessDenied\"}"]);
    for (url, expected_retries) in [(closed_url, 5), (denied_url, 0)] {
        assert_eq!(
            testing::record_async(find_queue(&create_client(&url), "jobs")).await.1.len(),
            expected_retries
        );
    }
}

#[tokio::test]
async fn a_signature_error_is_retried_only_with_clock_skew() {
    for code in [
        "InvalidSignatureException",
        "SignatureDoesNotMatch",
        "AuthFailure",
        "AccessDeniedException",
    ] {
        for (skew_seconds, expected) in
            [(60, Decision::Stop), (600, Decision::Retry), (-600, Decision::Retry)]
        {
            let date = DateTime::from_secs(DateTime::from(SystemTime::now()).secs() + skew_seconds);
            let date = date.fmt(Format::HttpDate).unwrap();
            let response = format!("403 No\ndate: {date}\r\n\r\n{{\"__type\":\"{code}\"}}");
            let request = create_client(&serve(&[&response])).get_queue_url().queue_name("jobs");
            assert_eq!(
                classify_error(&request.send().await.unwrap_err()),
                expected,
                "{code}, {skew_seconds}"
            );
        }
    }
}

#[tokio::test]
async fn an_unsent_request_is_a_construction_failure() {
    let client = create_client(&serve(&["200 OK\n\r\n{\"QueueUrl\":\"found\"}"]));
    let shutdown = Cancel::new();
    shutdown.cancel();
    let retry = Retry::new(Policy::new()).when(classify_error).throttle(&SQS).cancel(&shutdown);
    let call = retry
        .wrap_error(SdkError::construction_failure)
        .run_async(|| client.get_queue_url().queue_name("jobs").send());
    let error = call.await.unwrap_err();
    std::assert_matches!(error, SdkError::ConstructionFailure(_));
    let source = error.into_source().unwrap().downcast::<std::io::Error>().unwrap();
    assert!(source.downcast::<NotSent>().is_ok());
}

#[tokio::test]
async fn a_timeout_is_wrapped_and_retried() {
    #[retry_with_backoff(retries = 1, backoff = 0, when = classify_error, timeout = "20ms", wrap_error = SdkError::timeout_error)]
    async fn get_queue_url(
        client: &Client,
        attempt_count: &mut u32,
    ) -> Result<(), SdkError<GetQueueUrlError>> {
        *attempt_count += 1;
        client.get_queue_url().queue_name("jobs").send().await.map(drop)
    }
    let unresponsive_server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let client = create_client(&format!("http://{}", unresponsive_server.local_addr().unwrap()));
    let mut attempt_count = 0;
    std::assert_matches!(
        get_queue_url(&client, &mut attempt_count).await,
        Err(SdkError::TimeoutError(_))
    );
    assert_eq!(attempt_count, 2);
}
