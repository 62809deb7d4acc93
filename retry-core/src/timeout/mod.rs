//! The `timeout` option.

#[cfg(feature = "std")]
mod timed_out;
#[cfg(feature = "std")]
mod timer;

#[cfg(feature = "std")]
use core::{
    future::{Pending, pending},
    time::Duration,
};

#[cfg(feature = "std")]
pub use {
    timed_out::TimedOut,
    timer::{Timeout, TimeoutTimer},
};

#[cfg(doc)]
use crate::Retry;
use crate::marker::{Seal, Unset};

/// The `timeout` of an async [`Retry`]: a `Duration`, an `Option` of one, or [`Unset`].
///
/// [`Retry::timeout`] has an example.
pub trait AsyncTimeout {
    /// `TimedOut`, or `!` without a timeout.
    type Error;
    /// Zero-sized without a timeout, so that the future has nothing to store, poll or drop.
    #[cfg(feature = "std")]
    #[doc(hidden)]
    type Timer: Future<Output = Self::Error>;
    #[cfg(feature = "std")]
    #[doc(hidden)]
    fn create_timer(
        &self,
        start_timer: impl FnOnce(Option<Duration>) -> TimeoutTimer,
    ) -> Self::Timer;

    #[doc(hidden)]
    const SEAL: Seal;
    #[cfg(feature = "std")]
    #[doc(hidden)]
    #[inline]
    fn duration(&self) -> Option<Duration> {
        None
    }

    #[cfg(feature = "std")]
    #[doc(hidden)]
    fn convert_error(_: TimedOut) -> Self::Error {
        unreachable!("an attempt cannot time out while `timeout` is unset")
    }

    #[cfg(feature = "std")]
    #[doc(hidden)]
    fn into_timed_out(error: Self::Error) -> TimedOut;
}

impl AsyncTimeout for Unset {
    type Error = !;
    #[cfg(feature = "std")]
    type Timer = Pending<!>;
    const SEAL: Seal = Seal;

    #[cfg(feature = "std")]
    #[inline]
    fn create_timer(&self, _: impl FnOnce(Option<Duration>) -> TimeoutTimer) -> Pending<!> {
        pending()
    }

    #[cfg(feature = "std")]
    fn into_timed_out(error: !) -> TimedOut {
        error
    }
}

#[cfg(feature = "std")]
#[doc(hidden)]
impl<D: Copy + Into<Option<Duration>>> AsyncTimeout for D {
    type Error = TimedOut;
    type Timer = TimeoutTimer;
    const SEAL: Seal = Seal;

    #[inline]
    fn create_timer(
        &self,
        start_timer: impl FnOnce(Option<Duration>) -> TimeoutTimer,
    ) -> TimeoutTimer {
        start_timer((*self).into())
    }

    #[inline]
    fn duration(&self) -> Option<Duration> {
        (*self).into()
    }

    fn convert_error(error: TimedOut) -> TimedOut {
        error
    }

    fn into_timed_out(error: TimedOut) -> TimedOut {
        error
    }
}

#[diagnostic::on_unimplemented(
    message = "`timeout` cannot interrupt a blocking call",
    note = "use `run_async`, or set a timeout on the socket or client that the operation uses"
)]
pub trait NoTimeout {}

impl NoTimeout for Unset {}
