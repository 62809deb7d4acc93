//! The getters of `Policy`.

use core::time::Duration;

use super::{Jitter, Policy, Schedule};

/// Each getter returns the value passed to the setter of the same name, or the default.
///
/// ```
/// # use retry_with_backoff::{Policy, Scope, testing};
/// let capped_scope = Scope::new().policy(|policy| policy.retries(policy.get_retries().unwrap_or(2).min(2)));
/// let record_delays = |policy: Policy| testing::record(|| capped_scope.run(|| policy.run(|| None::<()>))).1;
/// assert_eq!(record_delays(Policy::new().retries(9)).len(), 2);
/// assert_eq!(record_delays(Policy::new().retries(0)).len(), 0);
/// ```
impl Policy {
    /// The number of retries, or `None` if it is unlimited.
    pub const fn get_retries(&self) -> Option<u32> {
        self.retries
    }

    /// The initial delay.
    pub const fn get_backoff(&self) -> Duration {
        self.backoff
    }

    /// The multiplier of the exponential schedule.
    pub const fn get_factor(&self) -> f64 {
        self.factor
    }

    /// The backoff schedule.
    pub const fn get_schedule(&self) -> Schedule {
        self.schedule
    }

    /// The maximum computed delay, or `None` if it is derived from `backoff`.
    pub const fn get_max_delay(&self) -> Option<Duration> {
        self.max_delay
    }

    /// The jitter strategy.
    pub const fn get_jitter(&self) -> Jitter {
        self.jitter
    }

    /// The maximum accepted Retry-After hint.
    pub const fn get_max_retry_after(&self) -> Duration {
        self.max_retry_after
    }

    /// The limit on a call's total time.
    pub const fn get_deadline(&self) -> Option<Duration> {
        self.deadline
    }

    /// The limit on the combined retries of a call and its nested calls.
    pub const fn get_total_retries(&self) -> Option<u32> {
        self.total_retries
    }

    /// The minimum duration of an attempt that resets the backoff.
    pub const fn get_reset_after(&self) -> Option<Duration> {
        self.reset_after
    }

    /// The limit on the time since the first failure.
    pub const fn get_retry_for(&self) -> Option<Duration> {
        self.retry_for
    }

    /// Whether the call ignores the limits of enclosing calls and scopes.
    pub const fn get_isolated(&self) -> bool {
        self.isolated
    }
}
