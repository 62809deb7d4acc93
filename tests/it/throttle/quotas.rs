//! Sliding windows and token buckets, alone and together, and their replacement with `set_quotas`.

use super::*;

#[tokio::test(start_paused = true)]
async fn each_of_four_quotas_delays_calls() {
    let quotas = [
        Quota::calls(2, secs(1)),
        Quota::cost(10, secs(10)),
        Quota::calls(5, secs(100)),
        Quota::cost(20, secs(1_000)),
    ];
    for api in ASYNC_APIS {
        let (client, throttle) = create_quota_client(api, &quotas);
        let queue_seconds = measure_queue_seconds(&client, &[1, 1, 1, 8, 0, 1, 9]).await;
        assert_eq!(queue_seconds, [0, 0, 1, 10, 10, 100, 1_000], "{api:?}");
        assert_eq!(throttle.rate(), Some(0.05), "{api:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn small_costs_do_not_overtake_large_cost() {
    for api in ASYNC_APIS {
        let (client, _) = create_quota_client(api, &[Quota::cost(10, secs(10))]);
        let queue_seconds = measure_queue_seconds(&client, &[6, 10, 1, 4, 6, 1]).await;
        assert_eq!(queue_seconds, [0, 10, 20, 20, 30, 30], "{api:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn call_near_deadline_does_not_overtake_head_that_waits_for_quota() {
    for api in ASYNC_APIS {
        let throttle = create_congested_throttle(Decision::Throttled).await;
        throttle.set_quotas(&[Quota::cost(10, secs(30))]);
        let client = ThrottledClient::new(api, NO_RETRIES, throttle);
        // The success ends the congestion event, so the order is FIFO under an adaptive rate.
        measure_queue_seconds(&client, &[6]).await;
        let urgent_client = client.with_policy(NO_RETRIES.deadline(secs(10)));
        let results = tokio::join!(
            biased;
            measure_queue_seconds(&client, &[10]),
            urgent_client.call(async || Ok(()))
        );
        assert_eq!(results, (vec![30], Err(Failure::NotSent(StopReason::Deadline))), "{api:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn token_bucket_starts_full_and_refills_up_to_its_limit() {
    for api in ASYNC_APIS {
        let (client, _) = create_quota_client(api, &[Quota::cost(20, secs(10)).token_bucket()]);
        for _ in 0..2 {
            let queue_seconds = measure_queue_seconds(&client, &[20, 2, 8, 10]).await;
            assert_eq!(queue_seconds, [0, 1, 5, 10], "{api:?}");
            sleep(HOUR).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn recorded_attempts_count_against_new_quotas() {
    let window = |limit, seconds| Quota::cost(limit, secs(seconds));
    let bucket = |limit, seconds| window(limit, seconds).token_bucket();
    // Two calls of cost 30 precede the replacement by 10 s. The next call has a cost of 20.
    let cases: [(&[Quota], Quota, u64); 13] = [
        (&[window(100, 100)], window(80, 100), 0),
        (&[window(100, 100)], window(79, 100), 90),
        (&[window(100, 100)], window(79, 10), 0),
        (&[window(100, 100)], window(79, 500), 490),
        (&[window(100, 100)], Quota::calls(2, secs(50)), 40),
        (&[Quota::calls(9, secs(100))], window(79, 100), 90),
        (&[bucket(100, 100)], window(79, 100), 90),
        // A new bucket starts with its limit minus the cost within its period.
        (&[window(100, 100)], bucket(50, 100), 60),
        (&[window(100, 100)], bucket(20, 10), 0),
        // A bucket keeps its level, here 10, and not that of another unit or a more distant period.
        (&[bucket(60, 60)], bucket(600, 600), 10),
        (&[Quota::calls(99, secs(600)).token_bucket(), bucket(60, 60)], bucket(600, 600), 10),
        (&[bucket(9_000, 9_000), bucket(60, 60)], bucket(600, 600), 10),
        (&[], window(20, 100), 0),
    ];
    for api in ASYNC_APIS {
        for (old_quotas, new_quota, expected) in cases {
            let (client, throttle) = create_quota_client(api, old_quotas);
            assert_eq!(measure_queue_seconds(&client, &[30, 30]).await, [0, 0]);
            sleep(secs(10)).await;
            throttle.set_quotas(&[new_quota]);
            let queue_seconds = measure_queue_seconds(&client, &[20]).await;
            assert_eq!(queue_seconds, [expected], "{api:?}: {old_quotas:?} to {new_quota:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn bucket_level_is_capped_at_new_limit() {
    let (client, throttle) =
        create_quota_client(Api::RunAsync, &[Quota::cost(100, secs(10)).token_bucket()]);
    throttle.set_quotas(&[Quota::cost(10, secs(10)).token_bucket()]);
    assert_eq!(measure_queue_seconds(&client, &[10, 3]).await, [0, 3]);
}

#[tokio::test(start_paused = true)]
async fn set_quotas_reevaluates_waiting_calls() {
    let cases: [(&[Quota], _); 3] = [
        (&[], [0, 5, 5, 5]),
        (&[Quota::calls(3, secs(60))], [0, 5, 5, 60]),
        (&[Quota::calls(1, secs(100))], [0, 100, 200, 300]),
    ];
    for api in ASYNC_APIS {
        for (quotas, expected) in cases {
            let (client, throttle) = create_quota_client(api, &[Quota::calls(1, secs(60))]);
            let update = sleep(secs(5)).map(|()| throttle.set_quotas(quotas));
            let (queue_seconds, ()) = tokio::join!(measure_queue_seconds(&client, &[1; 4]), update);
            assert_eq!(queue_seconds, expected, "{api:?}: {quotas:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn set_quotas_activates_throttle_without_quotas() {
    for api in ASYNC_APIS {
        let (client, throttle) = create_quota_client(api, &[]);
        throttle.set_quotas(&[Quota::calls(1, secs(7))]);
        assert_eq!(measure_queue_seconds(&client, &[1; 3]).await, [0, 7, 14], "{api:?}");
    }
}
