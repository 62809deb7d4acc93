//! Enforces all quotas of a throttle together, and carries their state over when they are replaced.

use std::time::Duration;

use super::sliding_window::SlidingWindow;
use super::token_bucket::TokenBucket;
use super::{Algorithm, Quota, Unit, Usage};

#[derive(Default)]
pub(in crate::throttle) struct QuotaSet {
    trackers: Vec<QuotaTracker>,
}

struct QuotaTracker {
    quota: Quota,
    /// A token bucket keeps this log too, so that its attempts count against a quota that replaces it.
    window: SlidingWindow,
    bucket: Option<TokenBucket>,
}

impl QuotaSet {
    pub fn replace_quotas(&mut self, now: Duration, quotas: impl Iterator<Item = Quota>) {
        self.trackers = quotas.map(|quota| self.create_tracker(now, quota)).collect();
    }

    fn create_tracker(&self, now: Duration, quota: Quota) -> QuotaTracker {
        // The shortest log that covers the new period has the finest groups. If none covers it, the longest is the best.
        let source = self.trackers.iter().min_by_key(|old| {
            (old.quota.period < quota.period, old.quota.period.abs_diff(quota.period))
        });
        let window =
            source.map(|old| old.window.clone()).unwrap_or_default().with_period(quota.period, now);
        let bucket = (quota.algorithm == Algorithm::TokenBucket).then(|| {
            let predecessor = (self.trackers.iter())
                .filter(|old| old.quota.unit == quota.unit)
                .min_by_key(|old| old.quota.period.abs_diff(quota.period));
            let level = match predecessor.and_then(|old| old.bucket.as_ref()) {
                Some(bucket) => bucket.compute_level(now),
                None => f64::from(quota.limit) - quota.count_units(window.total()) as f64,
            };
            TokenBucket::new(quota, level, now)
        });
        QuotaTracker { quota, window, bucket }
    }

    pub fn is_empty(&self) -> bool {
        self.trackers.is_empty()
    }

    /// Whether `usage` can never be admitted.
    pub fn is_exceeded_by(&self, usage: Usage) -> bool {
        self.quotas().any(|quota| quota.is_exceeded_by(usage))
    }

    /// The earliest time at which `usage` fits every quota, or `Duration::MAX` if it never does.
    #[inline(always)]
    pub fn next_permit_at(&self, usage: Usage) -> Duration {
        let mut permit_at = Duration::ZERO;
        for QuotaTracker { quota, window, bucket } in &self.trackers {
            permit_at = permit_at.max(match bucket {
                Some(_) if quota.is_exceeded_by(usage) => Duration::MAX,
                Some(bucket) => bucket.next_permit_at(*quota, usage),
                None => window.next_permit_at(*quota, usage),
            });
        }
        permit_at
    }

    #[inline(always)]
    pub fn consume_permit(&mut self, now: Duration, usage: Usage) {
        for QuotaTracker { quota, window, bucket } in &mut self.trackers {
            window.consume_permit(now, usage);
            if let Some(bucket) = bucket {
                bucket.consume_permit(now, *quota, usage);
            }
        }
    }

    /// The lowest rate of the quotas on calls, in attempts per second.
    pub fn call_rate(&self) -> Option<f64> {
        self.quotas().filter(|quota| quota.unit == Unit::Calls).map(Quota::rate).reduce(f64::min)
    }

    /// The seconds that `backlog` needs at the rate of the most restrictive quota.
    pub fn compute_drain_seconds(&self, backlog: Usage) -> Option<f64> {
        self.quotas().map(|quota| quota.count_units(backlog) as f64 / quota.rate()).reduce(f64::max)
    }

    #[cfg(feature = "reqwest-middleware")]
    pub fn max_period(&self) -> Duration {
        self.quotas().map(|quota| quota.period).max().unwrap_or_default()
    }

    fn quotas(&self) -> impl Iterator<Item = Quota> {
        self.trackers.iter().map(|tracker| tracker.quota)
    }
}
