//! One retried call. Every API's loop only sequences these methods, so each rule is written once.
//!
//! This file handles attempts and hooks. `context` handles the state that nested calls inherit, `admission` the
//! steps before the first attempt, `circuit_breaker` and `throttle` those two options, and `wait` the delays and timeouts.
//!
//! A [`Call`] allocates its `state` only when it needs one, so a first-try success allocates nothing and a future stays
//! small. An `#[inline]` method only tests for that state. The rest is in functions that are not generic, so it is
//! compiled once and not into every retried function. Those that every failure runs are not `#[cold]`, which would
//! optimize them for size.

mod admission;
#[cfg(feature = "std")]
mod circuit_breaker;
mod context;
mod state;
#[cfg(feature = "std")]
mod throttle;
mod wait;

use core::hint::cold_path;
use core::mem::ManuallyDrop;
use core::ops::ControlFlow;
use core::time::Duration;

pub use self::admission::{Controls, OptionalBreaker, OptionalThrottle};
use self::context::ContextGuard;
use self::state::{AttemptResult, CallState, LazyState};
use crate::budget::Budget;
use crate::context::RetryContext;
use crate::context::recursion::{FunctionId, Recursion, clear_give_up};
use crate::engine::{Engine, Failure};
use crate::event::{Attempt, GiveUpEvent, Report, RetryEvent};
use crate::outcome::Decision;
use crate::policy::Policy;

/// The policy and the name of a call. Methods take it as an argument so that a future need not store it.
#[derive(Clone, Copy)]
pub struct CallConfig<'a> {
    policy: &'a Policy,
    name: &'static str,
    is_static: bool,
}

impl<'a> CallConfig<'a> {
    #[inline(always)]
    pub const fn new(policy: &'a Policy, name: &'static str) -> Self {
        Self { policy, name, is_static: false }
    }

    pub const fn from_static(policy: &'static Policy, name: &'static str) -> Self {
        Self { policy, name, is_static: true }
    }

    /// Passes the policy to a cold function. Unless it is static it is copied here, so that a first attempt need not
    /// store it in memory.
    #[inline(always)]
    fn with_policy<T>(self, read: impl FnOnce(&Policy) -> T) -> T {
        if self.is_static { read(self.policy) } else { read(&{ *self.policy }) }
    }
}

/// What a loop does after an attempt.
#[derive(Clone, Copy, PartialEq)]
pub enum NextStep {
    Return,
    /// Makes another attempt without a delay, for `testing::twice`.
    Replay,
    Retry,
}

pub struct Call {
    /// Dropped by `release_state`, so that its drop glue is not in every retried function.
    state: ManuallyDrop<LazyState>,
    /// Outside the state, since it is set during an attempt, when the call may have none.
    recursion: Recursion,
}

/// The attempt and its outcome, in the order in which a loop calls them.
impl Call {
    // Debug builds obey `inline(always)` too, which would add to the build time of every retried function.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn start(config: CallConfig<'_>, function: Option<FunctionId>) -> Self {
        let needs_state = config.policy.requires_eager_state()
            || RetryContext::requires_eager_state(config.policy);
        let state = if needs_state {
            cold_path();
            LazyState::Allocated(
                config.with_policy(|policy| CallState::new(policy, config.name, function)),
            )
        } else {
            LazyState::Empty
        };
        Self { state: ManuallyDrop::new(state), recursion: Recursion::new(function) }
    }

    pub fn next_attempt(&self, config: CallConfig<'_>, tracks_progress: bool) -> Attempt {
        match self.state.get() {
            Some(state) => state.engine.next_attempt(tracks_progress),
            None => {
                let mut engine = Engine::new(config.policy, config.name, None);
                engine.apply_context(RetryContext::current());
                engine.next_attempt(tracks_progress)
            }
        }
    }

    /// Clears the previous attempt's failure. The attempt must then run in the call's context.
    #[inline]
    pub fn begin_attempt(&mut self) -> &mut Self {
        #[cold]
        fn clear_failure(call: &mut Call) {
            if let Recursion::NestedCallGaveUp(function) = call.recursion {
                call.recursion = Recursion::Tracked(function);
            }
            let state = call.expect_state();
            state.last_attempt = AttemptResult::Succeeded;
            state.context.begin_attempt(&state.engine);
        }
        if self.state.get().is_some() {
            clear_failure(self);
        }
        self
    }

    /// Records an error, with the result of `when`.
    #[inline]
    pub fn record_error(&mut self, config: CallConfig<'_>, decision: Decision) {
        fn record_failure(
            call: &mut Call,
            policy: &Policy,
            name: &'static str,
            decision: Decision,
        ) {
            if call.state.get().is_none() {
                call.create_state(policy, name);
            }
            call.expect_state().record_failure(decision);
        }
        cold_path();
        match self.state.get_mut() {
            // Avoids a copy of the policy.
            Some(state) if !config.is_static => state.record_failure(decision),
            _ => config.with_policy(|policy| record_failure(self, policy, config.name, decision)),
        }
    }

    /// Records a value, with the result of `when_ok`.
    #[inline]
    pub fn record_value(&mut self, config: CallConfig<'_>, decision: Decision) {
        if decision != Decision::Stop {
            self.record_error(config, decision);
        }
    }

    /// Reports the classified attempt to the throttle and the circuit breaker, and determines
    /// the [`next_step`](Self::next_step).
    ///
    /// `can_retry` is given whether the attempt failed, and returns whether the operation can be repeated.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(not(feature = "std"), expect(unused_variables))]
    pub fn record_outcome(
        &mut self,
        config: CallConfig<'_>,
        controls: Controls<'_>,
        can_retry: impl FnOnce(bool) -> bool,
    ) {
        #[cfg(feature = "std")]
        if let Some(throttle) = controls.throttle {
            self.report_to_throttle(throttle);
        }
        #[cfg(feature = "std")]
        if let Some(breaker) = controls.circuit_breaker {
            self.report_to_breaker(config, breaker);
        }
        if let Some(state) = self.state.get_mut() {
            state.check_repeatable(can_retry);
        }
    }

    /// Runs `record_outcome` and `handle_failure` for a call that has none of the options that they take.
    #[inline]
    pub fn finish_attempt(&mut self) -> NextStep {
        fn select_next_step(call: &mut Call) -> NextStep {
            call.expect_state().check_repeatable(|_| true);
            match call.next_step() {
                NextStep::Retry => call.decide_without_hooks(None),
                next_step => next_step,
            }
        }
        if self.state.get().is_none() {
            return NextStep::Return;
        }
        cold_path();
        select_next_step(self)
    }

    /// Separate from `record_outcome`, which the expansion may call inside a closure.
    #[inline]
    pub fn next_step(&self) -> NextStep {
        match self.state.get().map(|state| &state.last_attempt) {
            None | Some(AttemptResult::Succeeded) => NextStep::Return,
            Some(AttemptResult::Discarded) => NextStep::Replay,
            Some(AttemptResult::Failed(_)) => NextStep::Retry,
        }
    }

    /// Runs [`Engine::handle_failure`] in the call's context, and returns whether to wait and retry.
    #[inline(always)]
    pub(crate) fn handle_failure<O>(
        &mut self,
        outcome: &mut O,
        budget: Option<&Budget>,
        is_cancelled: impl FnOnce() -> bool,
        delay: impl FnOnce(RetryEvent<'_, O>) -> Option<Option<Duration>>,
        on_retry: impl FnOnce(RetryEvent<'_, O>) -> Option<ControlFlow<O>>,
    ) -> bool {
        let ContextGuard { call, .. } = &mut self.enter();
        let failure = call.complete_failure();
        call.engine().handle_failure(failure, outcome, budget, is_cancelled, delay, on_retry)
    }

    /// [`handle_failure`](Self::handle_failure) without `cancel`, `delay` and `on_retry`, compiled once.
    pub(crate) fn handle_failure_without_hooks(&mut self, budget: Option<&Budget>) -> NextStep {
        self.decide_without_hooks(budget)
    }

    /// Inlined into `finish_attempt` too, where that saves about 20 instructions per failure.
    #[inline(always)]
    fn decide_without_hooks(&mut self, budget: Option<&Budget>) -> NextStep {
        let failure = self.complete_failure();
        let will_retry =
            self.engine().handle_failure(failure, &mut (), budget, || false, |_| None, |_| None);
        if will_retry { NextStep::Retry } else { NextStep::Return }
    }

    /// Adds what is known only after the attempt: its uptime, and whether a nested call gave up.
    #[inline]
    fn complete_failure(&mut self) -> Failure {
        let nested_call_gave_up = matches!(self.recursion, Recursion::NestedCallGaveUp(_));
        let state = self.expect_state();
        let failure = state.last_attempt.expect_failure();
        failure.nested_call_gave_up = nested_call_gave_up;
        state.context.record_failure(&state.engine, failure);
        #[cfg(feature = "std")]
        if failure.resets_backoff {
            state.permit.reset_stats();
        }
        *failure
    }

    /// Returns the failed `outcome` if the call may stop during the next wait, and must then return it. Otherwise it
    /// is dropped, so that it holds no connection through the delay.
    ///
    /// `permit_cost` is set if the retry may also wait for a permit or a service. A time limit can end that wait, and
    /// so can new quotas whose limit, which is at least 1, is below the cost.
    #[inline]
    pub fn retain_outcome<O>(
        &mut self,
        outcome: O,
        can_cancel: bool,
        permit_cost: Option<u32>,
    ) -> Option<O> {
        let can_stop = can_cancel
            || permit_cost.is_some_and(|cost| cost > 1 || self.engine().has_time_limit());
        can_stop.then_some(outcome)
    }

    /// Returns the `retained` outcome if the call stopped during the wait.
    #[inline]
    pub fn take_if_stopped<O>(&self, retained: Option<O>) -> Option<O> {
        if self.is_running() { None } else { retained }
    }
}

/// The steps of [`Engine::handle_failure`], for the expansion, whose hooks may await between them.
impl Call {
    /// `has_advanced` is whether the value of `progress` has advanced.
    #[inline]
    pub fn record_progress(&mut self, has_advanced: bool) {
        self.expect_state().last_attempt.expect_failure().resets_backoff |= has_advanced;
    }

    pub fn plan_retry(&mut self) {
        let failure = self.complete_failure();
        self.engine().plan_retry(failure);
    }

    /// Only valid if the call [is running](Self::is_running). The expansion checks that before it evaluates `cancel`.
    #[inline]
    pub fn record_cancel(&mut self, is_cancelled: bool) {
        self.engine().check_cancel(|| is_cancelled);
    }

    #[inline]
    pub fn create_retry_event<'a, O>(&self, outcome: &'a O) -> Option<RetryEvent<'a, O>> {
        let state = self.state.get()?;
        let AttemptResult::Failed(failure) = state.last_attempt else { return None };
        state.engine.create_retry_event(failure, outcome)
    }

    #[inline]
    pub fn replace_delay(&mut self, delay: Option<Duration>) {
        self.engine().replace_delay(delay);
    }

    pub fn withdraw_retry(&mut self, budget: Option<&Budget>) {
        let state = self.expect_state();
        state.engine.withdraw_retry(*state.last_attempt.expect_failure(), budget);
    }

    #[inline]
    pub fn replace_outcome<O>(&mut self, outcome: &mut O, control_flow: ControlFlow<O>) {
        self.engine().replace_outcome(outcome, control_flow);
    }

    pub fn commit_retry(&mut self) -> bool {
        self.engine().commit_retry()
    }
}

/// The end of the call.
impl Call {
    #[inline]
    pub fn is_running(&self) -> bool {
        self.state.get().is_none_or(|state| state.engine.is_running())
    }

    #[inline]
    pub fn create_give_up_event<'a, O>(&self, outcome: &'a O) -> Option<GiveUpEvent<'a, O>> {
        self.state.get()?.engine.create_give_up_event(outcome)
    }

    pub fn run_fallback<O>(&mut self, outcome: O, fallback: impl FnOnce(O, Report) -> O) -> O {
        let report = self.report();
        let _guard = self.enter_tracked();
        fallback(outcome, report)
    }

    /// If `fallback` turned the outcome into a success, the call does not stop an enclosing call of the same function.
    pub fn record_fallback(&self, has_failed: bool) {
        if !has_failed && let Some(function) = self.recursion.function() {
            clear_give_up(function);
        }
    }

    #[inline]
    pub fn report(&self) -> Report {
        self.state.get().map_or(Report::FIRST_ATTEMPT_SUCCESS, |state| state.engine.report())
    }
}
