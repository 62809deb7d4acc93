use std::time::Duration;

use retry_with_backoff::{Decision, Policy, Retry, Throttle};
use tower::{Service, ServiceBuilder, ServiceExt};

static THROTTLE: Throttle = Throttle::new();

async fn get_status(_: ()) -> Result<(), u16> {
    Ok(())
}

fn call_with_throttle() {
    let layer = Retry::new(Policy::new()).when(|_: &u16| Decision::Throttled).throttle(&THROTTLE).layer();
    _ = ServiceBuilder::new().layer(layer).service_fn(get_status).oneshot(());
}

fn call_with_timeout() {
    let layer = Retry::new(Policy::new()).timeout(Duration::from_secs(1)).layer();
    _ = ServiceBuilder::new().layer(layer).service_fn(get_status).call(());
}

fn main() {}
