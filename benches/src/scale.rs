//! Checks that time and memory scale linearly with the number of concurrent calls, and do not grow with the number of hosts.

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, Middleware};
use retry_with_backoff::{
    CircuitBreaker, Decision, NotSent, PerHostMiddleware, Policy, Retry, RetryMiddleware, Scope,
    Throttle, retry_with_backoff,
};
use tower::{Layer, ServiceExt};

use crate::Thresholds;
use crate::memory::ALLOCATED_BYTES;
use crate::subjects::middleware::MockTransport;

#[retry_with_backoff(attempt = attempt)]
async fn fail_once() -> Option<()> {
    (attempt.number() == 2).then_some(())
}

#[retry_with_backoff(retries = 0, throttle = throttle, when = |hint| Decision::RetryAfter(*hint), wrap_error = |_| Duration::ZERO)]
async fn send_request(throttle: &Throttle, response: Result<(), Duration>) -> Result<(), Duration> {
    response
}

async fn run_calls_in_scope(call_count: usize) {
    let scope = Scope::new().policy(|policy| policy.total_retries(3));
    let outcomes = scope.run_async(join_all((0..call_count).map(|_| fail_once()))).await;
    assert!(outcomes.iter().all(Option::is_some));
}

async fn run_calls_with_adaptive_rate(call_count: usize) {
    let throttle = Throttle::new();
    let start = tokio::time::Instant::now();
    let completion_time = Cell::new(Duration::ZERO);
    // Trigger a congestion event and then a throttled probe, so that the next probe is sent 10 s later.
    for _ in 0..5 {
        send_request(&throttle, Err(Duration::from_secs(60))).await.unwrap_err();
    }
    join_all((0..call_count).map(|_| async {
        let _ = send_request(&throttle, Ok(())).await;
        completion_time.set(start.elapsed());
    }))
    .await;
    assert!(completion_time.get() > Duration::from_secs(10));
}

/// The same for every call count, since a waiter's checks for a stalled head grow with the logarithm of its wait.
const DRAIN_SECONDS: u32 = 10;

fn create_quota(call_count: usize) -> Arc<Throttle> {
    Arc::new(Throttle::at_most(call_count as u32 / DRAIN_SECONDS, Duration::from_secs(1)))
}

/// Starts all calls at once, so that all but the first second's wait for the quota.
async fn run_waiters<F: Future<Output = bool>>(call_count: usize, call: impl Fn() -> F) {
    let start = tokio::time::Instant::now();
    assert!(
        join_all((0..call_count).map(|_| call()))
            .await
            .into_iter()
            .all(|has_succeeded| has_succeeded)
    );
    assert_eq!(start.elapsed().as_secs() + 1, DRAIN_SECONDS.into());
}

async fn run_attribute_waiters(call_count: usize) {
    let throttle = create_quota(call_count);
    run_waiters(call_count, || async { send_request(&throttle, Ok(())).await.is_ok() }).await;
}

async fn run_closure_waiters(call_count: usize) {
    let throttle = create_quota(call_count);
    let retry = Retry::new(Policy::new()).when(|()| Decision::Retry).throttle(&*throttle);
    run_waiters(call_count, || async { retry.run_async(async || Some(())).await.is_some() }).await;
}

async fn run_layer_waiters(call_count: usize) {
    let retry = Retry::new(Policy::new())
        .when(|_: &NotSent| Decision::Retry)
        .throttle(create_quota(call_count));
    let service = retry.layer().layer(tower::service_fn(async |()| Ok::<_, NotSent>(())));
    run_waiters(call_count, || async { service.clone().oneshot(()).await.is_ok() }).await;
}

async fn run_middleware_waiters(call_count: usize) {
    let client =
        create_client(RetryMiddleware::new(Policy::new()).throttle(create_quota(call_count)));
    run_waiters(call_count, || async { client.get("http://localhost/").send().await.is_ok() })
        .await;
}

fn create_client(middleware: impl Middleware) -> ClientWithMiddleware {
    ClientBuilder::new(reqwest::Client::new()).with(middleware).with(MockTransport).build()
}

/// Sends 200,000 requests to `host_count` hosts in rotation.
async fn send_to_hosts(host_count: usize) {
    let client = create_client(PerHostMiddleware::new(|_| {
        RetryMiddleware::new(Policy::new())
            .throttle(Arc::new(Throttle::at_most(u32::MAX, Duration::from_secs(1))))
            .circuit_breaker(Arc::new(CircuitBreaker::new(5, Duration::from_secs(10))))
    }));
    for index in 0..200_000 {
        client.get(format!("http://host-{}.test/", index % host_count)).send().await.unwrap();
    }
}

struct Cost {
    millis: f64,
    allocated_mib: f64,
}

/// Returns the cost of the fastest of nine runs of `workload`.
fn measure_cost<F: Future>(workload: impl Fn() -> F) -> Cost {
    let measure_run = |_| {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build()
            .unwrap();
        let (start, initial_bytes) = (Instant::now(), ALLOCATED_BYTES.get());
        runtime.block_on(workload());
        Cost {
            millis: start.elapsed().as_secs_f64() * 1e3,
            allocated_mib: (ALLOCATED_BYTES.get() - initial_bytes) as f64 / f64::from(1 << 20),
        }
    };
    (0..9).map(measure_run).min_by(|a, b| a.millis.total_cmp(&b.millis)).unwrap()
}

pub fn run_benchmark(_: &Path, thresholds: &mut Thresholds) {
    println!("| concurrent calls | ms | MiB allocated | 10× calls: ms | MiB allocated |");
    println!("|---|--:|--:|--:|--:|");
    let scope_costs = [3_200, 32_000].map(|count| measure_cost(|| run_calls_in_scope(count)));
    macro_rules! measure_waiters {
        ($run_calls:ident) => {
            [10_000, 100_000].map(|count| measure_cost(|| $run_calls(count)))
        };
    }
    // The time ratios exceed 10 because the larger workload does not fit in the CPU cache. Quadratic cost would give 100.
    for (name, max_time_ratio, [small, large]) in [
        ("3,200 in one scope", 25.0, scope_costs),
        (
            "10,000 waiters for the adaptive rate",
            15.0,
            measure_waiters!(run_calls_with_adaptive_rate),
        ),
        ("10,000 waiters for a quota: attribute", 20.0, measure_waiters!(run_attribute_waiters)),
        ("10,000 waiters for a quota: closure", 20.0, measure_waiters!(run_closure_waiters)),
        ("10,000 waiters for a quota: layer", 20.0, measure_waiters!(run_layer_waiters)),
        ("10,000 waiters for a quota: middleware", 20.0, measure_waiters!(run_middleware_waiters)),
    ] {
        println!(
            "| {name} | {:.1} | {:.1} | {:.1} | {:.1} |",
            small.millis, small.allocated_mib, large.millis, large.allocated_mib
        );
        thresholds.check_ratio(
            &format!("{name}, time ratio at 10× calls"),
            large.millis,
            small.millis,
            max_time_ratio,
        );
        thresholds.check_ratio(
            &format!("{name}, memory ratio at 10× calls"),
            large.allocated_mib,
            small.allocated_mib,
            11.0,
        );
    }
    let [few_hosts, many_hosts] =
        [10, 100_000].map(|count| measure_cost(|| send_to_hosts(count)).millis);
    println!(
        "\n200,000 requests through `PerHostMiddleware`: {few_hosts:.0} ms for 10 hosts, {many_hosts:.0} ms for 100,000"
    );
    // With 100,000 hosts, every second request creates a host's state.
    thresholds.check_ratio("per-host time, 100,000 hosts / 10", many_hosts, few_hosts, 4.0);
}
