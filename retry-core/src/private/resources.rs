//! Resolves a budget, a throttle or a circuit breaker, and rejects a resource that calls would not share.

use core::ops::Deref;

use crate::budget::Budget;
use crate::handle::{DerefPath, Shared};
use crate::marker::Seal;
#[cfg(feature = "std")]
use crate::{circuit_breaker::CircuitBreaker, throttle::Throttle};

/// Rejects a `const`, which is a new value at each use. The borrow checker's error cannot be customized, but it quotes
/// the signature's line, so the trailing comment is the message.
#[inline]
pub fn require_static<T: 'static>(_: T) {} // A `const` shares no state: use a `static`.

#[diagnostic::on_unimplemented(
    message = "the option's value creates a new `{Self}` on every call, so no state is shared",
    note = "store it in a `static`, a field or an `Arc`, and pass a reference to that"
)]
pub trait Handle<Path> {}

#[diagnostic::do_not_recommend]
impl<P: Deref> Handle<()> for P {}

#[diagnostic::do_not_recommend]
impl<P: Deref> Handle<Option<()>> for Option<P> {}

/// Requires that a function which supplies a shared resource returns a pointer to it.
#[inline]
pub fn require_handle<P: Handle<Path>, Path>(handle: P) -> P {
    handle
}

#[inline]
pub fn resolve_budget<Path>(budget: &impl Shared<Budget, DerefPath<Path>>) -> Option<&Budget> {
    budget.resolve_handle(Seal)
}

#[cfg(feature = "std")]
#[inline]
pub fn resolve_throttle<Path>(
    throttle: &impl Shared<Throttle, DerefPath<Path>>,
) -> Option<&Throttle> {
    throttle.resolve_handle(Seal)
}

#[cfg(feature = "std")]
#[inline]
pub fn resolve_circuit_breaker<Path>(
    breaker: &impl Shared<CircuitBreaker, DerefPath<Path>>,
) -> Option<&CircuitBreaker> {
    breaker.resolve_handle(Seal)
}
