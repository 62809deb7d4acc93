//! `Throttle::pause_for`.

use super::*;

#[tokio::test(start_paused = true)]
async fn pause_is_extended_but_never_shortened() {
    for api in ASYNC_APIS {
        for (second_pause, expected) in [(secs(1), 30), (secs(40), 50)] {
            let (client, throttle) = create_quota_client(api, &[]);
            throttle.pause_for(secs(30));
            let update = sleep(secs(10)).map(|()| throttle.pause_for(second_pause));
            let (queue_seconds, ()) = tokio::join!(measure_queue_seconds(&client, &[1; 2]), update);
            assert_eq!(queue_seconds, [expected; 2], "{api:?}");
            assert_eq!(measure_queue_seconds(&client, &[1]).await, [0], "{api:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn pause_outlasts_set_quotas_and_quota_applies_after_it() {
    for api in ASYNC_APIS {
        let (client, throttle) = create_quota_client(api, &[]);
        throttle.pause_for(secs(30));
        throttle.set_quotas(&[Quota::calls(2, secs(5))]);
        assert_eq!(measure_queue_seconds(&client, &[1; 3]).await, [30, 30, 35], "{api:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn pause_delays_retry() {
    for api in ASYNC_APIS {
        let (client, throttle) = create_quota_client(api, &[]);
        let (calls, start) = (CallCounter::default(), Instant::now());
        let attempt = move || {
            throttle.pause_for(secs(30));
            std::future::ready(calls.fail_twice().map(drop).or(Err(Failure::RETRYABLE)))
        };
        let result = client.with_policy(NO_JITTER).call(attempt).await;
        assert_eq!((result, start.elapsed().as_secs()), (Ok(()), 60), "{api:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn adaptive_probe_and_call_near_deadline_obey_pause() {
    for api in ASYNC_APIS {
        let throttle = create_congested_throttle(Decision::Throttled).await;
        throttle.pause_for(secs(30));
        let client = ThrottledClient::new(api, NO_RETRIES.deadline(secs(20)), throttle);
        let result = client.call(async || Ok(())).await;
        assert_eq!(result, Err(Failure::NotSent(StopReason::Deadline)), "{api:?}");
        assert_eq!(measure_queue_seconds(&client, &[1]).await, [10], "{api:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn maximum_pause_and_period_do_not_overflow() {
    let quota = Quota::calls(1, Duration::MAX);
    for (quota, pause) in
        [(quota, ms(0)), (quota.token_bucket(), ms(0)), (Quota::calls(9, HOUR), Duration::MAX)]
    {
        let (client, throttle) = create_quota_client(Api::RunAsync, &[quota]);
        measure_queue_seconds(&client, &[1]).await;
        sleep(secs(1)).await;
        throttle.pause_for(pause);
        let calls = join_all([(); 2].map(|()| client.call(async || Ok(()))));
        assert!(timeout(HOUR, calls).await.is_err(), "{quota:?}");
    }
}
