//! The values that a call passes to its operation, its hooks and its caller.

use core::fmt;
use core::time::Duration;

use crate::outcome::Outcome;

/// Identifies the current attempt to the retried operation.
///
/// ```
/// # use retry_with_backoff::retry_with_backoff;
/// #[retry_with_backoff(retries = 2, backoff = 0, attempt = attempt)]
/// fn get_last_attempt_number() -> Option<u32> {
///     attempt.is_last().then(|| attempt.number())
/// }
/// assert_eq!(get_last_attempt_number(), Some(3));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub(crate) number: u32,
    pub(crate) is_last: bool,
}

impl Attempt {
    /// The number of this attempt, starting at 1. A reset restarts the count.
    pub const fn number(self) -> u32 {
        self.number
    }

    /// Whether a retry limit or a time limit already rules out another attempt. `false` does not guarantee a retry: the
    /// outcome, a budget or cancellation may still end the call.
    pub const fn is_last(self) -> bool {
        self.is_last
    }
}

/// Describes a failed attempt that will be retried, for `on_retry` and `delay`.
///
/// ```
/// # use retry_with_backoff::retry_with_backoff;
/// #[retry_with_backoff(retries = 1, backoff = 0, on_retry = |event| {
///     log.push(format!("{} #{}: {:?}", event.function, event.attempt, event.error()))
/// })]
/// fn ping(log: &mut Vec<String>) -> Result<(), u16> {
///     Err(503)
/// }
/// let mut log = Vec::new();
/// assert_eq!(ping(&mut log), Err(503));
/// assert_eq!(log, ["ping #1: Some(503)"]);
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct RetryEvent<'a, O> {
    /// The name of the retried function.
    pub function: &'static str,
    /// The number of the failed attempt, starting at 1.
    pub attempt: u32,
    /// The return value of that attempt.
    pub outcome: &'a O,
    /// The delay before the next attempt. In the `delay` hook, the computed delay that the hook replaces.
    pub wait: Duration,
    /// The server's Retry-After hint, if `when` or `when_ok` returned one.
    pub hint: Option<Duration>,
}

impl<'a, O: Outcome> RetryEvent<'a, O> {
    /// The error, or `None` if `when_ok` classified a value as retryable.
    pub fn error(&self) -> Option<&'a O::Error> {
        self.outcome.as_result().err()
    }
}

/// Describes a call that ends without success, for `on_give_up`.
///
/// ```
/// # use retry_with_backoff::{StopReason, retry_with_backoff};
/// #[retry_with_backoff(when = |status| *status >= 500, on_give_up = |event| *stop_reason = Some(event.reason))]
/// fn ping(stop_reason: &mut Option<StopReason>) -> Result<(), u16> {
///     Err(404)
/// }
/// let mut stop_reason = None;
/// assert_eq!(ping(&mut stop_reason), Err(404));
/// assert_eq!(stop_reason, Some(StopReason::NotRetryable));
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct GiveUpEvent<'a, O> {
    /// The name of the retried function.
    pub function: &'static str,
    /// The number of the last attempt, starting at 1. It is 0 if a throttle or a circuit breaker stopped the call
    /// before its first attempt.
    pub attempt: u32,
    /// The return value of that attempt.
    pub outcome: &'a O,
    /// Why the call stopped retrying.
    pub reason: StopReason,
}

impl<'a, O: Outcome> GiveUpEvent<'a, O> {
    /// The error, or `None` if `when_ok` classified a value as retryable.
    pub fn error(&self) -> Option<&'a O::Error> {
        self.outcome.as_result().err()
    }
}

/// How many attempts a call made, and why it ended.
///
/// [`Retry::run_with_report`](crate::Retry::run_with_report) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The number of attempts, including the first and those before a reset.
    pub attempts: u32,
    /// The sum of the completed delays.
    pub waited: Duration,
    /// Why the call ended.
    pub reason: StopReason,
}

impl Report {
    pub(crate) const FIRST_ATTEMPT_SUCCESS: Self =
        Self { attempts: 1, waited: Duration::ZERO, reason: StopReason::Succeeded };
}

/// Why a call stopped. `Display` writes the variant's name in snake case.
///
/// ```
/// # use retry_with_backoff::{Policy, Retry, StopReason};
/// let (_, report) = Retry::new(Policy::new().retries(0)).run_with_report(|_| None::<()>);
/// assert_eq!(report.reason, StopReason::RetriesExhausted);
/// assert_eq!(report.reason.to_string(), "retries_exhausted");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StopReason {
    /// The outcome was accepted. Only a [`Report`](crate::Report) carries this reason.
    Succeeded,
    /// `when` classified the error as non-retryable.
    NotRetryable,
    /// The `retries` limit was reached.
    RetriesExhausted,
    /// The `cancel` signal was triggered.
    Cancelled,
    /// The next delay would have ended after the deadline.
    Deadline,
    /// The `total_retries` limit of this call, or of an enclosing call or scope, was reached.
    TotalRetriesExhausted,
    /// The shared budget was exhausted.
    BudgetExhausted,
    /// The server's Retry-After hint exceeded `max_retry_after`.
    RetryAfterTooLong,
    /// The next delay would have ended after `retry_for` had elapsed.
    RetryForElapsed,
    /// `delay` returned `None`.
    DelaysExhausted,
    /// A recursive call of the same function exhausted a limit.
    InnerCallGaveUp,
    /// `on_retry` returned an error, which replaced the outcome.
    OnRetryFailed,
    /// An async hook exceeded `timeout`.
    HookTimedOut,
    /// The circuit breaker was open. It rejected the call, or the call was its probe and failed.
    CircuitOpen,
    /// The call's `cost` exceeded the limit of a quota, so it could never be sent.
    CostExceedsQuota,
}

impl StopReason {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::NotRetryable => "not_retryable",
            Self::RetriesExhausted => "retries_exhausted",
            Self::Cancelled => "cancelled",
            Self::Deadline => "deadline",
            Self::TotalRetriesExhausted => "total_retries_exhausted",
            Self::BudgetExhausted => "budget_exhausted",
            Self::RetryAfterTooLong => "retry_after_too_long",
            Self::RetryForElapsed => "retry_for_elapsed",
            Self::DelaysExhausted => "delays_exhausted",
            Self::InnerCallGaveUp => "inner_call_gave_up",
            Self::OnRetryFailed => "on_retry_failed",
            Self::HookTimedOut => "hook_timed_out",
            Self::CircuitOpen => "circuit_open",
            Self::CostExceedsQuota => "cost_exceeds_quota",
        }
    }

    /// Whether giving up for this reason after a failed attempt counts against a circuit breaker. A recursive call is
    /// counted once, at the level that exhausted its limit.
    #[cfg(feature = "std")]
    pub(crate) fn is_dependency_failure(self) -> bool {
        !matches!(
            self,
            Self::Cancelled | Self::InnerCallGaveUp | Self::CircuitOpen | Self::CostExceedsQuota
        )
    }

    /// Whether a limit ended the call, as opposed to the outcome or a hook.
    pub(crate) fn is_limit(self) -> bool {
        !matches!(
            self,
            Self::Succeeded | Self::NotRetryable | Self::OnRetryFailed | Self::HookTimedOut
        )
    }
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl core::error::Error for StopReason {}
