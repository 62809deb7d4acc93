//! `Throttle` in every API. This module contains the shared fixtures.

mod adaptive;
mod cancellation;
mod cost;
pub mod harness;
mod layer_and_middleware;
mod pause;
mod properties;
mod queue_order;
mod quota_properties;
mod quotas;
mod stalls;
mod threads;
mod workloads;

use std::assert_matches;
use std::cell::{Cell, RefCell};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::{BoxFuture, join_all};
use futures::{FutureExt, StreamExt};
use retry_with_backoff::{
    Budget, Cancel, CircuitBreaker, Cost, Decision, NotSent, Policy, Quota, Retry, Scope,
    StopReason, Throttle, retry_with_backoff, testing, transient,
};
use tokio::time::{Instant, sleep, timeout};

use self::harness::*;
use crate::api_matrix::Api;
use crate::mock_client::mock_client_with_status;
use crate::support::*;

pub type CallResult = Result<(), Failure>;

pub const NO_RETRIES: Policy = NO_JITTER.retries(0);
const HOUR: Duration = Duration::from_hours(1);
const COST_EXCEEDS_QUOTA: Failure = Failure::NotSent(StopReason::CostExceedsQuota);

#[retry_with_backoff(policy = policy, throttle = throttle, when = Failure::classify)]
async fn send_async(
    policy: Policy,
    throttle: &Throttle,
    handler: &(dyn Fn() -> CallResult + Sync),
) -> CallResult {
    handler()
}

#[retry_with_backoff(policy = policy, throttle = throttle, when = Failure::classify)]
fn send_blocking(
    policy: Policy,
    throttle: &Throttle,
    handler: &dyn Fn() -> CallResult,
) -> CallResult {
    handler()
}

fn create_retry(policy: Policy) -> Retry<'static, impl FnMut(&Failure) -> Decision + Copy> {
    Retry::new(policy).when(Failure::classify)
}

/// Returns a throttle whose next permit is available after `period`.
fn create_exhausted_throttle(period: Duration) -> Arc<Throttle> {
    let throttle = Arc::new(Throttle::at_most(1, period));
    create_retry(NO_RETRIES).throttle(&throttle).run_async(async || Ok(())).now_or_never();
    throttle
}

/// Returns a throttle that has just detected a congestion event from errors classified as
/// `decision`.
pub async fn create_congested_throttle(decision: Decision) -> Arc<Throttle> {
    let throttle = Arc::new(Throttle::new());
    while throttle.rate().is_none() {
        send_async(NO_RETRIES, &throttle, &|| Err(Failure::Server(decision))).await.unwrap_err();
    }
    throttle
}

/// Returns a client without retries, and its throttle.
fn create_quota_client(api: Api, quotas: &[Quota]) -> (ThrottledClient, Arc<Throttle>) {
    let throttle = Arc::new(Throttle::with_quotas(quotas));
    (ThrottledClient::new(api, NO_RETRIES, throttle.clone()), throttle)
}

/// Starts one successful call for each of `costs`, in order, and returns the seconds that each waited.
async fn measure_queue_seconds(client: &ThrottledClient, costs: &[u32]) -> Vec<u64> {
    let start = Instant::now();
    let calls = costs.iter().map(async |cost| {
        client.with_cost(*cost).call(async || Ok(())).await.unwrap();
        start.elapsed().as_secs()
    });
    timeout(24 * HOUR, join_all(calls)).await.expect("a call never completed")
}

/// Makes a call whose attempts sleep for 30 ms and then return the result of `handler`.
async fn send_with_latency(
    throttle: Option<&Throttle>,
    handler: impl Fn() -> CallResult,
) -> CallResult {
    let attempt = async || {
        sleep(ms(30)).await;
        handler()
    };
    create_retry(Policy::new()).throttle(throttle).run_async(attempt).await
}

/// A mock server with a leaky bucket: `rate` requests per second, and a burst of the same size.
struct RateLimitedServer {
    rate: f64,
    /// The level of the bucket, and the time of its last update.
    bucket: Mutex<(f64, Instant)>,
    throttling_errors: CallCounter,
}

impl RateLimitedServer {
    fn new(rate: f64) -> Arc<Self> {
        let bucket = Mutex::new((0.0, Instant::now()));
        Arc::new(Self { rate, bucket, throttling_errors: CallCounter::default() })
    }

    fn handle_request(&self) -> CallResult {
        let (level, updated_at) = &mut *self.bucket.lock().unwrap();
        let elapsed = std::mem::replace(updated_at, Instant::now()).elapsed();
        *level = f64::max(0.0, *level - elapsed.as_secs_f64() * self.rate);
        if *level + 1.0 > self.rate {
            self.throttling_errors.increment();
            return Err(Failure::THROTTLED);
        }
        *level += 1.0;
        Ok(())
    }
}
