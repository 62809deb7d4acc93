use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use http::Extensions;
use reqwest::{Client, Request, Response, StatusCode};
use reqwest_middleware::{ClientBuilder, Middleware, Next};
use retry_with_backoff::{
    Policy, Report, RetryMiddleware, Throttle, retry_with_backoff, transient,
};

use crate::read_env_var;

/// The `Retry-After` value in `nginx.conf`.
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// `max_delay` is far below `RETRY_AFTER`, so only the header can cause a delay of one second.
#[retry_with_backoff(
    retries = 20, backoff = "10ms", max_delay = "100ms",
    when = transient::reqwest_error, when_ok = transient::reqwest_response,
)]
async fn send_get(
    client: &Client,
    url: &str,
    exchanges: &mut Vec<Exchange>,
) -> reqwest::Result<Response> {
    let sent_at = Instant::now();
    let response = client.get(url).send().await?;
    exchanges.push(Exchange { sent_at, received_at: Instant::now(), status: response.status() });
    Ok(response)
}

struct Exchange {
    sent_at: Instant,
    received_at: Instant,
    status: StatusCode,
}

async fn record_attribute_exchanges(path: &str) -> Vec<Exchange> {
    let (client, mut exchanges) = (Client::builder().no_proxy().build().unwrap(), Vec::new());
    send_get(&client, &(read_env_var("NGINX_URL") + path), &mut exchanges).await.unwrap();
    exchanges
}

/// Middleware that records every request-response exchange.
#[derive(Default)]
struct Recorder(Mutex<Vec<Exchange>>);

#[async_trait::async_trait]
impl Middleware for Recorder {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        let sent_at = Instant::now();
        let response = next.run(request, extensions).await?;
        self.0.lock().unwrap().push(Exchange {
            sent_at,
            received_at: Instant::now(),
            status: response.status(),
        });
        Ok(response)
    }
}

async fn record_middleware_exchanges() -> Vec<Exchange> {
    let policy = Policy::new().retries(20).backoff(RETRY_AFTER / 100).max_delay(RETRY_AFTER / 10);
    let (client, recorder) =
        (Client::builder().no_proxy().build().unwrap(), Arc::<Recorder>::default());
    let client =
        ClientBuilder::new(client).with(RetryMiddleware::new(policy)).with_arc(recorder.clone());
    client.build().get(read_env_var("NGINX_URL") + "/middleware").send().await.unwrap();
    std::mem::take(&mut recorder.0.lock().unwrap())
}

async fn assert_clients_honor_retry_after<F: Future<Output = Vec<Exchange>> + Send + 'static>(
    run_client: fn() -> F,
) {
    let tasks: Vec<_> = (0..50).map(|_| tokio::spawn(run_client())).collect();
    let mut retry_count = 0;
    for task in tasks {
        let exchanges = task.await.unwrap();
        assert_eq!(exchanges.last().unwrap().status, StatusCode::OK);
        for [previous, next] in exchanges.array_windows() {
            assert_eq!(previous.status, StatusCode::TOO_MANY_REQUESTS);
            assert!(next.sent_at - previous.received_at >= RETRY_AFTER);
            retry_count += 1;
        }
    }
    println!("50 calls took {retry_count} retries");
    assert!(retry_count > 0, "nginx throttled no request");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "requires nginx"]
async fn attribute_clients_honor_retry_after_and_succeed() {
    assert_clients_honor_retry_after(|| record_attribute_exchanges("/limited")).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "requires nginx"]
async fn middleware_clients_honor_retry_after_and_succeed() {
    assert_clients_honor_retry_after(record_middleware_exchanges).await;
}

#[tokio::test]
#[ignore = "requires nginx"]
async fn status_404_is_not_retried() {
    let exchanges = record_attribute_exchanges("/missing").await;
    let statuses: Vec<_> = exchanges.iter().map(|exchange| exchange.status).collect();
    assert_eq!(statuses, [StatusCode::NOT_FOUND]);
}

#[tokio::test]
#[ignore = "requires nginx"]
async fn throttle_prevents_failures_on_429_without_retry_after() {
    assert_all_calls_succeed_with_throttle("no-hint").await;
}

#[tokio::test]
#[ignore = "requires nginx"]
async fn throttle_prevents_failures_on_503_without_retry_after() {
    assert_all_calls_succeed_with_throttle("default-status").await;
}

async fn assert_all_calls_succeed_with_throttle(path: &str) {
    let retry = RetryMiddleware::new(Policy::new()).throttle(Arc::new(Throttle::new()));
    let client =
        ClientBuilder::new(Client::builder().no_proxy().build().unwrap()).with(retry).build();
    let url = format!("http://127.0.0.1:{}/{path}", read_env_var("NGINX_HINTLESS_PORT"));
    let run_worker = async || {
        let mut throttling_errors = 0;
        for _ in 0..5 {
            let response = client.get(&url).send().await.unwrap();
            assert_eq!(response.status(), StatusCode::OK);
            throttling_errors += response.extensions().get::<Report>().unwrap().attempts - 1;
        }
        throttling_errors
    };
    let start = Instant::now();
    let throttling_errors: u32 =
        futures::future::join_all((0..300).map(|_| run_worker())).await.iter().sum();
    println!(
        "{path}: 1,500 calls took {:.1?} and {throttling_errors} throttling errors",
        start.elapsed()
    );
    assert!((1..600).contains(&throttling_errors));
}
