use std::time::Duration;

use retry_with_backoff::{CircuitBreaker, Policy, Retry, retry_with_backoff};

static BREAKER: CircuitBreaker = CircuitBreaker::new(1, Duration::from_secs(1));
const CONST_BREAKER: CircuitBreaker = CircuitBreaker::new(1, Duration::from_secs(1));

#[retry_with_backoff(circuit_breaker = &CONST_BREAKER)]
fn const_breaker() -> Option<()> {
    None
}

#[retry_with_backoff(circuit_breaker = &BREAKER)]
fn error_without_from_not_sent() -> Result<(), u16> {
    Ok(())
}

fn run_blocking_closure() -> Result<(), u16> {
    Retry::new(Policy::new()).circuit_breaker(&BREAKER).run(|| Ok(()))
}

fn main() {}
