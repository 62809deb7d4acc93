//! A sliding window log: the attempts of the last period.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Quota, Usage};

/// Attempts within `period / GROUPS_PER_PERIOD` share one group, which bounds the memory of a large quota. That costs at
/// most 0.1% of the rate.
const GROUPS_PER_PERIOD: u32 = 1024;

#[derive(Clone, Default)]
pub(super) struct SlidingWindow {
    period: Duration,
    group_duration: Duration,
    /// Oldest first.
    groups: VecDeque<PermitGroup>,
    total: Usage,
}

/// A group of attempts that all expire with the latest of them.
#[derive(Clone)]
struct PermitGroup {
    usage: Usage,
    first_sent_at: Duration,
    last_sent_at: Duration,
}

impl SlidingWindow {
    /// Keeps the recorded attempts that are within the new `period`.
    pub fn with_period(self, period: Duration, now: Duration) -> Self {
        let mut window = Self { period, group_duration: period / GROUPS_PER_PERIOD, ..self };
        window.remove_expired(now);
        window
    }

    pub fn total(&self) -> Usage {
        self.total
    }

    /// When enough attempts have expired for `usage` to fit `quota`, or `Duration::MAX` if it never does.
    #[inline]
    pub fn next_permit_at(&self, quota: Quota, usage: Usage) -> Duration {
        let mut excess = quota.count_units(self.total + usage).saturating_sub(quota.limit.into());
        if excess == 0 {
            return Duration::ZERO;
        }
        let last_to_expire = self.groups.iter().find(|group| {
            excess = excess.saturating_sub(quota.count_units(group.usage));
            excess == 0
        });
        last_to_expire.map_or(Duration::MAX, |group| group.last_sent_at.saturating_add(self.period))
    }

    #[inline]
    pub fn consume_permit(&mut self, now: Duration, usage: Usage) {
        self.total = self.total + usage;
        match self.groups.back_mut() {
            Some(group) if now - group.first_sent_at <= self.group_duration => {
                (group.usage, group.last_sent_at) = (group.usage + usage, now);
            }
            _ => {
                self.remove_expired(now);
                self.groups.push_back(PermitGroup { usage, first_sent_at: now, last_sent_at: now });
            }
        }
    }

    fn remove_expired(&mut self, now: Duration) {
        while let Some(expired) =
            self.groups.pop_front_if(|group| now - group.last_sent_at >= self.period)
        {
            self.total = self.total - expired.usage;
        }
    }
}
