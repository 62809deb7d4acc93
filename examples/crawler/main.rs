//! Crawls healthy, rate-limited and dead hosts with one client. Each host has its own throttle and circuit breaker, so
//! a rate limit slows only its host, and the pages of a dead host fail without a request.

mod hosts;
#[path = "../support/mock_server.rs"]
mod mock_server;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use futures::{StreamExt, stream};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};
use retry_with_backoff::{
    CircuitBreaker, NotSent, PerHostMiddleware, Policy, RetryMiddleware, StopReason, Throttle,
};

use crate::hosts::Host;

const PAGES_PER_HOST: usize = 60;
const CONNECTIONS_PER_HOST: usize = 4;

/// The durations are short so that the example ends quickly. For real hosts, use a `backoff` of 1 s,
/// a `probe_interval` of 10 s and a `deadline` of 2 minutes: a shorter one can lose pages of a rate-limited host.
fn create_host_middleware(_host: &str) -> RetryMiddleware {
    // Without a deadline, the throttle would probe a host that always returns 503 for minutes.
    let policy = Policy::new()
        .retries(8)
        .backoff(Duration::from_millis(100))
        .deadline(Duration::from_secs(6));
    RetryMiddleware::new(policy)
        // The quota is the crawler's own limit. A 429 lowers the send rate further.
        .throttle(Arc::new(Throttle::at_most(20, Duration::from_secs(1))))
        .circuit_breaker(Arc::new(CircuitBreaker::new(3, Duration::from_secs(1))))
}

async fn fetch_page(
    client: &ClientWithMiddleware,
    url: String,
) -> reqwest_middleware::Result<String> {
    // `deadline` does not interrupt an attempt, so a host that hangs requires a timeout.
    let response = client.get(url).timeout(Duration::from_secs(1)).send().await?;
    Ok(response.error_for_status()?.text().await?)
}

fn is_rejected_by_breaker(error: &reqwest_middleware::Error) -> bool {
    let reqwest_middleware::Error::Middleware(error) = error else { return false };
    error.downcast_ref::<NotSent>().is_some_and(|error| error.reason() == StopReason::CircuitOpen)
}

#[derive(Default)]
struct PageCounts {
    fetched: usize,
    failed: usize,
    rejected: usize,
}

async fn crawl_host(client: &ClientWithMiddleware, host: &Host) -> PageCounts {
    let start = Instant::now();
    let mut results = stream::iter(0..PAGES_PER_HOST)
        .map(|page_index| fetch_page(client, format!("{}/{page_index}", host.url)))
        .buffer_unordered(CONNECTIONS_PER_HOST);
    let mut counts = PageCounts::default();
    while let Some(result) = results.next().await {
        match result {
            Ok(_) => counts.fetched += 1,
            Err(error) if is_rejected_by_breaker(&error) => counts.rejected += 1,
            Err(_) => counts.failed += 1,
        }
    }
    let PageCounts { fetched, failed, rejected } = counts;
    println!(
        "{:>4.1} s  {:<12}  {fetched:>2} fetched, {failed:>2} failed, {rejected:>2} rejected by the breaker",
        start.elapsed().as_secs_f64(),
        host.name
    );
    counts
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let hosts = hosts::start_hosts().await?;
    let client = ClientBuilder::new(mock_server::create_client()?)
        .with(PerHostMiddleware::new(create_host_middleware))
        .build();

    println!("Crawling {PAGES_PER_HOST} pages on each of {} hosts.", hosts.len());
    let page_counts = join_all(hosts.iter().map(|host| crawl_host(&client, host))).await;

    for (host, counts) in hosts.iter().zip(page_counts) {
        if host.is_live {
            assert_eq!(counts.fetched, PAGES_PER_HOST, "host `{}` lost pages", host.name);
        } else {
            assert!(
                counts.rejected > counts.failed,
                "the breaker of host `{}` opened too late",
                host.name
            );
        }
    }
    Ok(())
}
