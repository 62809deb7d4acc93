//! The order in which waiters acquire permits.

use super::*;

#[tokio::test(start_paused = true)]
async fn quota_applies_immediately_in_fifo_order() {
    for api in ASYNC_APIS {
        let (throttle, start) = (Arc::new(Throttle::at_most(10, secs(30))), Instant::now());
        let client = ThrottledClient::new(api, NO_RETRIES, Arc::clone(&throttle));
        let requests = Arc::new(Mutex::new(Vec::new()));
        let call = async |id: u64| {
            // Calls arrive in descending order of `id`.
            sleep(ms(50 - id)).await;
            let requests = Arc::clone(&requests);
            let attempt = move || {
                requests.lock().unwrap().push((id, start.elapsed().as_secs()));
                std::future::ready(Ok(()))
            };
            client.call(attempt).await
        };
        let waiter_count = sleep(secs(1)).map(|()| throttle.waiting());
        assert_eq!(tokio::join!(join_all((0..50).map(call)), waiter_count).1, 40, "{api:?}");
        let expected: Vec<_> = (0..50).map(|index| (49 - index, index / 10 * 30)).collect();
        assert_eq!(*requests.lock().unwrap(), expected, "{api:?}");
    }
}

#[test]
fn zero_quota_panics() {
    for (max_calls, period) in [(0, secs(1)), (1, Duration::ZERO)] {
        assert!(std::panic::catch_unwind(|| Throttle::at_most(max_calls, period)).is_err());
    }
    assert_eq!(Throttle::at_most(30, secs(60)).rate(), Some(0.5));
}

#[tokio::test(start_paused = true)]
async fn overload_prioritizes_calls_with_time_left() {
    let throttle = Throttle::at_most(1, ms(20));
    let call = async |index: u64| {
        sleep(ms(19 * index)).await;
        let retry = create_retry(NO_RETRIES).throttle(&throttle);
        timeout(secs(2), retry.run_async(|| sleep(ms(100)).map(Ok))).await.is_ok()
    };
    let successes =
        join_all((0..6_000).map(call)).await.into_iter().filter(|is_success| *is_success);
    assert!(successes.count() >= 5_300);
}

/// Makes a call that appends `id` to `sent_ids` on each attempt.
async fn send_with_id(client: &ThrottledClient, sent_ids: &Arc<Mutex<Vec<u32>>>, id: u32) {
    let sent_ids = Arc::clone(sent_ids);
    let attempt = move || {
        sent_ids.lock().unwrap().push(id);
        std::future::ready(Ok(()))
    };
    _ = client.call(attempt).await;
}

#[tokio::test(start_paused = true)]
async fn lifo_is_temporary_and_requires_many_abandonments() {
    for api in ASYNC_APIS {
        for (abandonment_count, expected) in [
            (3, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]),
            // The abandoned calls waited 0.6 s, so the overload lasts 2.4 s from the next permit.
            (9, [0, 9, 8, 1, 2, 3, 4, 5, 6, 7]),
        ] {
            let (client, sent_ids) = (
                ThrottledClient::new(api, NO_RETRIES, create_exhausted_throttle(secs(1))),
                Arc::default(),
            );
            let waiting_calls = join_all((0..10).map(|id| send_with_id(&client, &sent_ids, id)));
            let abandoned_calls = join_all(
                (0..abandonment_count)
                    .map(|_| timeout(ms(600), send_with_id(&client, &sent_ids, 99))),
            );
            futures::future::join(waiting_calls, abandoned_calls).await;
            assert_eq!(*sent_ids.lock().unwrap(), expected, "{api:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn single_throttling_error_fails_at_most_one_call() {
    for (api, throttled_request) in ASYNC_APIS.into_iter().flat_map(|api| [(api, 11), (api, 61)]) {
        let client =
            ThrottledClient::new(api, NO_JITTER.deadline(secs(5)), Throttle::at_most(50, secs(1)));
        let requests = Arc::new(CallCounter::default());
        let attempt = move || {
            let result = if requests.increment() == throttled_request {
                Err(Failure::THROTTLED)
            } else {
                Ok(())
            };
            sleep(ms(30)).map(move |()| result)
        };
        let failure_count =
            count_worker_failures(200, 1_000, async || client.call(attempt.clone()).await).await;
        assert!(failure_count <= 1, "{api:?}: {failure_count}");
    }
}

#[tokio::test(start_paused = true)]
async fn newest_call_probes_then_fifo_resumes() {
    for api in ASYNC_APIS {
        let client = ThrottledClient::new(
            api,
            NO_RETRIES,
            create_congested_throttle(Decision::Throttled).await,
        );
        let sent_ids = Arc::default();
        join_all((0..5).map(|id| send_with_id(&client, &sent_ids, id))).await;
        assert_eq!(*sent_ids.lock().unwrap(), [4, 0, 1, 2, 3], "{api:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn nested_call_inherits_queue_time() {
    fn call_nested(client: ThrottledClient, depth: u32) -> BoxFuture<'static, Result<(), Failure>> {
        let inner_client =
            client.with_policy(if depth == 1 { NO_RETRIES.isolated(true) } else { NO_RETRIES });
        let attempt = move || match depth {
            0 => std::future::ready(Ok(())).boxed(),
            _ => timeout(secs(3), call_nested(inner_client.clone(), depth - 1))
                .map(|result| result.unwrap_or(Err(Failure::THROTTLED)))
                .boxed(),
        };
        async move { client.call(attempt).await }.boxed()
    }
    for api in ASYNC_APIS {
        let client = ThrottledClient::new(api, NO_RETRIES, Throttle::at_most(1, secs(1)));
        let start_call =
            async |index| sleep(ms(100) * index).then(|()| call_nested(client.clone(), 2)).await;
        let results = join_all((0..20).map(start_call)).await;
        // The first calls inherit too little queue time to precede the other waiters.
        assert_eq!(results[10..], [Ok(()); 10], "{api:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn queue_time_is_not_inherited_across_throttles() {
    for api in ASYNC_APIS {
        let (outer, sent_ids) = (
            ThrottledClient::new(api, NO_RETRIES, create_exhausted_throttle(secs(30))),
            Arc::default(),
        );
        let inner = ThrottledClient::new(api, NO_RETRIES, create_exhausted_throttle(secs(60)));
        let (nested_client, nested_log) = (inner.clone(), Arc::clone(&sent_ids));
        let nested_call = outer.call(move || {
            let (nested_client, nested_log) = (nested_client.clone(), Arc::clone(&nested_log));
            async move { send_with_id(&nested_client, &nested_log, 1).map(Ok).await }
        });
        let direct_call = sleep(secs(20)).then(|()| send_with_id(&inner, &sent_ids, 0));
        tokio::join!(nested_call, direct_call).0.unwrap();
        assert_eq!(*sent_ids.lock().unwrap(), [0, 1], "{api:?}");
    }
}
