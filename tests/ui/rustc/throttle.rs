use retry_with_backoff::{Decision, Policy, Retry, Throttle, retry_with_backoff};

static THROTTLE: Throttle = Throttle::new();
const CONST_THROTTLE: Throttle = Throttle::new();

#[retry_with_backoff(throttle = &THROTTLE, when = |()| true, when_ok = |()| false)]
fn bool_classifiers() -> Option<()> {
    None
}

#[retry_with_backoff(throttle = Some(&CONST_THROTTLE), when = |()| Decision::Throttled)]
fn const_throttle() -> Option<()> {
    None
}

#[retry_with_backoff(throttle = &create_throttle(), when = |()| Decision::Throttled)]
fn temporary_throttle() -> Option<()> {
    None
}

#[retry_with_backoff(throttle = &THROTTLE, when = |_| Decision::Throttled)]
fn error_without_from_not_sent() -> Result<(), u16> {
    Ok(())
}

async fn run_async_closure() -> Result<(), u16> {
    let retry = Retry::new(Policy::new()).when(|_| Decision::Throttled).throttle(&THROTTLE);
    retry.run_async(async || Ok(())).await
}

fn run_blocking_closure() -> Result<(), u16> {
    Retry::new(Policy::new()).when(|_| Decision::Throttled).throttle(&THROTTLE).run(|| Ok(()))
}

#[retry_with_backoff(throttle = &THROTTLE, when = |_| Decision::Throttled, wrap_error = |_| "text")]
fn wrap_into_another_type() -> Result<(), u16> {
    Ok(())
}

fn run_closure_with_bool_classifier() -> Option<()> {
    Retry::new(Policy::new()).when(|()| true).throttle(&THROTTLE).run(|| Some(()))
}

fn create_throttle() -> Throttle {
    Throttle::new()
}

fn main() {}
