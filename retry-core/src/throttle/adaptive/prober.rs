//! Sends one attempt at a time, to detect when the server accepts requests again.

use std::time::Duration;

use super::call_stats::ThrottlingError;
use super::estimate::MAX_STEP_FACTOR;

/// Bounds how long waiting calls are delayed after the server has recovered.
pub(super) const MAX_PROBE_INTERVAL: Duration = Duration::from_secs(10);
/// About this many probes are sent during a Retry-After hint, since many servers overstate the delay.
const PROBES_PER_HINT: u32 = 4;
/// If no probe succeeds for this long after the hint expires, rate limiting cannot help. It outlasts a one-minute
/// window that other processes exhaust several times consecutively.
const PROBE_TIMEOUT: Duration = Duration::from_mins(5);
/// Like `PROBE_TIMEOUT`, if only previously throttled calls are probing. It is shorter because those may be permanently
/// throttled requests, and just outlasts a two-minute window.
const RETRY_PROBE_TIMEOUT: Duration = Duration::from_secs(125);

#[derive(Default)]
pub(super) struct Prober {
    /// While this is `Some`, attempts are sent one at a time.
    state: Option<ProbeState>,
    /// The interval between the latest probes. It is kept after a successful probe, for the next decrease.
    interval: Duration,
    /// `Some` from a congestion event until a probe succeeds.
    deadlines: Option<ProbeDeadlines>,
}

#[derive(Clone, Copy)]
enum ProbeState {
    ScheduledAt(Duration),
    /// The probe counts as accepted if no throttling error has arrived by this time.
    InFlightUntil(Duration),
}

/// Probing times out at the earlier of these.
struct ProbeDeadlines {
    overall_deadline: Duration,
    retries_only_deadline: Duration,
}

impl Prober {
    /// Schedules one immediate probe, without entering the congested state.
    pub fn with_single_probe(now: Duration) -> Self {
        Self { state: Some(ProbeState::ScheduledAt(now)), ..Self::default() }
    }

    /// Starts probing after `error` has caused a congestion event. `interval` is the time between permits at the new
    /// send rate.
    pub fn after_congestion_event(error: &ThrottlingError, interval: Duration) -> Self {
        let deadlines = ProbeDeadlines {
            overall_deadline: error.hint_expires_at().saturating_add(PROBE_TIMEOUT),
            retries_only_deadline: error.hint_expires_at().saturating_add(RETRY_PROBE_TIMEOUT),
        };
        let state = ProbeState::ScheduledAt(error.received_at + interval.mul_f64(MAX_STEP_FACTOR));
        Self { state: Some(state), interval, deadlines: Some(deadlines) }
    }

    pub fn is_congested(&self) -> bool {
        self.deadlines.is_some()
    }

    pub fn is_awaiting_response(&self) -> bool {
        matches!(self.state, Some(ProbeState::InFlightUntil(_)))
    }

    /// Probes per second.
    pub fn rate(&self) -> f64 {
        1.0 / self.interval.as_secs_f64()
    }

    /// When the next attempt may be sent, or `None` if probing is off.
    pub fn next_probe_at(&self) -> Option<Duration> {
        self.state.map(|(ProbeState::ScheduledAt(time) | ProbeState::InFlightUntil(time))| time)
    }

    /// Throttling errors return quickly, so a probe without one after twice the `rtt` counts as accepted.
    pub fn record_sent(&mut self, now: Duration, rtt: Duration) {
        self.state = Some(ProbeState::InFlightUntil(now + 2 * rtt));
    }

    pub fn stop_probing(&mut self) {
        self.state = None;
        self.deadlines = None;
    }

    /// Schedules the next probe after a longer interval, and returns whether probing has timed out.
    pub fn record_throttled(&mut self, error: &ThrottlingError) -> bool {
        self.interval = self.interval.mul_f64(MAX_STEP_FACTOR).min(MAX_PROBE_INTERVAL);
        let interval = error
            .hint
            .map_or(self.interval, |hint| self.interval.clamp(hint / PROBES_PER_HINT, hint));
        self.state =
            Some(ProbeState::ScheduledAt(error.received_at + interval.min(MAX_PROBE_INTERVAL)));
        self.deadlines.as_mut().is_some_and(|deadlines| deadlines.check_expiry(error))
    }
}

impl ProbeDeadlines {
    /// Returns whether a deadline has expired. A call's first throttling error extends `retries_only_deadline` beforehand.
    fn check_expiry(&mut self, error: &ThrottlingError) -> bool {
        if error.is_first_for_call {
            self.retries_only_deadline =
                error.hint_expires_at().saturating_add(RETRY_PROBE_TIMEOUT);
        }
        error.received_at >= self.overall_deadline.min(self.retries_only_deadline)
    }
}
