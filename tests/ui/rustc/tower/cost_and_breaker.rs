use retry_with_backoff::{CircuitBreaker, Policy, Retry};
use tower::{ServiceBuilder, ServiceExt};

async fn get_status(_: ()) -> Result<(), u16> {
    Ok(())
}

fn call_with_cost_without_throttle() {
    let layer = Retry::new(Policy::new()).layer().cost_with(|(): &()| 2);
    _ = ServiceBuilder::new().layer(layer).service_fn(get_status).oneshot(());
}

fn call_with_breaker_without_from_not_sent(breaker: &CircuitBreaker) {
    let layer = Retry::new(Policy::new()).circuit_breaker(breaker).layer();
    _ = ServiceBuilder::new().layer(layer).service_fn(get_status).oneshot(());
}

fn main() {}
