//! When the breaker opens, and what happens to calls while it is open.

use super::*;

#[tokio::test(start_paused = true)]
async fn opening_requires_failure_threshold_and_probe_interval() {
    const THROTTLED: CallResult = Err(Failure::THROTTLED);
    // Each call has a delay in seconds and an outcome. Only the last call opens the breaker.
    let scripts: [&[(u64, CallResult)]; 5] = [
        &[(0, RETRYABLE), (60, RETRYABLE), (0, RETRYABLE)],
        &[(0, THROTTLED), (60, THROTTLED), (0, THROTTLED)],
        &[(0, RETRYABLE), (0, RETRYABLE), (0, RETRYABLE), (9, RETRYABLE), (1, RETRYABLE)],
        // A success resets the time, and a non-retryable outcome resets the count.
        &[
            (0, RETRYABLE),
            (60, SUCCESS),
            (0, RETRYABLE),
            (0, RETRYABLE),
            (9, RETRYABLE),
            (1, RETRYABLE),
        ],
        &[(0, RETRYABLE), (0, NON_RETRYABLE), (0, RETRYABLE), (60, RETRYABLE), (0, RETRYABLE)],
    ];
    for api in iter_throttled_apis() {
        for script in scripts {
            let (client, breaker) = create_client(api, 3);
            for (index, (delay_seconds, outcome)) in script.iter().enumerate() {
                sleep(secs(*delay_seconds)).await;
                let (result, _) = count_attempts(&client, *outcome).await;
                let expected = (*outcome, index == script.len() - 1);
                assert_eq!((result, breaker.is_open()), expected, "{api:?}: {index} of {script:?}");
            }
            assert_eq!(count_attempts(&client, SUCCESS).await, (REJECTED, 0), "{api:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn failed_attempts_do_not_count_until_call_gives_up() {
    for api in ASYNC_APIS {
        let (client, breaker) = create_client(api, 1);
        let client = client.with_policy(NO_JITTER);
        let (result, was_open) = tokio::join!(
            count_attempts(&client, RETRYABLE),
            sleep(secs(30)).map(|()| breaker.is_open())
        );
        assert_eq!((result, was_open, breaker.is_open()), ((RETRYABLE, 6), false, true), "{api:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn call_in_progress_continues_and_only_its_success_closes_breaker() {
    for api in ASYNC_APIS {
        // The middleware accepts a 404 response, which is therefore a success.
        let is_error = api != Api::Middleware;
        for (last_outcome, expect_open) in
            [(SUCCESS, false), (NON_RETRYABLE, is_error), (RETRYABLE, true)]
        {
            let (client, breaker) = create_client(api, 2);
            let (slow_client, start) = (client.with_policy(NO_JITTER), Instant::now());
            // The attempts are at 0, 1, 3, 7, 15 and 31 s, and the breaker opens at 10 s.
            let slow_call = slow_client.call(move || async move {
                if start.elapsed() < secs(31) { RETRYABLE } else { last_outcome }
            });
            let (result, was_open) = tokio::join!(
                slow_call,
                call_twice(async || _ = count_attempts(&client, RETRYABLE).await)
                    .map(|()| breaker.is_open())
            );
            assert_eq!((result, start.elapsed().as_secs()), (last_outcome, 31), "{api:?}");
            assert_eq!((was_open, breaker.is_open()), (true, expect_open), "{api:?}: {result:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn rejected_call_consumes_no_permit() {
    for api in iter_throttled_apis() {
        let (client, _) = create_open_client(api).await;
        let throttle = Some(Arc::new(Throttle::at_most(1, secs(3_600))));
        let client =
            ThrottledClient { throttle, ..client.with_policy(NO_RETRIES.deadline(secs(1))) };
        assert_eq!(count_attempts(&client, SUCCESS).await, (REJECTED, 0), "{api:?}");
        let client = ThrottledClient { circuit_breaker: None, ..client };
        assert_eq!(count_attempts(&client, SUCCESS).await, (SUCCESS, 1), "{api:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn recorded_calls_neither_obey_nor_change_breaker() {
    use retry_with_backoff::testing::record_async;
    for api in iter_throttled_apis() {
        let (client, breaker) = create_open_client(api).await;
        assert_eq!(record_async(count_attempts(&client, RETRYABLE)).await.0, (RETRYABLE, 4));
        assert_eq!(record_async(count_attempts(&client, SUCCESS)).await.0, (SUCCESS, 1));
        assert!(breaker.is_open(), "{api:?}");

        let (client, breaker) = create_client(api, 2);
        call_twice(async || _ = record_async(count_attempts(&client, RETRYABLE)).await).await;
        assert!(!breaker.is_open(), "{api:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn debug_output_shows_parameters_and_state() {
    let (_, breaker) = create_open_client(Api::Run).await;
    assert_eq!(
        format!("{breaker:?}"),
        "CircuitBreaker { failure_threshold: 2, probe_interval: 10s, is_open: true }"
    );
}
