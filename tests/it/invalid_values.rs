//! Invalid quotas, breakers and costs that are known only at run time. `tests/ui` has the compile errors.

use std::fmt::Debug;
use std::panic::{UnwindSafe, catch_unwind};

use retry_with_backoff::{CircuitBreaker, PolicyError, Quota, Throttle};

use crate::support::*;

const FIVE_QUOTAS: [Quota; 5] = [Quota::calls(1, secs(1)); 5];

/// Asserts that `result` is an error that names `parameter`, and that `panicking_form` panics with its message.
#[track_caller]
fn assert_rejected<T: Debug>(
    parameter: &str,
    result: Result<T, PolicyError>,
    panicking_form: impl FnOnce() -> T + UnwindSafe,
) {
    let error = result.unwrap_err();
    let message = *catch_unwind(panicking_form).unwrap_err().downcast::<String>().unwrap();
    assert_eq!((error.field(), &error.to_string()), (parameter, &message));
    assert!(message.contains(&format!("`{parameter}`")), "{message}");
}

#[test]
fn zero_limit_and_period_are_rejected() {
    for (parameter, limit, period) in [("limit", 0, secs(1)), ("period", 1, secs(0))] {
        assert_rejected(parameter, Quota::try_calls(limit, period), || Quota::calls(limit, period));
        assert_rejected(parameter, Quota::try_cost(limit, period), || Quota::cost(limit, period));
    }
}

#[test]
fn zero_failure_threshold_and_probe_interval_are_rejected() {
    for (parameter, threshold, interval) in
        [("failure_threshold", 0, secs(1)), ("probe_interval", 1, secs(0))]
    {
        let result = CircuitBreaker::try_new(threshold, interval);
        assert_rejected(parameter, result, || CircuitBreaker::new(threshold, interval));
    }
}

#[test]
fn more_than_four_quotas_are_rejected() {
    let result = Throttle::try_with_quotas(&FIVE_QUOTAS);
    assert_rejected("quotas", result, || Throttle::with_quotas(&FIVE_QUOTAS));
    let throttle = Throttle::try_with_quotas(&[Quota::calls(7, secs(1)); 4]).unwrap();
    let result = throttle.try_set_quotas(&FIVE_QUOTAS);
    assert_rejected("quotas", result, || throttle.set_quotas(&FIVE_QUOTAS));
    assert_eq!(throttle.rate(), Some(7.0));
}

#[cfg(feature = "reqwest-middleware")]
#[test]
fn request_with_cost_requires_throttle() {
    use retry_with_backoff::{Cost, RetryMiddleware};
    static THROTTLE: Throttle = Throttle::new();
    let create_request = |retry| {
        let client = crate::mock_client::mock_client_with_status(retry, |_, _| async { 200 });
        client.get("http://localhost/").with_extension(Cost(2))
    };
    let retry = RetryMiddleware::new(NO_JITTER);
    let error = block_on(create_request(retry.clone()).send()).unwrap_err();
    let reqwest_middleware::Error::Middleware(error) = error else { panic!("{error}") };
    assert!(error.to_string().contains("no `throttle`"), "{error}");
    assert_eq!(error.downcast::<PolicyError>().unwrap().field(), "cost");

    // The second request follows the advice in the message.
    let requests = [
        create_request(retry.clone()).with_extension(&THROTTLE),
        create_request(retry.throttle(None::<std::sync::Arc<Throttle>>)),
    ];
    assert_eq!(requests.map(|request| block_on(request.send()).unwrap().status()), [200; 2]);
}
