//! A crawl of many hosts, of which some are dead and some have a rate limit that the crawler does not know.

mod hosts;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use failsafe::futures::CircuitBreaker as _;
use futures::future::join_all;
use futures::{StreamExt, stream};
use reqwest_middleware::{ClientWithMiddleware, Middleware};
use retry_with_backoff::{
    CircuitBreaker, PerHostMiddleware, Policy, Quota, RetryMiddleware, Throttle,
};
use tokio::time::Instant;

use self::hosts::{DEAD_HOST_COUNT, HOST_COUNT, Hosts, format_page_url};
use super::peers::{GovernorLimiter, create_reqwest_retry, retry_with_backon, wait_for_permit};
use super::transport::{check_response, create_client};
use super::{MAX_RETRIES, Runs};
use crate::Thresholds;

const PAGES_PER_HOST: usize = 100;
const CONNECTIONS_PER_HOST: usize = 8;
/// The crawler's own quota for each host, in the strategies that have a rate limiter.
const MAX_REQUESTS_PER_SECOND: u32 = 10;
const SECOND: Duration = Duration::from_secs(1);
const BACKOFF: Duration = SECOND;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const FAILURE_THRESHOLD: u32 = 5;
const PROBE_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
enum Strategy {
    NoLibrary,
    ReqwestRetry,
    Backon,
    BackonGovernorFailsafe { retries: u32 },
    RetryMiddleware,
    PerHostMiddleware { retries: u32, deadline: Duration },
}

/// An attempt bypasses the adaptive rate after half of its time left. With 5 retries, a rate-limited host loses a page
/// in about 8% of the crawls under a 60 s deadline, and in under 1% under a 120 s deadline.
const CHECKED_STRATEGY: Strategy =
    Strategy::PerHostMiddleware { retries: 8, deadline: Duration::from_mins(2) };

const STRATEGIES: [(Strategy, &str); 8] = [
    (Strategy::NoLibrary, "no library"),
    (Strategy::ReqwestRetry, "reqwest-retry"),
    (Strategy::Backon, "backon"),
    (
        Strategy::BackonGovernorFailsafe { retries: MAX_RETRIES },
        "backon, with governor and failsafe per host",
    ),
    (Strategy::BackonGovernorFailsafe { retries: 8 }, "the same, with 8 retries"),
    (Strategy::RetryMiddleware, "`RetryMiddleware`, defaults"),
    (
        CHECKED_STRATEGY,
        "`PerHostMiddleware`, with a throttle, a breaker, 8 retries and a 120 s deadline",
    ),
    (
        Strategy::PerHostMiddleware { retries: MAX_RETRIES, deadline: Duration::from_mins(1) },
        "the same, with 5 retries and a 60 s deadline",
    ),
];

struct Metrics {
    lost_pages: usize,
    live_host_time: Duration,
    total_time: Duration,
    dead_host_requests: u32,
    throttling_errors: u32,
}

fn create_middleware(strategy: Strategy) -> Option<Arc<dyn Middleware>> {
    let policy = Policy::new().retries(MAX_RETRIES).backoff(BACKOFF);
    match strategy {
        Strategy::ReqwestRetry => Some(create_reqwest_retry(MAX_RETRIES, BACKOFF)),
        Strategy::RetryMiddleware => Some(Arc::new(RetryMiddleware::new(policy))),
        Strategy::PerHostMiddleware { retries, deadline } => {
            Some(Arc::new(PerHostMiddleware::new(move |_| {
                let quota = Quota::calls(MAX_REQUESTS_PER_SECOND, SECOND).token_bucket();
                RetryMiddleware::new(policy.retries(retries).deadline(deadline))
                    .throttle(Arc::new(Throttle::with_quotas(&[quota])))
                    .circuit_breaker(Arc::new(CircuitBreaker::new(
                        FAILURE_THRESHOLD,
                        PROBE_INTERVAL,
                    )))
            })))
        }
        Strategy::NoLibrary | Strategy::Backon | Strategy::BackonGovernorFailsafe { .. } => None,
    }
}

/// Returns the number of lost pages, and the duration of the crawl.
async fn crawl_host(
    strategy: Strategy,
    client: &ClientWithMiddleware,
    host_index: usize,
) -> (usize, Duration) {
    let start = Instant::now();
    let limiter = GovernorLimiter::new(MAX_REQUESTS_PER_SECOND, SECOND);
    let failure_policy = failsafe::failure_policy::consecutive_failures(
        FAILURE_THRESHOLD,
        failsafe::backoff::constant(PROBE_INTERVAL),
    );
    let breaker = failsafe::Config::new().failure_policy(failure_policy).build();
    let fetch_page = async |page_index| {
        let url = format_page_url(host_index, page_index);
        let send_request =
            || async { check_response(client.get(&url).timeout(REQUEST_TIMEOUT).send().await) };
        match strategy {
            Strategy::Backon => retry_with_backon(MAX_RETRIES, BACKOFF, send_request).await.is_ok(),
            Strategy::BackonGovernorFailsafe { retries } => {
                // The breaker encloses the retries. Otherwise a burst of 429s would open it for a live host.
                let call = retry_with_backon(retries, BACKOFF, || async {
                    wait_for_permit(|| limiter.try_acquire(1)).await;
                    send_request().await
                });
                breaker.call(call).await.is_ok()
            }
            _ => send_request().await.is_ok(),
        }
    };
    let results =
        stream::iter(0..PAGES_PER_HOST).map(fetch_page).buffer_unordered(CONNECTIONS_PER_HOST);
    let lost_pages = results.filter(|&is_fetched| async move { !is_fetched }).count().await;
    (lost_pages, start.elapsed())
}

async fn run_job(strategy: Strategy, seed: u64) -> Metrics {
    let hosts = Arc::new(Mutex::new(Hosts::new(seed)));
    let client = create_client(&hosts, create_middleware(strategy));
    let start = Instant::now();
    let crawls = join_all((0..HOST_COUNT).map(|index| crawl_host(strategy, &client, index))).await;
    let live_host_crawls = &crawls[DEAD_HOST_COUNT..];
    let hosts = hosts.lock().unwrap();
    Metrics {
        lost_pages: live_host_crawls.iter().map(|&(lost_pages, _)| lost_pages).sum(),
        live_host_time: live_host_crawls.iter().map(|&(_, duration)| duration).max().unwrap(),
        total_time: start.elapsed(),
        dead_host_requests: hosts.dead_host_requests,
        throttling_errors: hosts.throttling_errors,
    }
}

pub fn compare_strategies(thresholds: &mut Thresholds) {
    let page_count = (HOST_COUNT - DEAD_HOST_COUNT) * PAGES_PER_HOST;
    println!(
        "| crawler | lost pages, of {page_count} on live hosts | total time, s | live hosts, s | requests to dead hosts | 429s |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    for (strategy, name) in STRATEGIES {
        let runs = Runs::measure_job(async |seed| run_job(strategy, seed).await);
        println!(
            "| {name} | {:.1} | {:.0} | {:.0} | {:.0} | {:.0} |",
            runs.compute_mean(|run| run.lost_pages as f64),
            runs.compute_mean(|run| run.total_time.as_secs_f64()),
            runs.compute_mean(|run| run.live_host_time.as_secs_f64()),
            runs.compute_mean(|run| run.dead_host_requests.into()),
            runs.compute_mean(|run| run.throttling_errors.into()),
        );
        if strategy == CHECKED_STRATEGY {
            let lost_pages = runs.compute_sum(|run| run.lost_pages as f64);
            thresholds.check_value("crawler, lost pages of live hosts", lost_pages, 0.0);
        }
    }
}
