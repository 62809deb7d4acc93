//! Unit tests of `RateLimiter` and its components, with a manual clock.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use super::limiter::{RateLimiter, Waiter};
use super::overload::OverloadDetector;
use super::quota::{Quota, QuotaSet, Usage};
use super::{Acquisition, CallStats, Feedback, PermitRequest};
use crate::event::StopReason;
use crate::not_sent::NotSent;
use crate::time::Instant;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

impl PermitRequest {
    pub(super) const DEFAULT: Self = Self { cost: 1, bypasses_adaptive_rate: false };
}

struct TestCall {
    waiter: Waiter,
    stats: CallStats,
    waker: Waker,
}

impl TestCall {
    fn enqueue(limiter: &mut RateLimiter) -> Self {
        Self::enqueue_with_stats(limiter, CallStats::default())
    }

    fn enqueue_with_stats(limiter: &mut RateLimiter, stats: CallStats) -> Self {
        Self::enqueue_request(limiter, PermitRequest::DEFAULT, stats)
    }

    fn enqueue_with_cost(limiter: &mut RateLimiter, cost: u32) -> Self {
        Self::enqueue_request(
            limiter,
            PermitRequest { cost, ..PermitRequest::DEFAULT },
            CallStats::default(),
        )
    }

    fn enqueue_request(
        limiter: &mut RateLimiter,
        request: PermitRequest,
        stats: CallStats,
    ) -> Self {
        struct DistinctWaker;
        #[expect(clippy::manual_noop_waker, reason = "each waker needs a distinct address")]
        impl Wake for DistinctWaker {
            fn wake(self: Arc<Self>) {}
        }
        let call = Self {
            waiter: limiter.create_waiter(request, ms(0)),
            stats,
            waker: Arc::new(DistinctWaker).into(),
        };
        call.poll_delay_ms(limiter);
        call
    }

    /// Polls, and returns the delay until the next poll in milliseconds, or 0 if the permit is ready.
    fn poll_delay_ms(&self, limiter: &mut RateLimiter) -> u128 {
        self.poll_with_time_left(limiter, None)
    }

    fn poll_with_time_left(&self, limiter: &mut RateLimiter, time_left: Option<Duration>) -> u128 {
        match limiter.poll_acquire(self.waiter, &self.stats, time_left, &self.waker).0 {
            Acquisition::Ready => 0,
            Acquisition::NotReady(delay) => delay.as_nanos().div_ceil(1_000_000),
            Acquisition::CostExceedsQuota => {
                panic!("the cost of a `TestCall` must fit every quota")
            }
        }
    }

    fn acquire_permit(&mut self, limiter: &mut RateLimiter) {
        assert_eq!(self.poll_delay_ms(limiter), 0);
        assert!(limiter.consume_permit(self.waiter, &mut self.stats).is_some());
    }
}

/// Drains the pending wakers, and returns their indices in `calls`.
fn take_woken_indices(limiter: &mut RateLimiter, calls: &[TestCall]) -> Vec<usize> {
    let find_index = |waker: Waker| calls.iter().position(|call| call.waker.data() == waker.data());
    limiter.take_pending_wakers().into_iter().filter_map(find_index).collect()
}

/// A limiter with a quota of one permit per second, whose next permit is available at 1 s.
fn create_exhausted_limiter() -> RateLimiter {
    let mut limiter = RateLimiter::new(Some(Quota::calls(1, ms(1_000))));
    TestCall::enqueue(&mut limiter).acquire_permit(&mut limiter);
    limiter
}

fn create_quota_set(quota: Quota) -> QuotaSet {
    let mut quotas = QuotaSet::default();
    quotas.replace_quotas(ms(0), [quota].into_iter());
    quotas
}

/// Returns the stats of one of the throttled calls.
fn trigger_congestion_event(limiter: &mut RateLimiter) -> CallStats {
    let mut call_stats = [(); 4].map(|()| CallStats::default());
    let decreases = call_stats
        .each_mut()
        .map(|stats| limiter.record_feedback(stats, Feedback::Throttled(None)).is_decrease);
    assert_eq!(decreases, [false, false, false, true]);
    std::mem::take(&mut call_stats[0])
}

/// Sets an adaptive rate of 4 per second, and ends its congestion event at 375 ms so that the order is FIFO.
fn activate_adaptive_rate(limiter: &mut RateLimiter) {
    trigger_congestion_event(limiter);
    let mut probe = TestCall::enqueue_with_cost(limiter, 0);
    limiter.set_now(ms(375));
    probe.acquire_permit(limiter);
    limiter.record_feedback(&mut probe.stats, Feedback::Accepted);
}

#[test]
fn consuming_a_permit_wakes_only_the_next_waiter() {
    let mut limiter = create_exhausted_limiter();
    let mut calls = [(); 3].map(|()| TestCall::enqueue(&mut limiter));
    limiter.record_feedback(&mut CallStats::default(), Feedback::Accepted);
    assert_eq!(
        (calls[0].poll_delay_ms(&mut limiter), take_woken_indices(&mut limiter, &calls)),
        (1_000, vec![])
    );
    limiter.set_now(ms(1_000));
    calls[0].acquire_permit(&mut limiter);
    assert_eq!(take_woken_indices(&mut limiter, &calls), [1]);
}

#[test]
fn eviction_count_grows_until_a_permit_is_consumed_and_repolled_waiters_keep_their_order() {
    let mut limiter = create_exhausted_limiter();
    let mut calls = [(); 40].map(|()| TestCall::enqueue(&mut limiter));
    limiter.set_now(ms(1_024));
    calls[39].poll_delay_ms(&mut limiter);
    assert_eq!(take_woken_indices(&mut limiter, &calls), [0; 0]);
    for (now, expected_woken) in [(1_025, 0..=1), (1_050, 1..=5), (1_075, 5..=30)] {
        limiter.set_now(ms(now));
        assert_eq!(calls[39].poll_delay_ms(&mut limiter), 25);
        assert_eq!(take_woken_indices(&mut limiter, &calls), Vec::from_iter(expected_woken));
    }
    assert_eq!([20, 10].map(|index| calls[index].poll_delay_ms(&mut limiter)), [25, 25]);
    limiter.set_now(ms(1_100));
    assert_ne!(calls[20].poll_delay_ms(&mut limiter), 0);
    calls[10].acquire_permit(&mut limiter);
    limiter.set_now(ms(1_125));
    calls[39].poll_delay_ms(&mut limiter);
    assert_eq!(take_woken_indices(&mut limiter, &calls), [20, 20, 30]);
}

#[test]
fn poll_jitter_is_bounded_by_waiter_count_and_queue_time() {
    for (waiter_count, max_jitter) in [(4, 200), (400, 1_025 + 20 * 25)] {
        let mut limiter = create_exhausted_limiter();
        let calls: Vec<_> = (0..waiter_count).map(|_| TestCall::enqueue(&mut limiter)).collect();
        let mut jitters: Vec<_> =
            (0..999).map(|_| calls[1].poll_delay_ms(&mut limiter) - 1_025).collect();
        jitters.sort();
        assert!(
            jitters[0] <= max_jitter / 50
                && (max_jitter * 49 / 50..=max_jitter).contains(&jitters[998]),
            "{jitters:?}"
        );
    }
}

#[test]
fn newest_unthrottled_waiter_probes_and_its_success_wakes_the_oldest() {
    let mut limiter = RateLimiter::new(None);
    let throttled_stats = trigger_congestion_event(&mut limiter);
    let [first, second] = [(); 2].map(|()| TestCall::enqueue(&mut limiter));
    let mut calls = [first, second, TestCall::enqueue_with_stats(&mut limiter, throttled_stats)];
    limiter.set_now(ms(375));
    calls[1].acquire_permit(&mut limiter);
    assert_eq!(
        (take_woken_indices(&mut limiter, &calls), calls[0].poll_delay_ms(&mut limiter)),
        (vec![0], 1_000)
    );
    limiter.record_feedback(&mut calls[1].stats, Feedback::Accepted);
    assert_eq!(
        (take_woken_indices(&mut limiter, &calls), calls[0].poll_delay_ms(&mut limiter)),
        (vec![0], 250)
    );
    limiter.remove_waiter(calls[0].waiter);
    assert_eq!(take_woken_indices(&mut limiter, &calls), [2]);
}

#[test]
fn the_adaptive_rate_delays_a_call_by_half_of_its_time_left_and_a_quota_without_bound() {
    for (quota, expected) in [(None, [50, 0]), (Some(Quota::calls(1, ms(999))), [949, 899])] {
        let mut limiter = RateLimiter::new(quota);
        trigger_congestion_event(&mut limiter);
        let mut probe = TestCall::enqueue(&mut limiter);
        assert_eq!(probe.poll_with_time_left(&mut limiter, Some(ms(200))), 100);
        limiter.set_now(ms(375));
        probe.acquire_permit(&mut limiter);
        limiter.record_feedback(&mut probe.stats, Feedback::Accepted);
        let call = TestCall::enqueue(&mut limiter);
        let poll_after = |waited: u64| {
            limiter.set_now(ms(375 + waited));
            call.poll_with_time_left(&mut limiter, Some(ms(200 - waited)))
        };
        assert_eq!([50, 100].map(poll_after), expected);
    }
}

#[test]
fn a_bypass_that_the_quota_blocks_is_retried_before_the_adaptive_permit() {
    let mut limiter = RateLimiter::new(Some(Quota::calls(1, ms(100))));
    TestCall::enqueue(&mut limiter).acquire_permit(&mut limiter);
    trigger_congestion_event(&mut limiter);
    // While probing, the newest call is the head. Its adaptive permit is due at 375 ms.
    let [follower, head] = [(); 2].map(|()| TestCall::enqueue(&mut limiter));
    limiter.set_now(ms(90));
    assert_eq!(head.poll_with_time_left(&mut limiter, Some(ms(60))), 10);
    assert_eq!(follower.poll_with_time_left(&mut limiter, Some(ms(60))), 30);
    limiter.set_now(ms(120));
    assert_eq!(follower.poll_with_time_left(&mut limiter, Some(ms(30))), 0);
}

#[test]
fn available_permits_wake_a_batch_of_waiters_that_acquire_in_any_order() {
    let mut limiter = RateLimiter::new(Some(Quota::calls(4, ms(1_000))));
    for _ in 0..4 {
        TestCall::enqueue(&mut limiter).acquire_permit(&mut limiter);
    }
    let mut calls = [(); 6].map(|()| TestCall::enqueue(&mut limiter));
    limiter.set_now(ms(1_000));
    calls[0].acquire_permit(&mut limiter);
    assert_eq!(take_woken_indices(&mut limiter, &calls), [1, 2, 3]);
    assert_ne!(calls[4].poll_delay_ms(&mut limiter), 0);
    calls[3].acquire_permit(&mut limiter);
    assert_eq!(take_woken_indices(&mut limiter, &calls), [0; 0]);
    calls[2].acquire_permit(&mut limiter);
    calls[1].acquire_permit(&mut limiter);
    assert_eq!(
        (take_woken_indices(&mut limiter, &calls), calls[4].poll_delay_ms(&mut limiter)),
        (vec![4], 1_000)
    );
}

#[test]
fn a_batch_is_the_fifo_prefix_whose_total_cost_fits() {
    let mut limiter = RateLimiter::new(Some(Quota::cost(10, ms(1_000))));
    TestCall::enqueue_with_cost(&mut limiter, 10).acquire_permit(&mut limiter);
    let waiters = [(1, false), (2, false), (3, true), (4, false), (1, true), (0, false)];
    let mut calls = waiters.map(|(cost, was_throttled)| {
        let stats = match was_throttled {
            true => trigger_congestion_event(&mut RateLimiter::new(None)),
            false => CallStats::default(),
        };
        TestCall::enqueue_request(
            &mut limiter,
            PermitRequest { cost, ..PermitRequest::DEFAULT },
            stats,
        )
    });
    limiter.set_now(ms(1_000));
    calls[0].acquire_permit(&mut limiter);
    assert_eq!(take_woken_indices(&mut limiter, &calls), [1, 2, 3]);
    // Under the lower limit, only the first of these fits together with the head.
    limiter.set_quotas([Quota::cost(6, ms(1_000))].into_iter());
    assert_eq!([2, 3].map(|index| calls[index].poll_delay_ms(&mut limiter) == 0), [true, false]);
}

#[test]
fn a_bypass_leaves_enough_quota_for_a_head_whose_permit_is_available() {
    for (cost, is_ready) in [(4, true), (5, false)] {
        let mut limiter = RateLimiter::new(Some(Quota::cost(10, ms(1_000))));
        activate_adaptive_rate(&mut limiter);
        limiter.set_now(ms(2_000));
        let head = TestCall::enqueue_with_cost(&mut limiter, 6);
        let request = PermitRequest { cost, bypasses_adaptive_rate: true };
        let probe = TestCall::enqueue_request(&mut limiter, request, CallStats::default());
        assert_eq!(
            [head, probe].map(|call| call.poll_delay_ms(&mut limiter) == 0),
            [true, is_ready]
        );
    }
}

#[test]
fn overload_depends_on_the_drain_time_under_a_cost_quota_or_the_adaptive_rate() {
    // The abandoned calls waited for 10 s, so a backlog of 5 s is an overload.
    for (has_adaptive_rate, waiter_count, cost, is_overloaded) in
        [(false, 7, 7, false), (false, 5, 10, true), (true, 10, 0, false), (true, 41, 0, true)]
    {
        let mut limiter = RateLimiter::new(Some(Quota::cost(10, ms(1_000))));
        if has_adaptive_rate {
            activate_adaptive_rate(&mut limiter);
        }
        limiter.set_now(ms(2_000));
        let mut calls: Vec<_> =
            (0..waiter_count).map(|_| TestCall::enqueue_with_cost(&mut limiter, cost)).collect();
        let removed_call = TestCall::enqueue_with_cost(&mut limiter, 10);
        limiter.remove_waiter(removed_call.waiter);
        for _ in 0..99 {
            limiter.record_abandonment(ms(10_000));
        }
        calls[0].acquire_permit(&mut limiter);
        let expected_head = if is_overloaded { waiter_count - 1 } else { 1 };
        assert_eq!(take_woken_indices(&mut limiter, &calls)[0], expected_head, "{waiter_count}");
    }
}

#[test]
fn a_batch_under_the_adaptive_rate_is_as_large_as_its_burst_tolerance() {
    let mut limiter = RateLimiter::new(None);
    // 20 accepted attempts before the congestion event set the rate to 20 per second.
    limiter.record_feedback(&mut CallStats::default(), Feedback::Throttled(None));
    for _ in 0..20 {
        limiter.record_feedback(&mut CallStats::default(), Feedback::Accepted);
    }
    while !limiter.record_feedback(&mut CallStats::default(), Feedback::Throttled(None)).is_decrease
    {
    }
    let mut probe = TestCall::enqueue(&mut limiter);
    limiter.set_now(ms(100));
    probe.acquire_permit(&mut limiter);
    limiter.record_feedback(&mut probe.stats, Feedback::Accepted);
    let mut calls = [(); 20].map(|()| TestCall::enqueue(&mut limiter));
    limiter.set_now(ms(2_000));
    calls[0].acquire_permit(&mut limiter);
    assert_eq!(take_woken_indices(&mut limiter, &calls), Vec::from_iter(1..=8));
}

#[test]
fn abandoned_calls_cause_no_overload_if_the_backlog_drains_in_half_of_their_wait() {
    for (waiter_count, is_overloaded) in [(49, false), (50, true)] {
        let mut detector = OverloadDetector::default();
        for _ in 0..99 {
            detector.record_abandonment(ms(0), ms(10_000));
        }
        detector.record_permit(ms(0), waiter_count, Some(waiter_count as f64 / 10.0));
        assert_eq!(detector.is_overloaded(ms(1)), is_overloaded, "waiter_count = {waiter_count}");
    }
}

#[test]
fn overload_requires_excess_abandonments_and_is_not_extended_by_them() {
    for (abandonment_count, response_count, waiter_count, is_overloaded) in
        [(3, 0, 3, true), (2, 0, 3, false), (3, 1, 3, false), (13, 0, 40, true), (12, 0, 40, false)]
    {
        let mut detector = OverloadDetector::default();
        for _ in 0..abandonment_count {
            detector.record_abandonment(ms(0), ms(100));
        }
        for _ in 0..response_count {
            detector.record_response();
        }
        detector.record_permit(ms(50), waiter_count, None);
        assert_eq!(
            detector.is_overloaded(ms(449)),
            is_overloaded,
            "{abandonment_count}, {response_count}, {waiter_count}"
        );
        if is_overloaded {
            for _ in 0..99 {
                detector.record_abandonment(ms(449), ms(100));
            }
            detector.record_permit(ms(449), waiter_count, None);
            assert!(!detector.is_overloaded(ms(450)));
        }
    }
}

#[test]
fn abandonment_count_resets_when_the_waitlist_empties() {
    let mut limiter = create_exhausted_limiter();
    let abandoned_call = TestCall::enqueue(&mut limiter);
    for _ in 0..9 {
        limiter.record_abandonment(ms(9_000));
    }
    limiter.remove_waiter(abandoned_call.waiter);
    let mut calls = [(); 3].map(|()| TestCall::enqueue(&mut limiter));
    limiter.set_now(ms(1_000));
    calls[0].acquire_permit(&mut limiter);
    assert_eq!(take_woken_indices(&mut limiter, &calls), [1]);
}

#[test]
fn attempts_within_a_thousandth_of_a_period_expire_together() {
    for (interval_ms, expected) in [(1, 1_025), (2, 1_024)] {
        let mut window = create_quota_set(Quota::calls(2, ms(1_024)));
        window.consume_permit(ms(5_000), Usage::from_attempt(1));
        window.consume_permit(ms(5_000 + interval_ms), Usage::from_attempt(1));
        assert_eq!(window.next_permit_at(Usage::from_attempt(1)), ms(5_000 + expected));
    }
}

#[test]
fn a_new_quota_inherits_the_finest_log_that_covers_its_period() {
    let [short, medium, long] = [400, 1_000, 1_000_000].map(|millis| Quota::calls(2, ms(millis)));
    let mut quotas = QuotaSet::default();
    quotas.replace_quotas(ms(0), [long, short, medium].into_iter());
    for now in [0, 500] {
        quotas.consume_permit(ms(now), Usage::from_attempt(1));
    }
    quotas.replace_quotas(ms(500), [medium].into_iter());
    assert_eq!(quotas.next_permit_at(Usage::from_attempt(1)), ms(1_000));
}

#[test]
fn usage_above_the_limit_never_gets_a_permit() {
    for quota in [Quota::cost(10, ms(1_000)), Quota::cost(10, ms(1_000)).token_bucket()] {
        let permit_times =
            [10, 11].map(|cost| create_quota_set(quota).next_permit_at(Usage::from_attempt(cost)));
        assert_eq!(permit_times, [Duration::ZERO, Duration::MAX]);
    }
}

#[test]
fn sliding_window_releases_expired_permits() {
    let mut window = create_quota_set(Quota::calls(3, ms(1_000)));
    let permit_times = [0, 0, 500, 1_000, 1_000, 1_500].map(|now| {
        window.consume_permit(ms(now), Usage::from_attempt(1));
        window.next_permit_at(Usage::from_attempt(1))
    });
    assert_eq!(permit_times, [0, 0, 1_000, 0, 1_500, 2_000].map(ms));
}

#[test]
fn clock_is_monotonic_and_adaptive_rate_expires_only_with_an_empty_waitlist() {
    let (mut limiter, start) = (RateLimiter::new(None), Instant::now());
    limiter.advance_clock(start + ms(5_000));
    trigger_congestion_event(&mut limiter);
    limiter.advance_clock(start);
    assert_eq!((limiter.now(), limiter.adaptive_rate()), (ms(0), Some(4.0)));
    let call = TestCall::enqueue(&mut limiter);
    limiter.advance_clock(start + ms(61_000));
    assert!(limiter.is_active());
    limiter.remove_waiter(call.waiter);
    limiter.advance_clock(start + ms(61_000));
    assert!(!limiter.is_active() && create_exhausted_limiter().is_active());
}

#[test]
fn adaptive_rate_grows_only_when_a_call_waited_for_its_permit() {
    for (wait_ms, expect_growth) in [(0, false), (1, true)] {
        let mut limiter = RateLimiter::new(None);
        trigger_congestion_event(&mut limiter);
        for second in 1..4 {
            limiter.set_now(ms(2_000 * second - wait_ms));
            let mut call = TestCall::enqueue(&mut limiter);
            limiter.set_now(limiter.now() + ms(wait_ms));
            call.acquire_permit(&mut limiter);
        }
        assert_eq!(limiter.adaptive_rate() > Some(4.0), expect_growth);
    }
}

#[test]
fn not_sent_message_includes_the_stop_reason() {
    let format_message = |reason| NotSent { reason }.to_string();
    assert_eq!(
        format_message(StopReason::Cancelled),
        "request not sent: the call was cancelled while waiting for a throttle permit"
    );
    assert_eq!(
        format_message(StopReason::Deadline),
        "request not sent: the deadline expired while waiting for a throttle permit"
    );
}
