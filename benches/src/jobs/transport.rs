//! A reqwest client whose requests go to an in-process mock server. It opens no socket.

use std::io;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use http::Extensions;
use reqwest::{Request, Response, ResponseBuilderExt};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, Error, Middleware, Next};
use retry_with_backoff::transient;

pub trait MockServer: Send + 'static {
    fn handle_request(&mut self, request: &Request) -> MockResponse;
}

pub struct MockResponse {
    latency: Duration,
    outcome: io::Result<http::response::Builder>,
}

impl MockResponse {
    pub fn from_status(status: u16, latency: Duration) -> Self {
        Self { latency, outcome: Ok(http::Response::builder().status(status)) }
    }

    pub fn from_error(kind: io::ErrorKind, latency: Duration) -> Self {
        Self { latency, outcome: Err(kind.into()) }
    }

    /// The server accepts the request and does not respond.
    pub fn hang_request() -> Self {
        Self::from_error(io::ErrorKind::ConnectionReset, Duration::from_hours(1))
    }

    pub fn with_header(self, name: &'static str, value: u32) -> Self {
        Self { outcome: self.outcome.map(|response| response.header(name, value)), ..self }
    }

    pub fn with_retry_after(self, hint: Duration) -> Self {
        self.with_header("retry-after", hint.as_secs_f64().ceil() as u32)
    }
}

struct MockTransport<Server>(Arc<Mutex<Server>>);

#[async_trait::async_trait]
impl<Server: MockServer> Middleware for MockTransport<Server> {
    async fn handle(
        &self,
        request: Request,
        _: &mut Extensions,
        _: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        let mut response = self.0.lock().unwrap().handle_request(&request);
        if let Some(&timeout) = request.timeout()
            && timeout < response.latency
        {
            response = MockResponse::from_error(io::ErrorKind::TimedOut, timeout);
        }
        tokio::time::sleep(response.latency).await;
        let builder = response.outcome.map_err(Error::middleware)?;
        Ok(builder.url(request.url().clone()).body("").unwrap().into())
    }
}

/// Creates a client that passes each request through `middleware`, if any, and then to `server`.
pub fn create_client(
    server: &Arc<Mutex<impl MockServer>>,
    middleware: Option<Arc<dyn Middleware>>,
) -> ClientWithMiddleware {
    static UNUSED_CLIENT: LazyLock<reqwest::Client> = LazyLock::new(reqwest::Client::new);
    let mut builder = ClientBuilder::new(UNUSED_CLIENT.clone());
    if let Some(middleware) = middleware {
        builder = builder.with_arc(middleware);
    }
    builder.with(MockTransport(server.clone())).build()
}

/// Converts a 4xx or 5xx status into an error that keeps the Retry-After hint.
pub fn check_response(result: reqwest_middleware::Result<Response>) -> anyhow::Result<()> {
    match result {
        Ok(response) => Ok(transient::error_for_status(response).map(drop)?),
        // `Error::Middleware` is transparent, so it would hide the `io::Error` from a classifier.
        Err(Error::Middleware(error)) => Err(error),
        Err(error) => Err(error.into()),
    }
}
