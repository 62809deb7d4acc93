//! The `cancel` option: the traits that adapt a signal to blocking and async calls.

#[cfg(feature = "cancel")]
mod signal;

use core::future::{Pending, pending};
use core::pin::pin;
use core::task::{Context, Waker};

#[cfg(feature = "reqwest-middleware")]
pub(crate) use signal::OptionalCancel;
#[cfg(feature = "cancel")]
pub use signal::{Cancel, Cancelled};

#[cfg(doc)]
use crate::Retry;
use crate::marker::{Seal, Unset};
use crate::retention::{Discard, Retain, Retention};

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a valid `cancel` for a blocking call",
    note = "pass a `&Cancel`, from the `cancel` feature; only an async call accepts a future"
)]
#[doc(hidden)]
pub trait BlockingCancel {
    fn is_cancelled(&self) -> bool;

    /// Blocks for `delay`, or until cancelled.
    #[cfg(feature = "std")]
    fn sleep(&self, delay: core::time::Duration);

    /// Returns a future that completes on cancellation, for a thread that also waits for a throttle permit.
    fn to_signal(&self) -> impl Future;
}

#[doc(hidden)]
impl BlockingCancel for Unset {
    #[inline]
    fn is_cancelled(&self) -> bool {
        false
    }

    #[cfg(feature = "std")]
    #[inline]
    fn sleep(&self, delay: core::time::Duration) {
        std::thread::sleep(delay);
    }

    fn to_signal(&self) -> impl Future {
        core::future::pending::<()>()
    }
}

/// The argument of [`Retry::cancel`](crate::Retry::cancel): any future, or a `Cancel` by reference, in an `Arc` or in
/// an `Option`. The compiler infers `Kind`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a valid `cancel` signal",
    note = "pass a `&Cancel`, from the `cancel` feature, or, for an async call, a future such as `token.cancelled()`"
)]
pub trait IntoCancel<Kind> {
    /// The type that the `Retry` stores. It is `Self` for a future or a `&Cancel`.
    type Cancel;
    #[doc(hidden)]
    fn into_cancel(self, _: Seal) -> Self::Cancel;
}

#[diagnostic::do_not_recommend]
impl<F: IntoFuture> IntoCancel<()> for F {
    type Cancel = F;

    fn into_cancel(self, _: Seal) -> F {
        self
    }
}

/// Polls `cancel` once with a no-op waker, so the caller must poll it again before suspending.
#[inline]
pub fn is_cancelled_now(cancel: impl Future) -> bool {
    pin!(cancel).poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

/// The `cancel` of an async [`Retry`]: any `IntoFuture`, or [`Unset`].
///
/// [`Retry::cancel`] has an example.
pub trait AsyncCancel {
    #[doc(hidden)]
    type Signal: Future;
    /// A call that is cancelled during a delay returns its last outcome, so its future must retain that outcome.
    #[doc(hidden)]
    type Retention: Retention;

    #[doc(hidden)]
    const IS_SET: bool = true;
    #[doc(hidden)]
    fn into_signal(self, _: Seal) -> Self::Signal;

    /// Whether `signal` can ever complete.
    #[doc(hidden)]
    #[inline]
    fn can_cancel(_signal: &Self::Signal) -> bool {
        Self::IS_SET
    }
}

impl AsyncCancel for Unset {
    type Signal = Pending<()>;
    type Retention = Discard;

    const IS_SET: bool = false;

    fn into_signal(self, _: Seal) -> Pending<()> {
        pending()
    }
}

impl<F: IntoFuture> AsyncCancel for F {
    type Signal = F::IntoFuture;
    type Retention = Retain;

    fn into_signal(self, _: Seal) -> F::IntoFuture {
        self.into_future()
    }
}
