//! Properties of delays, checked on generated policies.
//!
//! The most used strategies match on an integer, because `prop_oneof!` is slow in a debug build.

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::Duration;

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use retry_with_backoff::{Decision, Jitter, Policy, Retry, Schedule, StopReason, testing};

use crate::conformance::{Script, Status, run_on_all_apis};
use crate::support::*;

const CASES: u32 = 4_000;

/// Generates durations of every magnitude, including the boundary values.
fn arb_duration() -> impl Strategy<Value = Duration> {
    let nanosecond = Duration::from_nanos(1);
    let boundaries = [Duration::ZERO, nanosecond, Duration::MAX - nanosecond, Duration::MAX];
    (0..8, any::<u64>(), 0..64_usize).prop_map(move |(variant, bits, shift)| match variant {
        0 => boundaries[shift % boundaries.len()],
        1 => secs(bits >> shift),
        _ => Duration::from_nanos(bits >> shift),
    })
}

/// Generates durations of at most `max_millis`, biased towards short ones.
fn arb_bounded_duration(max_millis: u64) -> impl Strategy<Value = Duration> {
    (0..=max_millis, 0..4).prop_map(|(millis, shift)| ms(millis >> shift))
}

/// Generates policies that differ in `factor`, `schedule` and `jitter`.
fn arb_policy() -> impl Strategy<Value = Policy> {
    use Schedule::*;
    let factor = prop_oneof![
        5 => select(&[1.0, 1.0 + f64::EPSILON, 2.0, 1e19, f64::MAX]),
        1 => (0..9_000_000).prop_map(|millionths| 1.0 + f64::from(millionths) / 1e6),
    ];
    let schedule = select(&[Exponential, Exponential, Linear, Fibonacci, Constant]);
    (factor, schedule, select(&JITTERS)).prop_map(|(factor, schedule, jitter)| {
        Policy::new().factor(factor).schedule(schedule).jitter(jitter)
    })
}

#[test]
fn delays_never_overflow_or_exceed_max_delay() {
    let retry_index = (any::<u32>(), 0..32).prop_map(|(bits, shift)| bits >> shift);
    let inputs = (arb_policy(), arb_duration(), arb_duration(), retry_index, any::<u64>());
    check_property(CASES, inputs, |(policy, backoff, max_delay, retry_index, seed)| {
        let policy = policy.backoff(backoff).retries(40);
        let default_max = secs(64).max(backoff.saturating_mul(64));
        for (policy, max_delay) in [(policy, default_max), (policy.max_delay(max_delay), max_delay)]
        {
            let delays: Vec<_> =
                policy.delays().seed(seed).chain([policy.delay(retry_index)]).collect();
            assert_eq!(delays.len(), 41);
            assert!(delays.iter().all(|delay| *delay <= max_delay), "{policy:?}");
        }
    });
}

#[test]
fn delays_start_at_backoff_and_never_decrease() {
    let inputs = (arb_policy(), arb_duration(), arb_duration());
    check_property(CASES, inputs, |(policy, backoff, max_delay)| {
        let policy = policy.backoff(backoff).max_delay(max_delay).jitter(Jitter::None);
        assert_eq!(policy.delay(0), backoff.min(max_delay).min(MAX_COMPUTED_DELAY));
        assert!(policy.retries(200).delays().is_sorted());
    });
}

#[test]
fn jitter_applies_at_max_delay() {
    let arb_nonzero = || arb_duration().prop_map(|duration| duration.max(Duration::from_micros(1)));
    let inputs = (arb_policy(), arb_nonzero(), arb_nonzero(), any::<u64>());
    check_property(CASES, inputs, |(policy, backoff, max_delay, seed)| {
        let policy = policy.backoff(backoff).max_delay(max_delay).retries(120);
        let delays: Vec<_> = policy.delays().seed(seed).skip(100).collect();
        let has_jitter = delays.iter().any(|delay| *delay != delays[0]);
        assert!(has_jitter || policy.get_jitter() == Jitter::None);
    });
}

#[test]
fn no_delay_follows_last_attempt() {
    let inputs = (arb_policy(), arb_duration(), 0..12_u32, arb_duration(), any::<u64>());
    check_property(CASES, inputs, |(policy, backoff, retries, deadline, seed)| {
        let policy = policy.backoff(backoff).retries(retries);
        for policy in [policy, policy.deadline(deadline)] {
            let (calls, mut reported_delays) = (CallCounter::default(), Vec::new());
            let retry = Retry::new(policy).on_retry(|event| reported_delays.push(event.wait));
            let (result, delays) = testing::record_seeded(seed, || retry.run(|| calls.fail()));
            assert_eq!((result, &reported_delays), (Err(delays.len() as u32 + 1), &delays));
            if let Some(deadline) = policy.get_deadline() {
                let total_nanos: u128 = delays.iter().map(Duration::as_nanos).sum();
                assert!(total_nanos <= deadline.as_nanos());
            } else {
                assert_eq!(calls.count(), retries + 1);
            }
        }
    });
}

#[test]
fn hints_apply_within_deadline() {
    let hint = prop_oneof![19 => arb_bounded_duration(8_000), 1 => arb_duration()];
    // The latency and the Retry-After hint of each attempt.
    let responses = vec((arb_bounded_duration(5_000), hint), 1..=8);
    let limits = [2_000, 30_000, 90_000].map(arb_bounded_duration);
    let inputs = (arb_policy(), limits, responses, any::<u64>());
    check_property(CASES, inputs, |(policy, [backoff, max_hint, deadline], responses, seed)| {
        let retries = responses.len() as u32 - 1;
        let base_policy = policy.backoff(backoff).max_delay(secs(10));
        let policy = base_policy.retries(retries).max_retry_after(max_hint).deadline(deadline);

        let ((_, report), delays) = testing::record_seeded(seed, || {
            Retry::new(policy).when(|hint| Decision::RetryAfter(*hint)).run_with_report(|attempt| {
                let (latency, hint) = responses[attempt.number() as usize - 1];
                testing::advance(latency);
                Err::<(), _>(hint)
            })
        });

        let max_jitter = |hint: Duration| backoff.min(secs(1)).max(hint / 10);
        let scheduled_delay = |index| base_policy.jitter(Jitter::None).delay(index);
        let has_jitter = policy.get_jitter() != Jitter::None;
        let mut now = Duration::ZERO;
        for (index, (&delay, &(latency, hint))) in (0..).zip(delays.iter().zip(&responses)) {
            now += latency + delay;
            assert!(hint <= max_hint && hint <= delay && now <= deadline);
            assert!(delay <= secs(10).max(hint + max_jitter(hint)));
            assert!(has_jitter || delay == hint.max(scheduled_delay(index)));
        }
        assert_eq!(report.attempts as usize, delays.len() + 1);
        let (latency, hint) = responses[delays.len()];
        // Decorrelated jitter ignores the schedule and starts from `backoff`.
        let base_delay = hint.max(scheduled_delay(delays.len() as u32)).max(backoff);
        match report.reason {
            StopReason::RetriesExhausted => assert_eq!(report.attempts, retries + 1),
            StopReason::RetryAfterTooLong => assert!(hint > max_hint),
            StopReason::Deadline => assert!((now + latency).saturating_add(base_delay) >= deadline),
            reason => panic!("unexpected stop reason: {reason}"),
        }
    });
}

prop_compose! {
    /// Generates policies in which each optional limit is set with probability 0.5.
    fn arb_policy_with_limits()(
        policy in arb_policy(),
        retries in 0..6_u32,
        backoff in arb_bounded_duration(2_000),
        time_limits in [90_000, 90_000, 90_000, 5_000].map(arb_bounded_duration).map(option::of),
        total_retries in option::of(0..15_u32),
    ) -> Policy {
        let mut policy = policy.retries(retries).backoff(backoff).max_delay(secs(10));
        let setters =
            [Policy::deadline, Policy::retry_for, Policy::max_retry_after, Policy::reset_after];
        for (set_limit, limit) in setters.into_iter().zip(time_limits) {
            if let Some(limit) = limit {
                policy = set_limit(policy, limit);
            }
        }
        total_retries.map_or(policy, |total| policy.total_retries(total))
    }
}

fn arb_status() -> impl Strategy<Value = Status> {
    (0..40, arb_bounded_duration(8_000)).prop_map(|(variant, hint)| match variant {
        0..25 => Status::Unavailable,
        25..35 => Status::RetryAfter(hint),
        35..39 => Status::Pending,
        _ => Status::NonRetryable,
    })
}

prop_compose! {
    fn arb_script()(
        policy in arb_policy_with_limits(),
        mut responses in vec((arb_status(), arb_bounded_duration(6_000)), 20),
        burst in 0..30_u32,
        custom_delays in option::weighted(0.3, vec(arb_bounded_duration(30_000), 4)),
        seed in any::<u64>(),
    ) -> Script {
        responses.push((Status::Success, Duration::ZERO));
        Script { policy, responses, burst, custom_delays, seed }
    }
}

#[test]
fn apis_agree_and_enforce_limits() {
    let reasons = RefCell::new(HashSet::new());
    check_property(CASES / 4, arb_script(), |script| {
        let (summary, policy) = (run_on_all_apis(&script), script.policy);
        let retry_count = summary.delays.len();
        let latencies = || script.responses[..retry_count].iter().map(|(_, latency)| *latency);

        // A retry that follows a reset withdraws nothing from the budget.
        let reset_count = latencies()
            .filter(|latency| policy.get_reset_after().is_some_and(|minimum| *latency >= minimum))
            .count();
        assert!(retry_count <= script.burst as usize + reset_count);
        assert!(policy.get_total_retries().is_none_or(|total| retry_count <= total as usize));

        let last_attempt_start: Duration = latencies().chain(summary.delays).sum();
        assert!(policy.get_deadline().is_none_or(|deadline| last_attempt_start <= deadline));
        reasons.borrow_mut().insert(summary.reason);
    });
    // The scripts reach every limit. They do not cover cancellation or recursion.
    assert_eq!(reasons.borrow().len(), 9, "{reasons:?}");
}
