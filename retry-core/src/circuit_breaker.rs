//! Rejects new calls while a dependency is down.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use crate::context::ProbeId;
use crate::policy::PolicyError;
use crate::sync::lock;
use crate::telemetry;
use crate::time::{self, Instant};

/// Fails new calls at once while a dependency is down, and probes for its recovery.
///
/// It opens when `failure_threshold` calls have given up on a retryable outcome, **and** every attempt has failed for
/// at least `probe_interval`. While it is open, a new call fails with [`NotSent`](crate::NotSent), and calls in
/// progress continue. One new call per `probe_interval` is a probe, which makes a single attempt. Any success closes
/// the breaker.
///
/// Keep one breaker per failure domain, in a `static`, a field or an `Arc`.
///
/// ```
/// # use retry_with_backoff::{CircuitBreaker, NotSent, StopReason, retry_with_backoff};
/// # use std::{io, time::Duration};
/// static BACKEND: CircuitBreaker = CircuitBreaker::new(1, Duration::from_millis(500));
///
/// #[retry_with_backoff(retries = 1, backoff = "500ms", circuit_breaker = &BACKEND)]
/// fn load_row() -> io::Result<()> {
///     Err(io::ErrorKind::ConnectionRefused.into())
/// }
/// assert_eq!(load_row().unwrap_err().kind(), io::ErrorKind::ConnectionRefused);
/// assert!(BACKEND.is_open());
/// let rejection: NotSent = load_row().unwrap_err().downcast().unwrap();
/// assert_eq!(rejection.reason(), StopReason::CircuitOpen);
/// ```
pub struct CircuitBreaker {
    config: BreakerConfig,
    /// Created by the first failure. It is in an `Arc` so that a call can count its give-up without borrowing the
    /// breaker.
    circuit: OnceLock<Arc<Circuit>>,
}

#[derive(Clone, Copy)]
struct BreakerConfig {
    failure_threshold: u32,
    probe_interval: Duration,
}

impl CircuitBreaker {
    /// Creates a closed breaker. [`CircuitBreaker`] has an example.
    ///
    /// # Panics
    /// If `failure_threshold` or `probe_interval` is zero. In a `static`, that fails the build. Use
    /// [`try_new`](Self::try_new) for values that are read at run time.
    #[must_use]
    #[track_caller]
    pub const fn new(failure_threshold: u32, probe_interval: Duration) -> Self {
        let config = PolicyError::unwrap(BreakerConfig::try_new(failure_threshold, probe_interval));
        Self { config, circuit: OnceLock::new() }
    }

    /// Like [`new`](Self::new), but returns an error for an invalid value.
    ///
    /// ```
    /// # use retry_with_backoff::CircuitBreaker;
    /// # use std::time::Duration;
    /// assert_eq!(CircuitBreaker::try_new(5, Duration::ZERO).unwrap_err().field(), "probe_interval");
    /// ```
    pub fn try_new(failure_threshold: u32, probe_interval: Duration) -> Result<Self, PolicyError> {
        let config = BreakerConfig::try_new(failure_threshold, probe_interval)?;
        Ok(Self { config, circuit: OnceLock::new() })
    }

    /// Whether new calls other than probes are rejected. [`CircuitBreaker`] has an example.
    #[inline]
    pub fn is_open(&self) -> bool {
        self.circuit.get().is_some_and(|circuit| circuit.is_open.load(Relaxed))
    }

    #[cfg(feature = "reqwest-middleware")]
    pub(crate) fn probe_interval(&self) -> Duration {
        self.config.probe_interval
    }

    /// Resets the failure count, and closes the breaker. `name` is the call's, for the log.
    #[inline]
    pub(crate) fn record_success(&self, name: &'static str) {
        if let Some(circuit) = self.circuit.get()
            && circuit.is_failing.load(Relaxed)
        {
            circuit.close(name);
        }
    }

    pub(crate) fn get_or_create_circuit(&self) -> &Arc<Circuit> {
        self.circuit.get_or_init(|| Arc::new(Circuit::new(self.config)))
    }
}

impl BreakerConfig {
    const fn try_new(
        failure_threshold: u32,
        probe_interval: Duration,
    ) -> Result<Self, PolicyError> {
        if failure_threshold == 0 {
            let message = "`failure_threshold` must be at least 1: it is the number of calls that give up before the breaker opens";
            return Err(PolicyError { field: "failure_threshold", message });
        }
        if probe_interval.is_zero() {
            let message =
                "`probe_interval` must be greater than zero, or every call would be a probe";
            return Err(PolicyError { field: "probe_interval", message });
        }
        Ok(Self { failure_threshold, probe_interval })
    }
}

impl fmt::Debug for CircuitBreaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CircuitBreaker")
            .field("failure_threshold", &self.config.failure_threshold)
            .field("probe_interval", &self.config.probe_interval)
            .field("is_open", &self.is_open())
            .finish()
    }
}

/// The shared state of a [`CircuitBreaker`].
pub(crate) struct Circuit {
    config: BreakerConfig,
    /// These two mirror `state`, so that healthy traffic takes no lock. They are written under its lock.
    is_failing: AtomicBool,
    is_open: AtomicBool,
    state: Mutex<CircuitState>,
}

#[derive(Clone, Copy)]
enum CircuitState {
    Healthy,
    /// Closed, but every attempt has failed since `first_failure_at`.
    Failing {
        first_failure_at: Instant,
        give_up_count: u32,
    },
    Open {
        opened_at: Instant,
        last_probe_at: Instant,
    },
}

/// How a circuit treats a new call.
pub(crate) enum Admission {
    Closed,
    Probe(ProbeId),
    Rejected,
}

impl Circuit {
    fn new(config: BreakerConfig) -> Self {
        Self {
            config,
            is_failing: false.into(),
            is_open: false.into(),
            state: CircuitState::Healthy.into(),
        }
    }

    /// A call that is nested in a probe of this circuit is part of that probe.
    pub fn admit_call(&self, enclosing_probe: Option<ProbeId>) -> Admission {
        let CircuitState::Open { opened_at, last_probe_at } = &mut *lock(&self.state) else {
            return Admission::Closed;
        };
        let probe =
            ProbeId { circuit_address: std::ptr::from_ref(self).addr(), opened_at: *opened_at };
        if enclosing_probe != Some(probe) {
            let now = time::now();
            if now.saturating_duration_since(*last_probe_at) < self.config.probe_interval {
                return Admission::Rejected;
            }
            *last_probe_at = now;
        }
        Admission::Probe(probe)
    }

    pub fn record_failure(&self) {
        let mut state = lock(&self.state);
        if let CircuitState::Healthy = *state {
            self.set_state(
                &mut state,
                CircuitState::Failing { first_failure_at: time::now(), give_up_count: 0 },
            );
        }
    }

    /// Counts a call that gave up after a failed attempt. `name` is the call's, for the log.
    pub fn record_give_up(&self, name: &'static str) {
        let mut state = lock(&self.state);
        let CircuitState::Failing { first_failure_at, give_up_count } = &mut *state else { return };
        *give_up_count = give_up_count.saturating_add(1);
        let now = time::now();
        // With the count alone, a partial outage would open the breaker and lose most of its successes.
        if *give_up_count >= self.config.failure_threshold
            && now.saturating_duration_since(*first_failure_at) >= self.config.probe_interval
        {
            self.set_state(&mut state, CircuitState::Open { opened_at: now, last_probe_at: now });
            drop(state);
            telemetry::emit_circuit_opened(name);
        }
    }

    #[cold]
    fn close(&self, name: &'static str) {
        let previous_state = self.set_state(&mut lock(&self.state), CircuitState::Healthy);
        if let CircuitState::Open { .. } = previous_state {
            telemetry::emit_circuit_closed(name);
        }
    }

    /// Returns the previous state.
    fn set_state(&self, state: &mut CircuitState, new_state: CircuitState) -> CircuitState {
        self.is_failing.store(!matches!(new_state, CircuitState::Healthy), Relaxed);
        self.is_open.store(matches!(new_state, CircuitState::Open { .. }), Relaxed);
        std::mem::replace(state, new_state)
    }
}
