//! The state of a call, which is allocated on first use.

use super::Call;
use super::context::CallContext;
#[cfg(feature = "std")]
use super::{CallConfig, circuit_breaker::BreakerState, throttle::PermitState};
use crate::context::RetryContext;
use crate::context::recursion::FunctionId;
use crate::engine::{Engine, Failure};
use crate::event::StopReason;
use crate::outcome::Decision;
use crate::policy::Policy;
#[cfg(feature = "std")]
use crate::throttle::FreePermit;

#[cfg(feature = "std")]
type Boxed<T> = Box<T>;
#[cfg(not(feature = "std"))]
type Boxed<T> = T;

#[derive(Default)]
#[cfg_attr(
    not(feature = "std"),
    expect(clippy::large_enum_variant, reason = "there is no allocator")
)]
pub(super) enum LazyState {
    /// Until the first failure or wait for a permit, unless a limit counts from the start of the call.
    #[default]
    Empty,
    /// A successful call needs no more than this.
    #[cfg(feature = "std")]
    Permit(FreePermit),
    Allocated(Boxed<CallState>),
}

impl LazyState {
    #[inline]
    pub fn get(&self) -> Option<&CallState> {
        if let Self::Allocated(state) = self { Some(state) } else { None }
    }

    #[inline]
    pub fn get_mut(&mut self) -> Option<&mut CallState> {
        if let Self::Allocated(state) = self { Some(state) } else { None }
    }
}

pub(super) struct CallState {
    pub engine: Engine,
    pub last_attempt: AttemptResult,
    pub context: CallContext,
    #[cfg(feature = "std")]
    pub permit: PermitState,
    #[cfg(feature = "std")]
    pub breaker: BreakerState,
}

#[derive(Clone, Copy)]
pub(super) enum AttemptResult {
    /// Also while the attempt is running.
    Succeeded,
    /// `testing::twice` discarded the success.
    Discarded,
    Failed(Failure),
}

impl Call {
    #[cfg(feature = "std")]
    #[inline(always)]
    pub(super) fn get_or_create_state(&mut self, config: CallConfig<'_>) -> &mut CallState {
        if self.state.get().is_none() {
            core::hint::cold_path();
            config.with_policy(|policy| self.create_state(policy, config.name));
        }
        self.expect_state()
    }

    #[inline(never)]
    pub(super) fn create_state(&mut self, policy: &Policy, name: &'static str) {
        let state = LazyState::Allocated(CallState::new(policy, name, self.recursion.function()));
        match core::mem::replace(&mut *self.state, state) {
            #[cfg(feature = "std")]
            LazyState::Permit(permit) => self.expect_state().permit.store_permit(permit),
            _ => {}
        }
    }

    #[inline]
    pub(super) fn expect_state(&mut self) -> &mut CallState {
        let Some(state) = self.state.get_mut() else {
            unreachable!("`Call::state` is allocated by the first failure or permit reservation")
        };
        state
    }

    #[inline]
    pub(super) fn engine(&mut self) -> &mut Engine {
        &mut self.expect_state().engine
    }

    /// Also for a future that may be kept after it has completed.
    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn release_state(&mut self) {
        #[cold]
        #[inline(never)]
        fn drop_state(state: LazyState) {
            if let LazyState::Permit(permit) = state {
                permit.into_reservation().abandon();
            }
        }
        if !matches!(*self.state, LazyState::Empty) {
            drop_state(core::mem::take(&mut *self.state));
        }
    }
}

#[cfg(feature = "std")]
impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        self.release_state();
    }
}

impl CallState {
    pub fn new(policy: &Policy, name: &'static str, function: Option<FunctionId>) -> Boxed<Self> {
        let create = || Self {
            engine: Engine::new(policy, name, function),
            last_attempt: AttemptResult::Succeeded,
            context: Default::default(),
            #[cfg(feature = "std")]
            permit: PermitState::default(),
            #[cfg(feature = "std")]
            breaker: BreakerState::default(),
        };
        // Allocating first lets the compiler write the fields in place.
        #[cfg(feature = "std")]
        let mut state = Box::write(Box::new_uninit(), create());
        #[cfg(not(feature = "std"))]
        let mut state = create();
        if RetryContext::is_present() || policy.requires_eager_state() {
            state.context.start(&mut state.engine);
        }
        state
    }

    /// `testing::record` bypasses throttles and circuit breakers, so that tests do not affect each other through a
    /// `static` one.
    #[cfg(feature = "std")]
    pub fn is_recorded(&self) -> bool {
        self.engine.context().instrumentation().clock.is_some()
    }

    pub fn record_failure(&mut self, decision: Decision) {
        self.last_attempt = AttemptResult::Failed(Failure::new(decision));
        self.engine.count_attempt();
    }

    /// Stops a failed call that cannot be repeated, and discards a success that `testing::twice` can repeat.
    #[inline(always)]
    pub fn check_repeatable(&mut self, can_retry: impl FnOnce(bool) -> bool) {
        if let AttemptResult::Failed(_) = self.last_attempt {
            if !can_retry(true) {
                self.engine.stop(StopReason::NotRetryable);
            }
        } else if self.engine.should_replay() && can_retry(false) {
            self.discard_success();
        }
    }

    /// The attempt is counted, but uses no retry.
    #[cold]
    fn discard_success(&mut self) {
        self.last_attempt = AttemptResult::Discarded;
        self.engine.count_attempt();
        self.context.update(&mut self.engine, RetryContext::without_replay);
    }
}

impl AttemptResult {
    #[inline]
    pub fn expect_failure(&mut self) -> &mut Failure {
        let Self::Failed(failure) = self else {
            unreachable!("`last_attempt` is `Failed` whenever a retry step runs")
        };
        failure
    }
}
