//! The clock and timer in a JavaScript host, where `std`'s clocks panic.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

pub(crate) use web_time::{Instant, SystemTime};

pub(crate) const CAN_BLOCK: bool = cfg!(target_feature = "atomics");

/// Nearly 25 days. `setTimeout` expires immediately if given a longer delay.
const MAX_TIMEOUT_MILLIS: u128 = i32::MAX as u128;

pub(crate) type TaskId = Option<()>;

pub(crate) fn current_task_id() -> TaskId {
    None
}

pub(crate) fn now() -> Instant {
    Instant::now()
}

/// A browser has no process IDs. `Instant` is relative to page load, so `SystemTime` is needed to distinguish pages.
pub(crate) fn read_entropy_sources() -> [u64; 1] {
    use std::hash::{BuildHasher, RandomState};
    [RandomState::new().hash_one((Instant::now(), SystemTime::now()))]
}

pub(crate) struct Sleep(futures_timer::Delay);

impl Sleep {
    pub(crate) fn new(delay: Duration, _: Option<Instant>) -> Self {
        let millis = delay.as_nanos().div_ceil(1_000_000).min(MAX_TIMEOUT_MILLIS);
        Self(futures_timer::Delay::new(Duration::from_millis(millis as u64)))
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.0).poll(cx)
    }
}
