//! Subjects that retry a tower service.

use std::cell::RefCell;
use std::task::{Context, Waker};
use std::time::Duration;

use retry_with_backoff::{Policy, Retry};
use tower::retry::backoff::{Backoff, ExponentialBackoff, ExponentialBackoffMaker, MakeBackoff};
use tower::util::rng::{HasherRng, Rng};
use tower::{Layer, Service};

use super::{Subject, hold_across_await, is_transient, run_async};

/// Tower clones its RNG for each request, so without shared state every request would sample the same delays. Their
/// cost in Tokio's timer would then vary by about 14% between runs.
#[derive(Clone)]
struct SharedRng;

impl Rng for SharedRng {
    fn next_u64(&mut self) -> u64 {
        thread_local!(static RNG: RefCell<HasherRng> = RefCell::default());
        RNG.with_borrow_mut(HasherRng::next_u64)
    }
}

#[derive(Clone)]
struct TowerPolicy {
    remaining_retries: u32,
    backoff: ExponentialBackoff<SharedRng>,
}

impl tower::retry::Policy<u64, u64, u32> for TowerPolicy {
    type Future = tokio::time::Sleep;

    fn retry(&mut self, _: &mut u64, outcome: &mut Result<u64, u32>) -> Option<Self::Future> {
        if !outcome.as_ref().is_err_and(is_transient) {
            return None;
        }
        self.remaining_retries = self.remaining_retries.checked_sub(1)?;
        Some(self.backoff.next_backoff())
    }

    fn clone_request(&mut self, request: &u64) -> Option<u64> {
        Some(*request)
    }
}

pub(super) fn create_inner_service() -> impl Service<u64, Response = u64, Error = u32> + Clone {
    tower::service_fn(|_| hold_across_await::<u8, 8>())
}

fn run_calls(
    mut service: impl Service<u64, Response = u64, Error = u32>,
    call_count: u32,
    failure_count: u32,
) {
    let call_service = || {
        assert!(service.poll_ready(&mut Context::from_waker(Waker::noop())).is_ready());
        service.call(1)
    };
    run_async(call_service, false, call_count, failure_count);
}

pub fn list_subjects() -> [Subject; 3] {
    let create_subject = |name, run_calls| Subject {
        group: "layer",
        name,
        run_calls,
        has_failures: true,
        future_sizes: None,
    };
    [
        create_subject("baseline", |call_count, failure_count| {
            run_calls(create_inner_service(), call_count, failure_count)
        }),
        create_subject("retry_with_backoff", |call_count, failure_count| {
            run_calls(
                Retry::new(Policy::new().retries(6))
                    .when(is_transient)
                    .layer()
                    .layer(create_inner_service()),
                call_count,
                failure_count,
            );
        }),
        create_subject("tower_retry", |call_count, failure_count| {
            let (min_delay, max_delay) = (Duration::from_secs(1), Duration::from_secs(64));
            let backoff = ExponentialBackoffMaker::new(min_delay, max_delay, 1.0, SharedRng)
                .unwrap()
                .make_backoff();
            run_calls(
                tower::retry::Retry::new(
                    TowerPolicy { remaining_retries: 6, backoff },
                    create_inner_service(),
                ),
                call_count,
                failure_count,
            );
        }),
    ]
}
