//! Each function must produce exactly one error that names the `std` feature.

use core::time::Duration;

use retry_with_backoff::{Decision, Policy, retry_with_backoff};

#[retry_with_backoff]
fn omit_sleep() -> Option<()> {
    None
}

#[retry_with_backoff]
async fn omit_async_sleep() -> Option<()> {
    None
}

#[retry_with_backoff(deadline = 1, sleep = drop)]
fn set_deadline() -> Option<()> {
    None
}

#[retry_with_backoff(total_retries = 1, sleep = drop)]
fn set_total_retries() -> Option<()> {
    None
}

#[retry_with_backoff(timeout = 1, sleep = async |_| ())]
async fn set_timeout() -> Option<()> {
    None
}

#[retry_with_backoff(reset_after = 1, sleep = drop)]
fn set_reset_after() -> Option<()> {
    None
}

#[retry_with_backoff(retry_for = 1, sleep = drop)]
fn set_retry_for() -> Option<()> {
    None
}

#[retry_with_backoff(when = |()| true)]
async fn omit_async_sleep_with_hook() -> Option<()> {
    None
}

fn block_on_wait(wait: retry_with_backoff::Wait) {
    wait.block();
}

fn run_policy() -> Option<()> {
    Policy::new().run(|| None)
}

fn set_policy_deadline() -> Policy {
    Policy::new().deadline(Duration::ZERO)
}

fn create_scope() {
    retry_with_backoff::Scope::new();
}

#[retry_with_backoff(circuit_breaker = &breaker, sleep = drop)]
fn set_circuit_breaker(breaker: &u8) -> Option<()> {
    None
}

#[retry_with_backoff(throttle = &throttle, cost = 2, when = |()| Decision::Throttled, sleep = async |_| ())]
async fn set_cost(throttle: &u8) -> Option<()> {
    None
}

fn create_circuit_breaker() {
    retry_with_backoff::CircuitBreaker::new(1, Duration::MAX);
}

fn create_quota() {
    retry_with_backoff::Quota::cost(1, Duration::MAX);
}
