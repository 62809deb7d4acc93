//! [`Backoff`], which exposes the engine to a hand-written retry loop.

mod delays;
mod wait;

use core::fmt;
use core::time::Duration;

pub use delays::Delays;
pub use wait::Wait;

use crate::budget::{Budget, deposit};
use crate::engine::{Engine, Failure};
use crate::event::StopReason;
use crate::handle::{Shared, resolve_handle};
use crate::outcome::Decision;
use crate::policy::Policy;

/// Computes the delay after each failure of a hand-written retry loop, or the reason to give up.
///
/// [`Policy::start`] creates one. It applies the policy, Retry-After hints, a budget, and the scopes and recording that
/// are active at each step. Its `deadline` and `total_retries` are not inherited, since it cannot detect the calls that
/// the loop makes. A clone has independent jitter.
///
/// `B` is the type of its [`budget`](Self::budget) handle.
///
/// ```
/// # use retry_with_backoff::{Jitter, Policy, StopReason, testing};
/// fn connect(mut responses: impl Iterator<Item = bool>) -> Result<(), StopReason> {
///     let mut backoff = Policy::new().retries(2).jitter(Jitter::None).start().name("connect");
///     while responses.next() != Some(true) {
///         backoff.next_wait(true)?.block(); // or `.await`
///     }
///     Ok(())
/// }
/// let (result, delays) = testing::record(|| connect(std::iter::repeat(false)));
/// assert_eq!((result, delays.len()), (Err(StopReason::RetriesExhausted), 2));
/// ```
#[derive(Clone)]
#[must_use = "a `Backoff` does nothing until `next_wait` is called"]
pub struct Backoff<B = &'static Budget> {
    /// The unedited policy. At each step, the active scopes edit the engine's copy.
    policy: Policy,
    budget: Option<B>,
    engine: Engine,
    /// The start of the current attempt, relative to the start of the `Backoff`.
    attempt_start_offset: Duration,
}

impl Policy {
    /// Creates a [`Backoff`] and starts its deadline. [`Backoff`] has an example.
    pub fn start(&self) -> Backoff {
        let engine = Engine::start_standalone(self, "unnamed");
        Backoff { policy: *self, budget: None, engine, attempt_start_offset: Duration::ZERO }
    }
}

impl<B: Shared<Budget>> Backoff<B> {
    /// Sets the name that logs and metrics show. The default is `unnamed`.
    /// [`Backoff`] has an example.
    pub fn name(mut self, name: &'static str) -> Self {
        self.engine.set_name(name);
        self
    }

    /// Withdraws each retry from a shared [`Budget`], passed by reference, in an `Arc` or in an `Option`. This method
    /// and each [`reset`](Self::reset) deposit the amount for one call.
    ///
    /// ```
    /// # use retry_with_backoff::{Budget, Policy, StopReason};
    /// static BACKEND_BUDGET: Budget = Budget::new(0.1, 1);
    /// let mut backoff = Policy::new().start().budget(&BACKEND_BUDGET);
    /// assert!(backoff.next_wait(true).is_ok());
    /// assert_eq!(backoff.next_wait(true).err(), Some(StopReason::BudgetExhausted));
    /// ```
    pub fn budget<P: Shared<Budget>>(self, budget: P) -> Backoff<P> {
        deposit(resolve_handle(&budget));
        let Self { policy, engine, attempt_start_offset, .. } = self;
        Backoff { policy, budget: Some(budget), engine, attempt_start_offset }
    }

    /// Records a failed attempt, and returns the delay before the next one. `decision` is a `bool` or a [`Decision`],
    /// as `when` returns. [`Backoff`] has an example.
    ///
    /// The full delay counts against `deadline` and `retry_for`, even if the caller ends it early.
    ///
    /// # Errors
    /// Returns the reason to give up, if `decision` or a limit rules out another attempt.
    pub fn next_wait(&mut self, decision: impl Into<Decision>) -> Result<Wait, StopReason> {
        self.record_failure(decision.into(), None)
    }

    /// Like [`next_wait`](Self::next_wait), but uses exactly `delay` instead of the computed delay. Every limit except
    /// `max_delay` applies.
    ///
    /// # Errors
    /// Returns the reason to give up, if a limit rules out another attempt.
    ///
    /// ```
    /// # use retry_with_backoff::{Policy, StopReason};
    /// # use std::time::Duration;
    /// let mut backoff = Policy::new().retries(1).start();
    /// assert_eq!(backoff.next_wait_of(Duration::ZERO).unwrap().duration(), Duration::ZERO);
    /// assert_eq!(backoff.next_wait_of(Duration::ZERO).err(), Some(StopReason::RetriesExhausted));
    /// ```
    pub fn next_wait_of(&mut self, delay: Duration) -> Result<Wait, StopReason> {
        self.record_failure(Decision::Retry, Some(delay))
    }

    fn record_failure(
        &mut self,
        decision: Decision,
        exact_delay: Option<Duration>,
    ) -> Result<Wait, StopReason> {
        self.engine.resume(&self.policy);
        let mut failure = Failure::new(decision);
        // The clock is read only if `reset_after` needs it.
        let mut now = Duration::ZERO;
        if let Some(reset_after) = self.engine.policy().reset_after {
            now = self.elapsed();
            failure.resets_backoff = now.saturating_sub(self.attempt_start_offset) >= reset_after;
        }
        let (engine, budget) = (&mut self.engine, resolve_handle(&self.budget));
        engine.count_attempt();
        engine.handle_failure(
            failure,
            &mut (),
            budget,
            || false,
            |_| exact_delay.map(Some),
            |_| None,
        );
        if let Some(reason) = engine.stop_reason() {
            self.attempt_start_offset = now;
            return Err(reason);
        }
        self.attempt_start_offset = now.saturating_add(engine.planned_delay());
        Ok(Wait::new(engine.planned_delay()))
    }

    /// Resets `retries`, the backoff and `retry_for`, for example after a success. It does not reset the deadline or
    /// `total_retries`.
    ///
    /// ```
    /// # use retry_with_backoff::{Jitter, Policy};
    /// let mut backoff = Policy::new().jitter(Jitter::None).start();
    /// let seconds = [(); 2].map(|()| backoff.next_wait(true).unwrap().duration().as_secs());
    /// assert_eq!((seconds, backoff.attempts()), ([1, 2], 2));
    /// backoff.reset();
    /// assert_eq!(backoff.attempts(), 0);
    /// assert_eq!(backoff.next_wait(true).unwrap().duration().as_secs(), 1);
    /// ```
    pub fn reset(&mut self) {
        self.engine.reset();
        deposit(resolve_handle(&self.budget));
    }

    /// The number of failed attempts since the start or the last reset. [`reset`](Self::reset) has an example.
    pub fn attempts(&self) -> u32 {
        self.engine.consecutive_failures()
    }

    /// The time since the start, regardless of resets. Without `std`, it is the sum of the delays.
    ///
    /// ```
    /// # use retry_with_backoff::{Jitter, Policy, testing};
    /// let (elapsed, _) = testing::record(|| {
    ///     let mut backoff = Policy::new().jitter(Jitter::None).start();
    ///     backoff.next_wait(true).unwrap().block();
    ///     backoff.elapsed()
    /// });
    /// assert_eq!(elapsed.as_secs(), 1);
    /// ```
    pub fn elapsed(&self) -> Duration {
        self.engine.elapsed()
    }
}

impl<B> fmt::Debug for Backoff<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backoff")
            .field("name", &self.engine.name())
            .field("policy", &self.policy)
            .field("attempts", &self.engine.consecutive_failures())
            .finish_non_exhaustive()
    }
}
