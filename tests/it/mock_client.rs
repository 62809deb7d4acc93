//! A reqwest client with a retry middleware and a mock transport.

use futures::FutureExt;
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, Middleware, Next, Result};

use crate::server::client;

/// Returns a client that sends requests through `retry` to `handler`, which returns the status
/// code.
pub fn mock_client_with_status<F: Future<Output = u16> + Send>(
    retry: impl Middleware,
    handler: impl Fn(&reqwest::Request, &http::Extensions) -> F + Send + Sync + 'static,
) -> ClientWithMiddleware {
    let build_response =
        |status| Ok(http::Response::builder().status(status).body("").unwrap().into());
    mock_client_with_response(retry, move |request, extensions| {
        handler(request, extensions).map(build_response)
    })
}

/// Like `mock_client_with_status`, but `handler` returns the response or error.
pub fn mock_client_with_response<F: Future<Output = Result<reqwest::Response>> + Send>(
    retry: impl Middleware,
    handler: impl Fn(&reqwest::Request, &http::Extensions) -> F + Send + Sync + 'static,
) -> ClientWithMiddleware {
    static CLIENT: std::sync::LazyLock<reqwest::Client> = std::sync::LazyLock::new(client);
    struct MockTransport<H>(H);
    #[async_trait::async_trait]
    impl<H, F> Middleware for MockTransport<H>
    where
        H: Fn(&reqwest::Request, &http::Extensions) -> F + Send + Sync + 'static,
        F: Future<Output = Result<reqwest::Response>> + Send,
    {
        async fn handle(
            &self,
            request: reqwest::Request,
            extensions: &mut http::Extensions,
            _: Next<'_>,
        ) -> Result<reqwest::Response> {
            self.0(&request, extensions).await
        }
    }
    ClientBuilder::new(CLIENT.clone()).with(retry).with(MockTransport(handler)).build()
}
