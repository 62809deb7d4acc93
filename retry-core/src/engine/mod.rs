//! The state of one call's retries, and the steps that follow a failed attempt.
//!
//! [`Engine::handle_failure`] runs the steps in order. The attribute's hooks may await, so its expansion runs the same
//! steps one at a time through `Call`.

mod decide;
mod time_limits;

use core::ops::ControlFlow;
use core::time::Duration;
#[cfg(feature = "std")]
use std::sync::Arc;

use rand::SeedableRng;

pub(crate) use self::decide::{PlannedDelay, RetryHistory, TimeLeft, decide};
use crate::budget::Budget;
#[cfg(feature = "std")]
use crate::circuit_breaker::Circuit;
use crate::context::RetryContext;
use crate::context::recursion::{FunctionId, record_give_up};
use crate::event::{Attempt, GiveUpEvent, Report, RetryEvent, StopReason};
use crate::outcome::Decision;
use crate::policy::Policy;
use crate::random::{Rng, generate_seed};
use crate::telemetry;
use crate::time::Instant;

/// What is known about a failed attempt.
#[derive(Clone, Copy)]
pub(crate) struct Failure {
    /// The result of `when` or `when_ok`.
    pub decision: Decision,
    /// The attempt made progress or outlasted `reset_after`, so this counts as the first failure of a new call.
    pub resets_backoff: bool,
    /// The attempt was throttled and the adaptive rate will delay its retry, so the budget is not charged.
    pub is_rate_limited: bool,
    /// The attempt called the same function, and that call exhausted a limit.
    pub nested_call_gave_up: bool,
}

impl Failure {
    pub const fn new(decision: Decision) -> Self {
        Self { decision, resets_backoff: false, is_rate_limited: false, nested_call_gave_up: false }
    }
}

#[derive(Clone)]
pub(crate) struct Engine {
    /// The policy after the edits of the enclosing scopes.
    policy: Policy,
    name: &'static str,
    context: RetryContext,
    /// Set by the attribute, the only API that detects recursion.
    function: Option<FunctionId>,
    /// The start of a `Backoff`. A `Call` keeps its deadline in `context` instead.
    #[cfg_attr(not(feature = "std"), expect(dead_code))]
    started_at: Option<Instant>,
    history: RetryHistory,
    failure_count: u32,
    consecutive_failures: u32,
    first_failure_at: Option<Instant>,
    rng: LazyRng,
    planned: PlannedDelay,
    /// As of the latest clock read: when the retry was planned, or after the latest hook.
    cached_time_left: TimeLeft,
    stop_reason: Option<StopReason>,
    /// The circuit breaker that the latest attempt failed against. It counts the call if the call now gives up.
    #[cfg(feature = "std")]
    failing_circuit: Option<Arc<Circuit>>,
}

/// Seeded on the first failure. A clone is reseeded, or both would retry at the same times.
#[derive(Default)]
struct LazyRng(Option<Rng>);

impl Clone for LazyRng {
    fn clone(&self) -> Self {
        Self(None)
    }
}

#[cfg_attr(feature = "std", inline(never))]
fn create_rng(context: &RetryContext) -> Rng {
    Rng::seed_from_u64(context.next_fixed_seed().unwrap_or_else(generate_seed))
}

/// The steps after a failed attempt. Once one has stopped the call, the later ones do nothing.
impl Engine {
    /// Counts a failed attempt, or a success that `testing::twice` discards.
    #[inline]
    pub fn count_attempt(&mut self) {
        self.failure_count = self.failure_count.saturating_add(1);
        self.consecutive_failures = self.consecutive_failures.saturating_add(1);
    }

    /// Returns whether to wait and retry. `delay` and `on_retry` return `None` if their hook is unset.
    #[inline(always)]
    pub fn handle_failure<O>(
        &mut self,
        failure: Failure,
        outcome: &mut O,
        budget: Option<&Budget>,
        is_cancelled: impl FnOnce() -> bool,
        delay: impl FnOnce(RetryEvent<'_, O>) -> Option<Option<Duration>>,
        on_retry: impl FnOnce(RetryEvent<'_, O>) -> Option<ControlFlow<O>>,
    ) -> bool {
        self.plan_retry(failure);
        self.check_cancel(is_cancelled);
        if let Some(delay) = self.create_retry_event(failure, outcome).and_then(delay) {
            self.replace_delay(delay);
        }
        self.withdraw_retry(failure, budget);
        if let Some(control_flow) = self.create_retry_event(failure, outcome).and_then(on_retry) {
            self.replace_outcome(outcome, control_flow);
        }
        self.commit_retry()
    }

    /// Checks the limits and computes the delay.
    #[inline]
    pub fn plan_retry(&mut self, failure: Failure) {
        if failure.resets_backoff {
            self.reset();
            self.consecutive_failures = 1;
        }
        if !self.is_running() {
            return;
        }
        if cfg!(feature = "std")
            && self.policy.retry_for.is_some()
            && self.first_failure_at.is_none()
        {
            self.first_failure_at = Some(self.context.now());
        }
        self.cached_time_left = self.time_left();
        let rng = self.rng.0.get_or_insert_with(|| create_rng(&self.context));
        match decide(&self.policy, &self.history, failure.decision, self.cached_time_left, rng) {
            Err(StopReason::NotRetryable) => self.stop(StopReason::NotRetryable),
            _ if failure.nested_call_gave_up => self.stop(StopReason::InnerCallGaveUp),
            Err(reason) => self.stop(reason),
            Ok(_) if self.context.is_total_retries_exhausted() => {
                self.stop(StopReason::TotalRetriesExhausted);
            }
            Ok(planned) => self.planned = planned,
        }
    }

    /// A stopped call does not evaluate `is_cancelled`, which may consume a message.
    #[inline]
    pub fn check_cancel(&mut self, is_cancelled: impl FnOnce() -> bool) {
        if self.is_running() && is_cancelled() {
            self.stop(StopReason::Cancelled);
        }
    }

    /// Applies the result of the `delay` hook. The hook may have been slow, so the clock is read again.
    pub fn replace_delay(&mut self, delay: Option<Duration>) {
        self.cached_time_left = self.time_left();
        match delay {
            Some(delay) => self.planned.replace(delay),
            None => self.stop(StopReason::DelaysExhausted),
        }
    }

    /// Takes one retry from `budget` and from each `total_retries`, if the delay ends within the time limits.
    #[inline]
    pub fn withdraw_retry(&mut self, failure: Failure, budget: Option<&Budget>) {
        if !self.check_planned_delay() {
            return;
        }
        if let Some(budget) = budget {
            if failure.resets_backoff {
                budget.deposit();
            } else if !failure.is_rate_limited && !budget.withdraw() {
                return self.stop(StopReason::BudgetExhausted);
            }
        }
        // Fails only if a concurrent call has taken the last retry since `plan_retry`.
        if !self.context.consume_total_retry() {
            self.stop(StopReason::TotalRetriesExhausted);
        }
    }

    /// Applies the result of the `on_retry` hook. The hook may have been slow, so the clock is read again.
    pub fn replace_outcome<O>(&mut self, outcome: &mut O, control_flow: ControlFlow<O>) {
        self.cached_time_left = self.time_left();
        if let ControlFlow::Break(error) = control_flow {
            *outcome = error;
            self.stop(StopReason::OnRetryFailed);
        }
    }

    /// Returns whether to wait and retry. If so, it counts and logs the retry.
    #[inline]
    pub fn commit_retry(&mut self) -> bool {
        let will_retry = self.check_planned_delay();
        if will_retry {
            self.history.record_retry(self.planned);
            telemetry::emit_retry(self.name, self.consecutive_failures, self.planned.delay);
        }
        will_retry
    }

    /// Stops the call during its delay. The report counts only delays that completed.
    pub fn cancel_delay(&mut self) {
        let total = &mut self.history.total;
        total.delay = total.delay.saturating_sub(self.planned.delay);
        self.stop(StopReason::Cancelled);
    }

    /// Gives up. A later `reason` does not replace the first.
    #[cold]
    pub fn stop(&mut self, reason: StopReason) {
        if self.is_running() {
            self.stop_reason = Some(reason);
            telemetry::emit_give_up(self.name, self.consecutive_failures, reason);
            if let Some(function) = self.function
                && reason.is_limit()
            {
                record_give_up(function);
            }
            #[cfg(feature = "std")]
            if let Some(circuit) = &self.failing_circuit
                && reason.is_dependency_failure()
            {
                circuit.record_give_up(self.name);
            }
        }
    }

    /// Stops the call if the planned delay would end after a time limit. Returns whether the call is running.
    #[inline]
    fn check_planned_delay(&mut self) -> bool {
        if cfg!(feature = "std") && self.cached_time_left.is_limited() {
            self.clamp_planned_delay();
        }
        self.is_running()
    }

    fn clamp_planned_delay(&mut self) {
        if let Some(rng) = &mut self.rng.0 {
            self.planned.clamp_to_time_left(self.cached_time_left, rng);
        }
        if let Err(reason) = self.cached_time_left.check_delay(self.planned.delay) {
            self.stop(reason);
        }
    }
}

/// Construction and resets.
impl Engine {
    /// The engine inherits nothing until [`apply_context`](Self::apply_context).
    #[inline(always)]
    pub fn new(policy: &Policy, name: &'static str, function: Option<FunctionId>) -> Self {
        Self {
            policy: *policy,
            name,
            context: RetryContext::EMPTY,
            function,
            started_at: None,
            history: RetryHistory::default(),
            failure_count: 0,
            consecutive_failures: 0,
            first_failure_at: None,
            rng: LazyRng::default(),
            planned: PlannedDelay::default(),
            cached_time_left: TimeLeft::default(),
            stop_reason: None,
            #[cfg(feature = "std")]
            failing_circuit: None,
        }
    }

    /// Inherits the limits of `context`, and applies its scopes to the policy. It does not read the clock.
    #[inline]
    pub fn apply_context(&mut self, context: RetryContext) {
        self.context = context.apply_to_policy(&mut self.policy);
    }

    /// For a `Backoff`, whose deadline starts now and is not inherited by other calls.
    pub fn start_standalone(policy: &Policy, name: &'static str) -> Self {
        let mut engine = Self::new(policy, name, None);
        engine.apply_context(RetryContext::current());
        Self { started_at: Some(engine.context.now()), ..engine }
    }

    /// For a `Backoff`, which obeys the scopes of each step and can be used again after it has stopped.
    pub fn resume(&mut self, policy: &Policy) {
        self.policy = *policy;
        self.apply_context(RetryContext::current());
        self.stop_reason = None;
    }

    /// Resets `retries`, the delays and `retry_for`.
    pub fn reset(&mut self) {
        self.history.reset();
        self.consecutive_failures = 0;
        self.first_failure_at = None;
    }

    #[cfg(feature = "std")]
    pub fn set_failing_circuit(&mut self, circuit: Option<Arc<Circuit>>) {
        self.failing_circuit = circuit;
    }

    pub fn set_name(&mut self, name: &'static str) {
        self.name = name;
    }

    #[inline]
    pub fn update_context(&mut self, update: impl FnOnce(RetryContext) -> RetryContext) {
        self.context = update(core::mem::take(&mut self.context));
    }
}

/// Queries.
impl Engine {
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn context(&self) -> &RetryContext {
        &self.context
    }

    pub fn consecutive_failures(&self) -> u32 {
        self.consecutive_failures
    }

    pub fn planned_delay(&self) -> Duration {
        self.planned.delay
    }

    pub fn stop_reason(&self) -> Option<StopReason> {
        self.stop_reason
    }

    #[inline]
    pub fn is_running(&self) -> bool {
        self.stop_reason.is_none()
    }

    /// Whether `testing::twice` discards this call's first success.
    #[inline]
    pub fn should_replay(&self) -> bool {
        self.context.should_replay()
            && self.policy.retries != Some(0)
            && !self.context.is_total_retries_exhausted()
    }

    /// `None` if the call has stopped.
    #[inline]
    pub fn create_retry_event<'a, O>(
        &self,
        failure: Failure,
        outcome: &'a O,
    ) -> Option<RetryEvent<'a, O>> {
        self.is_running().then(|| RetryEvent {
            function: self.name,
            attempt: self.consecutive_failures,
            outcome,
            wait: self.planned.delay,
            hint: failure.decision.hint(),
        })
    }

    /// `None` unless the call has stopped.
    #[inline]
    pub fn create_give_up_event<'a, O>(&self, outcome: &'a O) -> Option<GiveUpEvent<'a, O>> {
        let reason = self.stop_reason?;
        Some(GiveUpEvent {
            function: self.name,
            attempt: self.consecutive_failures,
            outcome,
            reason,
        })
    }

    pub fn next_attempt(&self, tracks_progress: bool) -> Attempt {
        let (mut history, mut time_left) = (self.history, self.time_left());
        // While a reset is possible, the limits that it restarts cannot rule out a retry.
        if tracks_progress || self.policy.reset_after.is_some() {
            history.reset();
            time_left.retry_for = self.policy.retry_for;
        }
        let is_last = history.check_limits(&self.policy, time_left).is_err()
            || self.context.is_total_retries_exhausted();
        Attempt { number: self.consecutive_failures.saturating_add(1), is_last }
    }

    pub fn report(&self) -> Report {
        let attempts = self.failure_count.saturating_add(self.is_running().into());
        let reason = self.stop_reason.unwrap_or(StopReason::Succeeded);
        Report { attempts, waited: self.history.total.delay, reason }
    }
}
