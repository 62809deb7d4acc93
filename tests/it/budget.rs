//! A shared `Budget` limits the load during an outage.

use std::assert_matches;

use retry_with_backoff::{Budget, Retry, Scope, retry_with_backoff};

use crate::support::*;

#[retry_with_backoff(backoff = 0, budget = budget)]
fn send_request(budget: &Budget, calls: &CallCounter, is_available: bool) -> Result<u32, u32> {
    if is_available { Ok(calls.increment()) } else { calls.fail() }
}

/// Invokes `call` 10,000 times on 8 threads and returns the total number of requests.
fn count_outage_requests(call: impl Fn(&CallCounter) -> Result<u32, u32> + Sync) -> u32 {
    let calls = CallCounter::default();
    std::thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| assert!((0..1_250).all(|_| call(&calls).is_err())));
        }
    });
    calls.count()
}

fn count_available_retries(budget: &Budget) -> u32 {
    let retry = Retry::new(NO_JITTER.unlimited_retries()).budget(budget);
    count_retries(|| retry.run(|| None::<()>)).1 as u32
}

#[test]
fn outage_adds_ten_percent_load_then_retries_resume() {
    assert_eq!(
        count_outage_requests(|calls| NO_JITTER.backoff(ms(0)).run(|| calls.fail())),
        60_000
    );

    let budget = Budget::new(0.1, 10);
    let request_count = count_outage_requests(|calls| send_request(&budget, calls, false));
    assert_matches!(request_count, 11_000..=11_010);

    assert!((0..100).all(|_| send_request(&budget, &CallCounter::default(), true).is_ok()));
    assert_eq!(send_request(&budget, &CallCounter::default(), false), Err(6));
}

#[test]
fn balance_is_capped_at_burst() {
    for (ratio, burst, expected_balance) in
        [(0.1, 10, 10), (0.3, 2, 2), (0.1, 0, 1), (2.5, 1, 3), (2.0, 0, 2), (0.0, 0, 0)]
    {
        let budget = Budget::new(ratio, burst);
        assert!((0..1_000).all(|_| send_request(&budget, &CallCounter::default(), true).is_ok()));
        assert_eq!(count_available_retries(&budget), expected_balance, "{ratio}, {burst}");
    }
}

#[test]
fn retry_stopped_by_other_limit_is_not_withdrawn() {
    let budget = Budget::new(0.0, 3);
    assert_eq!(Scope::new().total_retries(1).run(|| count_available_retries(&budget)), 1);
    Scope::new().total_retries(3).run(|| {
        assert_eq!(count_available_retries(&budget), 2);
        assert_eq!(count_available_retries(&Budget::new(0.0, 9)), 1);
    });
}

#[test]
fn invalid_settings_report_field_name() {
    for ratio in [f64::NAN, -0.1, 1000.1, f64::INFINITY] {
        assert_eq!(Budget::try_new(ratio, 1).unwrap_err().field(), "ratio");
    }
    assert_eq!(Budget::try_new(0.1, 400_001).unwrap_err().field(), "burst");
    assert_eq!(send_request(&Budget::new(1000.0, 400_000), &CallCounter::default(), false), Err(6));
}

#[test]
fn fractional_deposits_accumulate() {
    let cases = [
        (0.0003, 2, 32),
        (0.9, 0, 90_000),
        (0.7, 1, 70_001),
        (1.5, 0, 150_000),
        (0.00002, 0, 2),
        (0.07, 9_000, 16_000),
    ];
    for (ratio, burst, expected) in cases {
        let (budget, calls) = (Budget::new(ratio, burst), CallCounter::default());
        assert!((0..100_000).all(|_| send_request(&budget, &calls, false).is_err()));
        assert_eq!(calls.count() - 100_000, expected, "{ratio}, {burst}");
    }
}

#[test]
fn budget_accepts_reference_or_function_call() {
    static BUDGET: Budget = Budget::new(0.0, 3);
    static BUDGET_REF: &Budget = &BUDGET;
    fn get_budget() -> &'static Budget {
        BUDGET_REF
    }
    #[retry_with_backoff(retries = 2, budget = BUDGET_REF)]
    fn fail_with_reference() -> Option<()> {
        None
    }
    #[retry_with_backoff(retries = 2, budget = get_budget())]
    fn fail_with_getter() -> Option<()> {
        None
    }
    assert_eq!([count_retries(fail_with_reference).1, count_retries(fail_with_getter).1], [2, 1]);
}
