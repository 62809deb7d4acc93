//! Measures the attempts that the server accepted since the latest congestion event. Its allowance is exhausted at both
//! ends of that interval, so the accepted rate equals its rate limit.
//!
//! An attempt counts as accepted when it is sent, and is removed if it is throttled, so that slow responses and long
//! sessions do not lower the send rate.

use std::time::Duration;

pub(super) struct RateSample {
    started_at: Duration,
    /// The sum of the attempts' permit costs.
    total_cost: f64,
    attempt_count: f64,
    has_throttling_errors: bool,
}

impl RateSample {
    pub fn new(started_at: Duration) -> Self {
        Self { started_at, total_cost: 0.0, attempt_count: 0.0, has_throttling_errors: false }
    }

    pub fn started_at(&self) -> Duration {
        self.started_at
    }

    pub fn total_cost(&self) -> f64 {
        self.total_cost
    }

    pub fn has_throttling_errors(&self) -> bool {
        self.has_throttling_errors
    }

    /// Keeps the recorded attempts.
    pub fn set_start_time(&mut self, started_at: Duration) {
        self.started_at = started_at;
    }

    /// Shortens the sampled interval by `duration`.
    pub fn exclude_time(&mut self, duration: Duration) {
        self.started_at += duration;
    }

    pub fn mark_throttled(&mut self) {
        self.has_throttling_errors = true;
    }

    pub fn add_attempt(&mut self, permit_cost: f64) {
        self.total_cost += permit_cost;
        self.attempt_count += 1.0;
    }

    pub fn remove_attempt(&mut self) {
        self.total_cost = (self.total_cost - 1.0).max(0.0);
        self.attempt_count = (self.attempt_count - 1.0).max(0.0);
    }

    /// Permits per second.
    pub fn rate(&self, now: Duration) -> f64 {
        self.total_cost / self.elapsed_secs(now)
    }

    /// Like `rate`, for attempts sent while the throttle was inactive. Those were a burst, so the interval counts as at
    /// least 1 s.
    pub fn burst_rate(&self, now: Duration) -> f64 {
        self.total_cost / self.elapsed_secs(now).max(1.0)
    }

    /// Accepted attempts per second.
    pub fn throughput(&self, now: Duration) -> f64 {
        self.attempt_count / self.elapsed_secs(now)
    }

    /// At least 1 ms, which is the resolution of timers.
    fn elapsed_secs(&self, now: Duration) -> f64 {
        (now - self.started_at).max(Duration::from_millis(1)).as_secs_f64()
    }
}
