//! A service calls a dependency for each incoming request. A budget limits the retries during a partial outage, and a
//! circuit breaker fails calls immediately while the dependency is down or hangs.

mod dependency;
#[path = "../support/mock_server.rs"]
mod mock_server;

use std::time::{Duration, Instant};

use futures::future::join_all;
use retry_with_backoff::{Budget, CircuitBreaker, NotSent, retry_with_backoff, transient};

use crate::dependency::{Dependency, Health};

const CALLS_PER_PHASE: u32 = 200;
const ARRIVAL_INTERVAL: Duration = Duration::from_millis(10);

struct InventoryClient {
    http_client: reqwest::Client,
    url: String,
    budget: Budget,
    breaker: CircuitBreaker,
}

impl InventoryClient {
    /// The breaker counts a `timeout` as a failure, so it also opens if the dependency hangs.
    #[retry_with_backoff(
        retries = 2,
        backoff = "20ms",
        timeout = "200ms",
        when = transient::any,
        budget = &self.budget,
        circuit_breaker = &self.breaker
    )]
    async fn fetch_stock(&self) -> anyhow::Result<String> {
        let response = self.http_client.get(&self.url).send().await?;
        Ok(transient::error_for_status(response)?.text().await?)
    }
}

#[derive(Default)]
struct CallCounts {
    succeeded: u32,
    failed: u32,
    rejected: u32,
}

/// Sets the dependency's `health`, and makes calls at a constant rate.
async fn run_phase(
    client: &InventoryClient,
    dependency: &Dependency,
    health: Health,
) -> CallCounts {
    dependency.set_health(health);
    let calls = (0..CALLS_PER_PHASE).map(async |index| {
        tokio::time::sleep(ARRIVAL_INTERVAL * index).await;
        let start = Instant::now();
        (client.fetch_stock().await, start.elapsed())
    });
    let mut counts = CallCounts::default();
    let mut total_latency = Duration::ZERO;
    for (result, latency) in join_all(calls).await {
        total_latency += latency;
        match result {
            Ok(_) => counts.succeeded += 1,
            // A real service would return a cached value or a 503 here.
            Err(error) if error.is::<NotSent>() => counts.rejected += 1,
            Err(_) => counts.failed += 1,
        }
    }
    println!(
        "{:<8}  {:>9}  {:>6}  {:>8}  {:>8}  {:>9} ms  {}",
        format!("{health:?}"),
        counts.succeeded,
        counts.failed,
        counts.rejected,
        dependency.take_request_count(),
        (total_latency / CALLS_PER_PHASE).as_millis(),
        if client.breaker.is_open() { "open" } else { "closed" }
    );
    counts
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let dependency = Dependency::start_server().await?;
    let client = InventoryClient {
        http_client: mock_server::create_client()?,
        url: dependency.url.clone(),
        budget: Budget::new(0.1, 20),
        // `probe_interval` is short so that the example ends quickly. A real service would use several seconds.
        breaker: CircuitBreaker::new(5, Duration::from_millis(300)),
    };

    println!("Each phase makes {CALLS_PER_PHASE} calls, {ARRIVAL_INTERVAL:?} apart.");
    println!("phase     succeeded  failed  rejected  requests  mean latency  breaker");
    let counts = run_phase(&client, &dependency, Health::Degraded).await;
    assert_eq!(counts.rejected, 0, "a partial outage must not open the breaker");

    for health in [Health::Down, Health::Hanging] {
        let counts = run_phase(&client, &dependency, health).await;
        assert!(counts.rejected > counts.failed, "the breaker must reject most calls of an outage");

        let counts = run_phase(&client, &dependency, Health::Healthy).await;
        assert!(
            counts.succeeded > counts.rejected,
            "a probe must close the breaker after the outage"
        );
    }
    Ok(())
}
