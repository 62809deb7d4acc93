use std::sync::Arc;

use retry_with_backoff::{Budget, retry_with_backoff};

#[retry_with_backoff(budget = &Arc::new(Budget::new(0.1, 10)), progress = offset)]
fn inline_budget_and_reference_progress(offset: &mut u64) -> Option<Arc<Budget>> {
    *offset += 1;
    None
}

#[retry_with_backoff(on_retry = async |_| (), delay = 1)]
fn async_hook_on_blocking_function() -> Option<()> {
    None
}

#[retry_with_backoff(delay = async |event| event.wait)]
async fn async_delay_hook() -> Option<()> {
    None
}

#[retry_with_backoff(throttle = &retry_with_backoff::Throttle::new())]
fn inline_throttle() -> Option<()> {
    None
}

#[retry_with_backoff(throttle = throttle, delay = std::time::Duration::from_secs(1))]
fn throttle_without_classifier(throttle: &retry_with_backoff::Throttle) -> Option<()> {
    throttle.rate().map(drop)
}

#[retry_with_backoff(jitter = decorrelated, factor = 3, schedule = linear, name = 7, isolated = "yes")]
fn conflicting_and_mistyped_options() -> Option<()> {
    None
}

#[tokio::main]
#[retry_with_backoff(on_retry = async |_| ())]
async fn async_hook_under_tokio_main() -> Option<()> {
    None
}

fn main() {}
