//! Counts allocations and clock reads. The hooks are process-wide, so this is a separate binary.
#![cfg(feature = "std")]

#[path = "support/executor.rs"]
mod executor;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Duration;

use retry_with_backoff::{
    Attempt, Budget, Decision, Policy, Retry, Scope, Throttle, retry_with_backoff,
};

use crate::executor::poll_to_completion;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    static CLOCK_READS: Cell<usize> = const { Cell::new(0) };
    static LIVE_BYTES: Cell<isize> = const { Cell::new(0) };
}

struct CountingAllocator;

// SAFETY: forwards to `System`.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        LIVE_BYTES.set(LIVE_BYTES.get() + layout.size() as isize);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get() - layout.size() as isize);
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// Overrides the C library's symbol to count clock reads.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: libc::clockid_t, time: *mut libc::timespec) -> i32 {
    CLOCK_READS.set(CLOCK_READS.get() + 1);
    unsafe { libc::syscall(libc::SYS_clock_gettime, clock, time) as i32 }
}

static BUDGET: Budget = Budget::new(0.1, 10);
static THROTTLE: Throttle = Throttle::new();

#[retry_with_backoff(retries = 6, backoff = 1)]
fn get_length(input: String) -> Option<usize> {
    Some(input.len())
}

#[retry_with_backoff(
    policy = policy,
    attempt = attempt,
    budget = BUDGET,
    when = |()| input.is_empty(),
)]
async fn get_length_async(input: String, policy: Policy) -> Option<usize> {
    Some(input.len() * attempt.number() as usize)
}

struct Store([usize; 1]);

impl Store {
    #[retry_with_backoff(
        isolated,
        retry_for = 1,
        throttle = &THROTTLE,
        when = |()| Decision::Throttled,
    )]
    async fn get(&self) -> Option<usize> {
        self.0.get(..1)?.first().copied()
    }
}

/// Returns the number of allocations and clock reads in `operation`. Seeding the jitter counts as a
/// clock read.
fn measure_cost(operation: impl FnOnce() -> Option<usize>) -> (usize, usize) {
    let before = (ALLOCATIONS.get(), CLOCK_READS.get());
    assert_eq!(operation(), Some(1));
    (ALLOCATIONS.get() - before.0, CLOCK_READS.get() - before.1)
}

#[test]
fn first_attempt_success_has_no_allocations_or_clock_reads() {
    let [blocking_input, async_input] = ["a", "b"].map(String::from);
    assert_eq!(measure_cost(|| get_length(blocking_input)), (0, 0));
    assert_eq!(
        measure_cost(|| poll_to_completion(get_length_async(async_input, Policy::new()))),
        (0, 0)
    );
    assert_eq!(measure_cost(|| poll_to_completion(Store([1]).get())), (0, 0));
    assert_eq!(measure_cost(|| retry_with_backoff(|| Some(1))), (0, 0));
    assert_eq!(
        measure_cost(|| poll_to_completion(Policy::new().run_async(async || Some(1)))),
        (0, 0)
    );
}

/// Excluded with `metrics`, which allocates its labels.
#[cfg(all(
    target_os = "linux",
    target_pointer_width = "64",
    not(any(feature = "metrics", feature = "metrics-0-24"))
))]
#[test]
fn failing_call_allocates_and_reads_clock_once() {
    let policy = Policy::new().backoff(Duration::ZERO);
    let create_outcomes = || [None, None, None, Some(1)].into_iter();
    let (mut blocking_outcomes, mut async_outcomes) = (create_outcomes(), create_outcomes());
    assert_eq!(measure_cost(|| policy.run(|| blocking_outcomes.next()?)), (1, 1));
    let call = policy.run_async(|| std::future::ready(async_outcomes.next().flatten()));
    assert_eq!(measure_cost(|| poll_to_completion(call)), (1, 1));
}

#[test]
fn memory_is_constant_over_million_attempts() {
    fn sample_live_bytes(attempt: Attempt, baseline_bytes: &Cell<isize>) -> Option<isize> {
        if attempt.number() == 2 {
            baseline_bytes.set(LIVE_BYTES.get());
        }
        (attempt.number() == 1_000_000).then(|| LIVE_BYTES.get() - baseline_bytes.get())
    }
    #[retry_with_backoff(retries = unlimited, backoff = 0, deadline = "1day", attempt = attempt)]
    async fn measure_growth(baseline_bytes: &Cell<isize>) -> Option<isize> {
        sample_live_bytes(attempt, baseline_bytes)
    }
    let baseline_bytes = Cell::new(0);
    assert_eq!(poll_to_completion(measure_growth(&baseline_bytes)), Some(0));
    let retry = Retry::new(Policy::new().unlimited_retries().backoff(Duration::ZERO));
    assert_eq!(
        retry.run_with_report(|attempt| sample_live_bytes(attempt, &baseline_bytes)).0,
        Some(0)
    );
}

#[test]
fn memory_is_constant_over_million_resets() {
    #[retry_with_backoff(
        retries = 1,
        backoff = 0,
        retry_for = "1h",
        total_retries = 2_000_000,
        progress = *offset,
    )]
    fn measure_growth(offset: &mut u32, baseline_bytes: &Cell<isize>) -> Option<isize> {
        *offset += 1;
        if *offset == 2 {
            baseline_bytes.set(LIVE_BYTES.get());
        }
        (*offset == 1_000_001).then(|| LIVE_BYTES.get() - baseline_bytes.get())
    }
    assert_eq!(measure_growth(&mut 0, &Cell::new(0)), Some(0));

    let policy = Policy::new().retries(1).reset_after(Duration::ZERO);
    let (mut backoff, baseline_bytes) = (policy.start(), LIVE_BYTES.get());
    assert!((0..1_000_000).all(|_| backoff.next_wait(true).is_ok()));
    assert_eq!(LIVE_BYTES.get(), baseline_bytes);
}

#[test]
fn nested_limits_use_linear_memory() {
    #[retry_with_backoff(total_retries = 5)]
    fn recurse(depth: u32) -> Option<(isize, Scope)> {
        match depth {
            0 => Some((LIVE_BYTES.get(), Scope::current())),
            _ => Scope::new().policy(|policy| policy).run(|| recurse(depth - 1)),
        }
    }
    let thread = std::thread::Builder::new().stack_size(64 << 20).spawn(|| recurse(2_000));
    let (live_bytes, scope) = thread.unwrap().join().unwrap().unwrap();
    assert!(live_bytes < 2_000 * 1_000, "{live_bytes}");
    // Dropping the scope's list of 2,000 contexts must not overflow a small stack.
    std::thread::Builder::new().stack_size(64 << 10).spawn(|| drop(scope)).unwrap().join().unwrap();
}

#[test]
fn allocations_in_scope_are_linear_in_call_count() {
    #[retry_with_backoff(backoff = 0, attempt = attempt)]
    async fn fail_once() -> Option<()> {
        (attempt.number() == 2).then_some(())
    }
    let [small_batch_allocations, large_batch_allocations] = [3_200, 32_000].map(|call_count| {
        let batch = futures::future::join_all((0..call_count).map(|_| fail_once()));
        let scoped = Scope::new().policy(|policy| policy.total_retries(1)).run_async(batch);
        measure_cost(|| Some(poll_to_completion(scoped).into_iter().flatten().count() / call_count))
            .0
    });
    assert!(
        large_batch_allocations <= 11 * small_batch_allocations,
        "{small_batch_allocations} allocations, then {large_batch_allocations}"
    );
}

/// The table holds the hosts of the last two minutes at most, which is 20,000 at this rate.
#[cfg(all(feature = "reqwest-middleware", feature = "tokio"))]
#[tokio::test(start_paused = true)]
async fn per_host_memory_is_constant_over_million_hosts() {
    use std::sync::Arc;

    use futures::future::BoxFuture;
    use reqwest::ResponseBuilderExt;
    use retry_with_backoff::{CircuitBreaker, PerHostMiddleware, RetryMiddleware};

    const HOSTS_PER_MINUTE: u32 = 10_000;
    fn respond_ok<'a>(
        request: reqwest::Request,
        _: &'a mut http::Extensions,
        _: reqwest_middleware::Next<'a>,
    ) -> BoxFuture<'a, reqwest_middleware::Result<reqwest::Response>> {
        // Without a URL, reqwest would parse a placeholder for each response.
        let response = http::Response::builder().url(request.url().clone()).body("");
        Box::pin(async { Ok(response.unwrap().into()) })
    }
    let per_host = PerHostMiddleware::new(|_| {
        RetryMiddleware::new(Policy::new())
            .throttle(Arc::new(Throttle::new()))
            .circuit_breaker(Arc::new(CircuitBreaker::new(5, Duration::from_secs(10))))
    });
    let client = reqwest_middleware::ClientBuilder::new(reqwest::Client::new());
    let client = client.with(per_host).with(respond_ok).build();
    let (mut url, baseline_bytes) =
        (reqwest::Url::parse("http://localhost/").unwrap(), LIVE_BYTES.get());
    let mut send_to_host = async |index: u32| {
        url.set_ip_host(std::net::Ipv4Addr::from_bits(127 << 24 | index).into()).unwrap();
        client.execute(reqwest::Request::new(http::Method::GET, url.clone())).await.unwrap();
        LIVE_BYTES.get() - baseline_bytes
    };
    let mut early_peak_bytes = 0;
    for index in 0..1_000_000 {
        let live_bytes = send_to_host(index).await;
        if index < 5 * HOSTS_PER_MINUTE {
            early_peak_bytes = early_peak_bytes.max(live_bytes);
        }
        assert!(live_bytes <= early_peak_bytes * 11 / 10, "{live_bytes} bytes at host {index}");
        if index % (HOSTS_PER_MINUTE / 10) == 0 {
            tokio::time::advance(Duration::from_secs(6)).await;
        }
    }
    // After an idle period, the next request releases the entries and the table's capacity.
    tokio::time::advance(Duration::from_mins(1)).await;
    let live_bytes = send_to_host(0).await;
    assert!(live_bytes < 10_000, "{live_bytes}");
}
