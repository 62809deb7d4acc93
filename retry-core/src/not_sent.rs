//! The error of a call that stopped before its first attempt.

use std::{fmt, io};

use crate::event::StopReason;

/// The error of a call that stopped before its first attempt, because of its [`Throttle`](crate::Throttle) or its
/// [`CircuitBreaker`](crate::CircuitBreaker). The call had no side effects.
///
/// ```
/// # use retry_with_backoff::{Decision, NotSent, StopReason, Throttle, retry_with_backoff};
/// # use std::time::Duration;
/// static HOURLY: Throttle = Throttle::at_most(1, Duration::from_secs(3600));
///
/// #[retry_with_backoff(throttle = &HOURLY, deadline = "10ms", when = |_| Decision::Throttled)]
/// fn post() -> Result<(), NotSent> {
///     Ok(())
/// }
/// assert_eq!(post(), Ok(()));
/// assert_eq!(post().unwrap_err().reason(), StopReason::Deadline);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NotSent {
    pub(crate) reason: StopReason,
}

impl NotSent {
    /// [`Cancelled`](StopReason::Cancelled), [`Deadline`](StopReason::Deadline),
    /// [`CircuitOpen`](StopReason::CircuitOpen) or [`CostExceedsQuota`](StopReason::CostExceedsQuota). [`NotSent`] has
    /// an example.
    pub const fn reason(self) -> StopReason {
        self.reason
    }
}

impl fmt::Display for NotSent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.reason {
            StopReason::Cancelled => {
                "request not sent: the call was cancelled while waiting for a throttle permit"
            }
            StopReason::CircuitOpen => "request not sent: the circuit breaker is open",
            StopReason::CostExceedsQuota => "request not sent: its `cost` exceeds the limit of a quota, so split the request or raise the quota",
            _ => "request not sent: the deadline expired while waiting for a throttle permit",
        })
    }
}

impl std::error::Error for NotSent {}

/// The kind is `Other`. `TimedOut` would be classified as retryable, and would suggest that the request was sent.
impl From<NotSent> for io::Error {
    fn from(not_sent: NotSent) -> Self {
        Self::other(not_sent)
    }
}

#[cfg(feature = "reqwest-middleware")]
impl From<NotSent> for reqwest_middleware::Error {
    fn from(not_sent: NotSent) -> Self {
        Self::middleware(not_sent)
    }
}
