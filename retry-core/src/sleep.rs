//! The `sleep` option: blocking or async, built-in or user-provided.

use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use crate::cancel::BlockingCancel;
use crate::context::RetryContext;
use crate::marker::Seal;
#[cfg(feature = "std")]
use crate::marker::Unset;
#[cfg(feature = "std")]
use crate::time::{CAN_BLOCK, Timer};

#[inline]
pub(crate) fn sleep_blocking(
    context: &RetryContext,
    delay: Duration,
    sleep: &mut impl BlockingSleep,
    cancel: &impl BlockingCancel,
) {
    if !context.record_delay(delay) && !cancel.is_cancelled() {
        sleep.sleep(delay, cancel);
    }
}

/// Calls `create_timer` only if `delay` is non-zero and no virtual clock is active.
pub(crate) fn create_delay<T>(
    context: &RetryContext,
    delay: Duration,
    create_timer: impl FnOnce(Duration) -> T,
) -> Delay<T> {
    let needs_timer = !context.record_delay(delay) && !delay.is_zero();
    Delay { timer: needs_timer.then(|| create_timer(delay)), has_yielded: false }
}

pin_project_lite::pin_project! {
    /// Without a timer it yields once, so that a loop of zero delays cannot starve other tasks.
    pub struct Delay<T> {
        #[pin]
        timer: Option<T>,
        has_yielded: bool,
    }
}

impl<T: Future> Future for Delay<T> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.project();
        if let Some(timer) = this.timer.as_pin_mut() {
            return timer.poll(cx).map(drop);
        }
        if core::mem::replace(this.has_yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

#[diagnostic::on_unimplemented(
    message = "this blocking call has no valid `sleep` function",
    note = "set `sleep` to a function that takes a `Duration` and returns `()`, or enable the `std` feature"
)]
#[doc(hidden)]
pub trait BlockingSleep {
    fn sleep(&mut self, delay: Duration, cancel: &impl BlockingCancel);
}

/// The return types of a blocking `sleep`.
pub trait BlockingSleepOutput {}

impl BlockingSleepOutput for () {}
impl BlockingSleepOutput for ! {}

#[diagnostic::do_not_recommend]
impl<F: FnMut(Duration) -> Output, Output: BlockingSleepOutput> BlockingSleep for F {
    fn sleep(&mut self, delay: Duration, _: &impl BlockingCancel) {
        self(delay);
    }
}

#[cfg(feature = "std")]
#[doc(hidden)]
impl BlockingSleep for Unset {
    #[inline]
    fn sleep(&mut self, delay: Duration, cancel: &impl BlockingCancel) {
        // Evaluated at monomorphization, so only programs that use the built-in blocking sleep fail to compile.
        const {
            assert!(
                CAN_BLOCK,
                "the built-in `sleep` cannot block in a browser: make the function async, or set `sleep`"
            )
        };
        cancel.sleep(delay);
    }
}

/// The `sleep` of an async [`Retry`](crate::Retry): a function that takes a `Duration` and returns
/// a future, or [`Unset`](crate::hooks::Unset) for the built-in timer. The compiler infers `Kind`.
///
/// ```
/// # use retry_with_backoff::{Policy, Retry};
/// let retry = Retry::new(Policy::new()).sleep(async |_| ());
/// let call = retry.run_async_with_report(async |_| None::<()>);
/// assert_eq!(futures::executor::block_on(call).1.attempts, 6);
/// ```
#[diagnostic::on_unimplemented(
    message = "this async call has no valid `sleep` function",
    note = "set `sleep` to a function that takes a `Duration` and returns a future, or enable the `std` feature"
)]
pub trait AsyncSleep<Kind> {
    #[doc(hidden)]
    type Timer: Future;
    #[doc(hidden)]
    fn create_timer(&mut self, delay: Duration, _: Seal) -> Self::Timer;
}

#[diagnostic::do_not_recommend]
impl<F: FnMut(Duration) -> T, T: IntoTimer<Kind>, Kind> AsyncSleep<Kind> for F {
    type Timer = T::Timer;

    fn create_timer(&mut self, delay: Duration, _: Seal) -> T::Timer {
        self(delay).into_timer()
    }
}

#[cfg(feature = "std")]
#[doc(hidden)]
impl AsyncSleep<()> for Unset {
    type Timer = Timer;

    fn create_timer(&mut self, delay: Duration, _: Seal) -> Timer {
        Timer::after(delay)
    }
}

/// The return types of an async `sleep`: a future or `!`. `Kind` prevents the two impls from overlapping.
#[diagnostic::on_unimplemented(
    message = "in an async call, `sleep` must return a future, not `{Self}`",
    note = "pass an async timer, such as `tokio::time::sleep`"
)]
pub trait IntoTimer<Kind> {
    type Timer: Future;
    fn into_timer(self) -> Self::Timer;
}

#[diagnostic::do_not_recommend]
impl<F: Future> IntoTimer<()> for F {
    type Timer = F;

    fn into_timer(self) -> F {
        self
    }
}

#[diagnostic::do_not_recommend]
impl IntoTimer<!> for ! {
    type Timer = core::future::Pending<()>;

    fn into_timer(self) -> Self::Timer {
        self
    }
}
