//! Runs three jobs against in-process mocks on Tokio's paused clock, with this library and with its peers.
//!
//! The seed determines the workload and the mock. Each library samples its own jitter, so repeated runs differ slightly.

mod clock;
mod crawler;
mod llm_batch;
mod peers;
mod service;
mod token_bucket;
mod transport;

use std::path::Path;

use crate::Thresholds;

const SEED_COUNT: usize = 5;

/// Every strategy that retries has this limit, unless its job sets another.
const MAX_RETRIES: u32 = 5;

/// The metrics of one strategy, for each seed.
struct Runs<Metrics>([Metrics; SEED_COUNT]);

impl<Metrics> Runs<Metrics> {
    fn measure_job(run_job: impl AsyncFn(u64) -> Metrics) -> Self {
        Self(std::array::from_fn(|seed| clock::run_paused(run_job(seed as u64))))
    }

    fn compute_sum(&self, get_value: impl Fn(&Metrics) -> f64) -> f64 {
        self.0.iter().map(get_value).sum()
    }

    fn compute_mean(&self, get_value: impl Fn(&Metrics) -> f64) -> f64 {
        self.compute_sum(get_value) / SEED_COUNT as f64
    }
}

/// Rounds up to three decimal places. `Thresholds::check_ratio` rounds to the nearest, so it would accept 1.054 as 1.05.
fn compute_ratio(value: f64, reference: f64) -> f64 {
    (value / reference * 1e3).ceil() / 1e3
}

pub fn run_benchmark(_: &Path, thresholds: &mut Thresholds) {
    println!("Each value is the mean of {SEED_COUNT} seeds. Times are simulated.\n");
    crawler::compare_strategies(thresholds);
    llm_batch::compare_strategies(thresholds);
    service::compare_strategies(thresholds);
}
