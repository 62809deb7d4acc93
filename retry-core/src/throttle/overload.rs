//! Detects overload: calls arrive faster than permits, so the oldest waiters expire before they get a response.

use std::time::Duration;

/// An overload lasts this many times the queue time of the latest abandoned call, so that the FIFO intervals between
/// overloads waste few permits.
const OVERLOAD_DURATION_FACTOR: u32 = 4;
/// An overload begins when abandonments exceed responses by more than 2, plus 1 for this many waiters.
const WAITERS_PER_ABANDONMENT: usize = 4;

#[derive(Default)]
pub(super) struct OverloadDetector {
    /// Abandonments minus responses, saturating at zero.
    excess_abandonments: usize,
    /// How long the latest abandoned call had waited.
    last_queue_time: Duration,
    overload_ends_at: Duration,
}

impl OverloadDetector {
    pub fn is_overloaded(&self, now: Duration) -> bool {
        now < self.overload_ends_at
    }

    pub fn has_abandonments(&self) -> bool {
        self.excess_abandonments > 0
    }

    /// Abandonments during an overload do not extend it.
    pub fn record_abandonment(&mut self, now: Duration, queue_time: Duration) {
        if !self.is_overloaded(now) {
            self.excess_abandonments += 1;
            self.last_queue_time = queue_time;
        }
    }

    pub fn record_response(&mut self) {
        self.excess_abandonments = self.excess_abandonments.saturating_sub(1);
    }

    /// An overload begins only when a permit is consumed, so the oldest waiter gets at least one permit between two
    /// overloads, and no call starves. Two abandonments are never enough, however small `waiter_count` is.
    pub fn record_permit(
        &mut self,
        now: Duration,
        waiter_count: usize,
        drain_seconds: Option<f64>,
    ) {
        // If the backlog drains in half the time that the abandoned calls had waited, its head is not about to expire.
        if drain_seconds.is_some_and(|seconds| seconds < self.last_queue_time.as_secs_f64() / 2.0) {
            self.excess_abandonments = 0;
        }
        if self.excess_abandonments > 2 + waiter_count / WAITERS_PER_ABANDONMENT {
            let overload_ends_at =
                now.saturating_add(self.last_queue_time.saturating_mul(OVERLOAD_DURATION_FACTOR));
            *self = Self { overload_ends_at, ..Self::default() };
        }
    }
}
