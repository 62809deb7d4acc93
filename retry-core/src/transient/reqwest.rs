//! Classifies reqwest's errors and responses.

use super::http_error::HttpError;
use crate::outcome::Decision;

/// Converts a 4xx or 5xx `response` into an [`HttpError`], and returns any other unchanged.
///
/// Use it instead of reqwest's `error_for_status`, which discards the Retry-After hint and includes the URL in its
/// message.
///
/// # Errors
/// If the status is from 400 to 599.
///
/// ```
/// # use retry_with_backoff::transient;
/// let response = http::Response::builder().status(503).body("").unwrap();
/// assert_eq!(transient::error_for_status(response.into()).unwrap_err().status(), 503);
/// ```
pub fn error_for_status(response: reqwest::Response) -> Result<reqwest::Response, HttpError> {
    HttpError::check(response.status(), response.headers()).map(|()| response)
}

/// Whether a reqwest error is transient: a failed DNS lookup, a connection that failed or was lost, a corrupted TLS
/// record, a timeout, or a status that [`http`](super::http()) retries.
///
/// An HTTP/2 GOAWAY from the server counts as a lost connection, unless its code is `INADEQUATE_SECURITY` or
/// `HTTP_1_1_REQUIRED`.
///
/// It does not retry a rejected certificate, a response that is not HTTP, or an error from the request's body stream.
/// Even after a connect error the server may have processed the request, since the error can follow a redirect.
///
/// ```
/// # use retry_with_backoff::transient;
/// let error = reqwest::Client::new().get("not a URL").build().unwrap_err();
/// assert!(!transient::reqwest_error(&error));
/// ```
#[must_use]
pub fn reqwest_error(error: &reqwest::Error) -> bool {
    super::any(error) != Decision::Stop
}

/// Classifies a reqwest `response` by the rules of [`http`](super::http()), for `when_ok`.
///
/// ```
/// # use retry_with_backoff::{Decision, transient};
/// let response = http::Response::builder().status(503).body("").unwrap();
/// assert_eq!(transient::reqwest_response(&response.into()), Decision::Throttled);
/// ```
#[must_use]
pub fn reqwest_response(response: &reqwest::Response) -> Decision {
    super::http(response.status(), response.headers())
}
