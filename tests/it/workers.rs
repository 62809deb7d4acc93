//! Options for long-running workers: `reset_after`, `retry_for` and `progress`.

use std::assert_matches;
use std::time::Duration;

use retry_with_backoff::{Retry, Scope, retry_with_backoff, testing};

use crate::support::*;

#[test]
fn reset_restarts_attempt_number_and_is_last_stays_false() {
    #[retry_with_backoff(
        retries = 2,
        jitter = none,
        progress = attempts.len() >= 3,
        attempt = attempt,
    )]
    async fn download_file(attempts: &mut Vec<(u32, bool)>) -> Option<()> {
        attempts.push((attempt.number(), attempt.is_last()));
        None
    }
    let mut attempts = Vec::new();
    assert_eq!(
        testing::record(|| block_on(download_file(&mut attempts))).1,
        [1, 2, 1, 2].map(secs)
    );
    assert_eq!(attempts, [1, 2, 3, 2, 3].map(|number| (number, false)));

    let is_last = |policy| Retry::new(policy).run_with_report(|attempt| Some(attempt.is_last())).0;
    assert_eq!(is_last(NO_JITTER.retries(0).reset_after(secs(1))), Some(true));
    let retry = Retry::new(NO_JITTER.retries(1).reset_after(secs(1)));
    assert_eq!(
        count_retries(|| retry.run_with_report(|attempt| attempt.is_last().then_some(())).0).0,
        None
    );
}

#[test]
fn reset_after_excludes_hook_latency() {
    let retry = Retry::new(NO_JITTER.retries(3).reset_after(secs(10)).total_retries(9))
        .on_retry(|_| testing::advance(secs(60)));
    assert_eq!(testing::record(|| retry.run(|| None::<()>)).1, [1, 2, 4].map(secs));
    assert_eq!(
        testing::record(|| block_on(retry.run_async(async || None::<()>))).1,
        [1, 2, 4].map(secs)
    );
}

#[test]
fn nested_calls_do_not_inherit_retry_for() {
    let outer = || {
        NO_JITTER
            .retry_for(secs(2))
            .run(|| NO_JITTER.retries(1).backoff(secs(50)).run(|| None::<()>))
    };
    assert_eq!(testing::record(outer).1, [50, 1, 50].map(secs));
}

#[test]
fn inner_scope_cannot_extend_retry_for() {
    let limit = |seconds| Scope::new().policy(move |policy| policy.retry_for(secs(seconds)));
    assert_eq!(
        count_retries(|| limit(3).run(|| limit(99).run(|| NO_JITTER.run(|| None::<()>)))).1,
        2
    );
}

#[test]
fn delays_respect_retry_for_and_reset_after() {
    assert!(NO_JITTER.retry_for(secs(7)).delays().eq([1, 2, 4].map(secs)));
    assert!(NO_JITTER.reset_after(Duration::ZERO).total_retries(7).delays().eq([secs(1); 7]));
}

#[test]
fn zero_delays_eventually_reach_virtual_time_limit() {
    let zero_delay_policy = NO_JITTER.unlimited_retries().backoff(Duration::ZERO);
    for policy in [zero_delay_policy.deadline(secs(5)), zero_delay_policy.retry_for(secs(5))] {
        let retry_count = count_retries(|| policy.run(|| None::<()>)).1;
        assert_matches!(retry_count, 30_000..33_000);
    }
    // An attempt with nonzero latency resets the count of consecutive zero delays.
    let run_slow_attempts = || {
        zero_delay_policy.deadline(secs(1)).run(|| {
            testing::advance(ms(1));
            None::<()>
        })
    };
    assert_eq!(count_retries(run_slow_attempts).1, 999);
}

#[test]
fn progress_requires_new_numeric_extreme_or_changed_value() {
    macro_rules! record_resets {
        ($values:expr) => {{
            let mut resets = Vec::new();
            #[retry_with_backoff(retries = unlimited, progress = $values[*index], on_retry = |event| resets.push(event.attempt == 1))]
            fn read_next(index: &mut usize, resets: &mut Vec<bool>) -> Option<()> {
                *index += 1;
                (*index == $values.len()).then_some(())
            }
            testing::record(|| read_next(&mut 0, &mut resets));
            // The first failure is attempt 1 with or without a reset, so skip it.
            resets.split_off(1)
        }};
    }
    assert_eq!(
        record_resets!([5_u64, 5, 7, 6, 7, 8, 5, 4, 4]),
        [true, false, false, true, false, true, false]
    );
    assert_eq!(
        record_resets!([f64::NAN, f64::NAN, f64::NAN, 0.5, f64::NAN, 0.5, 0.6]),
        [false, true, false, false, true]
    );
    assert_eq!(record_resets!(["a", "a", "b", "a", "a"]), [true, true, false]);
    assert_eq!(record_resets!([(1,), (2,), (1,), (2,), (2,)]), [true, true, false]);
    assert_eq!(record_resets!([Some(f64::NAN); 3]), [false]);
}

#[test]
fn call_in_progress_expression_is_nested() {
    #[retry_with_backoff(total_retries = 2, progress = NO_JITTER.run(|| None::<()>))]
    fn fail_blocking() -> Option<()> {
        None
    }
    #[retry_with_backoff(
        total_retries = 2,
        progress = NO_JITTER.run_async(async || None::<()>).await,
    )]
    async fn fail_async() -> Option<()> {
        None
    }
    assert_eq!([count_retries(fail_blocking).1, count_retries_async(fail_async()).1], [2, 2]);
}

#[test]
fn reset_deposits_into_budget_without_withdrawal() {
    use retry_with_backoff::Budget;
    #[retry_with_backoff(budget = budget, reset_after = 60, progress = *offset)]
    fn follow_stream(
        budget: &Budget,
        offset: &mut u32,
        calls: &CallCounter,
        step: u32,
        uptime_secs: u64,
    ) -> Option<()> {
        if calls.increment() <= 4 {
            *offset += step;
            testing::advance(secs(uptime_secs));
        }
        None
    }
    // Six deposits of 0.5: the call that drains the budget, this call and four resets.
    for (step, uptime_secs, expected_retries) in [(1, 0, 4 + 3), (0, 60, 4 + 3), (0, 0, 1)] {
        let budget = Budget::new(0.5, 9);
        testing::record(|| {
            retry_with_backoff::Retry::new(NO_JITTER.retries(9)).budget(&budget).run(|| None::<()>)
        });
        assert_eq!(
            count_retries(|| follow_stream(
                &budget,
                &mut 0,
                &CallCounter::default(),
                step,
                uptime_secs
            ))
            .1,
            expected_retries
        );
    }
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn uptime_excludes_interrupted_nested_delay() {
    let calls = CallCounter::default();
    let session = async || {
        let inner = NO_JITTER.backoff(secs(100)).run_async(async || None::<()>);
        tokio::time::timeout(secs(20), inner).await.unwrap_err();
        (calls.increment() == 9).then_some(())
    };
    assert_eq!(NO_JITTER.retries(2).reset_after(secs(10)).run_async(session).await, None);
    assert_eq!(calls.count(), 3);
}
