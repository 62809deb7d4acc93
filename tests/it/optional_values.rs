//! Options with optional runtime values, such as those that a library receives from its users.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use retry_with_backoff::{Budget, Decision, Policy, Scope, Throttle, retry_with_backoff, testing};

use crate::support::*;

#[derive(Default)]
struct Settings {
    deadline: Option<Duration>,
    retry_for: Option<u64>,
    reset_after: Option<Duration>,
    max_delay: Option<f64>,
    total_retries: Option<usize>,
    budget: Option<Arc<Budget>>,
    throttle: Option<Arc<Throttle>>,
}

#[retry_with_backoff(
    policy = policy,
    deadline = settings.deadline,
    retry_for = settings.retry_for,
    reset_after = settings.reset_after,
    max_delay = settings.max_delay,
    total_retries = settings.total_retries,
    budget = &settings.budget,
    throttle = settings.throttle.as_deref(),
    when = |()| Decision::Retry,
    attempt = attempt,
)]
fn run_with_settings(policy: Policy, settings: &Settings, calls: &CallCounter) -> Option<u32> {
    (calls.increment() == 9).then(|| attempt.number())
}

#[test]
fn none_is_equivalent_to_omitted_option() {
    let record_delays = |policy, settings| {
        let (_, delays) =
            testing::record(|| run_with_settings(policy, &settings, &CallCounter::default()));
        delays.iter().map(Duration::as_secs).collect::<Vec<_>>()
    };
    let defaults = Settings::default;
    assert_eq!(record_delays(NO_JITTER, defaults()), [1, 2, 4, 8, 16]);
    assert_eq!(
        record_delays(NO_JITTER.deadline(secs(5)).max_delay(secs(2)), defaults()),
        [1, 2, 2]
    );
    assert_eq!(
        record_delays(NO_JITTER, Settings { deadline: Some(secs(3)), ..defaults() }),
        [1, 2]
    );
    assert_eq!(record_delays(NO_JITTER, Settings { retry_for: Some(7), ..defaults() }), [1, 2, 4]);
    assert_eq!(
        record_delays(NO_JITTER, Settings { reset_after: Some(Duration::ZERO), ..defaults() }),
        [1; 8]
    );
    assert_eq!(
        record_delays(NO_JITTER, Settings { max_delay: Some(2.0), ..defaults() }),
        [1, 2, 2, 2, 2]
    );
    assert_eq!(record_delays(NO_JITTER, Settings { total_retries: Some(1), ..defaults() }), [1]);
    assert_eq!(
        record_delays(
            NO_JITTER,
            Settings { budget: Some(Budget::new(0.0, 2).into()), ..defaults() }
        ),
        [1, 2]
    );
}

#[test]
fn literal_none_and_some_are_accepted() {
    static BUDGET: LazyLock<Budget> = LazyLock::new(|| Budget::new(0.0, 2));
    #[retry_with_backoff(
        deadline = None,
        total_retries = None,
        timeout = None,
        budget = None,
        throttle = None,
    )]
    fn fail_with_none() -> Option<()> {
        None
    }
    #[retry_with_backoff(deadline = Some(60), total_retries = Some(3), budget = Some(&BUDGET))]
    fn fail_with_some() -> Option<()> {
        None
    }
    assert_eq!([count_retries(fail_with_none).1, count_retries(fail_with_some).1], [5, 2]);
}

#[test]
fn isolated_accepts_flag_or_expression() {
    #[retry_with_backoff(isolated)]
    fn fail_isolated() -> Option<()> {
        None
    }
    #[retry_with_backoff(isolated = is_isolated)]
    fn fail_maybe_isolated(is_isolated: bool) -> Option<()> {
        None
    }
    let count_scoped_retries =
        |call: fn() -> Option<()>| count_retries(|| Scope::new().total_retries(1).run(call)).1;
    assert_eq!(
        [fail_isolated, || fail_maybe_isolated(true), || fail_maybe_isolated(false)]
            .map(count_scoped_retries),
        [5, 5, 1]
    );
}

#[test]
fn name_accepts_literal_or_expression() {
    #[retry_with_backoff(
        retries = 0,
        name = "s3.{get}",
        on_give_up = |event| names.push(event.function),
    )]
    fn fail_with_literal_name(names: &mut Vec<&str>) -> Option<()> {
        None
    }
    #[retry_with_backoff(
        retries = 0,
        name = store,
        on_give_up = |event| names.push(event.function),
    )]
    async fn fail_with_dynamic_name(store: &'static str, names: &mut Vec<&str>) -> Option<()> {
        None
    }
    let mut names = Vec::new();
    fail_with_literal_name(&mut names);
    block_on(fail_with_dynamic_name("gcs", &mut names));
    assert_eq!(names, ["s3.{get}", "gcs"]);
}
