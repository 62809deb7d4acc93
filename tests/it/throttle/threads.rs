//! Quotas and pauses across threads. A blocking call waits in real time, so these tests assert only
//! lower bounds on time, and end long waits with `set_quotas`.

use std::thread::{JoinHandle, spawn};
use std::time::Instant;

use super::*;

/// Ends the calls of a failing test.
const TIME_LIMITED: Policy = NO_RETRIES.deadline(secs(20));

fn spawn_call(client: &ThrottledClient, cost: u32) -> JoinHandle<CallResult> {
    let client = client.with_policy(TIME_LIMITED).with_cost(cost);
    spawn(move || block_on(client.call(async || Ok(()))))
}

#[test]
fn threads_obey_quotas_and_pause() {
    let cases: [(&[Quota], _); 4] = [
        (&[Quota::calls(2, ms(20)), Quota::cost(99, HOUR)], ms(0)),
        (&[Quota::calls(99, HOUR), Quota::cost(10, ms(20))], ms(0)),
        (&[Quota::cost(10, ms(20)).token_bucket()], ms(0)),
        (&[], ms(40)),
    ];
    for api in BLOCKING_APIS {
        for (quotas, pause) in cases {
            let ((client, throttle), start) = (create_quota_client(api, quotas), Instant::now());
            throttle.pause_for(pause);
            let results =
                [5; 6].map(|cost| spawn_call(&client, cost)).map(|call| call.join().unwrap());
            assert_eq!(results, [Ok(()); 6], "{api:?}: {quotas:?}");
            assert!(start.elapsed() >= ms(40), "{api:?}: {quotas:?}");
        }
    }
}

#[test]
fn blocking_retries_are_charged() {
    for api in BLOCKING_APIS {
        let (client, _) = create_quota_client(api, &[Quota::cost(10, ms(20))]);
        let client = client.with_policy(TIME_LIMITED.retries(2).backoff(ms(0))).with_cost(6);
        let (calls, start) = (Arc::default(), Instant::now());
        block_on(client.call_counted(&calls, Err(Failure::RETRYABLE))).unwrap_err();
        assert!(calls.count() == 3 && start.elapsed() >= ms(40), "{api:?}");
    }
}

#[test]
fn set_quotas_wakes_waiting_threads() {
    for api in iter_throttled_apis() {
        let (client, throttle) = create_quota_client(api, &[Quota::cost(10, HOUR)]);
        spawn_call(&client, 10).join().unwrap().unwrap();
        let calls = [8, 2, 9].map(|cost| spawn_call(&client, cost));
        while throttle.waiting() < calls.len() {
            assert!(!calls.iter().any(JoinHandle::is_finished), "{api:?}");
            std::thread::yield_now();
        }
        throttle.set_quotas(&[Quota::cost(8, ms(1))]);
        let results = calls.map(|call| call.join().unwrap());
        assert_eq!(results, [Ok(()), Ok(()), Err(COST_EXCEEDS_QUOTA)], "{api:?}");
    }
}

#[test]
fn thread_does_not_overtake_large_cost() {
    for api in BLOCKING_APIS {
        let (client, _) = create_quota_client(api, &[Quota::cost(10, HOUR)]);
        spawn_call(&client, 6).join().unwrap().unwrap();
        let large_client = ThrottledClient { api: Api::RunAsync, ..client.with_cost(10) };
        let mut large_call = Box::pin(large_client.call(async || Ok(())));
        assert_eq!(large_call.as_mut().now_or_never(), None);
        let small_client = client.with_policy(NO_RETRIES.deadline(ms(40)));
        let result = block_on(small_client.call(async || Ok(())));
        assert_eq!(result, Err(Failure::NotSent(StopReason::Deadline)), "{api:?}");
        drop(large_call);
        assert_eq!(spawn_call(&client, 1).join().unwrap(), Ok(()), "{api:?}");
    }
}
