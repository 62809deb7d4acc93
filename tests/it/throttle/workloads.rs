//! Workloads that a throttle must not degrade.

use super::*;

#[tokio::test(start_paused = true)]
async fn idle_period_does_not_decrease_rate() {
    for api in ASYNC_APIS {
        let client = ThrottledClient::new(api, NO_JITTER, Throttle::new());
        let server = RateLimitedServer::new(50.0);
        let attempt = move || {
            let result = server.handle_request();
            sleep(ms(30)).map(move |()| result)
        };
        for index in 0..20 {
            let start = Instant::now();
            let results = join_all((0..60).map(|_| client.call(attempt.clone()))).await;
            assert_eq!(results, [Ok(()); 60], "{api:?}, burst {index}");
            assert!(start.elapsed() < secs(5), "{api:?}, burst {index}: {:?}", start.elapsed());
            sleep(secs(30)).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn aborted_batch_preserves_fifo_order() {
    for api in ASYNC_APIS {
        let client = ThrottledClient::new(api, NO_RETRIES, Throttle::at_most(10, secs(1)));
        let send = async |client: &ThrottledClient| client.call(|| sleep(ms(50)).map(Ok)).await;
        let batch = timeout(secs(100), join_all((0..1_500).map(|_| send(&client))));
        let deadline_client = client.with_policy(NO_RETRIES.deadline(secs(30)));
        let workers = async {
            sleep(ms(99_900)).await;
            count_worker_failures(50, 1_000, async || send(&deadline_client).await).await
        };
        assert_eq!(tokio::join!(batch, workers).1, 0, "{api:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn busy_runtime_reaches_quota() {
    // Every scheduling cycle takes 4 ms, so one permit per cycle would be 250 per second.
    tokio::spawn(async {
        loop {
            tokio::time::advance(ms(4)).await;
        }
    });
    for api in ASYNC_APIS {
        let client = ThrottledClient::new(api, NO_RETRIES, Throttle::at_most(200, ms(100)));
        let start = Instant::now();
        let spawn_call = |_| {
            let client = client.clone();
            tokio::spawn(async move { client.call(async || Ok(())).await })
        };
        for result in join_all((0..4_000).map(spawn_call)).await {
            assert_eq!(result.unwrap(), Ok(()));
        }
        assert!(start.elapsed() < secs(6), "{api:?}: {:?}", start.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn call_with_time_limit_withdraws_from_budget() {
    for api in ASYNC_APIS {
        for (policy, expected) in
            [(NO_JITTER, 3), (NO_JITTER.deadline(secs(60)), 1), (NO_JITTER.retry_for(secs(60)), 1)]
        {
            let client = ThrottledClient::new(
                api,
                policy.retries(2),
                create_congested_throttle(Decision::Throttled).await,
            );
            let client = ThrottledClient { budget: Some(Budget::new(0.0, 0).into()), ..client };
            let calls = Arc::default();
            client.call_counted(&calls, Err(Failure::THROTTLED)).await.unwrap_err();
            assert_eq!(calls.count(), expected, "{api:?}, {policy:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn probing_uses_at_most_half_of_time_left() {
    for api in ASYNC_APIS {
        let throttle = create_congested_throttle(Decision::Throttled).await;
        // A throttled probe with this hint schedules the next probe 10 s later.
        let hint = Decision::RetryAfter(secs(60));
        send_async(NO_RETRIES, &throttle, &|| Err(Failure::Server(hint))).await.unwrap_err();
        let (client, start) =
            (ThrottledClient::new(api, NO_RETRIES.deadline(secs(4)), throttle), Instant::now());
        let result = client.call_counted(&Arc::default(), Ok(())).await;
        assert_eq!((result, start.elapsed().as_secs()), (Ok(()), 2), "{api:?}");
    }
}
