//! The outcome of an attempt, and the decision whether to retry it.

use core::time::Duration;

/// A return type that represents either success or failure.
///
/// ```
/// # use retry_with_backoff::{Outcome, retry_with_backoff};
/// struct ExitCode(i32);
///
/// impl Outcome for ExitCode {
///     type Value = ();
///     type Error = i32;
///     fn as_result(&self) -> Result<&(), &i32> {
///         if self.0 == 0 { Ok(&()) } else { Err(&self.0) }
///     }
/// }
///
/// #[retry_with_backoff(backoff = 0, when = |code| *code == 75)]
/// fn run_command(exit_codes: &mut Vec<i32>) -> ExitCode {
///     ExitCode(exit_codes.remove(0))
/// }
/// assert_eq!(run_command(&mut vec![75, 75, 0]).0, 0);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not implement `Outcome`, so a failed attempt cannot be detected",
    label = "not a `Result` or an `Option`",
    note = "return a `Result` or an `Option`, or implement `Outcome` for this type",
    note = "if the operation returns a future, call `run_async` instead of `run`, and await the result"
)]
pub trait Outcome {
    /// The success type, which is passed to `when_ok`.
    type Value: ?Sized;
    /// The error type, which is passed to `when`.
    type Error: ?Sized;

    /// Returns `Err` if the attempt failed.
    fn as_result(&self) -> Result<&Self::Value, &Self::Error>;
}

impl<T, E> Outcome for Result<T, E> {
    type Value = T;
    type Error = E;

    #[inline]
    fn as_result(&self) -> Result<&T, &E> {
        self.as_ref()
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;
    type Error = ();

    #[inline]
    fn as_result(&self) -> Result<&T, &()> {
        self.as_ref().ok_or(&())
    }
}

/// The return value of `when` or `when_ok`: whether to retry. `true` converts to `Retry`, and `false` to `Stop`.
///
/// ```
/// # use retry_with_backoff::{Decision, retry_with_backoff, testing};
/// # use std::time::Duration;
/// #[retry_with_backoff(retries = 1, jitter = none, when = |hint| Decision::RetryAfter(*hint))]
/// fn send_request() -> Result<(), Duration> {
///     Err(Duration::from_secs(30))
/// }
/// assert_eq!(testing::record(send_request).1, [Duration::from_secs(30)]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Decision {
    /// Return this outcome.
    Stop,
    /// Retry after the computed delay.
    Retry,
    /// The server returned a throttling error. Retry after the computed delay. Repeated throttling errors decrease the
    /// send rate of the calls that share a `Throttle`.
    Throttled,
    /// Retry no sooner than the server's Retry-After hint. A `Throttle` also counts this as a throttling error.
    RetryAfter(Duration),
}

impl Decision {
    #[inline]
    pub(crate) fn hint(self) -> Option<Duration> {
        if let Self::RetryAfter(hint) = self { Some(hint) } else { None }
    }
}

impl From<bool> for Decision {
    #[inline]
    fn from(should_retry: bool) -> Self {
        if should_retry { Self::Retry } else { Self::Stop }
    }
}

/// For a hook that always panics or exits.
impl From<!> for Decision {
    fn from(never: !) -> Self {
        never
    }
}
