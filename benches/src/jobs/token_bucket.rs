//! The rate limiter of the mock servers.

use std::time::Duration;

use tokio::time::Instant;

pub struct TokenBucket {
    level: f64,
    refilled_at: Instant,
    period: Duration,
}

impl TokenBucket {
    /// Creates a full bucket. Its limit is an argument of `refill_level`, since it may change.
    pub fn new(period: Duration) -> Self {
        Self { level: f64::INFINITY, refilled_at: Instant::now(), period }
    }

    /// Refills at `limit` per period, and returns the delay until `cost` is available.
    pub fn refill_level(&mut self, limit: u32, cost: u32) -> Duration {
        let limit = f64::from(limit);
        let elapsed = std::mem::replace(&mut self.refilled_at, Instant::now()).elapsed();
        self.level = (self.level + limit * elapsed.div_duration_f64(self.period)).min(limit);
        self.period.mul_f64((f64::from(cost) - self.level).max(0.0) / limit)
    }

    pub fn withdraw_cost(&mut self, cost: u32) {
        self.level -= f64::from(cost);
    }
}
