//! Runs attempts and hooks in a call's context, so that nested calls inherit its limits.

#[cfg_attr(not(feature = "std"), path = "no_std.rs")]
mod state;

use core::pin::Pin;
use core::task::{Context, Poll};

pub(super) use self::state::CallContext;
use super::Call;
use crate::context::recursion::{Recursion, get_give_up_count, has_given_up_since};

impl Call {
    /// While the guard lives, retried calls on this thread inherit this call's limits.
    #[inline]
    pub(crate) fn enter(&mut self) -> ContextGuard<'_> {
        let is_entered = self.state.get_mut().is_some_and(|state| state.context.enter());
        ContextGuard { call: self, is_entered }
    }

    /// Like `enter`, and also records whether a nested call of the same function gives up.
    #[inline]
    pub fn enter_tracked(&mut self) -> RecursionGuard<'_> {
        RecursionGuard { context_guard: self.enter(), give_up_count: get_give_up_count() }
    }

    /// Enters the context for each poll of `future`, so that it applies to no other future on the thread.
    #[inline]
    pub fn in_context<F>(&mut self, future: F) -> InContext<'_, F, Tracked> {
        InContext { future, call: self, mode: Tracked }
    }

    /// Like `in_context`, for an API that does not detect recursion.
    #[inline]
    pub(crate) fn in_untracked_context<F>(&mut self, future: F) -> InContext<'_, F, Untracked> {
        InContext { future, call: self, mode: Untracked }
    }

    #[inline]
    pub fn run_hook<'a, I: ?Sized, T>(&mut self, input: &'a I, hook: impl FnOnce(&'a I) -> T) -> T {
        let _guard = self.enter_tracked();
        hook(input)
    }

    /// The layer starts a call before its first poll, but the call belongs to the scopes of that poll.
    #[cfg(feature = "tower")]
    #[inline]
    pub(crate) fn restart_if_context_changed(&mut self, config: super::CallConfig<'_>) {
        #[cold]
        fn restart(call: &mut Call, policy: &crate::Policy, name: &'static str) {
            if !call.state.get().is_some_and(|state| state.context.is_parent_current()) {
                call.release_state();
                call.create_state(policy, name);
            }
        }
        if self.state.get().is_some()
            || crate::context::RetryContext::requires_eager_state(config.policy)
        {
            restart(self, config.policy, config.name);
        }
    }
}

pub(crate) struct ContextGuard<'a> {
    pub call: &'a mut Call,
    is_entered: bool,
}

impl Drop for ContextGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        #[cold]
        fn exit_context(call: &mut Call) {
            call.expect_state().context.exit();
        }
        if self.is_entered {
            exit_context(self.call);
        }
    }
}

pub struct RecursionGuard<'a> {
    context_guard: ContextGuard<'a>,
    /// This thread's count of give-ups when the guard was created.
    give_up_count: u32,
}

impl Drop for RecursionGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        #[cold]
        fn record_nested_give_up(call: &mut Call, give_up_count: u32) {
            if let Recursion::Tracked(function) = call.recursion
                && has_given_up_since(function, give_up_count)
            {
                call.recursion = Recursion::NestedCallGaveUp(function);
            }
        }
        if get_give_up_count() != self.give_up_count {
            record_nested_give_up(self.context_guard.call, self.give_up_count);
        }
    }
}

/// Selects the guard of an [`InContext`] at compile time.
pub trait EnterMode {
    fn enter(&self, call: &mut Call) -> impl Sized;
}

pub struct Tracked;
pub struct Untracked;

impl EnterMode for Tracked {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn enter(&self, call: &mut Call) -> impl Sized {
        call.enter_tracked()
    }
}

impl EnterMode for Untracked {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn enter(&self, call: &mut Call) -> impl Sized {
        call.enter()
    }
}

pin_project_lite::pin_project! {
    pub struct InContext<'a, F, Mode> {
        #[pin]
        future: F,
        call: &'a mut Call,
        mode: Mode,
    }
}

impl<F: Future, Mode: EnterMode> Future for InContext<'_, F, Mode> {
    type Output = F::Output;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let _guard = this.mode.enter(this.call);
        this.future.poll(cx)
    }
}
