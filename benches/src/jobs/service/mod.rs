//! A service that calls one dependency for each incoming request, before, during and after an outage.

mod dependency;

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use failsafe::futures::CircuitBreaker as _;
use futures::future::join_all;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use reqwest_middleware::ClientWithMiddleware;
use retry_with_backoff::{Budget, CircuitBreaker, retry_with_backoff, transient};
use tokio::time::Instant;

use self::dependency::{Dependency, Outage, compute_outage_interval};
use super::peers::{create_reqwest_retry, retry_with_backon};
use super::transport::{check_response, create_client};
use super::{Runs, compute_ratio};
use crate::Thresholds;

const URL: &str = "http://dependency.test/";
const JOB_DURATION: Duration = Duration::from_secs(210);
const CALL_COUNT: usize = 50 * JOB_DURATION.as_secs() as usize;
const RETRIES: u32 = 2;
const BACKOFF: Duration = Duration::from_millis(100);
const TIMEOUT: Duration = Duration::from_secs(1);
const FAILURE_THRESHOLD: u32 = 5;
const PROBE_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
enum Strategy {
    NoLibrary,
    ReqwestRetry,
    Backon,
    FailsafeDefaults,
    FailsafeConsecutive,
    Budget,
    BudgetAndBreaker,
    Breaker,
}

const STRATEGIES: [(Strategy, &str); 8] = [
    (Strategy::NoLibrary, "no library"),
    (Strategy::ReqwestRetry, "reqwest-retry"),
    (Strategy::Backon, "backon"),
    (Strategy::FailsafeDefaults, "backon and failsafe, defaults"),
    (Strategy::FailsafeConsecutive, "backon and failsafe, 5 failures and 5 s"),
    (Strategy::Budget, "`Budget`"),
    (Strategy::BudgetAndBreaker, "`Budget` and `CircuitBreaker`"),
    (Strategy::Breaker, "`CircuitBreaker`"),
];

const OUTAGES: [(Outage, &str); 4] = [
    (Outage::Full, "full outage"),
    (Outage::Partial(0.8), "80% outage"),
    (Outage::Partial(0.5), "50% outage"),
    (Outage::Hang, "hanging dependency"),
];

struct Metrics {
    outage_requests: u32,
    successes: usize,
    /// The mean latency of the calls that arrive during the outage.
    outage_latency: Duration,
    failures_after_outage: usize,
}

struct CallRecord {
    arrival_time: Duration,
    latency: Duration,
    has_succeeded: bool,
}

// Without jitter, the runs with and without a breaker are identical unless it opens. Arrivals are random in any case.
#[retry_with_backoff(
    retries = RETRIES, backoff = BACKOFF, jitter = none, timeout = TIMEOUT, when = transient::any,
    budget = budget, circuit_breaker = breaker
)]
async fn call_dependency(
    client: &ClientWithMiddleware,
    budget: Option<&Budget>,
    breaker: Option<&CircuitBreaker>,
) -> anyhow::Result<()> {
    check_response(client.get(URL).send().await)
}

async fn run_job(strategy: Strategy, outage: Outage, seed: u64) -> Metrics {
    let mut rng = SmallRng::seed_from_u64(seed);
    let outage_interval = compute_outage_interval(seed);
    let dependency =
        Arc::new(Mutex::new(Dependency::new(outage, outage_interval.clone(), rng.random())));
    let middleware =
        (strategy == Strategy::ReqwestRetry).then(|| create_reqwest_retry(RETRIES, BACKOFF));
    let client = create_client(&dependency, middleware);
    let budget = Budget::new(0.1, 100);
    let breaker = CircuitBreaker::new(FAILURE_THRESHOLD, PROBE_INTERVAL);
    let default_failsafe = failsafe::Config::new().build();
    let failure_policy = failsafe::failure_policy::consecutive_failures(
        FAILURE_THRESHOLD,
        failsafe::backoff::constant(PROBE_INTERVAL),
    );
    let consecutive_failsafe = failsafe::Config::new().failure_policy(failure_policy).build();

    // The peers use the request's timeout, so that failsafe counts a hang as a failure.
    let send_request = || async { check_response(client.get(URL).timeout(TIMEOUT).send().await) };
    let call_backon = || retry_with_backon(RETRIES, BACKOFF, send_request);
    let start = Instant::now();
    let record_call = async |arrival_time| {
        tokio::time::sleep_until(start + arrival_time).await;
        let has_succeeded = match strategy {
            Strategy::NoLibrary | Strategy::ReqwestRetry => send_request().await.is_ok(),
            Strategy::Backon => call_backon().await.is_ok(),
            Strategy::FailsafeDefaults => default_failsafe.call(call_backon()).await.is_ok(),
            Strategy::FailsafeConsecutive => consecutive_failsafe.call(call_backon()).await.is_ok(),
            Strategy::Budget => call_dependency(&client, Some(&budget), None).await.is_ok(),
            Strategy::BudgetAndBreaker => {
                call_dependency(&client, Some(&budget), Some(&breaker)).await.is_ok()
            }
            Strategy::Breaker => call_dependency(&client, None, Some(&breaker)).await.is_ok(),
        };
        CallRecord { arrival_time, latency: start.elapsed() - arrival_time, has_succeeded }
    };
    let sample_arrival_time =
        |_| Duration::from_millis(rng.random_range(0..JOB_DURATION.as_millis() as u64));
    let calls = join_all((0..CALL_COUNT).map(sample_arrival_time).map(record_call)).await;
    compute_metrics(&calls, outage_interval, dependency.lock().unwrap().outage_requests)
}

fn compute_metrics(
    calls: &[CallRecord],
    outage_interval: Range<Duration>,
    outage_requests: u32,
) -> Metrics {
    let outage_calls = calls.iter().filter(|call| outage_interval.contains(&call.arrival_time));
    let later_calls = calls.iter().filter(|call| call.arrival_time >= outage_interval.end);
    let total_latency: Duration = outage_calls.clone().map(|call| call.latency).sum();
    Metrics {
        outage_requests,
        successes: calls.iter().filter(|call| call.has_succeeded).count(),
        outage_latency: total_latency / outage_calls.count() as u32,
        failures_after_outage: later_calls.filter(|call| !call.has_succeeded).count(),
    }
}

/// Compares the breaker with the same configuration without it.
fn check_breaker(
    thresholds: &mut Thresholds,
    (outage, name): (Outage, &str),
    budget_runs: &Runs<Metrics>,
    breaker_runs: &Runs<Metrics>,
) {
    if let Outage::Partial(_) = outage {
        let [budget_successes, breaker_successes] =
            [budget_runs, breaker_runs].map(|runs| runs.compute_sum(|run| run.successes as f64));
        let label = format!("service, {name}, successes lost to the breaker");
        thresholds.check_value(&label, budget_successes - breaker_successes, 0.0);
    } else {
        let [budget_requests, breaker_requests] = [budget_runs, breaker_runs]
            .map(|runs| runs.compute_sum(|run| run.outage_requests.into()));
        let label = format!("service, {name}, request ratio to a budget alone");
        // The largest value of `compute_ratio` that is under an eighth.
        thresholds.check_value(&label, compute_ratio(breaker_requests, budget_requests), 0.124);
    }
}

pub fn compare_strategies(thresholds: &mut Thresholds) {
    for (outage, outage_name) in OUTAGES {
        println!(
            "\n| service, {outage_name} | requests in the outage | successes, of {CALL_COUNT} | latency in the outage, ms | failures after it |"
        );
        println!("|---|--:|--:|--:|--:|");
        let mut budget_runs = None;
        for (strategy, name) in STRATEGIES {
            let runs = Runs::measure_job(async |seed| run_job(strategy, outage, seed).await);
            println!(
                "| {name} | {:.0} | {:.0} | {:.0} | {:.0} |",
                runs.compute_mean(|run| run.outage_requests.into()),
                runs.compute_mean(|run| run.successes as f64),
                runs.compute_mean(|run| run.outage_latency.as_secs_f64() * 1e3),
                runs.compute_mean(|run| run.failures_after_outage as f64),
            );
            match strategy {
                Strategy::Budget => budget_runs = Some(runs),
                Strategy::BudgetAndBreaker => {
                    let budget_runs =
                        budget_runs.as_ref().expect("`Strategy::Budget` must run first");
                    check_breaker(thresholds, (outage, outage_name), budget_runs, &runs);
                }
                _ => {}
            }
        }
    }
}
