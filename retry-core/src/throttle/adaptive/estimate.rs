//! Estimates the server's limit, and grows the send rate above it. Rates are in attempts per second.

use std::time::Duration;

use super::sample::RateSample;

/// The minimum first estimate. An inactive throttle measures nothing, so its sample may be empty. From this rate,
/// growth soon reaches a high limit, and a few decreases reach a low one.
const INITIAL_RATE: f64 = 4.0;
/// A decrease keeps at least this fraction of the previous estimate, since an idle period also lowers the accepted
/// rate. TCP CUBIC uses the same factor.
const MIN_DECREASE_FACTOR: f64 = 0.7;
/// The send rate doubles after this many times the sample's permits. An estimate from a large sample is thus kept for
/// longer, which avoids throttling errors.
const DOUBLING_SAMPLE_FACTOR: f64 = 1.8;
/// Doubling takes at least this many permits, so that throttling errors arrive before the rate overshoots far.
const MIN_DOUBLING_PERMITS: f64 = 9.0;
/// Doubling takes at most this many permits plus those of `MAX_DOUBLING_TIME`, so that a raised limit is detected. This
/// term dominates at low rates, where a few seconds contain too few attempts to be significant.
const MAX_DOUBLING_PERMITS: f64 = 60.0;
/// This term dominates at high rates, where a fixed count would be reached at once and cause constant throttling
/// errors.
const MAX_DOUBLING_TIME: Duration = Duration::from_secs(3);
/// The minimum time in which the send rate grows by a factor of e, so that it does not overshoot the limit of a
/// low-latency server.
const MIN_GROWTH_TIME: Duration = Duration::from_millis(150);
/// The number of RTTs added to `MIN_GROWTH_TIME`, since every attempt sent while a throttling error is in transit is
/// throttled too.
const GROWTH_TIME_RTT_FACTOR: u32 = 6;
/// One attempt changes the interval between attempts by at most this factor, since one response is weak evidence.
pub(super) const MAX_STEP_FACTOR: f64 = 1.5;

#[derive(Clone, Copy)]
pub(super) struct RateEstimate {
    pub server_limit: f64,
    /// Starts at `server_limit`, and grows with the cube of `permit_count`.
    pub send_rate: f64,
    permit_count: f64,
    doubling_permits: f64,
}

impl RateEstimate {
    pub fn from_initial_sample(sample: &RateSample, now: Duration, rtt: Duration) -> Self {
        Self::new(sample.burst_rate(now).max(INITIAL_RATE), sample, rtt)
    }

    /// The estimate after a congestion event. A `probe_rate` below `server_limit` lowers the minimum of the new
    /// estimate accordingly.
    pub fn decrease_limit(
        self,
        sample: &RateSample,
        now: Duration,
        probe_rate: f64,
        rtt: Duration,
    ) -> Self {
        let min_limit = MIN_DECREASE_FACTOR * self.server_limit.min(probe_rate);
        Self::new(sample.rate(now).min(self.send_rate).max(min_limit), sample, rtt)
    }

    fn new(server_limit: f64, sample: &RateSample, rtt: Duration) -> Self {
        let max_doubling_time = MAX_DOUBLING_TIME.max(compute_growth_time(rtt));
        let max_doubling_permits =
            MAX_DOUBLING_PERMITS + server_limit * max_doubling_time.as_secs_f64();
        let doubling_permits = max_doubling_permits
            .min(DOUBLING_SAMPLE_FACTOR * sample.total_cost() + MIN_DOUBLING_PERMITS);
        Self { server_limit, send_rate: server_limit, permit_count: 0.0, doubling_permits }
    }

    pub fn raise_limit(&mut self, server_limit: f64) {
        self.server_limit = self.server_limit.max(server_limit);
        self.send_rate = self.send_rate.max(server_limit);
    }

    /// The send rate grows only if the call `has_waited`, since a rate that delays no call is not being tested.
    pub fn record_permit(&mut self, has_waited: bool, rtt: Duration) {
        self.permit_count += 1.0;
        if has_waited {
            let target_rate =
                self.server_limit * (1.0 + (self.permit_count / self.doubling_permits).powi(3));
            let max_rate = self.send_rate + 1.0 / compute_growth_time(rtt).as_secs_f64();
            self.send_rate = target_rate.min(max_rate).min(self.send_rate * MAX_STEP_FACTOR);
        }
    }

    /// The interval for `permit_cost` permits at the send rate. It is at least 1 ns, so that its reciprocal is finite.
    pub fn compute_interval(&self, permit_cost: f64) -> Duration {
        Duration::from_secs_f64((permit_cost / self.send_rate).clamp(1e-9, f64::from(u32::MAX)))
    }
}

fn compute_growth_time(rtt: Duration) -> Duration {
    MIN_GROWTH_TIME + GROWTH_TIME_RTT_FACTOR * rtt
}
