//! Checks retries that use JavaScript's timers and clock.

use retry_with_backoff::retry_with_backoff;
use wasm_bindgen::prelude::wasm_bindgen;

#[retry_with_backoff(backoff = "20ms", deadline = deadline, attempt = attempt)]
async fn succeed_on_third_attempt(deadline: f64) -> Result<u32, u32> {
    if attempt.number() == 3 { Ok(3) } else { Err(attempt.number()) }
}

/// Returns the last attempt's outcome in `Debug` format.
#[wasm_bindgen]
pub async fn fail_twice(deadline_in_seconds: f64) -> String {
    format!("{:?}", succeed_on_third_attempt(deadline_in_seconds).await)
}

#[retry_with_backoff(retries = 1, backoff = "30days", jitter = none)]
async fn retry_after_30_days() -> Option<()> {
    None
}

#[retry_with_backoff(retries = 0, timeout = "50ms")]
async fn run_with_timeout() -> Option<()> {
    retry_after_30_days().await.or(Some(()))
}

/// Returns whether a delay that exceeds the maximum of `setTimeout` expires early.
#[wasm_bindgen]
pub async fn long_delay_expires_early() -> bool {
    run_with_timeout().await.is_some()
}
