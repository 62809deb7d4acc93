//! A token bucket that holds a quota's limit, and refills it once per period.

use std::time::Duration;

use super::{Quota, Usage};

pub(super) struct TokenBucket {
    capacity: f64,
    /// In tokens per second.
    refill_rate: f64,
    /// The tokens at `updated_at`. It is negative if attempts under an earlier quota exceeded this one.
    level: f64,
    updated_at: Duration,
}

impl TokenBucket {
    pub fn new(quota: Quota, level: f64, now: Duration) -> Self {
        let capacity = f64::from(quota.limit);
        Self { capacity, refill_rate: quota.rate(), level: level.min(capacity), updated_at: now }
    }

    pub fn compute_level(&self, now: Duration) -> f64 {
        (self.level + (now - self.updated_at).as_secs_f64() * self.refill_rate).min(self.capacity)
    }

    /// When the level reaches `usage`.
    pub fn next_permit_at(&self, quota: Quota, usage: Usage) -> Duration {
        let deficit = quota.count_units(usage) as f64 - self.level;
        if deficit <= 0.0 {
            return Duration::ZERO;
        }
        let refill_time =
            Duration::try_from_secs_f64(deficit / self.refill_rate).unwrap_or(Duration::MAX);
        self.updated_at.saturating_add(refill_time)
    }

    pub fn consume_permit(&mut self, now: Duration, quota: Quota, usage: Usage) {
        self.level = self.compute_level(now) - quota.count_units(usage) as f64;
        self.updated_at = now;
    }
}
