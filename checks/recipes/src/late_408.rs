//! tower-http returns 408 after the handler has started.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use reqwest::{Method, StatusCode};
use retry_with_backoff::{Policy, RetryMiddleware, testing};
use tower_http::timeout::TimeoutLayer;

#[tokio::test]
async fn the_middleware_retries_a_get_but_not_a_post() {
    static REQUEST_COUNT: AtomicU32 = AtomicU32::new(0);
    let handle_request = async || {
        REQUEST_COUNT.fetch_add(1, Relaxed);
        std::future::pending::<()>().await
    };
    let timeout =
        TimeoutLayer::with_status_code(StatusCode::REQUEST_TIMEOUT, Duration::from_millis(50));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, axum::Router::new().fallback(handle_request).layer(timeout))
            .into_future(),
    );

    let client =
        reqwest_middleware::ClientBuilder::new(crate::create_client_builder().build().unwrap());
    let client = client.with(RetryMiddleware::new(Policy::new())).build();
    for (method, expected) in [(Method::POST, 1), (Method::GET, 6)] {
        let (response, _) = testing::record_async(client.request(method, &url).send()).await;
        assert_eq!(
            (response.unwrap().status().as_u16(), REQUEST_COUNT.swap(0, Relaxed)),
            (408, expected)
        );
    }
}
