//! Clones the arguments that an attempt consumes.

use core::mem::replace;

/// Implemented for an attempt's closure if everything that it captures by value is `Clone`.
#[diagnostic::on_unimplemented(
    message = "an argument that the body consumes must be `Clone`",
    label = "a retry needs a clone of this argument",
    note = "implement `Clone` for it, or take `&T` if the body only needs to borrow it",
    note = "for a type such as `impl Into<String>`, convert it in a caller that is not retried, or add `+ Clone`",
    note = "if it cannot be `Clone`, take a closure that creates a new value, such as `impl Fn() -> T`, or retry only part of the body",
    note = "`&mut T` and `reuse_args(…)` work only if the body no longer consumes it; changes then persist between attempts"
)]
pub trait CloneForRetry: Sized {
    fn clone_for_retry(&self) -> Self;
}

/// The wrapper prevents the compiler from suggesting that the user call the closure.
pub struct AttemptClosure<F>(pub F);

#[diagnostic::do_not_recommend]
impl<F: Clone> CloneForRetry for AttemptClosure<F> {
    #[inline(always)]
    fn clone_for_retry(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Returns `closure` for one attempt and leaves the retry clone, so that the first attempt gets the caller's original
/// values.
#[inline(always)]
pub fn replace_with_clone<Closure: CloneForRetry>(closure: &mut Closure) -> Closure {
    replace(closure, closure.clone_for_retry())
}

#[diagnostic::on_unimplemented(
    message = "the body passes this argument to `drop`, `try_unwrap` or `into_inner`, but the retry clone would keep it alive",
    label = "a channel would stay open, and an `Arc` would stay shared",
    note = "list it in `clone_args(…)` if that is acceptable; otherwise release it in a caller that is not retried"
)]
pub trait SafeToRelease {}

#[diagnostic::do_not_recommend]
impl<T: Copy> SafeToRelease for T {}

#[inline(always)]
pub fn require_safe_to_release<T: SafeToRelease>(_: &T) {}

/// Gives a hook or a `cancel` future access to an argument that the body may consume, by autoref specialization.
///
/// `CloneProbe(&x).clone_or_borrow()` clones `x` if it is `Clone`. Otherwise the body cannot consume `x`, and
/// [`CloneFallback`] returns a reference.
pub struct CloneProbe<'a, T>(pub &'a T);

impl<T: Clone> CloneProbe<'_, T> {
    pub fn clone_or_borrow(&self) -> T {
        self.0.clone()
    }
}

pub trait CloneFallback<'a, T> {
    fn clone_or_borrow(&self) -> &'a T;
}

impl<'a, T> CloneFallback<'a, T> for CloneProbe<'a, T> {
    fn clone_or_borrow(&self) -> &'a T {
        self.0
    }
}
