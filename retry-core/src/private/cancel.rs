//! Type checks and conversions for the value of `cancel`.

use crate::cancel::BlockingCancel;
#[cfg(feature = "cancel")]
use crate::cancel::{Cancel, Cancelled};
#[cfg(feature = "cancel")]
use crate::handle::{DerefPath, Shared};
#[cfg(feature = "cancel")]
use crate::marker::Seal;

/// A `Cancel` behind any nesting of pointers and `Option`s. It is a separate trait from `Shared` so that its error can
/// also suggest a future.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a valid `cancel` signal for this call",
    note = "pass a `&Cancel`, from the `cancel` feature, or in an async function a future, such as `token.cancelled()`",
    note = "if `#[tokio::main]` or a similar attribute has made the function blocking, put `#[retry_with_backoff]` above it"
)]
pub trait AsBlockingCancel<Path> {
    fn as_blocking_cancel(&self) -> impl BlockingCancel;
}

#[cfg(feature = "cancel")]
#[diagnostic::do_not_recommend]
impl<Path, T: Shared<Cancel, DerefPath<Path>>> AsBlockingCancel<Path> for T {
    fn as_blocking_cancel(&self) -> impl BlockingCancel {
        self.resolve_handle(Seal)
    }
}

pub fn resolve_cancel<Path>(handle: &impl AsBlockingCancel<Path>) -> impl BlockingCancel {
    handle.as_blocking_cancel()
}

pub fn is_cancelled(cancel: &impl BlockingCancel) -> bool {
    cancel.is_cancelled()
}

/// Provides `into_future` for an `Option` of a `Cancel` handle, which cannot implement `IntoFuture`.
pub trait OptionalCancelIntoFuture<F> {
    #[expect(
        clippy::wrong_self_convention,
        reason = "`&self` gives `IntoFuture` priority where both apply"
    )]
    fn into_future(&self) -> F;
}

#[cfg(feature = "cancel")]
impl<P: Shared<Cancel> + Clone> OptionalCancelIntoFuture<Cancelled<Self>> for Option<P> {
    fn into_future(&self) -> Cancelled<Self> {
        Cancelled::new(self.clone())
    }
}

/// Checks the type of a `cancel` value, by autoref specialization.
///
/// `CancelProbe(&x).check_cancel_type()` accepts a future. Otherwise [`CancelFallback`] requires [`AsBlockingCancel`],
/// whose error lists the accepted types.
pub struct CancelProbe<'a, T>(pub &'a T);

impl<T: IntoFuture> CancelProbe<'_, T> {
    pub fn check_cancel_type(self) {}
}

pub trait CancelFallback<T>: Sized {
    fn check_cancel_type<Path>(self)
    where
        T: AsBlockingCancel<Path>,
    {
    }
}

impl<T> CancelFallback<T> for CancelProbe<'_, T> {}
