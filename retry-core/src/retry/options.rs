//! Applies the options of a `Retry` to a `Call`. The loops and the layer see a `Retry` only through this trait.

use core::ops::ControlFlow;
use core::time::Duration;

#[cfg(doc)]
use super::Retry;
use super::bounds::{BreakerOption, CostOption, DetectsThrottling, ThrottleOption};
use super::hook::Hook;
use super::wrap_error::WrapsError;
use crate::budget::Budget;
use crate::call::{Call, CallConfig, Controls, NextStep};
use crate::event::{GiveUpEvent, RetryEvent};
use crate::handle::{Shared, resolve_handle};
use crate::marker::Seal;
use crate::outcome::{Decision, Outcome};
use crate::timeout::AsyncTimeout;
#[cfg(feature = "std")]
use crate::timeout::TimedOut;

/// A [`Retry`] whose options are all compatible with the outcome type `O`.
///
/// [`Retry`] has an example.
pub trait Hooks<O: Outcome> {
    #[doc(hidden)]
    fn get_config(&self) -> CallConfig<'_>;

    #[doc(hidden)]
    fn get_controls(&self) -> Controls<'_>;

    #[cfg(feature = "tower")]
    #[doc(hidden)]
    fn get_timeout(&self) -> Option<Duration>;

    #[doc(hidden)]
    fn start_call(&self) -> Call;

    /// The outcome of a call that stopped before its first attempt, or `None` if it is running.
    #[cfg(feature = "std")]
    #[doc(hidden)]
    fn wrap_not_sent(&self, call: &Call) -> Option<O>;

    /// Records that an attempt timed out, and returns its outcome.
    #[cfg(feature = "std")]
    #[doc(hidden)]
    fn handle_timeout(&self, call: &mut Call, error: TimedOut) -> O;

    /// Classifies `outcome`, and runs the hooks that precede a retry.
    ///
    /// `can_retry` is given the failed outcome, or `None` for a success that `testing::twice` treats as lost.
    #[doc(hidden)]
    fn handle_outcome(
        &mut self,
        call: &mut Call,
        outcome: &mut O,
        can_retry: impl FnOnce(Option<&O>) -> bool,
        is_cancelled: Option<impl FnOnce() -> bool>,
    ) -> NextStep;

    /// Runs `on_give_up` if the call has stopped.
    #[doc(hidden)]
    fn finish_call(&mut self, call: &mut Call, outcome: &O);
}

impl<
    'a,
    O: Outcome,
    When,
    WhenOk,
    OnRetry,
    OnGiveUp,
    DelayFn,
    SleepFn,
    CancelSignal,
    AttemptTimeout,
    ThrottleHandle,
    BudgetHandle,
    WrapError,
    BreakerHandle,
    AttemptCost,
> Hooks<O> for retry_type!()
where
    When: Hook<O::Error, Decision>,
    WhenOk: Hook<O::Value, Decision>,
    OnRetry: for<'e> Hook<RetryEvent<'e, O>, ControlFlow<O>>,
    OnGiveUp: for<'e> Hook<GiveUpEvent<'e, O>, ()>,
    DelayFn: for<'e> Hook<RetryEvent<'e, O>, Option<Duration>>,
    AttemptTimeout: AsyncTimeout,
    ThrottleHandle: DetectsThrottling<When::Returns, WhenOk::Returns>,
    BudgetHandle: Shared<Budget>,
    BreakerHandle: BreakerOption,
    AttemptCost: CostOption<ThrottleHandle>,
    WrapError: WrapsError<O, BreakerHandle::Error>
        + WrapsError<O, AttemptTimeout::Error>
        + WrapsError<O, <ThrottleHandle as ThrottleOption>::Error>,
{
    #[inline]
    fn get_config(&self) -> CallConfig<'_> {
        CallConfig::new(&self.policy, self.name)
    }

    #[inline]
    fn get_controls(&self) -> Controls<'_> {
        Controls {
            throttle: self.throttle.resolve_throttle(),
            circuit_breaker: self.circuit_breaker.resolve_breaker(),
            cost: self.cost.get_cost(Seal),
        }
    }

    #[cfg(feature = "tower")]
    #[inline]
    fn get_timeout(&self) -> Option<Duration> {
        self.timeout.duration()
    }

    #[inline]
    fn start_call(&self) -> Call {
        self.create_call()
    }

    #[cfg(feature = "std")]
    #[inline]
    fn wrap_not_sent(&self, call: &Call) -> Option<O> {
        let error = call.not_sent()?;
        match ThrottleHandle::convert_error(error) {
            Some(error) => Some(self.wrap_error.wrap_error(error, Seal)),
            None => Some(self.wrap_error.wrap_error(BreakerHandle::convert_error(error)?, Seal)),
        }
    }

    #[cfg(feature = "std")]
    fn handle_timeout(&self, call: &mut Call, error: TimedOut) -> O {
        call.record_timeout(self.get_config());
        self.wrap_error.wrap_error(AttemptTimeout::convert_error(error), Seal)
    }

    #[inline(always)]
    fn handle_outcome(
        &mut self,
        call: &mut Call,
        outcome: &mut O,
        can_retry: impl FnOnce(Option<&O>) -> bool,
        is_cancelled: Option<impl FnOnce() -> bool>,
    ) -> NextStep {
        match outcome.as_result() {
            Ok(_) if !WhenOk::IS_SET => {}
            Ok(value) => {
                let decision = call.run_hook(value, |value| self.when_ok.invoke(value));
                call.record_value(self.get_config(), decision.unwrap_or(Decision::Stop));
            }
            Err(error) => {
                let decision = call.run_hook(error, |error| self.when.invoke(error));
                call.record_error(self.get_config(), decision.unwrap_or(Decision::Retry));
            }
        }
        call.record_outcome(self.get_config(), self.get_controls(), |has_failed| {
            can_retry(has_failed.then_some(outcome))
        });
        let next_step = call.next_step();
        if next_step != NextStep::Retry {
            return next_step;
        }
        let budget = resolve_handle(&self.budget);
        if !DelayFn::IS_SET && !OnRetry::IS_SET && is_cancelled.is_none() {
            return call.handle_failure_without_hooks(budget);
        }
        let will_retry = call.handle_failure(
            outcome,
            budget,
            || is_cancelled.is_some_and(|is_cancelled| is_cancelled()),
            |event| self.delay.invoke(&event),
            |event| self.on_retry.invoke(&event),
        );
        if will_retry { NextStep::Retry } else { NextStep::Return }
    }

    #[inline]
    fn finish_call(&mut self, call: &mut Call, outcome: &O) {
        if OnGiveUp::IS_SET
            && let Some(event) = call.create_give_up_event(outcome)
        {
            call.run_hook(&event, |event| self.on_give_up.invoke(event));
        }
    }
}
