//! Throttle behavior specific to the tower layer and the reqwest middleware.

use super::*;

#[tokio::test(start_paused = true)]
async fn request_throttle_overrides_default_and_not_sent_is_non_retryable() {
    let retry = retry_with_backoff::RetryMiddleware::new(NO_JITTER.deadline(secs(5)));
    let client = mock_client_with_status(
        retry.throttle(create_exhausted_throttle(secs(60))),
        |_, _| async { 200 },
    );
    let request = client.get("http://localhost/").with_extension(Arc::new(Throttle::new()));
    assert_eq!(request.send().await.unwrap().status(), 200);

    let error = client.get("http://localhost/").send().await.unwrap_err();
    assert_eq!(transient::any(&error), Decision::Stop);
    let reqwest_middleware::Error::Middleware(error) = error else { panic!("{error}") };
    let not_sent: NotSent = error.downcast().unwrap();
    assert_eq!(transient::any(&std::io::Error::from(not_sent)), Decision::Stop);
}

#[tokio::test(start_paused = true)]
async fn queued_layer_holds_no_concurrency_permit() {
    use tower::{Service, ServiceBuilder, ServiceExt};
    let limited_service =
        ServiceBuilder::new().concurrency_limit(1).service_fn(async |()| Ok::<(), Failure>(()));
    let mut service = ServiceBuilder::new()
        .layer(create_retry(NO_RETRIES).throttle(create_exhausted_throttle(secs(10))).layer())
        .service(limited_service.clone());
    let queued = service.ready().await.unwrap().call(());
    assert_eq!(limited_service.oneshot(()).now_or_never(), Some(Ok(())));
    assert_eq!(queued.await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn deadline_ends_layer_readiness_wait() {
    use tower::{Layer, ServiceBuilder, ServiceExt};
    let limited_service = ServiceBuilder::new().concurrency_limit(1).service_fn(async |seconds| {
        sleep(secs(seconds)).await;
        Ok::<_, Failure>(seconds)
    });
    let layer = create_retry(NO_JITTER.deadline(secs(15)))
        .throttle(create_exhausted_throttle(secs(10)))
        .layer();
    let (queued, start) = (layer.layer(limited_service.clone()).oneshot(0), Instant::now());
    let queued = queued.map(|result| (result, start.elapsed().as_secs()));
    let expected = (Err(Failure::NotSent(StopReason::Deadline)), 15);
    assert_eq!(tokio::join!(queued, limited_service.oneshot(30)), (expected, Ok(30)));
}

#[tokio::test(start_paused = true)]
async fn quota_holds_after_readiness_wait() {
    use tower::{Layer, ServiceBuilder, ServiceExt};
    let start = Instant::now();
    let limited_service = ServiceBuilder::new().concurrency_limit(1).service_fn(async |seconds| {
        let sent_at = start.elapsed().as_secs();
        sleep(secs(seconds)).await;
        Ok::<_, Failure>(sent_at)
    });
    let throttle = Throttle::at_most(1, secs(1));
    let mut service = create_retry(NO_JITTER).throttle(&throttle).layer().layer(limited_service);
    let mut calls = Vec::new();
    for seconds in [30, 0, 0, 0] {
        calls.push(tower::Service::call(service.ready().await.unwrap(), seconds));
    }
    assert_eq!(join_all(calls).await, [0, 30, 31, 32].map(Ok));
}

#[tokio::test(start_paused = true)]
async fn request_accepts_static_throttle() {
    static HOST_THROTTLE: Throttle = Throttle::at_most(1, secs(60));
    let retry = retry_with_backoff::RetryMiddleware::new(NO_JITTER)
        .throttle(create_exhausted_throttle(Duration::from_hours(1)));
    let (client, start) = (mock_client_with_status(retry, |_, _| async { 200 }), Instant::now());
    for _ in 0..3 {
        client.get("http://localhost/").with_extension(&HOST_THROTTLE).send().await.unwrap();
    }
    assert_eq!(start.elapsed().as_secs(), 120);
}
