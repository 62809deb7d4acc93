//! Distinguishes congestion events, which indicate a rate limit, from spurious throttling errors, which are independent
//! of the load.

/// The score at which a congestion event occurs. Each throttling error adds 1, so it takes four in close succession,
/// which a spurious error ratio of a few percent rarely produces.
pub(super) const CONGESTION_THRESHOLD: f64 = 3.3;
/// Each attempt subtracts this from the score, so about this ratio of spurious errors is tolerated. A higher value
/// would delay the detection of a real limit.
const TOLERATED_ERROR_RATIO: f64 = 0.12;

/// A leaky bucket of throttling errors, whose level is the score.
#[derive(Default)]
pub(super) struct CongestionDetector(f64);

impl CongestionDetector {
    /// Decays the score for one attempt. `tolerance` multiplies `TOLERATED_ERROR_RATIO`.
    pub fn decay_score(&mut self, error_ratio_multiplier: f64) {
        self.0 = (self.0 - TOLERATED_ERROR_RATIO * error_ratio_multiplier).max(0.0);
    }

    /// Returns whether the score has reached `CONGESTION_THRESHOLD`.
    pub fn record_throttled(&mut self) -> bool {
        self.0 += 1.0;
        self.0 >= CONGESTION_THRESHOLD
    }
}
