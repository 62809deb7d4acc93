//! The rate controller: updates the estimate and the prober on each permit, accepted attempt and throttling error.

use std::time::Duration;

use super::call_stats::{CallStats, ThrottlingError};
use super::congestion::CongestionDetector;
use super::estimate::RateEstimate;
use super::prober::{MAX_PROBE_INTERVAL, Prober};
use super::sample::RateSample;
use super::suspension::{IneffectiveDecreaseDetector, Suspension};

/// A service that accepts more than this many consecutive attempts is healthy, and its next throttling error is a
/// congestion event. With 10% spurious errors, only one sequence in eight is this long.
const HEALTHY_ATTEMPT_THRESHOLD: f64 = 20.0;
/// The round-trip time (RTT) assumed until one is measured. It exceeds most real ones, so that waiting calls are not
/// released behind a probe that is about to be throttled.
const INITIAL_RTT: Duration = Duration::from_millis(500);
/// Unused permits stay available for this long, so that bursty callers keep their average rate. Most rate limits allow
/// a burst of one second's permits, and this is well below that.
const BURST_TOLERANCE: Duration = Duration::from_millis(400);

pub(super) struct RateController {
    /// `None` until the first congestion event.
    epoch: Option<Epoch>,
    sample: RateSample,
    congestion_detector: CongestionDetector,
    decrease_detector: IneffectiveDecreaseDetector,
    prober: Prober,
    last_permit_at: Duration,
    /// Measured on throttling errors, whose latency excludes the server's processing time. A success can only lower it.
    rtt: Duration,
}

/// The interval since the latest rate decrease.
struct Epoch {
    started_at: Duration,
    estimate: RateEstimate,
}

/// The effect of a throttling error on the adaptive rate.
pub(super) enum Transition {
    Unchanged,
    Decrease,
    Suspend(Suspension),
}

impl RateController {
    pub fn new(now: Duration) -> Self {
        Self {
            epoch: None,
            sample: RateSample::new(now),
            congestion_detector: CongestionDetector::default(),
            decrease_detector: IneffectiveDecreaseDetector::INITIAL,
            prober: Prober::default(),
            last_permit_at: now,
            rtt: INITIAL_RTT,
        }
    }

    pub fn is_congested(&self) -> bool {
        self.prober.is_congested()
    }

    /// While probing there is no batch, since each attempt depends on the response to the previous one.
    pub fn count_available_permits(&self, now: Duration) -> usize {
        if self.prober.next_probe_at().is_some() {
            return 0;
        }
        let Some(estimate) = self.estimate() else { return usize::MAX };
        (now.saturating_sub(self.last_permit_at).as_secs_f64() * estimate.send_rate) as usize
    }

    pub fn rate(&self) -> Option<f64> {
        let estimate = self.estimate()?;
        Some(if self.is_congested() { self.prober.rate() } else { estimate.send_rate })
    }

    pub fn next_permit_at(&self, stats: &CallStats) -> Duration {
        let interval = self
            .estimate()
            .map(|estimate| estimate.compute_interval(self.compute_permit_cost(stats)));
        interval
            .map(|interval| self.last_permit_at + interval)
            .max(self.prober.next_probe_at())
            .unwrap_or_default()
    }

    pub fn consume_permit(&mut self, now: Duration, stats: &CallStats, has_waited: bool) {
        let is_probing = self.prober.next_probe_at().is_some();
        let earliest = if is_probing { now } else { now.saturating_sub(BURST_TOLERANCE) };
        let permit_at = self.next_permit_at(stats);
        // Idle time measures the demand, not the server's limit, so the sample excludes it.
        if self.epoch.is_some() && !has_waited && !stats.was_throttled() {
            let idle_since = permit_at.max(self.sample.started_at()) + BURST_TOLERANCE;
            self.sample.exclude_time(now.saturating_sub(idle_since));
        }
        self.last_permit_at = permit_at.clamp(earliest, now);
        self.count_attempt(self.compute_permit_cost(stats));
        self.decrease_detector.record_sent(stats);
        if is_probing && !self.prober.is_awaiting_response() {
            self.prober.record_sent(now, self.rtt);
            return;
        }
        self.resume_sending();
        if let Some(epoch) = &mut self.epoch {
            epoch.estimate.record_permit(has_waited, self.rtt);
        }
    }

    pub fn record_accepted(&mut self, now: Duration, stats: &CallStats) {
        if let Some(sent_at) = stats.sent_at {
            self.rtt = self.rtt.min(now.saturating_sub(sent_at));
        } else {
            // Attempts that were in flight when limiting began measure the server's capacity.
            self.count_attempt(1.0);
            if let Some(epoch) = &mut self.epoch {
                epoch.estimate.raise_limit(self.sample.burst_rate(now));
            }
        }
        if self.is_congested()
            && let Some(estimate) = self.estimate()
        {
            let is_probe =
                self.prober.is_awaiting_response() && stats.sent_at >= Some(self.last_permit_at);
            if !is_probe {
                return;
            }
            // Permits do not accumulate while a probe is in flight.
            self.last_permit_at =
                self.last_permit_at.max(now.saturating_sub(estimate.compute_interval(1.0)));
        }
        self.resume_sending();
    }

    pub fn record_throttled(&mut self, error: &ThrottlingError) -> Transition {
        let ThrottlingError { received_at: now, sent_at, .. } = *error;
        if let Some(sent_at) = sent_at {
            self.rtt = now.saturating_sub(sent_at).min(MAX_PROBE_INTERVAL);
        }
        // An attempt sent before the latest decrease carries no information about the new rate.
        if self.epoch.as_ref().is_some_and(|epoch| sent_at <= Some(epoch.started_at)) {
            return Transition::Unchanged;
        }
        if sent_at.is_some() {
            self.sample.remove_attempt();
        }
        if self.is_congested() {
            self.sample.set_start_time(now);
            self.decrease_detector.reset_error_margin();
            let has_timed_out = self.prober.record_throttled(error);
            return if has_timed_out {
                Transition::Suspend(Suspension::from_probe_timeout(now))
            } else {
                Transition::Unchanged
            };
        }
        if self.epoch.is_none() {
            // The error may be the start of an outage, so probe before all waiting calls are sent into it.
            self.prober = Prober::with_single_probe(now);
        }
        let was_healthy = self.is_service_healthy();
        if was_healthy {
            self.decrease_detector.reset_tolerance();
        }
        self.sample.mark_throttled();
        self.decrease_detector.record_throttled(error);
        if self.congestion_detector.record_throttled() || was_healthy {
            self.decrease_rate(error)
        } else {
            Transition::Unchanged
        }
    }

    fn decrease_rate(&mut self, error: &ThrottlingError) -> Transition {
        let (now, sample) = (error.received_at, &self.sample);
        let estimate = match self.estimate() {
            None => RateEstimate::from_initial_sample(sample, now, self.rtt),
            Some(previous) => {
                let decreased_estimate =
                    previous.decrease_limit(sample, now, self.prober.rate(), self.rtt);
                if self.decrease_detector.record_decrease(
                    previous.server_limit,
                    decreased_estimate.server_limit,
                    sample,
                    now,
                ) {
                    return Transition::Suspend(Suspension::after_ineffective_decreases(now));
                }
                decreased_estimate
            }
        };
        self.epoch = Some(Epoch { started_at: now, estimate });
        self.sample = RateSample::new(now);
        self.decrease_detector.reset_error_margin();
        self.prober = Prober::after_congestion_event(error, estimate.compute_interval(1.0));
        Transition::Decrease
    }

    /// Excludes attempts sent within the last RTT, since they may still be throttled.
    fn is_service_healthy(&self) -> bool {
        let Some(estimate) = self.estimate() else { return false };
        let in_flight_count = estimate.send_rate * self.rtt.as_secs_f64();
        !self.sample.has_throttling_errors()
            && self.sample.total_cost() - in_flight_count > HEALTHY_ATTEMPT_THRESHOLD
    }

    fn resume_sending(&mut self) {
        if self.is_congested() {
            self.congestion_detector = CongestionDetector::default();
        }
        self.prober.stop_probing();
    }

    fn count_attempt(&mut self, permit_cost: f64) {
        self.congestion_detector.decay_score(self.decrease_detector.error_ratio_multiplier());
        self.sample.add_attempt(permit_cost);
    }

    /// A cost above 1 applies only under a steady send rate: after the first decrease, and not during congestion.
    fn compute_permit_cost(&self, stats: &CallStats) -> f64 {
        if self.epoch.is_some() && !self.is_congested() { stats.permit_cost() } else { 1.0 }
    }

    fn estimate(&self) -> Option<RateEstimate> {
        self.epoch.as_ref().map(|epoch| epoch.estimate)
    }
}
