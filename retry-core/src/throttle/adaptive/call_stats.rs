//! The adaptive limiter's state for one call.

use std::time::Duration;

/// A repeatedly throttled call may be a large request under a token-based limit. Its permit cost grows by this factor
/// with each throttling error, which reserves capacity for 15 times the usual size by the sixth attempt.
const PERMIT_COST_GROWTH: f64 = 2.5;

/// Reset when an attempt ends in anything but a throttling error.
#[derive(Default)]
pub(crate) struct CallStats {
    /// `None` if the current attempt was sent before adaptive limiting began.
    pub(super) sent_at: Option<Duration>,
    throttled_count: u32,
}

pub(super) struct ThrottlingError {
    pub received_at: Duration,
    /// `None` if the attempt was sent before adaptive limiting began.
    pub sent_at: Option<Duration>,
    /// The server's Retry-After hint.
    pub hint: Option<Duration>,
    /// Whether this is the call's first throttling error. Later ones are weaker evidence, since the request may be
    /// permanently throttled.
    pub is_first_for_call: bool,
}

impl CallStats {
    pub fn was_throttled(&self) -> bool {
        self.throttled_count > 0
    }

    /// The cost of the next attempt in permits: 1 at first, and growing from the third attempt to the sixth.
    pub(super) fn permit_cost(&self) -> f64 {
        let exponent = self.throttled_count.checked_sub(2);
        1.0 + exponent.map_or(0.0, |exponent| PERMIT_COST_GROWTH.powi(exponent.min(3) as i32))
    }

    pub(super) fn record_sent(&mut self, now: Duration) {
        self.sent_at = Some(now);
    }

    pub(super) fn record_throttled(
        &mut self,
        now: Duration,
        hint: Option<Duration>,
    ) -> ThrottlingError {
        let is_first_for_call = !self.was_throttled();
        self.throttled_count = self.throttled_count.saturating_add(1);
        ThrottlingError { received_at: now, sent_at: self.sent_at.take(), hint, is_first_for_call }
    }
}

impl ThrottlingError {
    pub fn hint_expires_at(&self) -> Duration {
        self.received_at.saturating_add(self.hint.unwrap_or_default())
    }
}
