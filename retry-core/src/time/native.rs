//! The clock and timer on an operating system: Tokio's inside a Tokio runtime, otherwise `std`'s clock and
//! `futures-timer`.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
pub(crate) use std::time::{Instant, SystemTime};

pub(crate) const CAN_BLOCK: bool = true;

#[cfg(feature = "tokio")]
pub(crate) type TaskId = Option<tokio::task::Id>;
#[cfg(not(feature = "tokio"))]
pub(crate) type TaskId = Option<()>;

pub(crate) fn current_task_id() -> TaskId {
    cfg_select! {
        feature = "tokio" => tokio::task::try_id(),
        _ => None,
    }
}

pub(crate) fn now() -> Instant {
    cfg_select! {
        feature = "tokio" => tokio::time::Instant::now().into_std(),
        _ => Instant::now(),
    }
}

/// Returns values that differ between forks or restored snapshots of one process.
pub(crate) fn read_entropy_sources() -> [u64; 3] {
    // WASI has no process IDs, and `process::id` panics there.
    let process_id = if cfg!(target_family = "wasm") { 0 } else { std::process::id() };
    let time = SystemTime::now()
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_else(|error| error.duration());
    [process_id.into(), time.as_secs(), time.subsec_nanos().into()]
}

#[cfg(feature = "tokio")]
type TokioSleep = tokio::task::Unconstrained<tokio::time::Sleep>;
#[cfg(not(feature = "tokio"))]
type TokioSleep = std::future::Pending<()>;

pin_project_lite::pin_project! {
    #[project = SleepProjection]
    #[cfg_attr(not(feature = "tokio"), allow(dead_code))]
    pub(crate) enum Sleep {
        Thread { timer: futures_timer::Delay },
        Tokio { #[pin] sleep: TokioSleep },
    }
}

impl Sleep {
    /// Passing `expires_at` avoids a clock read.
    #[inline]
    #[cfg_attr(not(feature = "tokio"), expect(unused_variables))]
    pub(crate) fn new(delay: Duration, expires_at: Option<Instant>) -> Self {
        #[cfg(feature = "tokio")]
        if tokio::runtime::Handle::try_current().is_ok() {
            let sleep = match expires_at {
                Some(expires_at) => tokio::time::sleep_until(expires_at.into()),
                None => tokio::time::sleep(delay),
            };
            // An attempt that exhausts the task's cooperative budget must not starve its timeout.
            return Self::Tokio { sleep: tokio::task::unconstrained(sleep) };
        }
        Self::Thread { timer: futures_timer::Delay::new(delay) }
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        match self.project() {
            SleepProjection::Thread { timer } => Pin::new(timer).poll(cx),
            SleepProjection::Tokio { sleep } => sleep.poll(cx),
        }
    }
}
