//! The syntax of the attribute's options.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use retry_with_backoff::{Jitter, Policy, Retry, Schedule, Scope, retry_with_backoff, testing};

use crate::support::*;

/// Returns the delays of a function that has the given options and always fails.
macro_rules! record_delays {
    ($($options:tt)*) => {{
        #[retry_with_backoff($($options)*)]
        fn fail() -> Option<()> {
            None
        }
        testing::record_seeded(1, fail).1
    }};
}

fn record_policy_delays(policy: Policy) -> Vec<Duration> {
    testing::record_seeded(1, || policy.run(|| None::<()>)).1
}

#[test]
fn duration_accepts_seconds_string_or_expression() {
    const BACKOFF: Duration = ms(250);
    const BACKOFF_SECS: f32 = 0.25;
    let expected = record_policy_delays(Policy::new().backoff(BACKOFF));
    assert_eq!(record_delays!(backoff = 0.25), expected);
    assert_eq!(record_delays!(backoff = "250ms"), expected);
    assert_eq!(record_delays!(backoff = " 250 MS "), expected);
    assert_eq!(record_delays!(backoff = "0.25"), expected);
    assert_eq!(record_delays!(backoff = BACKOFF), expected);
    assert_eq!(record_delays!(backoff = BACKOFF_SECS), expected);
    assert_eq!(record_delays!(backoff = Duration::from_secs(1) / 4), expected);

    let expected = record_policy_delays(Policy::new().backoff(secs(120)));
    assert_eq!(record_delays!(backoff = "120s"), expected);
    assert_eq!(record_delays!(backoff = 2 * 60), expected);
    assert_eq!(record_delays!(backoff = "1m 60s"), expected);
    assert_eq!(
        record_delays!(retries = 1, backoff = "30days", jitter = none),
        [Duration::from_hours(30 * 24)]
    );
}

#[test]
fn each_option_sets_its_field() {
    const FACTOR: u8 = 3;
    let default = Policy::new();
    assert_eq!(record_delays!(), record_policy_delays(default));
    assert_eq!(record_delays!(factor = 1.5), record_policy_delays(default.factor(1.5)));
    assert_eq!(record_delays!(factor = 3), record_policy_delays(default.factor(3.0)));
    assert_eq!(record_delays!(factor = FACTOR), record_policy_delays(default.factor(3.0)));
    assert_eq!(record_delays!(max_delay = 3), record_policy_delays(default.max_delay(secs(3))));
    assert_eq!(record_delays!(deadline = 6).len(), 2);
    assert_eq!(record_delays!(retry_for = 6).len(), 2);
    assert_eq!(record_delays!(reset_after = 0, total_retries = 9).len(), 9);
    assert_eq!(record_delays!(retries = unlimited, total_retries = 9).len(), 9);
    assert_eq!(record_delays!(retries = u64::MAX, total_retries = FACTOR).len(), 3);
    assert_eq!(
        record_delays!(
            max_retry_after = 1,
            when = |()| retry_with_backoff::Decision::RetryAfter(secs(2))
        ),
        []
    );
    assert_eq!(record_delays!(schedule = exponential), record_policy_delays(default));
    assert_eq!(
        record_delays!(schedule = linear),
        record_policy_delays(default.schedule(Schedule::Linear))
    );
    assert_eq!(
        record_delays!(schedule = fibonacci),
        record_policy_delays(default.schedule(Schedule::Fibonacci))
    );
    assert_eq!(
        record_delays!(schedule = constant),
        record_policy_delays(default.schedule(Schedule::Constant))
    );
    assert_eq!(record_delays!(jitter = additive), record_policy_delays(default));
    assert_eq!(record_delays!(jitter = equal), record_policy_delays(default.jitter(Jitter::Equal)));
    assert_eq!(
        record_delays!(jitter = decorrelated),
        record_policy_delays(default.jitter(Jitter::Decorrelated))
    );
    for delays in [
        record_delays!(jitter = full),
        record_delays!(jitter = "Full"),
        record_delays!(jitter = Jitter::Full),
    ] {
        assert_eq!(delays, record_policy_delays(default.jitter(Jitter::Full)));
    }
}

#[test]
fn options_override_policy_in_any_order() {
    static LAZY_POLICY: LazyLock<Policy> = LazyLock::new(|| NO_JITTER.retries(1));
    assert_eq!(record_delays!(retries = 2, policy = NO_JITTER, backoff = 3), [secs(3), secs(6)]);
    assert_eq!(record_delays!(policy = LAZY_POLICY), [secs(1)]);
    assert_eq!(record_delays!(policy = Arc::new(NO_JITTER.retries(1))), [secs(1)]);
}

#[test]
fn options_are_evaluated_once_before_first_attempt() {
    #[retry_with_backoff(retries = *remaining, jitter = jitter)]
    fn decrement_count(remaining: &mut usize, jitter: Jitter) -> Option<()> {
        *remaining = remaining.saturating_sub(1);
        None
    }
    assert_eq!(testing::record(|| decrement_count(&mut 2, Jitter::None)).1, [secs(1), secs(2)]);
}

#[test]
fn invalid_runtime_value_panics_with_option_name() {
    #[retry_with_backoff(retries = retries, backoff = backoff, factor = factor)]
    fn run_with_options(retries: i64, backoff: f64, factor: f64) -> Option<()> {
        Some(())
    }
    assert_eq!(run_with_options(0, 0.0, 1.0), Some(()));
    let cases = [
        ((-1, 1.0, 2.0), "`retries`"),
        ((1, f64::NAN, 2.0), "`backoff`"),
        ((1, 1.0, 0.5), "`factor`"),
    ];
    for ((retries, backoff, factor), name) in cases {
        let panic =
            std::panic::catch_unwind(|| run_with_options(retries, backoff, factor)).unwrap_err();
        assert!(panic.downcast_ref::<String>().unwrap().contains(name));
    }
}

#[test]
fn hook_accepts_any_callable() {
    fn is_busy(error: &str) -> bool {
        error == "busy"
    }
    #[retry_with_backoff(when = is_busy, when_ok = is_pending)]
    fn next_response(
        responses: &mut Vec<Result<u8, String>>,
        is_pending: Box<dyn Fn(&u8) -> bool>,
    ) -> Result<u8, String> {
        responses.remove(0)
    }
    let mut responses = vec![Err("busy".to_owned()), Ok(0), Ok(1)];
    assert_eq!(
        count_retries(|| next_response(&mut responses, Box::new(|value| *value == 0))),
        (Ok(1), 2)
    );
}

#[test]
fn body_can_read_attempt() {
    #[retry_with_backoff(retries = 2, attempt = current)]
    async fn record_attempt(attempts: &mut Vec<(u32, bool)>) -> Option<()> {
        attempts.push((current.number(), current.is_last()));
        None
    }
    let record_attempts_in = |scope: Scope| {
        let mut attempts = Vec::new();
        count_retries_async(scope.run_async(record_attempt(&mut attempts)));
        attempts
    };
    assert_eq!(record_attempts_in(Scope::new()), [(1, false), (2, false), (3, true)]);
    assert_eq!(record_attempts_in(Scope::new().policy(|policy| policy.retries(0))), [(1, true)]);
    assert_eq!(record_attempts_in(Scope::new().total_retries(1)), [(1, false), (2, true)]);
    assert_eq!(record_attempts_in(Scope::new().deadline(Duration::ZERO)), [(1, true)]);
}

#[test]
fn custom_sleep_replaces_default() {
    struct MockTimer(Vec<Duration>);
    impl MockTimer {
        async fn record_sleep(&mut self, duration: Duration) {
            self.0.push(duration);
        }
        #[retry_with_backoff(retries = 2, jitter = none, sleep = |duration| self.0.push(duration))]
        fn read_blocking(&mut self) -> Option<Duration> {
            self.0.get(9).copied()
        }
        #[retry_with_backoff(
            retries = 1,
            jitter = none,
            sleep = |duration| self.record_sleep(duration),
        )]
        async fn read_async(&mut self) -> Option<Duration> {
            self.0.get(9).copied()
        }
    }
    let mut timer = MockTimer(Vec::new());
    assert_eq!((timer.read_blocking(), block_on(timer.read_async())), (None, None));
    let retry = Retry::new(NO_JITTER.retries(1).backoff(secs(9))).sleep(|duration| {
        timer.0.push(duration);
        async {}
    });
    block_on(retry.run_async(async || None::<()>));
    assert_eq!(timer.0, [1, 2, 1, 9].map(secs));
}

#[test]
fn deadline_applies_with_noop_sleep() {
    let retry = Retry::new(NO_JITTER.unlimited_retries().backoff(secs(1000)).deadline(secs(3500)));
    assert_eq!(retry.sleep(drop).run_with_report(|_| None::<()>).1.attempts, 3);
}

#[test]
fn crate_option_accepts_reexport() {
    mod facade {
        pub use retry_with_backoff as retry;
    }
    assert_eq!(record_delays!(jitter = none, retries = 1, crate = facade::retry), [secs(1)]);
}

#[test]
fn events_include_function_name() {
    #[retry_with_backoff(retries = 0, on_give_up = |event| *name = event.function)]
    fn r#try(name: &mut &str) -> Option<()> {
        None
    }
    let mut name = "";
    r#try(&mut name);
    assert_eq!(name, "try");
    Retry::new(NO_JITTER.retries(0)).on_give_up(|event| name = event.function).run(|| None::<()>);
    assert!(name.contains("events_include_function_name"));
}

#[test]
fn when_replaces_and_on_retry_chains() {
    let (mut first_hook_calls, mut second_hook_calls) = (0, 0);
    let retry = Retry::new(NO_JITTER).when(|()| false).when(|()| true);
    count_retries(|| {
        retry
            .on_retry(|_| first_hook_calls += 1)
            .on_retry(|_| second_hook_calls += 1)
            .run(|| None::<()>)
    });
    assert_eq!((first_hook_calls, second_hook_calls), (5, 5));
}
