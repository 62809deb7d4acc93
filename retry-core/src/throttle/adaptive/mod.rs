//! Adaptive rate limiting: derives the send rate from throttling errors. It reads no clock; times are arguments.
//!
//! 1. No rate is set until throttling errors cluster into a congestion event (`congestion`).
//! 2. A congestion event decreases the send rate to the rate that the server was accepting (`sample`).
//! 3. Attempts are then sent one at a time, at growing intervals, until one succeeds (`prober`).
//! 4. The send rate grows cubically until the next congestion event (`estimate`).
//! 5. If decreases do not reduce the errors, or no probe succeeds, adaptive limiting is suspended (`suspension`).
//!
//! `controller` combines steps 1 to 4, and this module switches between limiting and suspension. The constants were
//! tuned on seeded workloads like those in `tests/simulation`.

mod call_stats;
mod congestion;
mod controller;
mod estimate;
mod prober;
mod sample;
mod suspension;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub(crate) use call_stats::CallStats;
use controller::{RateController, Transition};
use suspension::Suspension;

/// The adaptive rate expires when no attempt has been throttled or delayed for this long. Most rate limits use a window
/// of a minute or less, so the server's state has expired too.
const IDLE_TIMEOUT: Duration = Duration::from_mins(1);

pub(super) struct AdaptiveLimiter {
    /// Stays in its initial state during a suspension, and so delays no call.
    controller: RateController,
    suspension: Option<Suspension>,
    expires_at: Duration,
}

impl AdaptiveLimiter {
    pub fn new(now: Duration) -> Self {
        Self { controller: RateController::new(now), suspension: None, expires_at: now }
    }

    pub fn has_expired(&self, now: Duration) -> bool {
        now >= self.expires_at
    }

    /// Whether no probe has succeeded since the latest congestion event.
    pub fn is_congested(&self) -> bool {
        self.controller.is_congested()
    }

    /// How many permits could be consumed at `now`.
    pub fn count_available_permits(&self, now: Duration) -> usize {
        self.controller.count_available_permits(now)
    }

    /// The send rate in attempts per second. `None` before the first congestion event, and during a suspension.
    pub fn rate(&self) -> Option<f64> {
        self.controller.rate()
    }

    /// The earliest time at which the call with these `stats` may send an attempt.
    pub fn next_permit_at(&self, stats: &CallStats) -> Duration {
        self.controller.next_permit_at(stats)
    }

    pub fn consume_permit(&mut self, now: Duration, stats: &mut CallStats, has_waited: bool) {
        stats.record_sent(now);
        match &mut self.suspension {
            Some(suspension) => suspension.record_sent(stats),
            None => self.controller.consume_permit(now, stats, has_waited),
        }
        if has_waited && self.rate().is_some() && !self.is_congested() {
            self.extend_expiry(now);
        }
    }

    pub fn record_accepted(&mut self, now: Duration, stats: &CallStats) {
        match &mut self.suspension {
            Some(suspension) => suspension.record_accepted(),
            None => self.controller.record_accepted(now, stats),
        }
    }

    /// Returns whether the error decreased the send rate.
    pub fn record_throttled(
        &mut self,
        now: Duration,
        stats: &mut CallStats,
        hint: Option<Duration>,
    ) -> bool {
        let error = stats.record_throttled(now, hint);
        self.extend_expiry(error.hint_expires_at());
        if let Some(suspension) = &mut self.suspension {
            if suspension.record_throttled(&error) {
                self.controller = RateController::new(now);
                self.suspension = None;
            }
            return false;
        }
        match self.controller.record_throttled(&error) {
            Transition::Unchanged => false,
            Transition::Decrease => true,
            Transition::Suspend(suspension) => {
                self.controller = RateController::new(now);
                self.suspension = Some(suspension);
                false
            }
        }
    }

    fn extend_expiry(&mut self, last_active_at: Duration) {
        self.expires_at = self.expires_at.max(last_active_at.saturating_add(IDLE_TIMEOUT));
    }
}
