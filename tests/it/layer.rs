//! The tower layer.

use std::future::{Ready, pending, ready};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use retry_with_backoff::{Budget, Decision, Retry, Scope, TimedOut, testing};
use tower::{Layer, Service, ServiceBuilder, ServiceExt, service_fn};

use crate::support::*;

#[tokio::test]
async fn layer_applies_hints_budgets_scopes_and_readiness() {
    static BUDGET: Budget = Budget::new(0.0, 3);
    let retry =
        Retry::new(NO_JITTER).budget(&BUDGET).when(|hint: &u64| Decision::RetryAfter(secs(*hint)));
    // `ConcurrencyLimit` panics if `call` precedes `poll_ready`.
    let service = ServiceBuilder::new()
        .layer(retry.layer())
        .concurrency_limit(1)
        .service_fn(async |hint: u64| Err::<(), _>(hint));
    let scoped = Scope::new().total_retries(1).run_async(service.clone().oneshot(9));
    assert_eq!(testing::record_async(scoped).await, (Err(9), vec![secs(9)]));
    assert_eq!(testing::record_async(service.oneshot(0)).await, (Err(0), vec![secs(1), secs(2)]));
}

#[test]
fn first_attempt_gets_original_and_uncopyable_request_is_sent_once() {
    struct Request(u32);
    let layer = Retry::new(NO_JITTER).layer().copy_with(|Request(generation): &Request| {
        (*generation < 2).then(|| Request(generation + 1))
    });
    let service =
        layer.layer(service_fn(
            async |Request(generation)| {
                if generation == 0 { Ok(generation) } else { Err(generation) }
            },
        ));
    assert_eq!(count_retries_async(service.clone().oneshot(Request(0))), (Ok(0), 0));
    assert_eq!(count_retries_async(service.clone().oneshot(Request(1))), (Err(2), 1));
    assert_eq!(count_retries_async(service.oneshot(Request(2))), (Err(2), 0));
}

#[test]
fn readiness_error_stops_retries() {
    #[derive(Clone, Default)]
    struct FailingService(Arc<CallCounter>);
    impl Service<()> for FailingService {
        type Response = ();
        type Error = &'static str;
        type Future = Ready<Result<(), &'static str>>;
        fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), &'static str>> {
            Poll::Ready(if self.0.increment() == 1 { Ok(()) } else { Err("dead") })
        }
        fn call(&mut self, (): ()) -> Self::Future {
            ready(Err("busy"))
        }
    }
    let service = Retry::new(NO_JITTER).layer().layer(FailingService::default());
    assert_eq!(count_retries_async(service.oneshot(())), (Err("dead"), 1));
}

#[test]
fn layer_applies_timeout_cancel_and_inherited_limits() {
    let pending_service = service_fn(|()| pending::<Result<(), TimedOut>>());
    let retry = Retry::new(NO_JITTER.retries(1)).timeout(ms(1));
    assert_eq!(
        count_retries_async(retry.layer().layer(pending_service).oneshot(())),
        (Err(TimedOut), 1)
    );
    assert_eq!(
        count_retries_async(retry.cancel(ready(())).layer().layer(pending_service).oneshot(())).1,
        0
    );

    let inner = Retry::new(NO_JITTER)
        .layer()
        .layer(service_fn(async |()| Err::<(), tower::BoxError>("down".into())));
    let outer = Retry::new(NO_JITTER.total_retries(3))
        .when(retry_with_backoff::transient::any)
        .layer()
        .layer(inner);
    assert_eq!(count_retries_async(outer.oneshot(())).1, 3);
}

#[tokio::test]
async fn call_dispatches_eagerly_and_releases_buffer_slot() {
    let inner = ServiceBuilder::new()
        .buffer(1)
        .service_fn(async |request: u32| Ok::<_, tower::BoxError>(request));
    let (mut service, mut calls) = (Retry::new(NO_JITTER).layer().layer(inner), Vec::new());
    for request in 0..5 {
        calls.push(service.ready().await.unwrap().call(request));
    }
    assert_eq!(require_send(futures::future::try_join_all(calls)).await.unwrap(), [0, 1, 2, 3, 4]);
}

#[test]
fn call_uses_scope_of_first_poll() {
    for policy in [NO_JITTER, NO_JITTER.total_retries(4)] {
        let call =
            Retry::new(policy).layer().layer(service_fn(|()| ready(Err::<(), _>(())))).call(());
        assert_eq!(count_retries_async(Scope::new().total_retries(2).run_async(call)).1, 2);
    }
}

#[test]
fn service_can_borrow_and_be_non_send() {
    let (calls, budget) = (std::rc::Rc::new(CallCounter::default()), Budget::new(0.0, 9));
    let service = Retry::new(NO_JITTER)
        .budget(&budget)
        .layer()
        .layer(service_fn(async |()| calls.fail_twice()));
    assert_eq!(count_retries_async(service.oneshot(())), (Ok(3), 2));
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn retry_releases_permit_and_limits_bound_readiness_wait() {
    use futures::FutureExt;
    use retry_with_backoff::StopReason::*;
    use tokio::time::{Instant, sleep};
    let long_limit = secs(999);
    for (policy, cancel, timeout, expected) in [
        (NO_JITTER.deadline(secs(5)), long_limit, None, (Deadline, 5, "down")),
        (NO_JITTER.deadline(secs(5)), long_limit, Some(secs(50)), (Deadline, 5, "down")),
        (
            NO_JITTER.deadline(secs(9)).retry_for(secs(6)),
            long_limit,
            None,
            (RetryForElapsed, 6, "down"),
        ),
        (NO_JITTER, secs(7), None, (Cancelled, 7, "down")),
        (
            NO_JITTER.retries(1),
            long_limit,
            Some(secs(3)),
            (RetriesExhausted, 4, "the attempt timed out"),
        ),
    ] {
        let (requests, reason, start) =
            (CallCounter::default(), std::cell::Cell::new(Succeeded), Instant::now());
        let limited_service =
            ServiceBuilder::new().concurrency_limit(1).service_fn(async |is_slow: bool| {
                if is_slow {
                    sleep(secs(100)).await;
                    return Ok(());
                }
                requests.increment();
                Err::<(), tower::BoxError>("down".into())
            });
        let retry = Retry::new(policy).timeout(timeout).cancel(sleep(cancel).shared());
        let mut service = retry
            .on_give_up(|event| reason.set(event.reason))
            .layer()
            .layer(limited_service.clone());
        let mut call = std::pin::pin!(service.ready().await.unwrap().call(false));
        let failing_call =
            async { (call.as_mut().await.unwrap_err().to_string(), start.elapsed().as_secs()) };
        let ((error, seconds), _) =
            tokio::join!(failing_call, limited_service.clone().oneshot(true));
        assert_eq!(((reason.get(), seconds, error.as_str()), requests.count()), (expected, 1));
        // The completed future has not been dropped, and must not hold the released permit.
        assert!(limited_service.clone().ready().now_or_never().is_some());
    }
}

#[test]
fn failed_outcome_is_dropped_before_delay() {
    use futures::FutureExt;
    let connection = Arc::new(());
    let service = service_fn(|()| ready(Err::<(), _>(Arc::clone(&connection))));
    let mut call = std::pin::pin!(
        Retry::new(NO_JITTER.backoff(Duration::from_hours(1))).layer().layer(service).call(())
    );
    assert!(call.as_mut().now_or_never().is_none());
    assert_eq!(Arc::strong_count(&connection), 1);
    assert!(format!("{call:?}").starts_with("RetryFuture(Retry"));
}

#[test]
fn completed_future_advances_virtual_clock_before_drop() {
    let sequential_calls = async {
        let mut service = Retry::new(NO_JITTER.retries(3))
            .layer()
            .layer(service_fn(|()| ready(Err::<(), _>(()))));
        let mut first_call = std::pin::pin!(service.call(()));
        first_call.as_mut().await.unwrap_err();
        NO_JITTER.run_async(async || None::<()>).await
    };
    let scoped_calls = async { Scope::new().deadline(secs(9)).run_async(sequential_calls).await };
    assert_eq!(block_on(testing::record_async(scoped_calls)).1, [1, 2, 4, 1].map(secs));
}

#[test]
fn layer_accepts_optional_arc_budget() {
    let failing_service = service_fn(async |()| Err::<(), _>("down"));
    let budget = Arc::new(Budget::new(0.0, 3));
    let retries = |budget: Option<Arc<Budget>>| {
        let service =
            Retry::new(NO_JITTER.retries(2)).budget(budget).layer().layer(failing_service);
        count_retries_async(service.oneshot(())).1
    };
    assert_eq!([Some(budget.clone()), Some(budget), None].map(retries), [2, 1, 2]);
}
