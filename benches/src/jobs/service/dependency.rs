//! The mock dependency of the service job.

use std::ops::Range;
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use reqwest::Request;
use tokio::time::Instant;

use crate::jobs::transport::{MockResponse, MockServer};

/// About two minutes, relative to the start of the job. A fixed duration would always end at the same phase of a
/// breaker's probe interval, which would bias the recovery time.
pub fn compute_outage_interval(seed: u64) -> Range<Duration> {
    Duration::from_secs(30)..Duration::from_secs(148 + seed % 5)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outage {
    /// Every request gets a 503.
    Full,
    /// This fraction of the requests gets a 503.
    Partial(f64),
    /// No request gets a response.
    Hang,
}

pub struct Dependency {
    outage: Outage,
    outage_interval: Range<Duration>,
    start: Instant,
    rng: SmallRng,
    pub outage_requests: u32,
}

impl Dependency {
    pub fn new(outage: Outage, outage_interval: Range<Duration>, seed: u64) -> Self {
        Self {
            outage,
            outage_interval,
            start: Instant::now(),
            rng: SmallRng::seed_from_u64(seed),
            outage_requests: 0,
        }
    }
}

impl MockServer for Dependency {
    fn handle_request(&mut self, _: &Request) -> MockResponse {
        let latency = Duration::from_millis(self.rng.random_range(10..30));
        if !self.outage_interval.contains(&self.start.elapsed()) {
            return MockResponse::from_status(200, latency);
        }
        self.outage_requests += 1;
        match self.outage {
            Outage::Hang => MockResponse::hang_request(),
            Outage::Partial(error_ratio) if !self.rng.random_bool(error_ratio) => {
                MockResponse::from_status(200, latency)
            }
            Outage::Partial(_) | Outage::Full => MockResponse::from_status(503, latency),
        }
    }
}
