//! The other libraries, configured as their docs recommend. Every failure of the mocks is retryable.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable as _};
use governor::clock::Clock;
use governor::middleware::NoOpMiddleware;
use governor::state::{InMemoryState, NotKeyed};
use reqwest::Response;
use reqwest_middleware::Middleware;
use reqwest_retry::policies::ExponentialBackoff;
use reqwest_retry::{RetryTransientMiddleware, Retryable, RetryableStrategy};
use retry_with_backoff::HttpError;

use super::clock::TokioClock;

/// The default `max_delay` of this library, for a `backoff` of up to 1 s.
const MAX_DELAY: Duration = Duration::from_secs(64);

/// The default strategy, except that it retries the mock's I/O errors, which cannot be a `reqwest::Error`.
struct MockErrorStrategy;

impl RetryableStrategy for MockErrorStrategy {
    fn handle(&self, result: &reqwest_middleware::Result<Response>) -> Option<Retryable> {
        match result {
            Ok(response) => reqwest_retry::default_on_request_success(response),
            Err(_) => Some(Retryable::Transient),
        }
    }
}

/// reqwest-retry's default full jitter halves the mean delay, so `backoff` is doubled.
pub fn create_reqwest_retry(retries: u32, backoff: Duration) -> Arc<dyn Middleware> {
    let policy = ExponentialBackoff::builder()
        .retry_bounds(2 * backoff, MAX_DELAY)
        .build_with_max_retries(retries);
    Arc::new(RetryTransientMiddleware::new_with_policy_and_strategy(policy, MockErrorStrategy))
}

/// Retries with jitter, and obeys a Retry-After hint that is longer than the computed delay.
pub async fn retry_with_backon<Attempt: Future<Output = anyhow::Result<()>>>(
    retries: u32,
    backoff: Duration,
    start_attempt: impl FnMut() -> Attempt,
) -> anyhow::Result<()> {
    let builder = ExponentialBuilder::new()
        .with_min_delay(backoff)
        .with_max_delay(MAX_DELAY)
        .with_max_times(retries as usize)
        .with_jitter();
    let apply_hint = |error: &anyhow::Error, delay: Option<Duration>| {
        let hint = error.downcast_ref().and_then(HttpError::hint);
        Some(delay?.max(hint.unwrap_or_default()))
    };
    start_attempt.retry(builder).adjust(apply_hint).await
}

pub struct GovernorLimiter(
    governor::RateLimiter<NotKeyed, InMemoryState, TokioClock, NoOpMiddleware<Instant>>,
);

impl GovernorLimiter {
    /// Creates a full bucket of `limit` per `period`, as `Quota::per_minute` does for one minute.
    pub fn new(limit: u32, period: Duration) -> Self {
        let quota = governor::Quota::with_period(period / limit).unwrap();
        let quota = quota.allow_burst(NonZeroU32::new(limit).unwrap());
        Self(governor::RateLimiter::direct_with_clock(quota, TokioClock))
    }

    /// Withdraws `cost`, or returns the delay until it is available.
    pub fn try_acquire(&self, cost: u32) -> Result<(), Duration> {
        let decision = self.0.check_n(NonZeroU32::new(cost).unwrap());
        let decision = decision.expect("`cost` must not exceed the limit");
        decision.map_err(|not_until| not_until.wait_time_from(TokioClock.now()))
    }
}

/// The loop of governor's `until_n_ready`, with Tokio's timer instead of the real-time futures-timer.
pub async fn wait_for_permit(try_acquire: impl Fn() -> Result<(), Duration>) {
    while let Err(delay) = try_acquire() {
        tokio::time::sleep(delay).await;
    }
}
