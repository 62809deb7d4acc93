//! The probes of an open breaker.

use retry_with_backoff::{Decision, Quota};

use super::*;
use crate::throttle::create_congested_throttle;

#[tokio::test(start_paused = true)]
async fn one_call_per_interval_makes_single_attempt() {
    for api in iter_throttled_apis() {
        for closing_outcome in [SUCCESS, NON_RETRYABLE] {
            let (client, breaker) = create_open_client(api).await;
            for outcome in [RETRYABLE, RETRYABLE, closing_outcome] {
                assert_eq!(count_attempts(&client, SUCCESS).await, (REJECTED, 0), "{api:?}");
                sleep(PROBE_INTERVAL - ms(1)).await;
                assert_eq!(count_attempts(&client, SUCCESS).await, (REJECTED, 0), "{api:?}");
                sleep(ms(1)).await;
                assert_eq!(count_attempts(&client, outcome).await, (outcome, 1), "{api:?}");
                assert_eq!(breaker.is_open(), outcome == RETRYABLE, "{api:?}");
            }
            assert_eq!(count_attempts(&client, RETRYABLE).await, (RETRYABLE, 4), "{api:?}");
            assert!(!breaker.is_open(), "{api:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn concurrent_threads_send_one_probe() {
    let runtime = tokio::runtime::Handle::current();
    for api in iter_throttled_apis() {
        let (client, _) = create_open_client(api).await;
        sleep(PROBE_INTERVAL).await;
        let (calls, barrier) = (Arc::default(), std::sync::Barrier::new(8));
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    // The breaker reads the paused clock only inside the runtime's context.
                    let _context = runtime.enter();
                    barrier.wait();
                    block_on(client.call_counted(&calls, RETRYABLE))
                });
            }
        });
        assert_eq!(calls.count(), 1, "{api:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn dropped_or_hanging_probe_does_not_block_next_probe() {
    for api in ASYNC_APIS {
        for is_dropped in [true, false] {
            let (client, breaker) = create_open_client(api).await;
            sleep(PROBE_INTERVAL).await;
            let mut probe = Box::pin(client.call(pending));
            assert_eq!(probe.as_mut().now_or_never(), None);
            let _hanging_probe = (!is_dropped).then_some(probe);
            assert_eq!(count_attempts(&client, SUCCESS).await, (REJECTED, 0), "{api:?}");
            sleep(PROBE_INTERVAL).await;
            assert_eq!(count_attempts(&client, SUCCESS).await, (SUCCESS, 1), "{api:?}");
            assert!(!breaker.is_open(), "{api:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn failed_probe_retries_if_breaker_closed_during_its_attempt() {
    for api in ASYNC_APIS {
        let (client, _) = create_open_client(api).await;
        sleep(PROBE_INTERVAL).await;
        let start = Instant::now();
        tokio::join!(
            client.call(|| sleep(secs(15)).map(|()| RETRYABLE)).map(drop),
            sleep(PROBE_INTERVAL).then(|()| count_attempts(&client, SUCCESS)).map(drop)
        );
        assert_eq!(start.elapsed().as_secs(), 4 * 15, "{api:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn call_nested_in_probe_is_admitted_by_that_breaker_only() {
    for outer_api in iter_throttled_apis() {
        for inner_api in iter_throttled_apis() {
            let (outer_client, _) = create_open_client(outer_api).await;
            let (other_client, _) = create_open_client(inner_api).await;
            let inner_client = ThrottledClient { api: inner_api, ..outer_client.clone() };
            let attempt = move || {
                let (inner_client, other_client) = (inner_client.clone(), other_client.clone());
                async move {
                    assert_eq!(count_attempts(&other_client, SUCCESS).await, (REJECTED, 0));
                    assert_eq!(count_attempts(&inner_client, RETRYABLE).await, (RETRYABLE, 1));
                    inner_client.call(async || SUCCESS).await
                }
            };
            assert_eq!(outer_client.call(attempt).await, SUCCESS, "{outer_api:?}, {inner_api:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn probe_bypasses_adaptive_rate_and_obeys_quota_and_pause() {
    let cases: [(&[Quota], u64, u64); 3] =
        [(&[], 0, 0), (&[], 3, 3), (&[Quota::calls(1, secs(4))], 0, 4)];
    for api in ASYNC_APIS {
        for (quotas, pause_seconds, expected_seconds) in cases {
            let (client, _) = create_open_client(api).await;
            sleep(PROBE_INTERVAL).await;
            // The hint delays every other call by about a minute.
            let throttle = create_congested_throttle(Decision::RetryAfter(secs(60))).await;
            throttle.set_quotas(quotas);
            let client = ThrottledClient { throttle: Some(throttle.clone()), ..client };
            let other_client = ThrottledClient {
                circuit_breaker: None,
                ..client.with_policy(NO_RETRIES.deadline(ms(100)))
            };
            assert_eq!(count_attempts(&other_client, RETRYABLE).await, (RETRYABLE, 1));
            throttle.pause_for(secs(pause_seconds));
            let start = Instant::now();
            assert_eq!(count_attempts(&client, SUCCESS).await, (SUCCESS, 1), "{api:?}");
            assert_eq!(start.elapsed(), secs(expected_seconds), "{api:?}: {quotas:?}");
        }
    }
}
