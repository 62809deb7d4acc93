//! Storing and inspecting `Policy` and `Retry` values.

use retry_with_backoff::{Budget, Jitter, Policy, Retry, RetryEvent, Schedule, hooks::Unset};

use crate::support::*;

#[test]
fn retry_can_be_static_returned_and_debug_formatted() {
    static BUDGET: Budget = Budget::new(0.0, 3);
    static NAMED_RETRY: Retry = Retry::new(NO_JITTER.retries(2)).name("kept");
    type LogFn = fn(&RetryEvent<'_, Option<()>>);
    fn create_logging_retry(log: LogFn) -> Retry<'static, Unset, Unset, LogFn> {
        NAMED_RETRY.budget(&BUDGET).on_retry(log)
    }
    let retry = create_logging_retry(|event| assert_eq!(event.function, "kept"));
    assert_eq!([(); 2].map(|()| count_retries(|| retry.run(|| None)).1), [2, 1]);
    assert!(format!("{:?}", retry.when(|()| true)).contains(r#"name: "kept""#));
}

#[test]
fn policy_getters_match_setters() {
    let policy = Policy::new()
        .retries(1)
        .total_retries(2)
        .factor(3.0)
        .backoff(secs(4))
        .max_retry_after(secs(5))
        .max_delay(secs(6))
        .deadline(secs(7))
        .reset_after(secs(8))
        .retry_for(secs(9))
        .jitter(Jitter::Full)
        .schedule(Schedule::Linear);
    assert_eq!(
        (policy.get_retries(), policy.get_total_retries(), policy.get_factor()),
        (Some(1), Some(2), 3.0)
    );
    assert_eq!([policy.get_backoff(), policy.get_max_retry_after()], [4, 5].map(secs));
    let optional_limits = [
        policy.get_max_delay(),
        policy.get_deadline(),
        policy.get_reset_after(),
        policy.get_retry_for(),
    ];
    assert_eq!(optional_limits, [6, 7, 8, 9].map(|seconds| Some(secs(seconds))));
    assert_eq!((policy.get_jitter(), policy.get_schedule()), (Jitter::Full, Schedule::Linear));
    assert_eq!(
        Policy::new().jitter(Jitter::default()).schedule(Schedule::default()),
        Policy::new()
    );
}
