//! How throttling errors change the adaptive rate limit, and when limiting is suspended.

use super::*;

#[tokio::test(start_paused = true)]
async fn concurrent_clients_complete_in_every_api() {
    for api in ASYNC_APIS {
        let client = ThrottledClient::new(api, Policy::new(), Throttle::default());
        let (server, jobs, start) =
            (RateLimitedServer::new(40.0), CallCounter::default(), Instant::now());
        let worker = async || {
            while jobs.increment() <= 2_400 {
                let server = Arc::clone(&server);
                let attempt = move || std::future::ready(server.handle_request());
                assert_eq!(client.call(attempt).await, Ok(()), "{api:?}");
            }
        };
        join_all((0..100).map(|_| worker())).await;
        assert!(start.elapsed() < secs(66), "{api:?}: {:?}", start.elapsed());
        assert_matches!(server.throttling_errors.count(), ..220, "{api:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn outage_gets_few_probes_and_clients_resume() {
    let (throttle, throttling_errors, reset_at) =
        (Throttle::new(), CallCounter::default(), Instant::now() + secs(90));
    let send = || match reset_at - Instant::now() {
        Duration::ZERO => Ok(()),
        time_left => {
            throttling_errors.increment();
            Err(Failure::Server(Decision::RetryAfter(time_left)))
        }
    };
    let clients = sleep(secs(1))
        .then(|()| join_all((0..300).map(|_| send_with_latency(Some(&throttle), send))));
    assert_eq!(tokio::join!(send_with_latency(Some(&throttle), send), clients).1, [Ok(()); 300]);
    assert!(
        throttling_errors.count() <= 18 && reset_at.elapsed() <= secs(10),
        "{throttling_errors:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn pending_attempts_allow_rate_increase() {
    let (throttle, connection_count) =
        (create_congested_throttle(Decision::Throttled).await, CallCounter::default());
    let session = async || {
        connection_count.increment();
        std::future::pending::<CallResult>().await
    };
    let workers =
        join_all((0..500).map(|_| create_retry(NO_JITTER).throttle(&throttle).run_async(session)));
    assert!(timeout(secs(20), workers).await.is_err());
    assert_eq!(connection_count.count(), 500);
}

#[tokio::test(start_paused = true)]
async fn only_rate_limited_retries_skip_budget() {
    let (empty_budget, congested_throttle) =
        (Budget::new(0.0, 0), create_congested_throttle(Decision::Throttled).await);
    for (throttle, decision, expected_attempts) in [
        (&Throttle::new(), Decision::Throttled, 1),
        (&congested_throttle, Decision::Throttled, 3),
        (&congested_throttle, Decision::Retry, 1),
    ] {
        let retry = create_retry(NO_JITTER.retries(2)).throttle(throttle).budget(&empty_budget);
        let (_, report) =
            retry.run_async_with_report(async |_| Err::<(), _>(Failure::Server(decision))).await;
        assert_eq!(report.attempts, expected_attempts, "{decision:?}");
    }
}

#[test]
fn threads_and_tasks_share_rate_limit() {
    let (throttle, server) = (Throttle::new(), RateLimitedServer::new(200.0));
    let (policy, send) = (Policy::new().backoff(ms(20)).retries(10), || server.handle_request());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| {
                for _ in 0..75 {
                    send_blocking(policy, &throttle, &send).unwrap();
                }
            });
        }
        let outcomes =
            runtime.block_on(join_all((0..300).map(|_| send_async(policy, &throttle, &send))));
        assert_eq!(outcomes, [Ok(()); 300]);
    });
    assert_matches!(server.throttling_errors.count(), 1..100);
}

#[tokio::test(start_paused = true)]
async fn outage_spurious_errors_and_long_hints_set_no_rate() {
    let (throttle, start) = (Throttle::new(), Instant::now());
    for decision in [Decision::Retry, Decision::RetryAfter(secs(301))] {
        let send = || Err(Failure::Server(decision));
        join_all((0..50).map(|_| send_async(NO_RETRIES, &throttle, &send))).await;
    }
    for index in 0..25 {
        let response = if index % 20 == 0 {
            Err(Failure::Server(Decision::RetryAfter(secs(60))))
        } else {
            Ok(())
        };
        assert_eq!(send_async(NO_RETRIES, &throttle, &|| response).await, response);
    }
    assert_eq!((throttle.rate(), start.elapsed()), (None, Duration::ZERO));
}

#[tokio::test(start_paused = true)]
async fn rate_expires_one_minute_after_last_hint() {
    let throttle = create_congested_throttle(Decision::RetryAfter(secs(100))).await;
    sleep(secs(159)).await;
    assert!(throttle.rate().is_some());
    sleep(secs(2)).await;
    assert_eq!(format!("{throttle:?}"), "Throttle { rate: None, waiting: 0 }");
}

#[tokio::test(start_paused = true)]
async fn max_duration_hint_or_period_does_not_panic() {
    let (throttle, policy) = (Throttle::new(), NO_RETRIES.max_retry_after(Duration::MAX));
    let send_throttled = || {
        send_async(policy, &throttle, &|| Err(Failure::Server(Decision::RetryAfter(Duration::MAX))))
    };
    join_all((0..9).map(|_| send_throttled())).await;
    assert!(timeout(secs(11), send_async(NO_RETRIES, &throttle, &|| Ok(()))).await.is_ok());
    assert!(
        timeout(
            Duration::from_hours(1),
            send_async(NO_RETRIES, &create_exhausted_throttle(Duration::MAX), &|| Ok(()))
        )
        .await
        .is_err()
    );
}

#[tokio::test(start_paused = true)]
async fn recording_bypasses_throttle() {
    for api in ASYNC_APIS {
        let (exhausted_throttle, idle_throttle, start) =
            (create_exhausted_throttle(secs(60)), Arc::<Throttle>::default(), Instant::now());
        let rate = exhausted_throttle.rate();
        for throttle in [&exhausted_throttle, &idle_throttle] {
            let client = ThrottledClient::new(api, NO_JITTER.retries(1), Arc::clone(throttle));
            let call = client.call(async || Err(Failure::THROTTLED));
            assert_eq!(testing::record_async(call).await.1, [secs(1)], "{api:?}");
        }
        assert_eq!(
            (exhausted_throttle.rate(), idle_throttle.rate(), start.elapsed()),
            (rate, None, Duration::ZERO),
            "{api:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn probe_timeout_suspends_limiting_until_success() {
    // With 500 calls, a first attempt is always available as a probe. With 5, only retries remain.
    for (call_count, expected_secs) in [(500, 300), (5, 125)] {
        let (throttle, start) = (Throttle::new(), Instant::now());
        let send_with_retries =
            || send_async(NO_JITTER.retries(9), &throttle, &|| Err(Failure::THROTTLED));
        let wait_for_suspension = async {
            sleep(secs(5)).await;
            while throttle.rate().is_some() {
                sleep(secs(1)).await;
            }
            start.elapsed().as_secs()
        };
        let (_, elapsed_secs) = tokio::join!(
            join_all((0..call_count).map(|_| send_with_retries())),
            wait_for_suspension
        );
        assert!(
            (expected_secs..expected_secs + 15).contains(&elapsed_secs),
            "{call_count} calls: {elapsed_secs} s"
        );
        let send_once = || send_async(NO_RETRIES, &throttle, &|| Err(Failure::THROTTLED));
        join_all((0..20).map(|_| send_once())).await;
        assert_eq!(throttle.rate(), None);
        send_with_latency(Some(&throttle), || Ok(())).await.unwrap();
        join_all((0..20).map(|_| send_once())).await;
        assert!(throttle.rate().is_some());
    }
}

#[tokio::test(start_paused = true)]
async fn brief_outage_fails_no_call_with_deadline() {
    for api in ASYNC_APIS {
        let client = ThrottledClient::new(api, NO_JITTER.deadline(secs(8)), Throttle::new());
        let attempt = create_outage_attempt(secs(2)..secs(3), ms(500));
        let start_call =
            async |index| sleep(ms(10) * index).then(|()| client.call(attempt.clone())).await;
        let results = join_all((0..1_200).map(start_call)).await;
        assert_eq!(results.iter().filter(|result| result.is_err()).count(), 0, "{api:?}");
    }
}

#[test]
fn adaptive_rate_delays_thread_by_half_of_time_left() {
    for api in BLOCKING_APIS {
        // The first call is a successful probe, which sets the rate to 4 per second.
        let throttle = block_on(create_congested_throttle(Decision::Throttled));
        let client = ThrottledClient::new(api, NO_RETRIES.deadline(secs(2)), throttle);
        let call = || block_on(client.call_counted(&Arc::default(), Ok(())));
        call().unwrap();
        let start = Instant::now();
        let results = std::thread::scope(|threads| {
            [(); 12].map(|()| threads.spawn(call)).map(|thread| thread.join().unwrap())
        });
        assert!(results == [Ok(()); 12] && start.elapsed() >= secs(1), "{api:?}: {results:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn quota_alone_does_not_bypass_budget() {
    for api in iter_throttled_apis() {
        let client =
            ThrottledClient::new(api, NO_JITTER.backoff(ms(1)), Throttle::at_most(1_000, secs(1)));
        let client = ThrottledClient { budget: Some(Budget::new(0.0, 1).into()), ..client };
        let calls = Arc::default();
        client.call_counted(&calls, Err(Failure::THROTTLED)).await.unwrap_err();
        assert_eq!(calls.count(), 2, "{api:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn feedback_is_recorded_by_issuing_throttle() {
    #[retry_with_backoff(
        retries = 0,
        throttle = &throttles[*index],
        when = |()| Decision::Throttled,
    )]
    async fn switch_throttle(throttles: &[Throttle], index: &mut usize) -> Option<()> {
        *index = 1;
        None
    }
    let throttles = [Throttle::at_most(100, secs(1)), Throttle::at_most(100, secs(1))];
    for _ in 0..8 {
        assert_eq!(switch_throttle(&throttles, &mut 0).await, None);
    }
    assert!(
        throttles[0].rate() < Some(10.0) && throttles[1].rate() == Some(100.0),
        "{throttles:?}"
    );

    // The second throttle's clock starts later, so it is behind the timestamp of the first
    // throttle's permit.
    let throttles = [Throttle::new(), Throttle::new()];
    for index in [0, 1] {
        send_async(NO_RETRIES, &throttles[index], &|| Err(Failure::THROTTLED)).await.unwrap_err();
        sleep(secs(10)).await;
    }
    assert_eq!(switch_throttle(&throttles, &mut 0).await, None);
}

#[tokio::test(start_paused = true)]
async fn quota_ignores_non_throttling_errors() {
    let throttle = Throttle::at_most(2, secs(1));
    join_all(
        (0..40)
            .map(|_| send_async(NO_RETRIES, &throttle, &|| Err(Failure::Server(Decision::Retry)))),
    )
    .await;
    assert_eq!(throttle.rate(), Some(2.0));
}
