//! The hooks of a `Retry`, and their return types.

use core::ops::ControlFlow;
use core::time::Duration;

#[cfg(doc)]
use crate::Retry;
use crate::marker::{Seal, Unset};
use crate::outcome::Decision;

/// A valid return type of a hook, which converts to `T`.
///
/// | hook | returns |
/// |---|---|
/// | `when`, `when_ok` | `bool`, or anything else that converts to a [`Decision`] |
/// | `delay` | `Duration` or `Option<Duration>` |
/// | `on_retry` | `()`, or a `Result<(), E>` whose error converts as with `?` |
/// | `on_give_up` | `()` |
///
/// [`Retry::delay`] has an example.
#[diagnostic::on_unimplemented(
    message = "this hook cannot return `{Self}`",
    note = "`when` and `when_ok` return `bool` or `Decision`; `delay` returns `Duration` or `Option<Duration>`; `on_give_up` returns `()`; `on_retry` returns `()` or a `Result<(), E>` that `?` could convert to the function's own error type",
    note = "a future returned by a non-async closure is never polled: in the attribute of an async function, write `async |…| hook(…).await`"
)]
pub trait HookOutput<T> {
    #[doc(hidden)]
    fn convert(self, _: Seal) -> T;
}

#[diagnostic::do_not_recommend]
impl<D: Into<Decision>> HookOutput<Decision> for D {
    #[inline]
    fn convert(self, _: Seal) -> Decision {
        self.into()
    }
}

#[diagnostic::do_not_recommend]
impl HookOutput<Option<Duration>> for Duration {
    fn convert(self, _: Seal) -> Option<Duration> {
        Some(self)
    }
}

#[diagnostic::do_not_recommend]
impl HookOutput<Self> for Option<Duration> {
    fn convert(self, _: Seal) -> Self {
        self
    }
}

#[diagnostic::do_not_recommend]
impl HookOutput<()> for () {
    fn convert(self, _: Seal) {}
}

#[diagnostic::do_not_recommend]
impl<O> HookOutput<ControlFlow<O>> for () {
    fn convert(self, _: Seal) -> ControlFlow<O> {
        ControlFlow::Continue(())
    }
}

#[diagnostic::do_not_recommend]
impl<T, E, F: From<E>> HookOutput<ControlFlow<Result<T, F>>> for Result<(), E> {
    fn convert(self, _: Seal) -> ControlFlow<Result<T, F>> {
        match self {
            Ok(()) => ControlFlow::Continue(()),
            Err(error) => ControlFlow::Break(Err(error.into())),
        }
    }
}

/// For a hook that forwards the return value of other hooks.
#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl<O> HookOutput<Self> for ControlFlow<O> {
    fn convert(self, _: Seal) -> Self {
        self
    }
}

/// For a hook that always panics or exits.
#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl HookOutput<()> for ! {
    fn convert(self, _: Seal) {}
}

#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl<O> HookOutput<ControlFlow<O>> for ! {
    fn convert(self, _: Seal) -> ControlFlow<O> {
        self
    }
}

#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl HookOutput<Option<Duration>> for ! {
    fn convert(self, _: Seal) -> Option<Duration> {
        self
    }
}

/// One hook of a [`Retry`]: a closure from `&I` to a [`HookOutput`], a pair of hooks, or [`Unset`].
///
/// ```
/// # use retry_with_backoff::{Policy, Retry, testing};
/// struct Client { retry: Retry<'static, fn(&u16) -> bool> }
///
/// let client = Client { retry: Retry::new(Policy::new()).when(|status| *status >= 500) };
/// assert_eq!(testing::record(|| client.retry.run(|| Err::<(), _>(404))).1, []);
/// ```
pub trait Hook<I: ?Sized, T> {
    /// This hook followed by `Next`. It is `Next` itself if this hook is [`Unset`].
    type Then<Next>;
    /// The closure's return type. It is `bool` for [`Unset`].
    type Returns;

    #[doc(hidden)]
    const IS_SET: bool = true;
    #[doc(hidden)]
    fn then<Next>(self, next: Next, _: Seal) -> Self::Then<Next>;
    /// Calls the hook. Returns `None` if it is unset.
    #[doc(hidden)]
    fn invoke(&mut self, input: &I) -> Option<T>;
}

impl<I: ?Sized, T> Hook<I, T> for Unset {
    type Then<Next> = Next;
    type Returns = bool;

    const IS_SET: bool = false;

    fn then<Next>(self, next: Next, _: Seal) -> Next {
        next
    }

    #[inline]
    fn invoke(&mut self, _: &I) -> Option<T> {
        None
    }
}

impl<I: ?Sized, T, Output: HookOutput<T>, F: FnMut(&I) -> Output> Hook<I, T> for F {
    type Then<Next> = (Self, Next);
    type Returns = Output;

    fn then<Next>(self, next: Next, _: Seal) -> (Self, Next) {
        (self, next)
    }

    #[inline]
    fn invoke(&mut self, input: &I) -> Option<T> {
        Some(self(input).convert(Seal))
    }
}

/// Runs the second hook unless the first ends the call.
impl<I: ?Sized, T: EndsCall, First: Hook<I, T>, Second: Hook<I, T>> Hook<I, T> for (First, Second) {
    type Then<Next> = (Self, Next);
    type Returns = T;

    fn then<Next>(self, next: Next, _: Seal) -> (Self, Next) {
        (self, next)
    }

    fn invoke(&mut self, input: &I) -> Option<T> {
        if let Some(output) = self.0.invoke(input)
            && output.ends_call()
        {
            return Some(output);
        }
        self.1.invoke(input)
    }
}

pub trait EndsCall {
    fn ends_call(&self) -> bool {
        false
    }
}

impl EndsCall for () {}

impl<O> EndsCall for ControlFlow<O> {
    fn ends_call(&self) -> bool {
        self.is_break()
    }
}
