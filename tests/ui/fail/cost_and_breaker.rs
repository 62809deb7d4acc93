use retry_with_backoff::retry_with_backoff;

#[retry_with_backoff(cost = 2)]
fn cost_without_throttle() -> Option<()> {
    None
}

#[retry_with_backoff(circuit_breaker = &CircuitBreaker::new(5, Duration::from_secs(1)))]
fn inline_breaker() -> Option<()> {
    None
}

fn main() {}
