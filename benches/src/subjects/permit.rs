//! Subjects that acquire a free permit from a rate limiter before their first attempt.

use std::num::NonZeroU32;
use std::sync::LazyLock;
use std::time::Duration;

use backon::{BlockingRetryable, Retryable};
use governor::{DefaultDirectRateLimiter, RateLimiter};
use retry_with_backoff::{Decision, Policy, Retry, Throttle, retry_with_backoff};

use super::{
    Subject, create_backon_builder, hold_across_await, is_transient, poll_first_attempts,
    run_blocking, run_operation,
};

/// High enough that no call waits.
const CALLS_PER_SECOND: NonZeroU32 = NonZeroU32::new(1_000_000_000).unwrap();
static THROTTLE: Throttle = Throttle::at_most(CALLS_PER_SECOND.get(), Duration::from_secs(1));
static GOVERNOR: LazyLock<DefaultDirectRateLimiter> = LazyLock::new(create_governor);

/// Callgrind skips this function by name, because the clock's calibration takes a variable time.
#[inline(never)]
fn create_governor() -> DefaultDirectRateLimiter {
    RateLimiter::direct(governor::Quota::per_second(CALLS_PER_SECOND))
}

fn classify_error(error: &u32) -> Decision {
    is_transient(error).into()
}

#[retry_with_backoff(retries = 6, when = classify_error, throttle = &THROTTLE, wrap_error = |_| 0)]
fn call_attribute() -> Result<u64, u32> {
    run_operation()
}

#[retry_with_backoff(retries = 6, when = classify_error, throttle = &THROTTLE, wrap_error = |_| 0)]
async fn call_attribute_async() -> Result<u64, u32> {
    hold_across_await::<u8, 8>().await
}

macro_rules! create_retry {
    () => {
        Retry::new(const { Policy::new().retries(6) })
            .when(classify_error)
            .throttle(&THROTTLE)
            .wrap_error(|_| 0_u32)
    };
}

fn call_backon() -> Result<u64, u32> {
    let attempt = || GOVERNOR.check().map_err(|_| 0).and_then(|()| run_operation());
    BlockingRetryable::retry(attempt, create_backon_builder::<1>()).when(is_transient).call()
}

async fn call_backon_async() -> Result<u64, u32> {
    let attempt = || async {
        GOVERNOR.until_ready().await;
        hold_across_await::<u8, 8>().await
    };
    Retryable::retry(attempt, create_backon_builder::<1>()).when(is_transient).await
}

/// Divides `call_count` between two threads that share one limiter.
fn run_on_two_threads(function: fn() -> Result<u64, u32>, call_count: u32, failure_count: u32) {
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| run_blocking(function, call_count / 2, failure_count));
        }
    });
}

pub fn list_subjects() -> Vec<Subject> {
    macro_rules! create_group {
        ($group:literal, $run:expr, { $($name:literal => $function:expr),* $(,)? }) => {[$(
            Subject::from_first_attempts($group, $name, |call_count, _| $run($function, call_count))
        ),*]};
    }
    let blocking = create_group!("blocking permit", |function, count| run_blocking(function, count, 0), {
        "baseline" => run_operation,
        "attribute" => call_attribute,
        "closure" => || create_retry!().run(run_operation),
        "backon_with_governor" => call_backon,
    });
    let two_threads = create_group!("permit on 2 threads", |function, count| run_on_two_threads(function, count, 0), {
        "baseline" => run_operation,
        "attribute" => call_attribute,
        "backon_with_governor" => call_backon,
    });
    let asynchronous = create_group!("async permit", poll_first_attempts, {
        "baseline" => hold_across_await::<u8, 8>,
        "attribute" => call_attribute_async,
        "closure" => || create_retry!().run_async(hold_across_await::<u8, 8>),
        "backon_with_governor" => call_backon_async,
    });
    blocking.into_iter().chain(two_threads).chain(asynchronous).collect()
}
