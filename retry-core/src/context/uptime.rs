//! Measures an attempt's uptime for `reset_after`: its duration minus the time that nested retried calls spent in
//! failed attempts and delays.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::sync::lock;
use crate::time::Instant;

/// The total time during which at least one nested call was in a failed attempt or a delay.
pub(crate) struct Downtime(Mutex<DowntimeState>);

struct DowntimeState {
    total: Duration,
    /// The end of the latest interval included in `total`.
    counted_until: Instant,
}

impl DowntimeState {
    /// Returns the downtime up to `now`, excluding the remainder of delays in progress.
    fn total_at(&self, now: Instant) -> Duration {
        self.total.saturating_sub(self.counted_until.saturating_duration_since(now))
    }
}

impl Downtime {
    pub fn new(now: Instant) -> Arc<Self> {
        Arc::new(Self(Mutex::new(DowntimeState { total: Duration::ZERO, counted_until: now })))
    }
}

/// Measures the interval since `started_at` against a shared [`Downtime`].
pub(crate) struct UptimeTimer {
    downtime: Arc<Downtime>,
    started_at: Instant,
    initial_downtime: Duration,
}

impl UptimeTimer {
    pub fn new(downtime: &Arc<Downtime>, started_at: Instant) -> Self {
        let initial_downtime = lock(&downtime.0).total_at(started_at);
        Self { downtime: Arc::clone(downtime), started_at, initial_downtime }
    }

    pub fn restart(&mut self, now: Instant) {
        *self = Self::new(&self.downtime, now);
    }

    /// Restarts the timer and discards the remainder of any delay, since nested calls ended with the previous attempt.
    pub fn record_attempt_start(&mut self, now: Instant) {
        self.restart(now);
        *lock(&self.downtime.0) =
            DowntimeState { total: self.initial_downtime, counted_until: now };
    }

    /// Records the interval from `started_at` to `now + delay` as downtime. Overlapping intervals are counted once.
    pub fn record_downtime(&self, now: Instant, delay: Duration) {
        let end = now.checked_add(delay).unwrap_or(now);
        let state = &mut *lock(&self.downtime.0);
        let total_from_start =
            self.initial_downtime.saturating_add(end.saturating_duration_since(self.started_at));
        let total_from_last_end = state.total.saturating_add(
            end.saturating_duration_since(self.started_at.max(state.counted_until)),
        );
        *state = DowntimeState {
            total: total_from_start.max(total_from_last_end),
            counted_until: end.max(state.counted_until),
        };
    }

    /// Returns the time since `started_at` minus the downtime in that interval.
    pub fn uptime(&self, now: Instant) -> Duration {
        let downtime = lock(&self.downtime.0).total_at(now).saturating_sub(self.initial_downtime);
        now.saturating_duration_since(self.started_at).saturating_sub(downtime)
    }
}
