//! Runs concurrent workers against a rate-limited service, first with backoff alone and then with a throttle.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures::future::join_all;
use retry_with_backoff::{Decision, NotSent, Throttle, retry_with_backoff};

const WORKER_COUNT: usize = 200;
const CALLS_PER_WORKER: usize = 4;
const REQUESTS_PER_SECOND: f64 = 200.0;
const BUCKET_CAPACITY: f64 = 20.0;

enum Error {
    TooManyRequests,
    NotSent,
}

/// A throttle fails a call with `NotSent` if its deadline expires or it is cancelled while it waits for a permit.
impl From<NotSent> for Error {
    fn from(_: NotSent) -> Self {
        Self::NotSent
    }
}

/// A mock service with a token bucket rate limiter.
struct Service {
    tokens: f64,
    refilled_at: Instant,
    throttling_errors: u32,
}

impl Service {
    fn handle_request(&mut self) -> Result<(), Error> {
        let elapsed = std::mem::replace(&mut self.refilled_at, Instant::now()).elapsed();
        self.tokens =
            (self.tokens + elapsed.as_secs_f64() * REQUESTS_PER_SECOND).min(BUCKET_CAPACITY);
        if self.tokens < 1.0 {
            self.throttling_errors += 1;
            return Err(Error::TooManyRequests);
        }
        self.tokens -= 1.0;
        Ok(())
    }
}

#[retry_with_backoff(backoff = "20ms", when = |_| Decision::Throttled, throttle = throttle)]
async fn send_request(service: &Mutex<Service>, throttle: Option<&Throttle>) -> Result<(), Error> {
    let response = service.lock().unwrap().handle_request();
    tokio::time::sleep(Duration::from_millis(10)).await;
    response
}

/// Returns the number of failed calls.
async fn run_job(name: &str, throttle: Option<&Throttle>) -> usize {
    let start = Instant::now();
    let service =
        Mutex::new(Service { tokens: BUCKET_CAPACITY, refilled_at: start, throttling_errors: 0 });
    let run_worker = async || {
        let mut failed_calls = 0;
        for _ in 0..CALLS_PER_WORKER {
            failed_calls += usize::from(send_request(&service, throttle).await.is_err());
        }
        failed_calls
    };
    let failed_calls = join_all((0..WORKER_COUNT).map(|_| run_worker())).await.iter().sum();
    let throttling_errors = service.lock().unwrap().throttling_errors;
    println!(
        "{name}: {failed_calls} failed calls, {throttling_errors} throttling errors, {:.1?}",
        start.elapsed()
    );
    failed_calls
}

#[tokio::main]
async fn main() {
    let call_count = WORKER_COUNT * CALLS_PER_WORKER;
    println!(
        "{WORKER_COUNT} workers make {call_count} calls to a service that allows {REQUESTS_PER_SECOND} per second."
    );
    let failed_without_throttle = run_job("Backoff alone", None).await;
    let failed_with_throttle = run_job("With a throttle", Some(&Throttle::new())).await;
    assert!(failed_with_throttle < failed_without_throttle);
}
