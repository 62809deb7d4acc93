//! `Policy`: the retry settings that are plain data.

#[cfg(feature = "serde")]
mod config;
mod edit;
mod error;
mod getters;
mod jitter;
mod schedule;

use core::fmt;
use core::time::Duration;

use edit::{Limit, UnmodifiedLimits};
pub use error::PolicyError;
pub use jitter::Jitter;
pub(crate) use jitter::{compute_hint_jitter, compute_jitter_range};
pub use schedule::Schedule;

/// The retry limits and the backoff schedule.
///
/// ```
/// # use retry_with_backoff::{Jitter, Policy};
/// # use std::time::Duration;
/// const FAST_POLICY: Policy = Policy::new().retries(2).backoff(Duration::from_millis(1)).jitter(Jitter::Full);
///
/// let mut responses = [Err("busy"), Ok(7)].into_iter();
/// assert_eq!(FAST_POLICY.run(|| responses.next().unwrap()), Ok(7));
/// ```
#[derive(Clone, Copy, PartialEq)]
#[must_use = "a `Policy` does nothing until it runs an operation, and its setters return a new value"]
pub struct Policy {
    /// `None` is unlimited.
    pub(crate) retries: Option<u32>,
    pub(crate) backoff: Duration,
    pub(crate) factor: f64,
    pub(crate) schedule: Schedule,
    /// `None` derives the cap from `backoff`.
    pub(crate) max_delay: Option<Duration>,
    pub(crate) jitter: Jitter,
    pub(crate) max_retry_after: Duration,
    pub(crate) deadline: Option<Duration>,
    pub(crate) total_retries: Option<u32>,
    pub(crate) reset_after: Option<Duration>,
    pub(crate) retry_for: Option<Duration>,
    pub(crate) isolated: bool,
    unmodified_limits: UnmodifiedLimits,
}

impl Policy {
    /// Creates the default policy: five retries, after 1, 2, 4, 8 and 16 s, each plus up to 1 s of jitter.
    ///
    /// ```
    /// # use retry_with_backoff::Policy;
    /// let seconds: Vec<_> = Policy::new().delays().seed(1).map(|delay| delay.as_secs()).collect();
    /// assert_eq!(seconds, [1, 2, 4, 8, 16]);
    /// ```
    pub const fn new() -> Self {
        Self {
            retries: Some(5),
            backoff: Duration::from_secs(1),
            factor: 2.0,
            schedule: Schedule::Exponential,
            max_delay: None,
            jitter: Jitter::Additive,
            max_retry_after: Duration::from_mins(5),
            deadline: None,
            total_retries: None,
            reset_after: None,
            retry_for: None,
            isolated: false,
            unmodified_limits: UnmodifiedLimits::NONE,
        }
    }

    /// Sets the maximum number of retries after the first attempt: 6 allows 7 attempts, and 0 allows one.
    ///
    /// ```
    /// # use retry_with_backoff::Policy;
    /// assert_eq!(Policy::new().retries(6).delays().count(), 6);
    /// ```
    pub const fn retries(mut self, retries: u32) -> Self {
        self.retries = Some(retries);
        self.mark_modified(Limit::Retries)
    }

    /// Retries until the operation succeeds or another limit stops it.
    ///
    /// ```
    /// # use retry_with_backoff::Policy;
    /// assert!(Policy::new().unlimited_retries().delays().nth(1_000).is_some());
    /// ```
    pub const fn unlimited_retries(mut self) -> Self {
        self.retries = None;
        self.mark_modified(Limit::Retries)
    }

    /// Sets the initial delay. A value above [`max_delay`](Self::max_delay) is capped.
    ///
    /// ```
    /// # use retry_with_backoff::{Jitter, Policy};
    /// # use std::time::Duration;
    /// let policy = Policy::new().backoff(Duration::from_millis(50)).jitter(Jitter::None);
    /// assert_eq!(policy.delay(0), Duration::from_millis(50));
    /// ```
    pub const fn backoff(mut self, backoff: Duration) -> Self {
        self.backoff = backoff;
        self
    }

    /// Sets the multiplier between consecutive delays of the exponential schedule. The default is 2.
    ///
    /// # Panics
    /// Panics if `factor` is not finite or is less than 1. In a constant, that is a compile error. Use
    /// [`try_factor`](Self::try_factor) for a value read at run time.
    ///
    /// ```
    /// # use retry_with_backoff::{Jitter, Policy};
    /// assert_eq!(Policy::new().factor(3.0).jitter(Jitter::None).delay(2).as_secs(), 9);
    /// ```
    #[track_caller]
    pub const fn factor(self, factor: f64) -> Self {
        PolicyError::unwrap(self.try_factor(factor))
    }

    /// Like [`factor`](Self::factor), but returns an error if `factor` is invalid.
    ///
    /// ```
    /// # use retry_with_backoff::Policy;
    /// assert!(Policy::new().try_factor(f64::NAN).is_err());
    /// ```
    pub const fn try_factor(mut self, factor: f64) -> Result<Self, PolicyError> {
        if !(factor.is_finite() && factor >= 1.0) {
            return Err(PolicyError {
                field: "factor",
                message: "`factor` must be a finite number of at least 1",
            });
        }
        self.factor = factor;
        Ok(self)
    }

    /// Sets the backoff schedule. [`Schedule`] has an example.
    pub const fn schedule(mut self, schedule: Schedule) -> Self {
        self.schedule = schedule;
        self
    }

    /// Sets the maximum computed delay, including jitter. The default is the greater of 64 s and 64 × `backoff`. Only a
    /// server's Retry-After hint can exceed it.
    ///
    /// ```
    /// # use retry_with_backoff::Policy;
    /// # use std::time::Duration;
    /// let cap = Duration::from_secs(10);
    /// assert!(Policy::new().max_delay(cap).delay(100) <= cap);
    /// ```
    pub const fn max_delay(mut self, max_delay: Duration) -> Self {
        self.max_delay = Some(max_delay);
        self.mark_modified(Limit::MaxDelay)
    }

    /// Sets the jitter strategy. [`Jitter`] has an example.
    pub const fn jitter(mut self, jitter: Jitter) -> Self {
        self.jitter = jitter;
        self
    }

    /// Sets the maximum accepted Retry-After hint. The default is 5 minutes. After a longer hint the call gives up
    /// immediately, or with unlimited retries waits for `max_retry_after`.
    ///
    /// ```
    /// # use retry_with_backoff::{Decision, Policy, Retry, StopReason};
    /// # use std::time::Duration;
    /// let (_, report) = Retry::new(Policy::new().max_retry_after(Duration::from_secs(10)))
    ///     .when(|_| Decision::RetryAfter(Duration::from_secs(11)))
    ///     .run_with_report(|_| Err::<(), _>("busy"));
    /// assert_eq!(report.reason, StopReason::RetryAfterTooLong);
    /// ```
    pub const fn max_retry_after(mut self, max_retry_after: Duration) -> Self {
        self.max_retry_after = max_retry_after;
        self.mark_modified(Limit::MaxRetryAfter)
    }

    /// Limits the total duration of a call, including its attempts. A delay that would end after `deadline` is not
    /// started, but a running attempt is not interrupted. Nested retried calls inherit the deadline.
    ///
    /// ```
    /// # use retry_with_backoff::{Policy, testing};
    /// # use std::time::Duration;
    /// let policy = Policy::new().deadline(Duration::from_secs(6));
    /// let (_, delays) = testing::record(|| policy.run(|| None::<()>));
    /// assert_eq!(delays.len(), 2);
    /// ```
    #[cfg(feature = "std")]
    pub const fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = Some(deadline);
        self.mark_modified(Limit::Deadline)
    }

    /// Limits the combined retries of a call and all of its nested retried calls.
    ///
    /// ```
    /// # use retry_with_backoff::{Policy, testing};
    /// let outer_policy = Policy::new().total_retries(3);
    /// let (_, delays) = testing::record(|| outer_policy.run(|| Policy::new().run(|| None::<()>)));
    /// assert_eq!(delays.len(), 3);
    /// ```
    #[cfg(feature = "std")]
    pub const fn total_retries(mut self, total_retries: u32) -> Self {
        self.total_retries = Some(total_retries);
        self.mark_modified(Limit::TotalRetries)
    }

    /// Resets the retry count and the backoff when an attempt runs for at least `min_uptime` before it fails. Use it
    /// for long-lived connections.
    ///
    /// ```
    /// # use retry_with_backoff::{Jitter, Policy, testing};
    /// # use std::time::Duration;
    /// let policy = Policy::new().retries(2).jitter(Jitter::None).reset_after(Duration::from_secs(60));
    /// let mut uptimes = [0, 0, 3600, 0, 0].map(Duration::from_secs).into_iter();
    /// let (_, delays) = testing::record(|| policy.run(|| {
    ///     testing::advance(uptimes.next()?);
    ///     None::<()>
    /// }));
    /// assert_eq!(delays, [1, 2, 1, 2].map(Duration::from_secs));
    /// ```
    #[cfg(feature = "std")]
    pub const fn reset_after(mut self, min_uptime: Duration) -> Self {
        self.reset_after = Some(min_uptime);
        self
    }

    /// Stops retrying `retry_for` after the first failure, or after the first failure since a reset. Unlike a
    /// [`deadline`](Self::deadline), it is not inherited by nested retried calls.
    ///
    /// ```
    /// # use retry_with_backoff::{Jitter, Policy, testing};
    /// # use std::time::Duration;
    /// let policy = Policy::new().jitter(Jitter::None).retry_for(Duration::from_secs(10));
    /// let (_, delays) = testing::record(|| policy.run(|| None::<()>));
    /// assert_eq!(delays, [1, 2, 4].map(Duration::from_secs));
    /// ```
    #[cfg(feature = "std")]
    pub const fn retry_for(mut self, retry_for: Duration) -> Self {
        self.retry_for = Some(retry_for);
        self.mark_modified(Limit::RetryFor)
    }

    /// Exempts this call and its nested calls from enclosing deadlines, `total_retries` and scopes. Use it for retries
    /// that are part of a protocol, such as following a cluster's redirects.
    ///
    /// ```
    /// # use retry_with_backoff::{Policy, Scope, testing};
    /// let redirect_policy = Policy::new().retries(4).isolated(true);
    /// let (_, delays) = testing::record(|| Scope::new().total_retries(1).run(|| redirect_policy.run(|| None::<()>)));
    /// assert_eq!(delays.len(), 4);
    /// ```
    pub const fn isolated(mut self, isolated: bool) -> Self {
        self.isolated = isolated;
        self
    }

    /// Whether a limit counts from the start of the call, which then needs its state before the first attempt.
    #[inline]
    pub(crate) fn requires_eager_state(&self) -> bool {
        let has_limit = self.deadline.is_some() | self.total_retries.is_some();
        cfg!(feature = "std") && has_limit | self.reset_after.is_some()
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        macro_rules! debug_fields {
            ($($field:ident)*) => {{
                let Self { $($field,)* unmodified_limits: _ } = self;
                f.debug_struct("Policy")$(.field(stringify!($field), $field))*.finish()
            }};
        }
        debug_fields!(retries backoff factor schedule max_delay jitter max_retry_after deadline
            total_retries reset_after retry_for isolated)
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self::new()
    }
}

/// The minimum of two limits, where `None` is unlimited.
#[inline]
pub(crate) fn min_option<T: Ord>(a: Option<T>, b: Option<T>) -> Option<T> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.min(b)),
        (a, b) => a.or(b),
    }
}
