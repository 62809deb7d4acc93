//! Test utilities: a virtual clock, and simulation of a lost response.
//!
//! On the virtual clock, delays take no real time and are returned for inspection, and deadlines use virtual time. A
//! recording has the same extent as a [`Scope`](crate::Scope), so parallel tests are isolated from each other.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::context::{RetryContext, Scoped};
use crate::time::VirtualClock;

/// Runs `operation` on a virtual clock, and returns its result and the recorded delays.
///
/// ```
/// # use retry_with_backoff::{retry_with_backoff, testing};
/// let (result, delays) = testing::record(|| retry_with_backoff(|| Err::<(), _>("down")));
/// assert_eq!((result, delays.len()), (Err("down"), 5));
/// ```
pub fn record<T>(operation: impl FnOnce() -> T) -> (T, Vec<Duration>) {
    record_blocking(None, operation)
}

/// Like [`record`], with deterministic jitter derived from `seed`. The sequence may change between releases.
///
/// ```
/// # use retry_with_backoff::{retry_with_backoff, testing};
/// let run_seeded = || testing::record_seeded(7, || retry_with_backoff(|| None::<()>));
/// assert_eq!(run_seeded(), run_seeded());
/// ```
pub fn record_seeded<T>(seed: u64, operation: impl FnOnce() -> T) -> (T, Vec<Duration>) {
    record_blocking(Some(seed), operation)
}

/// Like [`record`], for a future. Concurrent delays overlap in virtual time.
///
/// ```
/// # use retry_with_backoff::{Policy, testing};
/// # use futures::executor::block_on;
/// let (_, delays) = block_on(testing::record_async(Policy::new().run_async(async || None::<()>)));
/// assert_eq!(delays.len(), 5);
/// ```
pub fn record_async<F: Future>(future: F) -> impl Future<Output = (F::Output, Vec<Duration>)> {
    Scoped::new(Map { future, map_output: attach_delays }, || create_recording_context(None))
}

/// Like [`record_seeded`], for a future.
///
/// ```
/// # use retry_with_backoff::{Policy, testing};
/// # use futures::executor::block_on;
/// let run_seeded = || testing::record_async_seeded(7, Policy::new().run_async(async || None::<()>));
/// assert_eq!(block_on(run_seeded()), block_on(run_seeded()));
/// ```
pub fn record_async_seeded<F: Future>(
    seed: u64,
    future: F,
) -> impl Future<Output = (F::Output, Vec<Duration>)> {
    Scoped::new(Map { future, map_output: attach_delays }, move || {
        create_recording_context(Some(seed))
    })
}

/// Advances the virtual clock by `duration`, to simulate a slow attempt.
///
/// # Panics
/// Panics if called outside a recording.
///
/// ```
/// # use retry_with_backoff::{Policy, testing};
/// # use std::time::Duration;
/// let (_, delays) = testing::record(|| Policy::new().deadline(Duration::from_secs(60)).run(|| {
///     testing::advance(Duration::from_secs(61));
///     None::<()>
/// }));
/// assert_eq!(delays, []);
/// ```
#[track_caller]
pub fn advance(duration: Duration) {
    expect_clock("advance").advance(duration);
}

/// Returns the virtual time since the recording started, for mocks whose behaviour depends on time.
///
/// # Panics
/// Panics if called outside a recording.
///
/// ```
/// # use retry_with_backoff::{Jitter, Policy, testing};
/// // This server fails every request for the first ten seconds.
/// let mock_server = || Some(testing::elapsed().as_secs()).filter(|seconds| *seconds >= 10);
/// let (response, _) = testing::record(|| Policy::new().jitter(Jitter::None).run(mock_server));
/// assert_eq!(response, Some(1 + 2 + 4 + 8));
/// ```
#[must_use]
#[track_caller]
pub fn elapsed() -> Duration {
    expect_clock("elapsed").elapsed()
}

#[track_caller]
fn expect_clock(function_name: &str) -> Arc<VirtualClock> {
    let Some(clock) = RetryContext::current().instrumentation().clock.clone() else {
        panic!(
            "`testing::{function_name}` needs the virtual clock, so call it inside `testing::record` or \
            `testing::record_async`. In a spawned task or thread, capture `Scope::current()` before \
            spawning and run the code in that scope"
        )
    };
    clock
}

/// Tests whether `operation` is idempotent, by simulating a lost response.
///
/// Each retried call inside `operation` discards its first success and immediately makes one more attempt, with this
/// mode disabled. The replay runs no hook and counts against no limit. A call that would never be retried in
/// production, such as one with `retries = 0`, is not replayed.
///
/// # Panics
/// Panics if `operation` made no retried call on this thread, since the test would then be vacuous.
///
/// ```
/// # use retry_with_backoff::{retry_with_backoff, testing};
/// #[retry_with_backoff]
/// fn charge(charges: &mut Vec<u32>) -> Option<()> {
///     charges.push(7);
///     Some(())
/// }
/// let mut charges = Vec::new();
/// testing::twice(|| charge(&mut charges));
/// assert_eq!(charges, [7, 7]); // It needs an idempotency key.
/// ```
#[track_caller]
pub fn twice<T>(operation: impl FnOnce() -> T) -> T {
    let _guard = create_replay_context().enter();
    assert_retried_call(operation())
}

/// Like [`twice`], for a future.
///
/// ```
/// # use retry_with_backoff::{Policy, testing};
/// let mut request_count = 0;
/// let call = Policy::new().run_async_mut(&mut request_count, async |request_count| Some(*request_count += 1));
/// futures::executor::block_on(testing::twice_async(call));
/// assert_eq!(request_count, 2);
/// ```
pub fn twice_async<F: Future>(future: F) -> impl Future<Output = F::Output> {
    Scoped::new(Map { future, map_output: assert_retried_call }, create_replay_context)
}

fn create_replay_context() -> RetryContext {
    RetryContext::current()
        .with_instrumentation(|instrumentation| instrumentation.replay = Some(Arc::default()))
}

#[track_caller]
fn assert_retried_call<T>(output: T) -> T {
    let context = RetryContext::current();
    let replay = context.instrumentation().replay.as_deref();
    assert!(
        replay.is_some_and(|has_seen_call| has_seen_call.load(Relaxed)),
        "`testing::twice` observed no retried call, so it tested nothing. For a future, await \
        `testing::twice_async(future)`. For a spawned task or thread, capture `Scope::current()` before \
        spawning and run the code in that scope"
    );
    output
}

fn record_blocking<T>(seed: Option<u64>, operation: impl FnOnce() -> T) -> (T, Vec<Duration>) {
    let _guard = create_recording_context(seed).enter();
    attach_delays(operation())
}

fn create_recording_context(seed: Option<u64>) -> RetryContext {
    let parent = RetryContext::current();
    let clock = VirtualClock::new(parent.now(), seed);
    parent.with_instrumentation(|instrumentation| instrumentation.clock = Some(clock))
}

fn attach_delays<T>(output: T) -> (T, Vec<Duration>) {
    let delays =
        RetryContext::current().instrumentation().clock.as_deref().map(VirtualClock::take_delays);
    (output, delays.unwrap_or_default())
}

pin_project_lite::pin_project! {
    /// Applies `map_output` to the output of `future`. An async block would store `future` twice.
    struct Map<F, G> {
        #[pin]
        future: F,
        map_output: G,
    }
}

impl<F: Future, T, G: Fn(F::Output) -> T> Future for Map<F, G> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let this = self.project();
        this.future.poll(cx).map(this.map_output)
    }
}
