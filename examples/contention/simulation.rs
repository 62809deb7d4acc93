//! The experiment from AWS's article "Exponential Backoff and Jitter": concurrent clients each update the same
//! versioned row once, and back off after every conflict.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use rand::{RngExt, SeedableRng, rngs::SmallRng};
use rand_distr::{Distribution, Normal};
use retry_with_backoff::{Delays, Jitter, Policy};

const TRIAL_COUNT: u32 = 100;
const BASE_DELAY: Duration = Duration::from_millis(5);
const BASE_POLICY: Policy = Policy::new().unlimited_retries().max_delay(Duration::from_secs(2));

pub struct Strategy {
    pub name: &'static str,
    policy: Policy,
    /// The number of initial delays to skip, because AWS's exponential schedule starts at twice `BASE_DELAY`.
    skipped_delays: usize,
}

const fn create_strategy(name: &'static str, jitter: Jitter) -> Strategy {
    Strategy { name, policy: BASE_POLICY.backoff(BASE_DELAY).jitter(jitter), skipped_delays: 1 }
}

pub const STRATEGIES: [Strategy; 6] = [
    Strategy { name: "no backoff", policy: BASE_POLICY.backoff(Duration::ZERO), skipped_delays: 0 },
    create_strategy("none", Jitter::None),
    create_strategy("equal", Jitter::Equal),
    create_strategy("full", Jitter::Full),
    Strategy { skipped_delays: 0, ..create_strategy("decorrelated", Jitter::Decorrelated) },
    create_strategy("additive", Jitter::Additive),
];

#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// The number of writes that the server received.
    pub write_count: f64,
    /// The time at which the last client received a successful response.
    pub completion_millis: f64,
}

/// A request to the server.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Request {
    Read,
    Write { version_read: u32 },
}

impl Strategy {
    /// Returns the mean cost of `TRIAL_COUNT` seeded trials.
    pub fn compute_mean_cost(&self, client_count: usize) -> Cost {
        let mut rng = SmallRng::seed_from_u64(client_count as u64);
        let mut mean = Cost::default();
        for _ in 0..TRIAL_COUNT {
            let cost = self.run_trial(client_count, &mut rng);
            mean.write_count += cost.write_count / f64::from(TRIAL_COUNT);
            mean.completion_millis += cost.completion_millis / f64::from(TRIAL_COUNT);
        }
        mean
    }

    fn run_trial(&self, client_count: usize, rng: &mut SmallRng) -> Cost {
        let mut delays: Vec<std::iter::Skip<Delays>> = (0..client_count)
            .map(|_| self.policy.delays().seed(rng.random()).skip(self.skipped_delays))
            .collect();
        let latency = Normal::new(0.010_f64, 0.002).expect("the standard deviation is positive");
        let mut sample_latency = || Duration::from_secs_f64(latency.sample(rng).abs());

        let mut arrivals: BinaryHeap<_> = (0..client_count)
            .map(|client| Reverse((sample_latency(), client, Request::Read)))
            .collect();
        let (mut version, mut write_count, mut completion_time) = (0, 0, Duration::ZERO);
        while let Some(Reverse((now, client, request))) = arrivals.pop() {
            let response_time = now + sample_latency();
            write_count += u32::from(request != Request::Read);
            let (delay, next_request) = match request {
                Request::Read => (Duration::ZERO, Request::Write { version_read: version }),
                Request::Write { version_read } if version_read == version => {
                    version += 1;
                    completion_time = completion_time.max(response_time);
                    continue;
                }
                Request::Write { .. } => {
                    (delays[client].next().expect("retries are unlimited"), Request::Read)
                }
            };
            let arrival_time = response_time + delay + sample_latency();
            arrivals.push(Reverse((arrival_time, client, next_request)));
        }
        Cost {
            write_count: write_count.into(),
            completion_millis: completion_time.as_secs_f64() * 1000.0,
        }
    }
}

#[test]
fn costs_for_50_clients_match_the_aws_simulator() {
    // Results of AWS's simulator, in the order of `STRATEGIES`. It does not implement additive jitter.
    let expected = [(693, 1_141), (620, 36_054), (347, 4_332), (333, 2_766), (372, 2_192)];
    for (strategy, (write_count, completion_millis)) in STRATEGIES.iter().zip(expected) {
        let cost = strategy.compute_mean_cost(50);
        assert!(
            (cost.write_count / f64::from(write_count) - 1.0).abs() <= 0.05,
            "{}: {}",
            strategy.name,
            cost.write_count
        );
        assert!(
            (cost.completion_millis / f64::from(completion_millis) - 1.0).abs() <= 0.15,
            "{}: {}",
            strategy.name,
            cost.completion_millis
        );
    }
}

#[test]
fn default_jitter_minimizes_writes_under_contention() {
    let [others @ .., additive] =
        STRATEGIES.map(|strategy| strategy.compute_mean_cost(100).write_count);
    assert!(
        others.iter().all(|write_count| additive < *write_count),
        "additive: {additive} writes, others: {others:?}"
    );
}
