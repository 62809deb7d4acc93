//! `CircuitBreaker` in every API. This module contains the shared fixtures.

mod failures;
mod handles;
mod probes;
mod transitions;

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use retry_with_backoff::{CircuitBreaker, Policy, Retry, StopReason, Throttle, retry_with_backoff};
use tokio::time::{Instant, sleep, timeout};

use crate::api_matrix::Api;
use crate::support::*;
use crate::throttle::harness::{ASYNC_APIS, Failure, ThrottledClient, iter_throttled_apis};
use crate::throttle::{CallResult, NO_RETRIES};

const PROBE_INTERVAL: Duration = secs(10);
/// A blocking call sleeps in real time, so its retries have no delay.
const IMMEDIATE_RETRIES: Policy = NO_JITTER.retries(3).backoff(Duration::ZERO);

const SUCCESS: CallResult = Ok(());
const RETRYABLE: CallResult = Err(Failure::RETRYABLE);
const NON_RETRYABLE: CallResult = Err(Failure::NON_RETRYABLE);
const REJECTED: CallResult = Err(Failure::NotSent(StopReason::CircuitOpen));

/// Returns a client with `IMMEDIATE_RETRIES` and no throttle, and its closed breaker.
fn create_client(api: Api, failure_threshold: u32) -> (ThrottledClient, Arc<CircuitBreaker>) {
    let breaker = Arc::new(CircuitBreaker::new(failure_threshold, PROBE_INTERVAL));
    let client = ThrottledClient::new(api, IMMEDIATE_RETRIES, Throttle::new());
    (ThrottledClient { throttle: None, circuit_breaker: Some(breaker.clone()), ..client }, breaker)
}

/// Returns a client whose breaker has just opened.
async fn create_open_client(api: Api) -> (ThrottledClient, Arc<CircuitBreaker>) {
    let (client, breaker) = create_client(api, 2);
    call_twice(async || _ = count_attempts(&client, RETRYABLE).await).await;
    assert!(breaker.is_open(), "{api:?}");
    (client, breaker)
}

/// Runs `call` at both ends of a `PROBE_INTERVAL`. If both count as failures, a breaker with a
/// `failure_threshold` of 2 opens.
async fn call_twice(call: impl AsyncFn()) {
    call().await;
    sleep(PROBE_INTERVAL).await;
    call().await;
}

/// Makes a call whose attempts return `outcome`, and returns its result and its number of attempts.
async fn count_attempts(client: &ThrottledClient, outcome: CallResult) -> (CallResult, u32) {
    let calls = Arc::default();
    (client.call_counted(&calls, outcome).await, calls.count())
}
