//! Grants permits according to the quotas, a pause, the adaptive rate and the waitlist order. Times are durations since the
//! throttle's first use.

use std::task::Waker;
use std::time::Duration;

use super::adaptive::{AdaptiveLimiter, CallStats};
use super::overload::OverloadDetector;
use super::quota::{Quota, QuotaSet, Usage};
use super::waitlist::{QueueOrder, WaiterKey, Waitlist};
use crate::time::Instant;

pub(super) struct RateLimiter {
    quotas: QuotaSet,
    paused_until: Duration,
    /// `None` before the first throttling error, and after the adaptive rate has expired.
    adaptive: Option<AdaptiveLimiter>,
    waitlist: Waitlist,
    overload_detector: OverloadDetector,
    last_sequence_number: u64,
    now: Duration,
    last_instant: Option<Instant>,
}

/// What an attempt asks of the limiter.
#[derive(Clone, Copy)]
pub(crate) struct PermitRequest {
    pub cost: u32,
    /// For the probe of a circuit breaker, which obeys only the quotas and a pause.
    pub bypasses_adaptive_rate: bool,
}

/// A request in the waitlist.
#[derive(Clone, Copy)]
pub(super) struct Waiter {
    key: WaiterKey,
    request: PermitRequest,
    pub enqueued_at: Duration,
}

impl Waiter {
    fn usage(self) -> Usage {
        Usage::from_attempt(self.request.cost)
    }
}

#[derive(PartialEq)]
pub(crate) enum Acquisition {
    Ready,
    /// The call must poll again after this delay, or earlier if it is woken.
    NotReady(Duration),
    CostExceedsQuota,
}

#[derive(Clone, Copy)]
pub(crate) enum Feedback {
    Accepted,
    /// Holds the server's Retry-After hint, if any.
    Throttled(Option<Duration>),
}

/// The adaptive rate after feedback has been recorded.
#[derive(Default)]
pub(crate) struct RateUpdate {
    pub rate: Option<f64>,
    pub is_decrease: bool,
}

impl RateLimiter {
    pub fn new(initial_quotas: impl IntoIterator<Item = Quota>) -> Self {
        let mut quotas = QuotaSet::default();
        quotas.replace_quotas(Duration::ZERO, initial_quotas.into_iter());
        Self {
            quotas,
            paused_until: Duration::ZERO,
            adaptive: None,
            waitlist: Waitlist::new(),
            overload_detector: OverloadDetector::default(),
            last_sequence_number: 0,
            now: Duration::ZERO,
            last_instant: None,
        }
    }

    /// Keeps `now` monotonic even if `instant` is not: one `static` may see the paused clocks of several tests.
    #[inline]
    pub fn advance_clock(&mut self, instant: Instant) {
        let previous = self.last_instant.replace(instant).unwrap_or(instant);
        self.now = self.now.saturating_add(instant.saturating_duration_since(previous));
        if let Some(adaptive) = &self.adaptive
            && self.waitlist.is_empty()
            && adaptive.has_expired(self.now)
        {
            self.adaptive = None;
        }
    }

    pub fn now(&self) -> Duration {
        self.now
    }

    pub fn has_pending_wakers(&self) -> bool {
        self.waitlist.has_pending_wakers()
    }

    pub fn take_pending_wakers(&mut self) -> Vec<Waker> {
        self.waitlist.take_pending_wakers()
    }

    pub fn is_active(&self) -> bool {
        !self.quotas.is_empty() || self.adaptive.is_some() || self.is_paused()
    }

    /// Whether recording `Feedback::Accepted` would change nothing.
    #[inline]
    pub fn ignores_success(&self) -> bool {
        !self.quotas.is_empty()
            && self.adaptive.is_none()
            && self.waitlist.is_empty()
            && !self.overload_detector.has_abandonments()
    }

    fn is_paused(&self) -> bool {
        self.now < self.paused_until
    }

    #[cfg(feature = "reqwest-middleware")]
    pub fn has_live_state(&self, idle_time: Duration) -> bool {
        self.is_paused() || idle_time < self.quotas.max_period()
    }

    /// Wakes every waiter, since any of them may now have a permit or exceed a quota.
    pub fn set_quotas(&mut self, quotas: impl Iterator<Item = Quota>) {
        self.quotas.replace_quotas(self.now, quotas);
        self.waitlist.wake_all(self.now);
    }

    pub fn pause_for(&mut self, duration: Duration) {
        self.paused_until = self.paused_until.max(self.now.saturating_add(duration));
    }

    pub fn adaptive_rate(&self) -> Option<f64> {
        self.adaptive.as_ref()?.rate()
    }

    /// The lower of the adaptive rate and the quotas on calls, in attempts per second.
    pub fn send_rate(&self) -> Option<f64> {
        self.adaptive_rate().into_iter().chain(self.quotas.call_rate()).reduce(f64::min)
    }

    pub fn record_feedback(&mut self, stats: &mut CallStats, feedback: Feedback) -> RateUpdate {
        let (now, previous_permit_at) = (self.now, self.next_unthrottled_permit_at());
        self.overload_detector.record_response();
        let is_decrease = match feedback {
            Feedback::Throttled(hint) => self
                .adaptive
                .get_or_insert_with(|| AdaptiveLimiter::new(now))
                .record_throttled(now, stats, hint),
            Feedback::Accepted => {
                if let Some(adaptive) = &mut self.adaptive {
                    adaptive.record_accepted(now, stats);
                }
                false
            }
        };
        self.waitlist.update_head(now, self.queue_order(), None);
        // The head sleeps until its permit time, so it must be woken if that time is now earlier.
        if self.next_unthrottled_permit_at() < previous_permit_at {
            self.waitlist.wake_head(now);
        }
        RateUpdate { rate: self.adaptive_rate(), is_decrease }
    }

    /// The inherited `queue_time` backdates the waiter's position in the waitlist.
    pub fn create_waiter(&mut self, request: PermitRequest, queue_time: Duration) -> Waiter {
        self.last_sequence_number += 1;
        let arrival_micros = self.now.saturating_sub(queue_time).as_micros() as u64;
        Waiter {
            key: WaiterKey { arrival_micros, sequence_number: self.last_sequence_number },
            request,
            enqueued_at: self.now,
        }
    }

    /// Whether a permit is available and no call is waiting, so that the call need not enter the waitlist.
    #[inline(always)]
    pub fn has_free_permit(&mut self, cost: u32, stats: &CallStats) -> bool {
        self.waitlist.is_empty()
            && self.waitlist.schedule_head(self.next_permit_at(stats, Usage::from_attempt(cost)))
                <= self.now
    }

    /// Consumes the permit that [`has_free_permit`](Self::has_free_permit) reported.
    #[inline(always)]
    pub fn consume_free_permit(&mut self, cost: u32, stats: &mut CallStats) {
        self.charge_usage(Usage::from_attempt(cost), stats, false);
        self.reset_overload_if_idle();
    }

    /// Inserts `waiter` into the waitlist if it is absent, and returns whether its permit is available. Also returns
    /// the replaced waker, which must not be dropped under the lock.
    pub fn poll_acquire(
        &mut self,
        waiter: Waiter,
        stats: &CallStats,
        time_left: Option<Duration>,
        waker: &Waker,
    ) -> (Acquisition, Option<Waker>) {
        if self.quotas.is_exceeded_by(waiter.usage()) {
            return (Acquisition::CostExceedsQuota, None);
        }
        let (now, order, key) = (self.now, self.queue_order(), waiter.key);
        let has_evicted = self.waitlist.evict_stalled_waiters(now, order, key);
        let old_waker =
            self.waitlist.insert(key, waiter.request.cost, stats.was_throttled(), waker);
        self.waitlist.update_head(now, order, Some(key));
        let poll_at = if self.waitlist.is_head(key) {
            self.waitlist.schedule_head(self.next_permit_at(stats, waiter.usage()))
        } else if order == QueueOrder::Fifo && self.can_proceed_in_batch(waiter, stats) {
            now
        } else if has_evicted {
            self.waitlist.head_stalls_at()
        } else {
            self.waitlist.compute_next_poll_time(waiter.enqueued_at)
        };
        let bypass_at = self.compute_bypass_time(waiter, stats, time_left);
        let poll_at = bypass_at.map_or(poll_at, |bypass_at| bypass_at.min(poll_at));
        let acquisition =
            if poll_at > now { Acquisition::NotReady(poll_at - now) } else { Acquisition::Ready };
        (acquisition, old_waker)
    }

    /// Whether `waiter` was woken in a batch, and can take its permit without delaying the head's.
    fn can_proceed_in_batch(&self, waiter: Waiter, stats: &CallStats) -> bool {
        self.waitlist.is_in_batch(self.now, waiter.key) && {
            let head_usage = self.waitlist.get_usage_ahead_of(waiter.key).unwrap_or_default();
            self.next_permit_at(stats, head_usage + waiter.usage()) <= self.now
        }
    }

    /// When `waiter` may ignore the adaptive rate, or must check that again. The adaptive rate does not delay the probe
    /// of a circuit breaker, and delays any other attempt by at most half of its `time_left`.
    ///
    /// The quotas always apply, and no waiter overtakes a head that is waiting for one.
    fn compute_bypass_time(
        &self,
        waiter: Waiter,
        stats: &CallStats,
        time_left: Option<Duration>,
    ) -> Option<Duration> {
        let (adaptive, now) = (self.adaptive.as_ref()?, self.now);
        let max_delay = if waiter.request.bypasses_adaptive_rate {
            Duration::ZERO
        } else {
            time_left?.saturating_add(now - waiter.enqueued_at) / 2
        };
        let bypass_at = waiter.enqueued_at.saturating_add(max_delay);
        let head_usage = self.waitlist.get_usage_ahead_of(waiter.key);
        let mut quota_permit_at = self.next_quota_permit_at(waiter.usage());
        if let Some(mut usage) = head_usage {
            // A head that the adaptive rate no longer delays is about to take its permit, so both must fit.
            if bypass_at.max(adaptive.next_permit_at(&CallStats::default())) <= now {
                usage = usage + waiter.usage();
            }
            quota_permit_at = quota_permit_at.max(self.next_quota_permit_at(usage));
        }
        if quota_permit_at <= now.max(bypass_at) {
            Some(bypass_at)
        } else if adaptive.next_permit_at(stats) <= quota_permit_at {
            None
        } else if let (Some(_), Some(time_left)) = (head_usage, time_left) {
            // Halving the time left bounds the polls of each waiter, so that one permit does not wake all of them.
            Some(quota_permit_at.max(now.saturating_add(time_left / 2)))
        } else {
            Some(quota_permit_at)
        }
    }

    /// Consumes the permit that [`poll_acquire`](Self::poll_acquire) reported as ready, and returns the waiter's waker.
    pub fn consume_permit(&mut self, waiter: Waiter, stats: &mut CallStats) -> Option<Waker> {
        let now = self.now;
        self.charge_usage(waiter.usage(), stats, now > waiter.enqueued_at);
        self.overload_detector.record_permit(
            now,
            self.waitlist.len(),
            self.compute_drain_seconds(),
        );
        let waker = self.remove_waiter(waiter);
        if self.queue_order() == QueueOrder::Fifo {
            let max_count = self
                .adaptive
                .as_ref()
                .map_or(usize::MAX, |adaptive| adaptive.count_available_permits(now));
            self.waitlist.wake_batch(max_count, |usage| self.quotas.next_permit_at(usage) <= now);
        }
        waker
    }

    #[inline]
    fn charge_usage(&mut self, usage: Usage, stats: &mut CallStats, has_waited: bool) {
        self.quotas.consume_permit(self.now, usage);
        if let Some(adaptive) = &mut self.adaptive {
            adaptive.consume_permit(self.now, stats, has_waited);
        }
        self.waitlist.reset_eviction_count();
    }

    #[inline]
    fn reset_overload_if_idle(&mut self) {
        if self.waitlist.is_empty() {
            self.overload_detector = OverloadDetector::default();
        }
    }

    /// How long the waiters need for their permits, or `None` while the rate is unlimited.
    fn compute_drain_seconds(&self) -> Option<f64> {
        let by_adaptive_rate = self.adaptive_rate().map(|rate| self.waitlist.len() as f64 / rate);
        by_adaptive_rate
            .into_iter()
            .chain(self.quotas.compute_drain_seconds(self.waitlist.backlog()))
            .reduce(f64::max)
    }

    /// Removes `waiter` from the waitlist, and returns its waker.
    pub fn remove_waiter(&mut self, waiter: Waiter) -> Option<Waker> {
        let waker = self.waitlist.remove(waiter.key);
        self.reset_overload_if_idle();
        self.waitlist.update_head(self.now, self.queue_order(), None);
        waker
    }

    pub fn record_abandonment(&mut self, waited: Duration) {
        self.overload_detector.record_abandonment(self.now, waited);
    }

    /// LIFO during an overload, because the oldest waiters are about to be abandoned and would waste their permits.
    /// Also LIFO during congestion, because the oldest waiters are poor probes: they may be about to expire, have few
    /// retries left, or be among permanently throttled requests.
    fn queue_order(&self) -> QueueOrder {
        if self.overload_detector.is_overloaded(self.now)
            || self.adaptive.as_ref().is_some_and(AdaptiveLimiter::is_congested)
        {
            QueueOrder::Lifo
        } else {
            QueueOrder::Fifo
        }
    }

    /// The earliest time at which the call with these `stats` may consume `usage`, and at least `now`.
    #[inline]
    fn next_permit_at(&self, stats: &CallStats, usage: Usage) -> Duration {
        let adaptive_permit_at = self
            .adaptive
            .as_ref()
            .map_or(Duration::ZERO, |adaptive| adaptive.next_permit_at(stats));
        adaptive_permit_at.max(self.next_quota_permit_at(usage)).max(self.now)
    }

    /// A lower bound on the permit time of any waiter.
    fn next_unthrottled_permit_at(&self) -> Duration {
        self.next_permit_at(&CallStats::default(), Usage::from_attempt(0))
    }

    #[inline]
    fn next_quota_permit_at(&self, usage: Usage) -> Duration {
        self.quotas.next_permit_at(usage).max(self.paused_until)
    }
}

#[cfg(test)]
impl RateLimiter {
    pub fn set_now(&mut self, now: Duration) {
        self.now = now;
    }

    /// Prevents the eviction of the current head until it is polled or woken.
    pub fn disable_head_eviction(&mut self) {
        self.waitlist.schedule_head(Duration::MAX);
    }
}
