//! Detects ineffective rate decreases, and suspends adaptive limiting.
//!
//! Under a real limit the estimate converges, and a decrease costs no throughput. Under load-independent throttling
//! errors, each sample shows slightly fewer attempts accepted than sent, so the estimate and the throughput fall
//! indefinitely in small steps.

use std::time::Duration;

use super::call_stats::{CallStats, ThrottlingError};
use super::congestion::CONGESTION_THRESHOLD;
use super::sample::RateSample;

/// Small decreases are ineffective once they have divided both the estimate and the throughput by more than this. A
/// client's share of a real limit rarely falls so far in small steps.
const MAX_CUMULATIVE_DECREASE: f64 = 4.0;
/// An error ratio above this indicates a rate limit or an outage. It is just above 50%, since one faulty backend out of
/// two throttles half of the requests.
const MAJORITY_ERROR_RATIO: f64 = 0.55;
/// Long, because each resumption of adaptive limiting can cost the job a minute at a low send rate.
const SUSPENSION_DURATION: Duration = Duration::from_mins(10);
/// Caps the margin that a healthy interval accumulates, so that a limit which appears later soon ends a suspension.
const MAX_ERROR_MARGIN: f64 = 100.0;

/// How many more first attempts can be throttled before their error ratio exceeds `MAJORITY_ERROR_RATIO`. Retries are
/// excluded, since they may all be permanently throttled requests.
#[derive(Default)]
struct ErrorMargin(f64);

impl ErrorMargin {
    pub fn record_sent(&mut self, stats: &CallStats) {
        if !stats.was_throttled() {
            self.0 = (self.0 + MAJORITY_ERROR_RATIO).min(MAX_ERROR_MARGIN);
        }
    }

    pub fn record_throttled(&mut self, error: &ThrottlingError) {
        self.0 -= f64::from(error.is_first_for_call);
    }
}

/// Accumulates evidence that the throttling errors are spurious.
pub(super) struct IneffectiveDecreaseDetector {
    /// The factor by which small decreases have divided the estimate. An increase reduces it.
    cumulative_decrease: f64,
    /// The maximum since `cumulative_decrease` rose above 1.
    peak_throughput: f64,
    /// Multiplies the tolerated ratio of spurious errors. Each small decrease raises it.
    error_ratio_multiplier: f64,
    /// Reset by each decrease and each throttled probe.
    error_margin: ErrorMargin,
}

impl IneffectiveDecreaseDetector {
    pub const INITIAL: Self = Self {
        cumulative_decrease: 1.0,
        peak_throughput: 0.0,
        error_ratio_multiplier: 1.0,
        error_margin: ErrorMargin(0.0),
    };

    pub fn error_ratio_multiplier(&self) -> f64 {
        self.error_ratio_multiplier
    }

    pub fn record_sent(&mut self, stats: &CallStats) {
        self.error_margin.record_sent(stats);
    }

    pub fn record_throttled(&mut self, error: &ThrottlingError) {
        self.error_margin.record_throttled(error);
    }

    pub fn reset_error_margin(&mut self) {
        self.error_margin = ErrorMargin::default();
    }

    pub fn reset_tolerance(&mut self) {
        self.error_ratio_multiplier = 1.0;
    }

    /// Records that the estimate changed from `old_limit` to `new_limit`, and returns whether decreases are
    /// ineffective. A decrease is small unless the server throttled both most permits and most first attempts.
    pub fn record_decrease(
        &mut self,
        old_limit: f64,
        new_limit: f64,
        sample: &RateSample,
        now: Duration,
    ) -> bool {
        let is_small = sample.rate(now) >= (1.0 - MAJORITY_ERROR_RATIO) * old_limit
            || self.error_margin.0 > 0.0;
        if !is_small {
            return false;
        }
        let (decrease_ratio, throughput) = (old_limit / new_limit, sample.throughput(now));
        self.peak_throughput = if self.cumulative_decrease > 1.0 {
            self.peak_throughput.max(throughput)
        } else {
            throughput
        };
        self.cumulative_decrease = (self.cumulative_decrease * decrease_ratio).max(1.0);
        self.error_ratio_multiplier =
            (self.error_ratio_multiplier * decrease_ratio.max(1.0)).min(MAX_CUMULATIVE_DECREASE);
        self.cumulative_decrease.min(self.peak_throughput / throughput) > MAX_CUMULATIVE_DECREASE
    }
}

/// An interval without adaptive limiting. It ends early if most first attempts are throttled.
pub(super) struct Suspension {
    started_at: Duration,
    /// `None` after a probe timeout, until an attempt is accepted. The suspension cannot end while this is `None`.
    error_margin: Option<ErrorMargin>,
}

impl Suspension {
    pub fn after_ineffective_decreases(now: Duration) -> Self {
        Self { started_at: now, error_margin: Some(ErrorMargin(CONGESTION_THRESHOLD)) }
    }

    pub fn from_probe_timeout(now: Duration) -> Self {
        Self { started_at: now, error_margin: None }
    }

    pub fn record_sent(&mut self, stats: &CallStats) {
        if let Some(error_margin) = &mut self.error_margin {
            error_margin.record_sent(stats);
        }
    }

    pub fn record_accepted(&mut self) {
        self.error_margin.get_or_insert(ErrorMargin(CONGESTION_THRESHOLD));
    }

    /// Records `error`, and returns whether adaptive limiting should resume.
    pub fn record_throttled(&mut self, error: &ThrottlingError) -> bool {
        let Some(error_margin) = &mut self.error_margin else { return false };
        if error.sent_at >= Some(self.started_at) {
            error_margin.record_throttled(error);
        }
        error_margin.0 < 0.0 || error.received_at >= self.started_at + SUSPENSION_DURATION
    }
}
