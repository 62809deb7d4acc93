//! Runs a script through the middleware. Its outcome types are fixed, so the scripted status is
//! attached to the response or error as a `Payload`.

use std::sync::Arc;

use reqwest::Response;
use reqwest_middleware::{Error, Result};
use retry_with_backoff::{Policy, RetryMiddleware};

use super::script::{Server, ServerResult, Status, classify};
use crate::mock_client::mock_client_with_response;
use crate::support::poll_to_completion;

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{0:?}")]
struct Payload((Status, usize));

fn extract_from_response(response: &Response) -> (Status, usize) {
    response.extensions().get::<Payload>().unwrap().0
}

fn extract_from_error(error: &Error) -> (Status, usize) {
    let Error::Middleware(error) = error else { panic!("{error}") };
    error.downcast_ref::<Payload>().unwrap().0
}

fn to_server_result(outcome: &Result<Response>) -> ServerResult {
    outcome.as_ref().map(extract_from_response).map_err(extract_from_error)
}

fn send(
    server: &Arc<Server>,
    retry: RetryMiddleware,
    handler: fn(&Server) -> ServerResult,
) -> ServerResult {
    let server = Arc::clone(server);
    let build_response =
        |payload| http::Response::builder().extension(Payload(payload)).body("").unwrap().into();
    let client = mock_client_with_response(retry, move |_, _| {
        std::future::ready(
            handler(&server)
                .map(build_response)
                .map_err(|payload| Error::middleware(Payload(payload))),
        )
    });
    to_server_result(&poll_to_completion(client.get("http://localhost/").send()))
}

pub fn run_with_hooks(server: &Arc<Server>) -> ServerResult {
    let [delay_server, retry_server, give_up_server] = [server; 3].map(Arc::clone);
    let retry = RetryMiddleware::new(server.script.policy)
        .budget(Arc::clone(&server.budget))
        .when(|error| classify(&extract_from_error(error)))
        .when_ok(|response| classify(&extract_from_response(response)))
        .delay(move |event| delay_server.delay(event))
        .on_retry(move |event| {
            retry_server.record_retry(to_server_result(event.outcome), event.attempt, event.wait)
        })
        .on_give_up(move |event| {
            give_up_server.record_give_up(
                to_server_result(event.outcome),
                event.attempt,
                event.reason,
            )
        });
    send(server, retry, Server::handle_request)
}

pub fn run_without_hooks(
    server: &Arc<Server>,
    policy: Policy,
    handle_request: fn(&Server) -> ServerResult,
) -> ServerResult {
    send(server, RetryMiddleware::new(policy).when(|_| true), handle_request)
}
