//! The trait bounds on the options `throttle`, `circuit_breaker` and `cost`, and on the operation of `run_async`.

#[cfg(doc)]
use crate::Retry;
use crate::call::{Controls, OptionalBreaker, OptionalThrottle};
use crate::cancel::AsyncCancel;
use crate::marker::{Seal, Unset};
use crate::retention::Retention;
#[cfg(feature = "std")]
use crate::{
    circuit_breaker::CircuitBreaker,
    handle::{Shared, resolve_handle},
    not_sent::NotSent,
    outcome::Decision,
    retention::Retain,
    throttle::Throttle,
};

/// The `throttle` of a [`Retry`], or [`Unset`].
///
/// [`Retry::throttle`] has an example.
pub trait ThrottleOption {
    /// `NotSent`, or `!` without a throttle.
    type Error;
    /// A call that gives up while waiting for a permit returns its last outcome, so its future must retain that
    /// outcome. Without a throttle, the cancel signal `C` determines the retention.
    #[doc(hidden)]
    type Retention<C: AsyncCancel>: Retention;
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    #[inline]
    fn resolve_throttle(&self) -> OptionalThrottle<'_> {
        None
    }

    #[cfg(feature = "std")]
    #[doc(hidden)]
    #[inline]
    fn convert_error(_: NotSent) -> Option<Self::Error> {
        None
    }
}

impl ThrottleOption for Unset {
    type Error = !;
    type Retention<C: AsyncCancel> = C::Retention;
    const SEAL: Seal = Seal;
}

#[cfg(feature = "std")]
impl<P: Shared<Throttle>> ThrottleOption for P {
    type Error = NotSent;
    type Retention<C: AsyncCancel> = Retain;
    const SEAL: Seal = Seal;

    #[inline]
    fn resolve_throttle(&self) -> Option<&Throttle> {
        resolve_handle(self)
    }

    fn convert_error(error: NotSent) -> Option<NotSent> {
        Some(error)
    }
}

/// The `circuit_breaker` of a [`Retry`], or [`Unset`].
///
/// [`Retry::circuit_breaker`] has an example.
pub trait BreakerOption {
    /// `NotSent`, or `!` without a circuit breaker.
    type Error;
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    #[inline]
    fn resolve_breaker(&self) -> OptionalBreaker<'_> {
        None
    }

    #[cfg(feature = "std")]
    #[doc(hidden)]
    #[inline]
    fn convert_error(_: NotSent) -> Option<Self::Error> {
        None
    }
}

impl BreakerOption for Unset {
    type Error = !;
    const SEAL: Seal = Seal;
}

#[cfg(feature = "std")]
impl<P: Shared<CircuitBreaker>> BreakerOption for P {
    type Error = NotSent;
    const SEAL: Seal = Seal;

    #[inline]
    fn resolve_breaker(&self) -> Option<&CircuitBreaker> {
        resolve_handle(self)
    }

    fn convert_error(error: NotSent) -> Option<NotSent> {
        Some(error)
    }
}

/// The `cost` of a [`Retry`] with the `throttle` `ThrottleHandle`: a `u32` if it has a throttle, or [`Unset`].
///
/// [`Quota::token_bucket`](crate::Quota::token_bucket) has an example.
#[diagnostic::on_unimplemented(
    message = "`cost` has no effect without `throttle`",
    note = "add a `throttle` that has a `Quota::cost`, or remove `cost`"
)]
pub trait CostOption<ThrottleHandle> {
    #[doc(hidden)]
    fn get_cost(&self, _: Seal) -> u32;
}

#[diagnostic::do_not_recommend]
impl<ThrottleHandle> CostOption<ThrottleHandle> for Unset {
    #[inline]
    fn get_cost(&self, _: Seal) -> u32 {
        Controls::DEFAULT_COST
    }
}

#[cfg(feature = "std")]
#[diagnostic::do_not_recommend]
impl<P: Shared<Throttle>> CostOption<P> for u32 {
    #[inline]
    fn get_cost(&self, _: Seal) -> u32 {
        *self
    }
}

/// The `throttle` of a [`Retry`] whose `when` returns `WhenOutput` and whose `when_ok` returns `WhenOkOutput`. If
/// `throttle` is set, one of those types must be `Decision`.
///
/// [`Retry::throttle`] has an example.
#[diagnostic::on_unimplemented(
    message = "`throttle` needs a `when` or `when_ok` that returns a `Decision`",
    label = "a `bool` does not distinguish throttling errors from other failures, so the send rate could not adapt",
    note = "return `Decision::Throttled` for a throttling error, or write `when = transient::any`"
)]
pub trait DetectsThrottling<WhenOutput, WhenOkOutput>: ThrottleOption {
    #[doc(hidden)]
    const SEAL: Seal;
}

#[diagnostic::do_not_recommend]
impl<WhenOutput, WhenOkOutput> DetectsThrottling<WhenOutput, WhenOkOutput> for Unset {
    const SEAL: Seal = Seal;
}

#[cfg(feature = "std")]
#[diagnostic::do_not_recommend]
impl<WhenOkOutput, P: Shared<Throttle>> DetectsThrottling<Decision, WhenOkOutput> for P {
    const SEAL: Seal = Seal;
}

#[cfg(feature = "std")]
#[diagnostic::do_not_recommend]
impl<P: Shared<Throttle>> DetectsThrottling<bool, Decision> for P {
    const SEAL: Seal = Seal;
}

/// For a hook that always panics or exits.
#[cfg(feature = "std")]
#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl<WhenOkOutput, P: Shared<Throttle>> DetectsThrottling<!, WhenOkOutput> for P {
    const SEAL: Seal = Seal;
}

#[cfg(feature = "std")]
#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl<P: Shared<Throttle>> DetectsThrottling<bool, !> for P {
    const SEAL: Seal = Seal;
}

/// A closure that `run_async` can call for each attempt: any `FnMut() -> Fut`.
///
/// [`Retry::run_async`] has an example.
#[diagnostic::on_unimplemented(
    message = "`run_async` cannot call this operation again for a retry",
    label = "expected a closure that captures only by shared reference",
    note = "to pass it a `&mut`, write `run_async_mut(&mut state, async |state| …)`; if the closure is `move`, remove `move` or clone the captured values inside it",
    note = "if the argument is a future, pass a closure that returns it: `|| fetch()`"
)]
pub trait Operation<Fut> {
    #[doc(hidden)]
    fn start_attempt(&mut self, _: Seal) -> Fut;
}

#[diagnostic::do_not_recommend]
impl<F: FnMut() -> Fut, Fut> Operation<Fut> for F {
    #[inline]
    fn start_attempt(&mut self, _: Seal) -> Fut {
        self()
    }
}
