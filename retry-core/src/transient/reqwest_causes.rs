//! Classifies the error types of reqwest, hyper and h2.

use super::cause::{DynError, downcast};
use super::codes::classify_http_status;
use crate::outcome::Decision;

/// The decision for one cause, if it comes from reqwest or its transport.
pub(super) fn classify_by_type(error: &DynError) -> Option<Decision> {
    let Some(error) = downcast::<reqwest::Error>(error) else {
        return classify_transport_error(error).map(Decision::from);
    };
    // Browsers do not expose why a request failed.
    let is_opaque = cfg!(target_family = "wasm") && error.is_request();
    let status_decision = error.status().map(|status| classify_http_status(status.as_u16()));
    status_decision.or(is_opaque.then_some(Decision::Retry))
}

#[cfg(all(target_family = "wasm", target_os = "unknown"))]
fn classify_transport_error(_: &DynError) -> Option<bool> {
    None
}

#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
fn classify_transport_error(error: &DynError) -> Option<bool> {
    if let Some(error) = error.downcast_ref::<hyper::Error>() {
        let is_connection_lost =
            error.is_incomplete_message() || error.is_canceled() || error.is_closed();
        if error.is_user() || error.is_parse() {
            return Some(false);
        }
        return (is_connection_lost || error.is_timeout()).then_some(true);
    }
    if let Some(error) = error.downcast_ref::<h2::Error>() {
        use h2::Reason;
        const TRANSIENT_RESET_REASONS: [Reason; 5] = [
            Reason::NO_ERROR,
            Reason::INTERNAL_ERROR,
            Reason::REFUSED_STREAM,
            Reason::CANCEL,
            Reason::ENHANCE_YOUR_CALM,
        ];
        if let Some(error) = error.get_io() {
            // h2 keeps only the kind and the message of an I/O error, so any other kind is classified by its message.
            return super::cause::is_transient(error).then_some(true);
        }
        // A GOAWAY ends one connection, and a retry opens another. These reasons reject the client's configuration,
        // so they apply to the new connection too.
        const PERMANENT_GOAWAY_REASONS: [Reason; 2] =
            [Reason::INADEQUATE_SECURITY, Reason::HTTP_1_1_REQUIRED];
        let is_transient_reason = |reason| {
            if error.is_go_away() {
                !PERMANENT_GOAWAY_REASONS.contains(&reason)
            } else {
                TRANSIENT_RESET_REASONS.contains(&reason)
            }
        };
        return Some(error.is_remote() && error.reason().is_some_and(is_transient_reason));
    }
    None
}
