//! Without `std` there is no thread-local storage and no clock, so a call inherits nothing.

use core::time::Duration;

use crate::policy::Policy;
use crate::time::Instant;

#[derive(Clone, Default)]
pub(crate) struct RetryContext;

impl RetryContext {
    pub const EMPTY: Self = Self;

    pub fn current() -> Self {
        Self
    }

    pub fn requires_eager_state(_: &Policy) -> bool {
        false
    }

    pub fn is_present() -> bool {
        false
    }

    pub fn apply_to_policy(self, _: &mut Policy) -> Self {
        self
    }

    pub fn without_replay(self) -> Self {
        self
    }

    pub fn should_replay(&self) -> bool {
        false
    }

    pub fn now(&self) -> Instant {
        Instant
    }

    pub fn is_total_retries_exhausted(&self) -> bool {
        false
    }

    pub fn consume_total_retry(&self) -> bool {
        true
    }

    pub fn record_delay(&self, _: Duration) -> bool {
        false
    }

    pub fn next_fixed_seed(&self) -> Option<u64> {
        None
    }
}
