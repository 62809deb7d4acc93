//! What decides whether, and when, a call may send an attempt: its circuit breaker and its throttle.

#[cfg(feature = "std")]
use super::{Call, CallConfig};
#[cfg(feature = "std")]
use crate::{
    circuit_breaker::CircuitBreaker, event::StopReason, not_sent::NotSent, throttle::Throttle,
};

/// Without `std`, neither option can be set.
#[cfg(not(feature = "std"))]
type Throttle = !;
#[cfg(not(feature = "std"))]
type CircuitBreaker = !;

pub type OptionalThrottle<'a> = Option<&'a Throttle>;
pub type OptionalBreaker<'a> = Option<&'a CircuitBreaker>;

/// The options that admit a call's attempts. They are evaluated for each step, so a call may switch between throttles.
#[derive(Clone, Copy)]
pub struct Controls<'a> {
    pub throttle: OptionalThrottle<'a>,
    pub circuit_breaker: OptionalBreaker<'a>,
    pub cost: u32,
}

impl Controls<'_> {
    pub const DEFAULT_COST: u32 = 1;
    pub const NONE: Self = Self { throttle: None, circuit_breaker: None, cost: Self::DEFAULT_COST };

    /// The cost with which a retry waits for a permit, or `None` without a throttle.
    #[inline]
    pub(crate) fn permit_cost(self) -> Option<u32> {
        self.throttle.and(Some(self.cost))
    }
}

#[cfg(feature = "std")]
impl Call {
    /// Whether [`admit`](Self::admit) could stop the call, or it needs a permit. If not, the layer sends it before its
    /// first poll.
    #[cfg(feature = "tower")]
    #[inline]
    pub(crate) fn needs_admission(
        controls: Controls<'_>,
        is_cancelled: impl FnOnce() -> bool,
    ) -> bool {
        controls.circuit_breaker.is_some_and(CircuitBreaker::is_open)
            || controls.throttle.is_some_and(|throttle| throttle.is_active() || is_cancelled())
    }

    /// Runs before the first attempt. It stops a cancelled call that has a throttle, and a call that its breaker
    /// rejects.
    #[inline]
    pub fn admit(
        &mut self,
        config: CallConfig<'_>,
        controls: Controls<'_>,
        is_cancelled: impl FnOnce() -> bool,
    ) {
        if controls.throttle.is_some() && is_cancelled() {
            self.get_or_create_state(config).engine.stop(StopReason::Cancelled);
        }
        if let Some(breaker) = controls.circuit_breaker {
            self.check_breaker(config, breaker);
        }
    }

    /// The error to return if the call has stopped and has no outcome.
    #[inline]
    pub fn not_sent(&self) -> Option<NotSent> {
        Some(NotSent { reason: self.state.get()?.engine.stop_reason()? })
    }
}
