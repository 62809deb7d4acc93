//! The thread-local context: the limits and instrumentation of the enclosing calls and scopes.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use super::persistent_list::PersistentList;
use super::uptime::Downtime;
use crate::policy::{Policy, min_option};
use crate::time::{self, ClockFork, Instant, TaskId, VirtualClock};

pub(crate) type PolicyEdit = dyn Fn(Policy) -> Policy + Send + Sync;

thread_local! {
    /// Stored with the ID of the task that entered it. A runtime started inside a scope polls other tasks on the same
    /// thread, and they must not inherit the scope.
    static CURRENT: RefCell<(RetryContext, TaskId)> = const { RefCell::new((RetryContext::EMPTY, None)) };

    /// Every call reads this, so it is a separate thread-local that needs no destructor.
    static ACTIVATION: Cell<Activation> = const { Cell::new(Activation::Never) };
}

/// When a call must read the current context.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Activation {
    Never,
    OnFailure,
    Always,
}

/// All enclosing scopes, flattened. Cloning is cheap, and a context with only a deadline allocates nothing.
#[derive(Clone, Default)]
pub(crate) struct RetryContext {
    deadline: Option<Instant>,
    state: Option<Arc<ContextState>>,
}

#[derive(Clone, Default)]
struct ContextState {
    edits: PersistentList<PolicyEdit>,
    /// The remaining count of each enclosing `total_retries`.
    remaining_retries: PersistentList<AtomicU32>,
    instrumentation: Instrumentation,
}

/// The inherited state that imposes no limit, and so also applies to an isolated call.
#[derive(Clone, Default)]
pub(crate) struct Instrumentation {
    pub clock: Option<Arc<VirtualClock>>,
    /// The downtime counter of the nearest enclosing call with `reset_after`.
    pub downtime: Option<Arc<Downtime>>,
    /// Set under `testing::twice`. The flag records whether any retried call has started.
    pub replay: Option<Arc<AtomicBool>>,
    /// The queue time of the nearest enclosing call that waited for a throttle permit.
    pub queue_time: Option<QueueTime>,
    /// The nearest enclosing call that is the probe of a circuit breaker.
    pub probe: Option<ProbeId>,
}

/// Identifies the probes of one circuit breaker during one outage. A scope that outlives the outage admits no call in
/// the next one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct ProbeId {
    /// The address of the breaker's shared state. It is compared, never dereferenced.
    pub circuit_address: usize,
    pub opened_at: Instant,
}

/// The time that enclosing calls have waited for permits of one throttle. A nested call on the same throttle is queued
/// as if it had arrived that much earlier.
#[derive(Clone, Copy)]
pub(crate) struct QueueTime {
    /// The address of the throttle's shared state. It is compared, never dereferenced.
    pub limiter_address: usize,
    pub duration: Duration,
}

/// A context that is swapped with the thread's current one, both to enter it and to exit it.
pub(crate) struct ContextFrame {
    context: RetryContext,
    task_id: TaskId,
    activation: Activation,
}

impl ContextFrame {
    pub fn new(context: RetryContext) -> Self {
        let activation = match &context.state {
            Some(state) => state.activation(),
            None if context.deadline.is_some() => Activation::OnFailure,
            None => Activation::Never,
        };
        Self { context, task_id: None, activation }
    }

    #[inline(never)]
    pub fn enter(&mut self) {
        self.task_id = time::current_task_id();
        self.swap();
    }

    /// A second call exits the frame. Uses `try_with` because a retried call may run in the destructor of another
    /// thread-local.
    #[inline]
    pub fn swap(&mut self) {
        let _ = CURRENT.try_with(|current| {
            let (context, task_id) = &mut *current.borrow_mut();
            std::mem::swap(context, &mut self.context);
            std::mem::swap(task_id, &mut self.task_id);
            self.activation = ACTIVATION.replace(self.activation);
        });
    }
}

/// Restores the previous context when dropped, including during unwinding.
pub(crate) struct EnterGuard(ContextFrame);

impl Drop for EnterGuard {
    fn drop(&mut self) {
        self.0.swap();
    }
}

impl ContextState {
    fn apply_edits(&self, policy: &mut Policy) {
        let innermost_first: Vec<_> = self.edits.iter().map(|edit| &**edit).collect();
        *policy = policy.apply_edits(innermost_first.into_iter().rev());
    }

    /// Decrements every `total_retries` counter. If one is exhausted, rolls back the others and returns `false`.
    fn consume_total_retry(&self) -> bool {
        let decrement = |remaining: &AtomicU32| {
            remaining.try_update(Relaxed, Relaxed, |count| count.checked_sub(1))
        };
        let Some(decremented_count) =
            self.remaining_retries.iter().position(|remaining| decrement(remaining).is_err())
        else {
            return true;
        };
        for remaining in self.remaining_retries.iter().take(decremented_count) {
            remaining.fetch_add(1, Relaxed);
        }
        false
    }

    #[inline]
    fn activation(&self) -> Activation {
        let Instrumentation { clock, downtime, replay, .. } = &self.instrumentation;
        let is_instrumented = clock.is_some() || downtime.is_some() || replay.is_some();
        if is_instrumented || self.edits.iter().next().is_some() {
            Activation::Always
        } else {
            Activation::OnFailure
        }
    }
}

/// Entering a context and deriving new ones.
impl RetryContext {
    pub const EMPTY: Self = Self { deadline: None, state: None };

    /// Whether this thread is in any scope or call that has a context.
    #[inline]
    pub fn is_present() -> bool {
        ACTIVATION.get() != Activation::Never
    }

    #[inline]
    pub fn current() -> Self {
        if !Self::is_present() {
            return Self::default();
        }
        let current = CURRENT.try_with(|current| match &*current.borrow() {
            (context, task_id) if *task_id == time::current_task_id() => context.clone(),
            _ => Self::default(),
        });
        current.unwrap_or_default()
    }

    /// Whether the current context can affect a call with `policy` before its first failure.
    #[inline]
    pub fn requires_eager_state(policy: &Policy) -> bool {
        let threshold = if policy.isolated { Activation::OnFailure } else { Activation::Always };
        ACTIVATION.get() >= threshold
    }

    #[inline]
    pub fn is_same(&self, other: &Self) -> bool {
        self.deadline == other.deadline
            && self.state.as_ref().map(Arc::as_ptr) == other.state.as_ref().map(Arc::as_ptr)
    }

    pub fn enter(&self) -> EnterGuard {
        let mut frame = ContextFrame::new(self.clone());
        frame.enter();
        EnterGuard(frame)
    }

    /// Adds a `deadline` that starts now, and a new `total_retries` counter.
    #[inline]
    pub fn with_limits(mut self, deadline: Option<Duration>, total_retries: Option<u32>) -> Self {
        // A deadline that overflows `Instant` is treated as no deadline.
        let deadline = deadline.and_then(|deadline| self.now().checked_add(deadline));
        self.deadline = min_option(self.deadline, deadline);
        let Some(total) = total_retries else { return self };
        self.modify(|state| state.remaining_retries.push(Arc::new(total.into())))
    }

    pub fn with_edit(self, edit: &Arc<PolicyEdit>) -> Self {
        self.modify(|state| state.edits.push(Arc::clone(edit)))
    }

    pub fn with_instrumentation(self, update: impl FnOnce(&mut Instrumentation)) -> Self {
        self.modify(|state| update(&mut state.instrumentation))
    }

    pub fn without_replay(self) -> Self {
        self.with_instrumentation(|instrumentation| instrumentation.replay = None)
    }

    /// Under `testing::record`, switches to a fork of the virtual clock.
    #[inline]
    pub fn fork_clock(self) -> (Self, Option<ClockFork>) {
        let Some(fork) = self.instrumentation().clock.as_ref().map(VirtualClock::fork) else {
            return (self, None);
        };
        let clock = Some(Arc::clone(&fork.clock));
        (self.with_instrumentation(|instrumentation| instrumentation.clock = clock), Some(fork))
    }

    /// Merges in the context that `Scope::current` captured, without duplicating limits that already apply.
    pub fn merge(mut self, captured: &Self) -> Self {
        self.deadline = min_option(self.deadline, captured.deadline);
        let Some(captured) = &captured.state else { return self };
        self.modify(|state| {
            state.edits.merge(&captured.edits);
            state.remaining_retries.merge(&captured.remaining_retries);
            let (current, captured) =
                (&mut state.instrumentation, captured.instrumentation.clone());
            current.clock = current.clock.take().or(captured.clock);
            current.downtime = current.downtime.take().or(captured.downtime);
            current.replay = current.replay.take().or(captured.replay);
            current.queue_time = current.queue_time.or(captured.queue_time);
            current.probe = current.probe.or(captured.probe);
        })
    }

    #[inline(never)]
    fn modify(self, update: impl FnOnce(&mut ContextState)) -> Self {
        let mut state = self.state.map(Arc::unwrap_or_clone).unwrap_or_default();
        update(&mut state);
        Self { state: Some(Arc::new(state)), ..self }
    }
}

/// The operations of a single call.
impl RetryContext {
    /// Applies the scopes' edits to `policy`, and returns the context that a call with it inherits.
    #[inline]
    pub fn apply_to_policy(self, policy: &mut Policy) -> Self {
        if policy.isolated {
            let state = self.state.map(|state| {
                Arc::new(ContextState {
                    instrumentation: state.instrumentation.clone(),
                    ..ContextState::default()
                })
            });
            return Self { deadline: None, state };
        }
        if let Some(state) = &self.state {
            state.apply_edits(policy);
        }
        self
    }

    #[inline]
    pub fn instrumentation(&self) -> &Instrumentation {
        static EMPTY: Instrumentation = Instrumentation {
            clock: None,
            downtime: None,
            replay: None,
            queue_time: None,
            probe: None,
        };
        self.state.as_ref().map_or(&EMPTY, |state| &state.instrumentation)
    }

    #[inline]
    pub fn should_replay(&self) -> bool {
        self.instrumentation().replay.is_some()
    }

    #[inline]
    pub fn now(&self) -> Instant {
        self.instrumentation().clock.as_deref().map_or_else(time::now, VirtualClock::now)
    }

    #[inline]
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    #[inline]
    pub fn is_total_retries_exhausted(&self) -> bool {
        let is_exhausted = |remaining: &Arc<AtomicU32>| remaining.load(Relaxed) == 0;
        self.state.as_ref().is_some_and(|state| state.remaining_retries.iter().any(is_exhausted))
    }

    /// Returns `false` if a `total_retries` counter is exhausted.
    #[inline]
    pub fn consume_total_retry(&self) -> bool {
        self.state.as_deref().is_none_or(ContextState::consume_total_retry)
    }

    /// Records `delay` and advances the virtual clock. Returns `false` if there is no virtual clock.
    #[inline]
    pub fn record_delay(&self, delay: Duration) -> bool {
        let Some(clock) = &self.instrumentation().clock else { return false };
        clock.record_delay(delay);
        true
    }

    pub fn next_fixed_seed(&self) -> Option<u64> {
        self.instrumentation().clock.as_ref()?.next_seed()
    }
}
