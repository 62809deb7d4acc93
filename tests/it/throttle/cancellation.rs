//! Cancellation and time limits for calls that use a throttle.

use super::*;

#[tokio::test(start_paused = true)]
async fn retry_without_permit_returns_last_outcome_at_deadline() {
    for api in ASYNC_APIS {
        let client =
            ThrottledClient::new(api, NO_JITTER.deadline(secs(5)), Throttle::at_most(1, secs(60)));
        let (calls, start) = (Arc::default(), Instant::now());
        let outcome = client.call_counted(&calls, Err(Failure::THROTTLED)).await;
        assert_eq!(
            (outcome, calls.count(), start.elapsed().as_secs()),
            (Err(Failure::THROTTLED), 1, 5),
            "{api:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn deadline_ends_permit_wait() {
    for api in ASYNC_APIS {
        for (policy, scope) in [
            (NO_JITTER.deadline(secs(5)), Scope::new()),
            (NO_JITTER, Scope::new().deadline(secs(5))),
        ] {
            let (client, start) = (
                ThrottledClient::new(api, policy, create_exhausted_throttle(secs(60))),
                Instant::now(),
            );
            let call = client.call(async || Ok(()));
            let expected = (Err(Failure::NotSent(StopReason::Deadline)), 5);
            assert_eq!(
                (scope.run_async(call).await, start.elapsed().as_secs()),
                expected,
                "{api:?}"
            );
        }
    }
}

#[test]
fn deadline_ends_blocking_permit_wait() {
    let throttle = create_exhausted_throttle(secs(60));
    for (policy, scope) in
        [(NO_JITTER.deadline(ms(5)), Scope::new()), (NO_JITTER, Scope::new().deadline(ms(5)))]
    {
        let expected = Err(Failure::NotSent(StopReason::Deadline));
        assert_eq!(scope.run(|| send_blocking(policy, &throttle, &|| Ok(()))), expected);
        assert_eq!(scope.run(|| create_retry(policy).throttle(&throttle).run(|| Ok(()))), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn abandoned_call_is_not_sent_and_timeout_excludes_queue_time() {
    use tower::{Layer, ServiceExt};
    #[retry_with_backoff(
        policy = policy,
        timeout = 1,
        throttle = throttle,
        when = |_| Decision::Throttled,
        cancel = sleep(cancel_after),
        on_give_up = |event| give_up_event.set(Some((event.attempt, event.reason))),
    )]
    async fn send_with_timeout(
        (policy, cancel_after): (Policy, Duration),
        throttle: &Throttle,
        calls: &CallCounter,
        give_up_event: &Cell<Option<(u32, StopReason)>>,
    ) -> anyhow::Result<u32> {
        Ok(calls.increment())
    }
    let (short_limit, long_limit) = (secs(5), secs(999));
    for (deadline, cancel_after, expected, expected_secs) in [
        (short_limit, long_limit, Err(StopReason::Deadline), 5),
        (long_limit, short_limit, Err(StopReason::Cancelled), 5),
        (long_limit, long_limit, Ok(1), 60),
    ] {
        for api in ["attribute", "closure", "layer"] {
            let (policy, throttle) =
                (NO_JITTER.deadline(deadline), create_exhausted_throttle(secs(60)));
            let (calls, give_up_event, start) =
                (CallCounter::default(), Cell::new(None), Instant::now());
            let retry = Retry::new(policy)
                .when(|_: &anyhow::Error| Decision::Throttled)
                .on_give_up(|event| give_up_event.set(Some((event.attempt, event.reason))))
                .timeout(secs(1))
                .throttle(&throttle)
                .cancel(sleep(cancel_after).shared());
            let send = || std::future::ready(Ok(calls.increment()));
            let outcome = match api {
                "attribute" => {
                    send_with_timeout((policy, cancel_after), &throttle, &calls, &give_up_event)
                        .await
                }
                "closure" => retry.run_async(send).await,
                _ => retry.layer().layer(tower::service_fn(|()| send())).oneshot(()).await,
            };
            let outcome = outcome.map_err(|error| error.downcast::<NotSent>().unwrap().reason());
            assert_eq!(
                (outcome, calls.count(), start.elapsed().as_secs(), give_up_event.get()),
                (
                    expected,
                    expected.unwrap_or(0),
                    expected_secs,
                    expected.err().map(|reason| (0, reason))
                ),
                "{api}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn failed_outcome_is_retained_only_with_time_limit() {
    #[retry_with_backoff(
        policy = policy,
        throttle = throttle,
        when = |_| Decision::Retry,
        wrap_error = |_| Arc::default(),
    )]
    async fn fail_with_handle(
        policy: Policy,
        throttle: &Throttle,
        handle: &Arc<()>,
    ) -> Result<(), Arc<()>> {
        Err(Arc::clone(handle))
    }
    for (policy, expected_strong_count) in [(NO_JITTER, 1), (NO_JITTER.retry_for(secs(60)), 3)] {
        let (throttle, handle) = (Throttle::new(), Arc::new(()));
        let retry = Retry::new(policy).when(|_| Decision::Retry).throttle(&throttle);
        let closure_call = retry
            .wrap_error(|_| Arc::default())
            .run_async(async || Err::<(), _>(Arc::clone(&handle)));
        let mut calls = Box::pin(futures::future::join(
            fail_with_handle(policy, &throttle, &handle),
            closure_call,
        ));
        assert!(calls.as_mut().now_or_never().is_none());
        assert_eq!(Arc::strong_count(&handle), expected_strong_count);
    }
}

#[tokio::test(start_paused = true)]
async fn reset_after_excludes_queue_time() {
    let (policy, reasons) =
        (NO_JITTER.retries(1).reset_after(secs(10)).total_retries(9), RefCell::new(Vec::new()));
    let retry =
        Retry::new(policy).when(|()| Decision::RetryAfter(secs(20))).delay(|_| Duration::ZERO);
    let retry = retry
        .throttle(create_exhausted_throttle(secs(20)))
        .on_give_up(|event| reasons.borrow_mut().push(event.reason));
    let (_, report) = retry.run_async_with_report(async |_| None::<()>).await;
    assert_eq!((report.attempts, reasons.take()), (2, vec![StopReason::RetriesExhausted]));
}

#[test]
fn cancel_ends_blocking_permit_wait() {
    #[retry_with_backoff(throttle = throttle, cancel = cancel, when = |()| Decision::Throttled)]
    fn send_request(throttle: &Throttle, cancel: &Cancel, calls: &CallCounter) -> Option<()> {
        calls.increment();
        None
    }
    let (throttle, cancel, calls) =
        (create_exhausted_throttle(Duration::from_hours(1)), Cancel::new(), CallCounter::default());
    let retry =
        Retry::new(NO_JITTER).when(|_| Decision::Throttled).throttle(&throttle).cancel(&cancel);
    std::thread::scope(|threads| {
        let attribute_thread = threads.spawn(|| send_request(&throttle, &cancel, &calls));
        let closure_thread =
            threads.spawn(|| retry.run_with_report(|_| Ok::<_, NotSent>(calls.fail())));
        while throttle.waiting() < 2 {
            std::thread::yield_now();
        }
        cancel.cancel();
        let (outcome, report) = closure_thread.join().unwrap();
        assert_eq!((outcome.unwrap_err().reason(), report.attempts), (StopReason::Cancelled, 0));
        assert_eq!((attribute_thread.join().unwrap(), calls.count()), (None, 0));
    });
}

#[test]
fn deadline_removes_queued_thread() {
    #[retry_with_backoff(throttle = throttle, deadline = "50ms", when = |_| Decision::Throttled)]
    fn send_request(throttle: &Throttle) -> Result<(), NotSent> {
        Ok(())
    }
    let throttle = Throttle::at_most(1, ms(20));
    let outcomes: Vec<_> = std::thread::scope(|threads| {
        let calls =
            [(); 40].map(|()| threads.spawn(|| send_request(&throttle).map_err(NotSent::reason)));
        calls.map(|call| call.join().unwrap()).into()
    });
    assert!(outcomes.contains(&Ok(())) && outcomes.contains(&Err(StopReason::Deadline)));
}

#[tokio::test(start_paused = true)]
async fn cancel_prevents_first_attempt_only_with_throttle() {
    let not_sent = (Err(Failure::NotSent(StopReason::Cancelled)), 0);
    for api in iter_throttled_apis() {
        let (adaptive, with_quota) = (Throttle::new(), Throttle::at_most(9, secs(1)));
        for (throttle, expected) in
            [(Some(adaptive), not_sent), (Some(with_quota), not_sent), (None, (Ok(()), 2))]
        {
            let throttle = throttle.map(Arc::new);
            let client = ThrottledClient {
                throttle,
                ..ThrottledClient::new(api, NO_JITTER, Throttle::new())
            };
            let calls = Arc::default();
            client.cancel.cancel();
            let result = client.call_counted(&calls, Ok(())).await;
            assert_eq!(testing::record_async(client.call_counted(&calls, Ok(()))).await.0, result);
            assert_eq!((result, calls.count()), expected, "{api:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn expired_deadline_acquires_only_available_permit() {
    for api in iter_throttled_apis() {
        let client =
            ThrottledClient::new(api, NO_JITTER, Throttle::at_most(1, Duration::from_hours(1)));
        let (calls, expired_scope) = (Arc::default(), || Scope::new().deadline(Duration::ZERO));
        assert_eq!(
            expired_scope().run_async(client.call_counted(&calls, Ok(()))).await,
            Ok(()),
            "{api:?}"
        );
        let second_result = expired_scope().run_async(client.call_counted(&calls, Ok(()))).await;
        assert_eq!(
            (second_result, calls.count()),
            (Err(Failure::NotSent(StopReason::Deadline)), 1)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn deadline_supports_generic_and_opaque_return_types() {
    use std::fmt::Debug;
    #[retry_with_backoff(policy = policy, throttle = throttle, when = |_| Decision::Throttled)]
    async fn send_generic<E: From<NotSent>>(policy: Policy, throttle: &Throttle) -> Result<(), E> {
        Ok(())
    }
    #[retry_with_backoff(policy = policy, throttle = throttle, when = |()| Decision::Throttled)]
    async fn send_optional(policy: Policy, throttle: &Throttle) -> Option<impl Debug> {
        Some(())
    }
    #[retry_with_backoff(policy = policy, throttle = throttle, when = |_| Decision::Throttled)]
    fn send_opaque(policy: Policy, throttle: &Throttle) -> Result<(), impl Debug> {
        Ok::<_, std::io::Error>(())
    }
    let throttle = create_exhausted_throttle(Duration::from_hours(1));
    for (policy, scope) in
        [(NO_JITTER.deadline(ms(5)), Scope::new()), (NO_JITTER, Scope::new().deadline(ms(5)))]
    {
        let result = scope.clone().run_async(send_generic(policy, &throttle)).await;
        assert_eq!(result, Err(Failure::NotSent(StopReason::Deadline)));
        assert!(scope.clone().run_async(send_optional(policy, &throttle)).await.is_none());
        let run_blocking = || scope.run(|| send_opaque(policy, &throttle).is_err());
        assert!(std::thread::scope(|threads| threads.spawn(run_blocking).join().unwrap()));
    }
}

#[tokio::test(start_paused = true)]
async fn deadline_supports_aliased_future() {
    type CallFuture<'a> = BoxFuture<'a, CallResult>;
    #[retry_with_backoff(throttle = throttle, when = Failure::classify)]
    fn send_request(throttle: &Throttle) -> CallFuture<'_> {
        Box::pin(async move { Ok(()) })
    }
    let throttle = create_exhausted_throttle(secs(60));
    let result = Scope::new().deadline(secs(1)).run_async(send_request(&throttle)).await;
    assert_eq!(result, Err(Failure::NotSent(StopReason::Deadline)));
}

#[tokio::test(start_paused = true)]
async fn retry_for_does_not_end_first_permit_wait() {
    for api in ASYNC_APIS {
        let client = ThrottledClient::new(
            api,
            NO_JITTER.retry_for(Duration::ZERO),
            create_exhausted_throttle(secs(60)),
        );
        assert_eq!(client.call_counted(&Arc::default(), Ok(())).await, Ok(()), "{api:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn waiting_until_deadline_bounds_failures_during_outage() {
    for api in ASYNC_APIS {
        let client = ThrottledClient::new(api, NO_JITTER.deadline(secs(3)), Throttle::new());
        let attempt = create_outage_attempt(secs(2)..secs(20), ms(100));
        let failure_count =
            count_worker_failures(10, 1_000, async || client.call(attempt.clone()).await).await;
        // Each worker fails one call per deadline interval during the outage and the last probe
        // interval.
        assert_matches!(failure_count, 1..=120, "{api:?}");
    }
}
