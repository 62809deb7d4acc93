//! An HTTP error type that preserves the server's Retry-After hint.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use http::{HeaderMap, StatusCode};

use crate::outcome::Decision;

/// The error for a 4xx or 5xx response, from any HTTP client.
///
/// It stores the status and the server's Retry-After hint, and never a URL, a header or a body.
/// [`transient::any`](crate::transient::any) finds it in a chain of causes, even through `#[error(transparent)]`.
///
/// ```
/// # use retry_with_backoff::{Decision, HttpError, transient};
/// # use http::{HeaderMap, StatusCode, header::RETRY_AFTER};
/// # use std::time::Duration;
/// let headers = HeaderMap::from_iter([(RETRY_AFTER, 3.into())]);
/// assert_eq!(HttpError::check(StatusCode::OK, &headers), Ok(()));
///
/// let error = HttpError::check(StatusCode::TOO_MANY_REQUESTS, &headers).unwrap_err();
/// assert_eq!(error.to_string(), "HTTP status 429 Too Many Requests");
/// assert_eq!((error.status().as_u16(), error.hint()), (429, Some(Duration::from_secs(3))));
/// assert_eq!(transient::any(&error), Decision::RetryAfter(Duration::from_secs(3)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HttpError {
    status: StatusCode,
    retry_info: RetryInfo,
}

impl HttpError {
    /// Converts a 4xx or 5xx `status` into an error. [`HttpError`] has an example.
    ///
    /// # Errors
    /// If the status is from 400 to 599.
    pub fn check(status: StatusCode, headers: &HeaderMap) -> Result<(), Self> {
        if !status.is_client_error() && !status.is_server_error() {
            return Ok(());
        }
        let retry_info = RetryInfo {
            decision: super::http(status, headers),
            hint: super::http::parse_hint(status, headers),
        };
        Err(Self { status, retry_info })
    }

    /// The response's status.
    pub fn status(&self) -> StatusCode {
        self.status
    }

    /// The retry delay that the server requested, if any.
    pub fn hint(&self) -> Option<Duration> {
        self.retry_info.hint
    }
}

impl fmt::Display for HttpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HTTP status {}", self.status.as_u16())?;
        if let Some(reason) = self.status.canonical_reason() {
            write!(f, " {reason}")?;
        }
        Ok(())
    }
}

impl Error for HttpError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        let RetryInfo { decision, hint } = self.retry_info;
        (decision != Decision::Stop || hint.is_some()).then_some(&self.retry_info)
    }
}

/// The source of an `HttpError` that is retryable or has a hint. A transparent wrapper hides an error's type but not
/// its source's, so the classifiers downcast to this type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RetryInfo {
    pub decision: Decision,
    hint: Option<Duration>,
}

impl fmt::Display for RetryInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.hint {
            Some(hint) => write!(f, "the server requested a retry delay of {hint:?}"),
            None => f.write_str("the failure may be temporary"),
        }
    }
}

impl Error for RetryInfo {}
