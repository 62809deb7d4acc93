//! How `cost` is evaluated and charged, and `StopReason::CostExceedsQuota`.

use tower::{Layer, ServiceExt, service_fn};

use super::*;

const TEN_PER_MINUTE: [Quota; 1] = [Quota::cost(10, secs(60))];
const IMMEDIATE_RETRIES: Policy = NO_JITTER.retries(4).backoff(Duration::ZERO);

#[tokio::test(start_paused = true)]
async fn every_attempt_is_charged_without_refund() {
    for api in ASYNC_APIS {
        let (client, _) = create_quota_client(api, &TEN_PER_MINUTE);
        let (start, send_seconds) = (Instant::now(), Arc::new(Mutex::new(Vec::new())));
        let log = Arc::clone(&send_seconds);
        let attempt = move || {
            log.lock().unwrap().push(start.elapsed().as_secs());
            async { Err(Failure::RETRYABLE) }
        };
        client.with_policy(IMMEDIATE_RETRIES).with_cost(4).call(attempt).await.unwrap_err();
        assert_eq!(*send_seconds.lock().unwrap(), [0, 0, 60, 60, 120], "{api:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn default_cost_is_one() {
    let throttle = Arc::new(Throttle::with_quotas(&TEN_PER_MINUTE));
    let retry = create_retry(NO_RETRIES).throttle(&throttle);
    send_async(NO_RETRIES, &throttle, &|| Ok(())).await.unwrap();
    retry.run_async(async || Ok(())).await.unwrap();
    retry.layer().layer(service_fn(async |()| CallResult::Ok(()))).oneshot(()).await.unwrap();
    let middleware =
        retry_with_backoff::RetryMiddleware::new(NO_RETRIES).throttle(throttle.clone());
    let http_client = mock_client_with_status(middleware, |_, _| async { 200 });
    http_client.get("http://localhost/").send().await.unwrap();
    let client = ThrottledClient::new(Api::RunAsync, NO_RETRIES, throttle);
    assert_eq!(measure_queue_seconds(&client, &[6, 1]).await, [0, 60]);
}

#[tokio::test(start_paused = true)]
async fn cost_is_evaluated_once() {
    static THROTTLE: Throttle = Throttle::with_quotas(&[Quota::cost(1_000, HOUR)]);
    struct Client(CallCounter);
    #[retry_with_backoff(
        policy = IMMEDIATE_RETRIES,
        when = Failure::classify,
        throttle = &THROTTLE,
        cost = self.0.increment(),
    )]
    impl Client {
        #[retry_with_backoff]
        fn send_blocking(&self) -> CallResult {
            Err(Failure::RETRYABLE)
        }

        #[retry_with_backoff]
        async fn send_async(&self) -> CallResult {
            Err(Failure::RETRYABLE)
        }

        #[retry_with_backoff]
        async fn send_owned(&self, body: String) -> CallResult {
            let _bodies = [body];
            Err(Failure::RETRYABLE)
        }
    }
    let client = Client(CallCounter::default());
    let layer = create_retry(IMMEDIATE_RETRIES).throttle(&THROTTLE).layer();
    let service = (layer.cost_with(|()| client.0.increment()))
        .layer(service_fn(async |()| CallResult::Err(Failure::RETRYABLE)));
    let results = [
        client.send_blocking(),
        client.send_async().await,
        client.send_owned(String::new()).await,
        service.oneshot(()).await,
    ];
    assert_eq!((results, client.0.count()), ([Err(Failure::RETRYABLE); 4], 4));
}

#[tokio::test(start_paused = true)]
async fn cost_above_quota_ends_call_at_once_and_is_not_charged() {
    for api in iter_throttled_apis() {
        for quota in [Quota::cost(10, HOUR), Quota::cost(10, HOUR).token_bucket()] {
            let (client, throttle) = create_quota_client(api, &[Quota::calls(1, HOUR), quota]);
            let client = client.with_policy(NO_JITTER.deadline(secs(1)));
            let (calls, start) = (Arc::default(), Instant::now());
            for (cost, expected) in
                [(11, Err(COST_EXCEEDS_QUOTA)), (10, Ok(())), (u32::MAX, Err(COST_EXCEEDS_QUOTA))]
            {
                let result = client.with_cost(cost).call_counted(&calls, Ok(())).await;
                assert_eq!(result, expected, "{api:?}, cost = {cost}");
            }
            assert_eq!((calls.count(), throttle.waiting(), start.elapsed()), (1, 0, ms(0)));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn lowered_limit_ends_waiting_call_behind_head() {
    for api in ASYNC_APIS {
        let (client, throttle) = create_quota_client(api, &TEN_PER_MINUTE);
        let (large_client, start) = (client.with_cost(8), Instant::now());
        let (queue_seconds, large_result, ()) = tokio::join!(
            biased;
            measure_queue_seconds(&client, &[10, 7]),
            large_client.call(async || Ok(())).map(|result| (result, start.elapsed())),
            sleep(secs(5)).map(|()| throttle.set_quotas(&[Quota::cost(7, secs(60))])),
        );
        assert_eq!(large_result, (Err(COST_EXCEEDS_QUOTA), secs(5)), "{api:?}");
        assert_eq!((queue_seconds, throttle.waiting()), (vec![0, 60], 0), "{api:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn lowered_limit_ends_retry_with_last_outcome() {
    for api in iter_throttled_apis() {
        let (client, throttle) = create_quota_client(api, &TEN_PER_MINUTE);
        let calls = Arc::new(CallCounter::default());
        let attempt_calls = Arc::clone(&calls);
        let attempt = move || {
            attempt_calls.increment();
            throttle.set_quotas(&[Quota::cost(1, secs(60))]);
            async { Err(Failure::RETRYABLE) }
        };
        let result = client.with_policy(IMMEDIATE_RETRIES).with_cost(2).call(attempt).await;
        assert_eq!((result, calls.count()), (Err(Failure::RETRYABLE), 1), "{api:?}");
    }
}

#[test]
fn report_names_limit_that_was_lowered_before_retry() {
    let throttle = Throttle::with_quotas(&TEN_PER_MINUTE);
    let retry = create_retry(IMMEDIATE_RETRIES).throttle(&throttle).cost(2);
    let (_, report) = retry.run_with_report(|_| {
        throttle.set_quotas(&[Quota::cost(1, secs(60))]);
        CallResult::Err(Failure::RETRYABLE)
    });
    assert_eq!((report.attempts, report.reason), (1, StopReason::CostExceedsQuota));
}

#[tokio::test(start_paused = true)]
async fn layer_charges_constant_cost_of_its_retry() {
    let throttle = Throttle::with_quotas(&TEN_PER_MINUTE);
    for (cost, expected) in [(11, Err(COST_EXCEEDS_QUOTA)), (10, Ok(()))] {
        let layer = create_retry(NO_RETRIES).throttle(&throttle).cost(cost).layer();
        assert_eq!(layer.layer(service_fn(async |()| Ok(()))).oneshot(()).await, expected);
    }
}

#[test]
fn default_cost_of_impl_applies_to_methods_with_throttle() {
    struct Client(Throttle);
    #[retry_with_backoff(cost = 11, when = Failure::classify)]
    impl Client {
        #[retry_with_backoff(throttle = &self.0)]
        fn send_with_default(&self) -> CallResult {
            Ok(())
        }

        #[retry_with_backoff(throttle = &self.0, cost = body.len())]
        fn send_with_override(&self, body: &str) -> CallResult {
            Ok(())
        }

        #[retry_with_backoff]
        fn send_without_throttle(&self) -> CallResult {
            Ok(())
        }
    }
    let client = Client(Throttle::with_quotas(&TEN_PER_MINUTE));
    assert_eq!(client.send_with_default(), Err(COST_EXCEEDS_QUOTA));
    assert_eq!(client.send_with_override("eleven byte"), Err(COST_EXCEEDS_QUOTA));
    assert_eq!([client.send_with_override("four"), client.send_without_throttle()], [Ok(()); 2]);
}
