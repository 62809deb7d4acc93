//! Reading the virtual clock from a mock.

use std::cell::Cell;

use retry_with_backoff::{Decision, Retry, testing};

use crate::support::*;

#[test]
fn elapsed_reports_virtual_time() {
    let last_window = Cell::new(None);
    let send_rate_limited = || {
        let now = testing::elapsed().as_secs();
        if last_window.replace(Some(now / 60)) == Some(now / 60) {
            Err(60 - now % 60)
        } else {
            Ok(now)
        }
    };
    let retry =
        Retry::new(NO_JITTER).when(|time_left: &u64| Decision::RetryAfter(secs(*time_left)));
    let (times, _) = testing::record(|| {
        testing::advance(secs(5));
        let blocking_results = [retry.run(send_rate_limited), retry.run(send_rate_limited)];
        (
            blocking_results,
            block_on(retry.run_async(async || send_rate_limited())),
            testing::elapsed(),
        )
    });
    assert_eq!(times, ([Ok(5), Ok(60)], Ok(120), secs(120)));
}

#[test]
#[should_panic = "`testing::elapsed` needs the virtual clock, so call it inside `testing::record`"]
fn elapsed_panics_outside_recording() {
    _ = testing::elapsed();
}
