//! Which calls count as failures, and which count as nothing.

use std::io;

use retry_with_backoff::{Quota, RetryMiddleware};
use tower::{Layer, ServiceExt, service_fn};

use super::*;
use crate::mock_client::mock_client_with_status;

/// Asserts that two runs of `call` open a breaker, and that one more as its probe leaves it open.
async fn assert_counts_as_failure(name: &str, call: impl AsyncFn(&Arc<CircuitBreaker>)) {
    let breaker = Arc::new(CircuitBreaker::new(2, PROBE_INTERVAL));
    call_twice(async || call(&breaker).await).await;
    assert!(breaker.is_open(), "{name}");
    sleep(PROBE_INTERVAL).await;
    call(&breaker).await;
    assert!(breaker.is_open(), "{name}, as a probe");
}

#[tokio::test(start_paused = true)]
async fn timeout_is_failure_although_when_classifies_it_as_non_retryable() {
    #[derive(Debug)]
    struct DriverError(io::Error);

    #[retry_with_backoff(timeout = 1, when = |_| false, circuit_breaker = breaker)]
    async fn hang(breaker: &CircuitBreaker) -> io::Result<()> {
        pending().await
    }
    #[retry_with_backoff(timeout = 1, when = |_| body.is_empty(), circuit_breaker = breaker)]
    async fn consume_and_hang(breaker: &CircuitBreaker, body: String) -> io::Result<()> {
        let _bodies = [body];
        pending().await
    }
    #[retry_with_backoff(timeout = 1, when = |_| false, circuit_breaker = breaker, wrap_error = DriverError)]
    async fn hang_wrapped(breaker: &CircuitBreaker) -> Result<(), DriverError> {
        pending().await
    }
    let assert_timed_out =
        |result: io::Result<()>| assert_eq!(result.unwrap_err().kind(), io::ErrorKind::TimedOut);
    let unwrap_error = |DriverError(error)| error;
    let retry = Retry::new(NO_JITTER).timeout(secs(1));

    assert_counts_as_failure("attribute", async |breaker| assert_timed_out(hang(breaker).await))
        .await;
    assert_counts_as_failure("consumed argument", async |breaker| {
        assert_timed_out(consume_and_hang(breaker, "body".into()).await);
    })
    .await;
    assert_counts_as_failure("attribute with wrap_error", async |breaker| {
        assert_timed_out(hang_wrapped(breaker).await.map_err(unwrap_error));
    })
    .await;
    assert_counts_as_failure("Retry with wrap_error", async |breaker| {
        let retry = retry.when(|_: &DriverError| false).circuit_breaker(breaker);
        assert_timed_out(
            retry
                .wrap_error(DriverError)
                .run_async(pending::<Result<(), DriverError>>)
                .await
                .map_err(unwrap_error),
        );
    })
    .await;
    assert_counts_as_failure("layer", async |breaker| {
        let layer = retry.when(|_: &io::Error| false).circuit_breaker(breaker).layer();
        assert_timed_out(layer.layer(service_fn(|()| pending())).oneshot(()).await);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn retryable_outcome_of_non_repeatable_request_is_failure() {
    assert_counts_as_failure("middleware", async |breaker| {
        let retry = RetryMiddleware::new(NO_JITTER).circuit_breaker(breaker.clone());
        let client = mock_client_with_status(retry, |_, _| async { 500 });
        let response = client.post("http://localhost/").send().await.unwrap();
        assert_eq!(response.extensions().get::<retry_with_backoff::Report>().unwrap().attempts, 1);
    })
    .await;
    assert_counts_as_failure("layer", async |breaker| {
        let layer =
            Retry::new(NO_JITTER).circuit_breaker(breaker).layer().copy_with(|_: &NotClone| None);
        let service = layer.layer(service_fn(async |_: NotClone| RETRYABLE));
        assert_eq!(service.oneshot(NotClone(0)).await, RETRYABLE);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn give_up_at_deadline_or_on_empty_budget_is_failure() {
    for api in iter_throttled_apis() {
        let budget = Arc::new(retry_with_backoff::Budget::new(0.0, 1));
        for (policy, budget) in
            [(NO_JITTER.deadline(ms(1)), None), (IMMEDIATE_RETRIES, Some(budget))]
        {
            let (client, breaker) = create_client(api, 2);
            let client = ThrottledClient { policy, budget, ..client };
            call_twice(async || assert!(count_attempts(&client, RETRYABLE).await.1 < 4)).await;
            assert!(breaker.is_open(), "{api:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn cancelled_dropped_and_unsent_calls_neither_count_nor_reset() {
    for api in ASYNC_APIS {
        let (client, breaker) = create_client(api, 2);
        assert_eq!(count_attempts(&client, RETRYABLE).await, (RETRYABLE, 4));
        sleep(PROBE_INTERVAL).await;

        let slow_client =
            ThrottledClient { cancel: Arc::default(), ..client.with_policy(NO_JITTER) };
        timeout(secs(2), slow_client.call(pending)).await.unwrap_err();
        timeout(secs(2), count_attempts(&slow_client, RETRYABLE)).await.unwrap_err();
        let cancellation = sleep(secs(2)).map(|()| slow_client.cancel.cancel());
        let (result, _) = tokio::join!(count_attempts(&slow_client, RETRYABLE), cancellation);
        assert_eq!(result, (RETRYABLE, 2), "{api:?}");

        let throttle = Arc::new(Throttle::with_quotas(&[Quota::cost(1, secs(1))]));
        throttle.pause_for(secs(60));
        let paused_client = ThrottledClient {
            throttle: Some(throttle),
            ..client.with_policy(NO_JITTER.deadline(secs(1)))
        };
        for (cost, reason) in [(1, StopReason::Deadline), (2, StopReason::CostExceedsQuota)] {
            let result = count_attempts(&paused_client.with_cost(cost), SUCCESS).await;
            assert_eq!(result, (Err(Failure::NotSent(reason)), 0), "{api:?}");
        }

        assert!(!breaker.is_open(), "{api:?}");
        assert_eq!(count_attempts(&client, RETRYABLE).await, (RETRYABLE, 4));
        assert!(breaker.is_open(), "{api:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn recursive_call_counts_once() {
    #[retry_with_backoff(policy = IMMEDIATE_RETRIES, circuit_breaker = breaker)]
    fn recurse(breaker: &CircuitBreaker, depth: u32) -> Option<()> {
        recurse(breaker, depth.checked_sub(1)?)
    }
    let breaker = CircuitBreaker::new(3, PROBE_INTERVAL);
    call_twice(async || assert_eq!(recurse(&breaker, 5), None)).await;
    assert!(!breaker.is_open());
    assert_eq!((recurse(&breaker, 5), breaker.is_open()), (None, true));
}

#[cfg(feature = "reqwest-middleware")]
#[tokio::test(start_paused = true)]
async fn reqwest_timeout_is_failure_although_when_classifies_it_as_non_retryable() {
    // The listener never accepts, so no request gets a response.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let breaker = std::sync::Arc::new(CircuitBreaker::new(2, secs(1)));
    let retry = retry_with_backoff::RetryMiddleware::new(NO_JITTER)
        .when(|_| false)
        .circuit_breaker(breaker.clone());
    let client = reqwest::Client::builder().no_proxy().timeout(secs(1)).build().unwrap();
    let client = reqwest_middleware::ClientBuilder::new(client).with(retry).build();
    for is_open in [false, true] {
        assert!(client.get(&url).send().await.unwrap_err().is_timeout());
        assert_eq!(breaker.is_open(), is_open);
    }
}
