//! Exact delays of each schedule, including boundary values.

use std::time::Duration;

use retry_with_backoff::{Policy, Schedule, StopReason, retry_with_backoff, testing};

use crate::support::*;

fn collect_first_delays<const N: usize>(policy: Policy) -> [Duration; N] {
    let delays = std::array::from_fn(|index| policy.delay(index as u32));
    assert!(policy.retries(N as u32).delays().eq(delays));
    delays
}

#[test]
fn six_retries_delay_1_to_32_seconds_plus_jitter() {
    #[retry_with_backoff(retries = 6, backoff = 1)]
    fn load_data(calls: &CallCounter) -> Result<u32, u32> {
        calls.fail()
    }
    let (result, delays) = testing::record_seeded(1, || load_data(&CallCounter::default()));
    assert_eq!(result, Err(7));
    assert_eq!(delays.iter().map(Duration::as_secs).collect::<Vec<_>>(), [1, 2, 4, 8, 16, 32]);
    assert!(delays.iter().all(|delay| delay.subsec_nanos() > 0));
}

#[test]
fn schedules_produce_expected_sequences() {
    let sequences = [[1, 2, 4, 8, 16, 32], [1, 2, 3, 4, 5, 6], [1, 1, 2, 3, 5, 8], [1; 6]];
    for (schedule, multipliers) in SCHEDULES.into_iter().zip(sequences) {
        assert_eq!(
            collect_first_delays(NO_JITTER.backoff(ms(50)).schedule(schedule)),
            multipliers.map(|multiplier| ms(50 * multiplier))
        );
    }
}

#[test]
fn small_backoff_grows_without_rounding_error() {
    let expected = [1000, 1500, 2250, 3375].map(Duration::from_micros);
    assert_eq!(collect_first_delays(NO_JITTER.backoff(ms(1)).factor(1.5)), expected);
    assert_eq!(
        collect_first_delays(NO_JITTER.backoff(secs(1)).factor(1.1)),
        [1000, 1100, 1210, 1331].map(ms)
    );
    assert_eq!(
        collect_first_delays(NO_JITTER.backoff(secs(1)).factor(1.2)),
        [1000, 1200, 1440, 1728].map(ms)
    );

    let nanosecond_policy = NO_JITTER.backoff(Duration::from_nanos(1)).max_delay(Duration::MAX);
    for index in 0..=33 {
        assert_eq!(nanosecond_policy.factor(3.0).delay(index).as_nanos(), 3_u128.pow(index));
    }
    let fibonacci = nanosecond_policy.schedule(Schedule::Fibonacci);
    assert_eq!(fibonacci.delay(92).as_nanos(), 12_200_160_415_121_876_738);
}

#[test]
fn large_index_yields_max_delay() {
    for index in [32, 65, 1_025, u32::MAX] {
        for policy in [
            NO_JITTER,
            NO_JITTER.factor(1.5),
            NO_JITTER.factor(f64::MAX),
            NO_JITTER.schedule(Schedule::Fibonacci),
        ] {
            assert_eq!(policy.delay(index), secs(64));
            assert_eq!(policy.backoff(Duration::ZERO).delay(index), Duration::ZERO);
        }
    }
    assert_eq!(NO_JITTER.schedule(Schedule::Linear).delay(u32::MAX), secs(64));
    assert_eq!(NO_JITTER.factor(1.0).delay(u32::MAX), secs(1));
}

#[test]
fn default_max_delay_scales_with_backoff() {
    assert_eq!(NO_JITTER.backoff(ms(1)).delay(99), secs(64));
    assert_eq!(NO_JITTER.backoff(secs(10)).delay(99), secs(640));
}

#[test]
fn backoff_above_max_delay_is_capped() {
    assert_eq!(collect_first_delays(NO_JITTER.backoff(secs(9)).max_delay(secs(2))), [secs(2); 2]);
}

#[test]
fn max_duration_backoff_does_not_overflow() {
    for schedule in SCHEDULES {
        let policy = NO_JITTER.backoff(Duration::MAX).schedule(schedule);
        assert_eq!([policy.delay(0), policy.delay(u32::MAX)], [MAX_COMPUTED_DELAY; 2]);
        assert_eq!(testing::record(|| policy.run(|| None::<()>)).1, [MAX_COMPUTED_DELAY; 5]);
    }
}

#[test]
fn invalid_factor_reports_field_name() {
    for factor in [f64::NAN, 0.0, -2.0, f64::INFINITY, 0.999] {
        assert_eq!(Policy::new().try_factor(factor).unwrap_err().field(), "factor");
        let panic = std::panic::catch_unwind(|| Policy::new().factor(factor)).unwrap_err();
        assert!(panic.downcast_ref::<String>().unwrap().contains("`factor`"));
    }
}

#[test]
fn delays_respect_policy_limits() {
    assert_eq!(NO_JITTER.deadline(secs(7)).delays().collect::<Vec<_>>(), [1, 2, 4].map(secs));
    assert_eq!(NO_JITTER.total_retries(2).delays().count(), 2);
    assert_eq!(Policy::default(), Policy::new());
}

#[test]
fn stop_reason_strings_are_stable() {
    use StopReason::*;
    let names = [
        (Succeeded, "succeeded"),
        (NotRetryable, "not_retryable"),
        (RetriesExhausted, "retries_exhausted"),
        (Cancelled, "cancelled"),
        (Deadline, "deadline"),
        (TotalRetriesExhausted, "total_retries_exhausted"),
        (BudgetExhausted, "budget_exhausted"),
        (RetryAfterTooLong, "retry_after_too_long"),
    ];
    for (reason, name) in names {
        assert_eq!(reason.to_string(), name);
    }
}
