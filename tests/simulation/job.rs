//! Seeded jobs, in which concurrent clients call one service.

use std::collections::VecDeque;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::scenarios::{Sampler, Scenario, TOKEN_BUCKET};
use crate::service::{Hint, Limit, LimiterState, Request, Service};

#[derive(Clone, Debug)]
pub struct Job {
    pub seed: u64,
    pub service: Service,
    /// The fraction of requests that are throttled on every attempt.
    pub permanently_throttled_ratio: f64,
    /// Permanently throttled requests occur in consecutive groups of this size.
    pub permanently_throttled_group_size: usize,
    pub has_variable_cost: bool,
    /// The network's round-trip time.
    pub rtt_seconds: f64,
    pub mean_processing_seconds: f64,
    /// The job's duration if it ran at exactly the service's rate.
    pub nominal_seconds: f64,
    /// Each process has its own `Throttle`.
    pub process_count: usize,
    pub call_count: usize,
    pub worker_count: usize,
    /// The arrival rate of an open-loop job, as a multiple of the service's rate. With `None`, each worker starts a
    /// call when its previous call ends.
    pub load_factor: Option<f64>,
    /// The number of calls that arrive simultaneously in an open-loop job.
    pub burst_size: usize,
    pub time_limit: Option<TimeLimit>,
}

/// A limit on the duration of each call, in seconds.
#[derive(Clone, Copy, Debug)]
pub enum TimeLimit {
    Deadline(f64),
    /// A timeout around the call, which drops its future.
    ExternalTimeout(f64),
}

impl Job {
    /// Generates a job with enough workers to exceed the service's rate. Its nominal duration is 2 to 5 minutes, unless
    /// the scenario extends it.
    pub fn new((_, configure): Scenario, seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let hint = if rng.random_ratio(1, 3) { Hint::Accurate } else { Hint::None };
        let sample: Sampler = &mut |min, max| min * (max / min).powf(rng.random());
        let limit = Limit::TokenBucket(sample(0.2, 5.0));
        let rate = sample(2.0, 200.0);
        let mut job = Self {
            seed,
            service: Service {
                limit,
                rate,
                rate_change: None,
                hint,
                spurious_error_ratio: 0.0,
                outage: None,
            },
            permanently_throttled_ratio: 0.0,
            permanently_throttled_group_size: 1,
            has_variable_cost: false,
            rtt_seconds: sample(0.002, 0.05),
            mean_processing_seconds: sample(0.005, 0.3),
            nominal_seconds: sample(120.0, 300.0),
            process_count: 1,
            call_count: 0,
            worker_count: 0,
            load_factor: None,
            burst_size: 1,
            time_limit: None,
        };
        configure(&mut job, sample);
        let rate_factor = job.service.rate_change.map_or(1.0, |change| change.factor);
        let call_count = job.service.rate * job.nominal_seconds * (1.0 + rate_factor) / 2.0;
        let latency = job.rtt_seconds + job.mean_processing_seconds;
        let required_workers = job.service.rate * rate_factor.max(1.0) * latency;
        let worker_count =
            (required_workers * sample(1.5, 30.0)).max(sample(5.0, 200.0)).min(call_count / 4.0);
        if matches!(job.service.limit, Limit::None) {
            // Without a limit, only the worker count and the latency bound the send rate.
            job.mean_processing_seconds =
                job.mean_processing_seconds.max(worker_count / job.service.rate);
        }
        Self { call_count: call_count as usize, worker_count: worker_count as usize, ..job }
    }

    /// Generates a job with many workers and a high RTT, so that spurious errors take as long as successes.
    pub fn with_slow_spurious_errors(seed: u64) -> Self {
        let mut job = Self::new(TOKEN_BUCKET, seed);
        job.replace_limit_with_spurious_errors(0.03);
        job.service.hint = Hint::None;
        Self {
            rtt_seconds: 0.5,
            mean_processing_seconds: 0.01,
            call_count: 10_000,
            worker_count: 200,
            ..job
        }
    }

    pub fn configure_slow_service(&mut self, mean_processing_seconds: f64, sample: Sampler) {
        self.service.rate = sample(1.0, 30.0);
        self.mean_processing_seconds = mean_processing_seconds;
    }

    pub fn replace_limit_with_spurious_errors(&mut self, error_ratio: f64) {
        self.service.limit = Limit::None;
        self.service.spurious_error_ratio = error_ratio;
    }

    pub fn generate_requests(&self) -> impl Iterator<Item = Request> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(!self.seed);
        let mut is_permanently_throttled = false;
        (0..self.call_count).map(move |index| {
            // A shifted exponential distribution with a mean of 1.
            let size = 0.2 - 0.8 * rng.random_range(0.001..1.0_f64).ln();
            if index.is_multiple_of(self.permanently_throttled_group_size) {
                is_permanently_throttled = rng.random_bool(self.permanently_throttled_ratio);
            }
            Request {
                token_cost: if self.has_variable_cost { size } else { 1.0 },
                processing_seconds: self.mean_processing_seconds * size,
                is_permanently_throttled,
            }
        })
    }

    /// Returns the completion time of a client that knows the limit. No client can avoid spurious errors, so the
    /// completion time of backoff alone without the limit is a lower bound.
    pub fn compute_optimal_seconds(&self) -> f64 {
        let service = match self.service.limit {
            Limit::StrictSlidingWindow(seconds) => {
                &self.with_limit(Limit::SlidingWindow(seconds)).service
            }
            _ => &self.service,
        };
        let mut limiter = LimiterState::default();
        let mut worker_idle_times = VecDeque::from(vec![0.0; self.worker_count]);
        let mut now = 0.0_f64;
        for request in self.generate_requests() {
            now = now.max(worker_idle_times.pop_front().unwrap());
            while let Err(delay) = limiter.try_accept(service, request, now) {
                now += delay + 1e-9;
            }
            let end_time = now + self.rtt_seconds + request.processing_seconds;
            let index = worker_idle_times.partition_point(|time| *time <= end_time);
            worker_idle_times.insert(index, end_time);
        }
        let lower_bound = self.with_limit(Limit::None).run(false).completion_seconds;
        worker_idle_times.back().unwrap().max(lower_bound)
    }

    fn with_limit(&self, limit: Limit) -> Self {
        Self { service: Service { limit, ..self.service.clone() }, ..self.clone() }
    }
}
