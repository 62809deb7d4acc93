//! The subjects of the `calls` benchmark.

mod classifier;
mod features;
mod layer;
mod limits;
pub mod middleware;
mod permit;

use std::cell::Cell;
use std::hint::black_box;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use retry_with_backoff::Throttle;

pub use self::classifier::CLASSIFIER_GROUP;
use crate::implementations::is_transient;

/// The number of failed attempts before a retried call succeeds.
pub const FAILURES_PER_CALL: u32 = 6;

thread_local!(static REMAINING_FAILURES: Cell<u32> = const { Cell::new(0) });

#[inline(never)]
fn run_operation() -> Result<u64, u32> {
    let remaining = REMAINING_FAILURES.get();
    REMAINING_FAILURES.set(remaining.saturating_sub(1));
    black_box(if remaining == 0 { Ok(7) } else { Err(remaining) })
}

/// A future that is immediately ready, which `black_box` hides from the optimizer.
struct OpaqueFuture;

impl Future for OpaqueFuture {
    type Output = ();

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        black_box(Poll::Ready(()))
    }
}

/// Holds `N` values of `T` across an await.
async fn hold_across_await<T: Copy + Default, const N: usize>() -> Result<u64, u32> {
    let values = [T::default(); N];
    OpaqueFuture.await;
    black_box(&values);
    run_operation()
}

pub struct Subject {
    pub group: &'static str,
    pub name: &'static str,
    /// Takes the number of calls and the number of failures per call.
    pub run_calls: fn(u32, u32),
    /// Whether the cost of a failure is measured too.
    pub has_failures: bool,
    /// The size of the future with a body of 8 B and of 1 KiB.
    pub future_sizes: Option<[usize; 2]>,
}

impl Subject {
    fn from_first_attempts(
        group: &'static str,
        name: &'static str,
        run_calls: fn(u32, u32),
    ) -> Self {
        Self { group, name, run_calls, has_failures: false, future_sizes: None }
    }
}

fn run_blocking(function: fn() -> Result<u64, u32>, call_count: u32, failure_count: u32) {
    for _ in 0..call_count {
        REMAINING_FAILURES.set(failure_count);
        assert_eq!(black_box(function)(), Ok(7));
    }
}

/// Set `needs_runtime` if the future can be pending even when no attempt fails.
fn run_async<F: Future<Output = Result<u64, u32>>>(
    mut function: impl FnMut() -> F,
    needs_runtime: bool,
    call_count: u32,
    failure_count: u32,
) {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_time().start_paused(true).build().unwrap().block_on(async {
        for _ in 0..call_count {
            REMAINING_FAILURES.set(failure_count);
            let outcome = if needs_runtime || failure_count > 0 {
                Poll::Ready(function().await)
            } else {
                poll_once(&mut function)
            };
            assert_eq!(outcome, Poll::Ready(Ok(7)));
        }
    });
}

/// Creates, polls and drops a future, with the same overhead for every subject. Like an executor, it polls through
/// `dyn Future`, so that the future's state is stored in memory.
#[inline(never)]
fn poll_once<F: Future>(function: &mut impl FnMut() -> F) -> Poll<F::Output> {
    let future: Pin<&mut dyn Future<Output = _>> = pin!(function());
    black_box(future).poll(&mut Context::from_waker(Waker::noop()))
}

/// Makes first attempts in a runtime with the real clock.
fn poll_first_attempts<F: Future<Output = Result<u64, u32>>>(
    mut function: impl FnMut() -> F,
    call_count: u32,
) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let _guard = runtime.enter();
    for _ in 0..call_count {
        assert_eq!(poll_once(&mut function), Poll::Ready(Ok(7)));
    }
}

define_function!(create_backon_builder);

static THROTTLE: Throttle = Throttle::new();

macro_rules! create_subject {
    (blocking $name:ident) => {{
        define_function!(blocking $name, call_with_backoff, 1, run_operation());
        define_function!(blocking $name, call_without_backoff, 0, run_operation());
        Subject {
            group: "blocking",
            name: stringify!($name),
            run_calls: |call_count, failure_count| {
                let function = if failure_count == 0 { call_with_backoff } else { call_without_backoff };
                run_blocking(function, call_count, failure_count)
            },
            has_failures: true,
            future_sizes: None,
        }
    }};
    (threads $name:ident) => {
        Subject {
            group: "16 threads",
            run_calls: |call_count, failure_count| std::thread::scope(|scope| {
                for _ in 0..16 {
                    scope.spawn(move || (create_subject!(blocking $name).run_calls)(call_count / 16, failure_count));
                }
            }),
            ..create_subject!(blocking $name)
        }
    };
    (async $name:ident) => {{
        define_function!(async $name, call_small_body, 1, hold_across_await::<u8, 8>());
        define_function!(async $name, call_large_body, 1, hold_across_await::<u64, 128>());
        Subject {
            group: "async",
            name: stringify!($name),
            run_calls: |call_count, failure_count| run_async(call_small_body, false, call_count, failure_count),
            has_failures: true,
            future_sizes: Some([size_of_val(&call_small_body()), size_of_val(&call_large_body())]),
        }
    }};
}

/// `baseline` must be first in each group. It does not retry, and its cost is subtracted from the others.
pub fn list_subjects() -> Vec<Subject> {
    let functions = [
        create_subject!(blocking baseline),
        create_subject!(blocking manual_loop),
        create_subject!(blocking attribute_without_when),
        create_subject!(blocking attribute),
        create_subject!(blocking attribute_with_throttle),
        create_subject!(blocking closure),
        create_subject!(blocking backon),
        create_subject!(threads baseline),
        create_subject!(threads attribute),
        create_subject!(threads attribute_with_throttle),
        create_subject!(async baseline),
        create_subject!(async manual_loop),
        create_subject!(async attribute_without_when),
        create_subject!(async attribute),
        create_subject!(async attribute_with_throttle),
        create_subject!(async closure),
        create_subject!(async backon),
        create_subject!(async tokio_retry),
    ];
    // Once Tokio's clock has been paused, every read of it takes a lock, so `permit` runs first.
    permit::list_subjects()
        .into_iter()
        .chain(functions)
        .chain(limits::list_subjects())
        .chain(layer::list_subjects())
        .chain(middleware::list_subjects())
        .chain(features::list_subjects())
        .chain(classifier::list_subjects())
        .collect()
}
