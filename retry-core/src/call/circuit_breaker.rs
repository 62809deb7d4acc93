//! Admits a call through its circuit breaker, and reports each attempt's result to it.

use std::mem::take;

use super::state::{AttemptResult, CallState};
use super::{Call, CallConfig};
use crate::circuit_breaker::{Admission, CircuitBreaker};
use crate::event::StopReason;
use crate::outcome::Decision;

#[derive(Default)]
pub(super) struct BreakerState {
    /// The call is the probe of an open breaker, or is nested in it, and has not completed its attempt.
    pub is_probe: bool,
    /// The latest attempt timed out, which is a failure whatever `when` returns for the converted error.
    pub has_timed_out: bool,
}

impl Call {
    /// Stops the call if `breaker` is open, unless the call becomes its probe.
    #[inline]
    pub(super) fn check_breaker(&mut self, config: CallConfig<'_>, breaker: &CircuitBreaker) {
        if breaker.is_open() {
            self.get_or_create_state(config).request_admission(breaker);
        }
    }

    #[inline]
    pub(super) fn report_to_breaker(&mut self, config: CallConfig<'_>, breaker: &CircuitBreaker) {
        match self.state.get_mut() {
            Some(state) => state.report_to_breaker(breaker),
            None => breaker.record_success(config.name),
        }
    }
}

impl CallState {
    #[cold]
    fn request_admission(&mut self, breaker: &CircuitBreaker) {
        if !self.engine.is_running() || self.is_recorded() {
            return;
        }
        match breaker
            .get_or_create_circuit()
            .admit_call(self.context.parent().instrumentation().probe)
        {
            Admission::Closed => {}
            Admission::Rejected => self.engine.stop(StopReason::CircuitOpen),
            Admission::Probe(probe) => {
                self.breaker.is_probe = true;
                self.context.update(&mut self.engine, |context| {
                    context
                        .with_instrumentation(|instrumentation| instrumentation.probe = Some(probe))
                });
            }
        }
    }

    fn report_to_breaker(&mut self, breaker: &CircuitBreaker) {
        let BreakerState { is_probe, has_timed_out } = take(&mut self.breaker);
        if self.is_recorded() {
            return;
        }
        let engine = &mut self.engine;
        engine.set_failing_circuit(None);
        match self.last_attempt {
            AttemptResult::Failed(failure)
                if failure.decision != Decision::Stop || has_timed_out =>
            {
                let circuit = breaker.get_or_create_circuit();
                circuit.record_failure();
                engine.set_failing_circuit(Some(circuit.clone()));
                if is_probe && breaker.is_open() {
                    engine.stop(StopReason::CircuitOpen);
                }
            }
            // This non-retryable error may be the `NotSent` of a nested call that the breaker rejected.
            AttemptResult::Failed(_) if !is_probe && breaker.is_open() => {}
            _ => breaker.record_success(engine.name()),
        }
    }
}
