//! The platform's clock, timers and entropy sources, and the virtual clock.

#[cfg(feature = "std")]
#[cfg_attr(all(target_family = "wasm", target_os = "unknown"), path = "browser.rs")]
#[cfg_attr(not(all(target_family = "wasm", target_os = "unknown")), path = "native.rs")]
mod platform;
#[cfg(feature = "std")]
mod timer;
#[cfg(feature = "std")]
mod virtual_clock;

#[cfg(feature = "std")]
pub(crate) use platform::*;
#[cfg(feature = "std")]
pub use timer::Timer;
#[cfg(feature = "std")]
pub(crate) use timer::create_thread_waker;
#[cfg(feature = "std")]
pub(crate) use virtual_clock::{ClockFork, VirtualClock};

/// Without `std` there is no clock, and elapsed time is the sum of the delays.
#[cfg(not(feature = "std"))]
#[derive(Clone, Copy, Debug)]
pub(crate) struct Instant;

#[inline]
pub(crate) const fn to_nanos(duration: core::time::Duration) -> u64 {
    duration.as_secs().saturating_mul(1_000_000_000).saturating_add(duration.subsec_nanos() as u64)
}
