//! Subjects that retry a reqwest request, with a mock transport.

use http::Extensions;
use reqwest::{Method, Request, Response};
use reqwest_middleware::{ClientBuilder, Middleware, Next};
use reqwest_retry::{RetryTransientMiddleware, policies::ExponentialBackoff};
use retry_with_backoff::{Policy, RetryMiddleware};

use super::{Subject, run_async, run_operation};

pub struct MockTransport;

#[async_trait::async_trait]
impl Middleware for MockTransport {
    async fn handle(
        &self,
        request: Request,
        _: &mut Extensions,
        _: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        use reqwest::ResponseBuilderExt;
        let status = if run_operation().is_ok() { 200 } else { 503 };
        // The URL is stored as an extension. A real response also has extensions, for its connection's addresses.
        let response = http::Response::builder().status(status).url(request.url().clone());
        Ok(response.header("content-length", 0).body("").unwrap().into())
    }
}

fn run_calls(
    add_middleware: impl FnOnce(ClientBuilder) -> ClientBuilder,
    call_count: u32,
    failure_count: u32,
) {
    let client =
        add_middleware(ClientBuilder::new(reqwest::Client::new())).with(MockTransport).build();
    let url: reqwest::Url = "http://localhost/items/7".parse().unwrap();
    let send_request = async || {
        let mut request = Request::new(Method::GET, url.clone());
        request.headers_mut().insert("accept", http::HeaderValue::from_static("application/json"));
        let status = client.execute(request).await.unwrap().status();
        if status.is_success() { Ok(7) } else { Err(0) }
    };
    run_async(send_request, false, call_count, failure_count);
}

pub fn list_subjects() -> [Subject; 3] {
    let create_subject = |name, run_calls| Subject {
        group: "middleware",
        name,
        run_calls,
        has_failures: true,
        future_sizes: None,
    };
    [
        create_subject("baseline", |call_count, failure_count| {
            run_calls(|client| client, call_count, failure_count)
        }),
        create_subject("retry_with_backoff", |call_count, failure_count| {
            run_calls(
                |client| client.with(RetryMiddleware::new(Policy::new().retries(6))),
                call_count,
                failure_count,
            );
        }),
        create_subject("reqwest_retry", |call_count, failure_count| {
            let policy = ExponentialBackoff::builder().build_with_max_retries(6);
            run_calls(
                |client| client.with(RetryTransientMiddleware::new_with_policy(policy)),
                call_count,
                failure_count,
            );
        }),
    ]
}
