//! Type inference and conversions for the hooks. The `annotate_*` functions give a closure its parameter types, so that
//! users need not write them.

use core::marker::PhantomData;
use core::time::Duration;

use crate::event::Report;
use crate::hooks::HookOutput;
use crate::marker::Seal;

/// Returns `hook` for the expansion to await, since a future that awaited it here would not be `Send`.
pub fn annotate_async_hook<Input: ?Sized, Output, F: AsyncFnOnce(&Input) -> Output>(
    _: &Input,
    hook: F,
) -> F {
    hook
}

#[inline]
pub fn convert_hook_output<T>(output: impl HookOutput<T>) -> T {
    output.convert(Seal)
}

pub fn annotate_async_fallback<O, F: AsyncFnOnce(O, Report) -> O>(_: &O, fallback: F) -> F {
    fallback
}

pub fn annotate_sleep<Output, F: FnMut(Duration) -> Output>(sleep: F) -> F {
    sleep
}

/// A marker for the return type of `when` or `when_ok`.
pub type OutputType<Output> = PhantomData<fn(Output)>;

#[inline]
pub fn infer_output_type<Output>(_: OutputType<Output>, output: Output) -> Output {
    output
}

#[cfg(feature = "std")]
#[inline]
pub fn require_throttling_detection<WhenOutput, WhenOkOutput>(
    _: OutputType<WhenOutput>,
    _: OutputType<WhenOkOutput>,
) where
    &'static crate::Throttle: crate::hooks::DetectsThrottling<WhenOutput, WhenOkOutput>,
{
}

/// Infers the error type of an `on_retry` that ends in `Ok(())`, by autoref specialization.
///
/// `ErrorTypeProbe(&output, &outcome).unify_errors()` unifies it with the function's error type. For any other output,
/// the call resolves to the no-op in [`ErrorTypeFallback`].
pub struct ErrorTypeProbe<'a, Output, O>(pub &'a Output, pub &'a O);

impl<T, E> ErrorTypeProbe<'_, Result<(), E>, Result<T, E>> {
    pub fn unify_errors(self) {}
}

pub trait ErrorTypeFallback: Sized {
    fn unify_errors(self) {}
}

impl<Output, O> ErrorTypeFallback for ErrorTypeProbe<'_, Output, O> {}
