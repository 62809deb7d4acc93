//! Runs a job on Tokio's paused clock.

use std::cell::RefCell;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use retry_with_backoff::{Decision, NotSent, Throttle, retry_with_backoff};
use tokio::time::{Instant, sleep, timeout};

use crate::job::{Job, TimeLimit};
use crate::service::{Hint, LimiterState, Request};

#[derive(Clone, Copy, Debug, Default)]
pub struct Metrics {
    /// Excludes permanently throttled requests.
    pub failed_calls: usize,
    pub throttling_errors: usize,
    /// The time of the last success.
    pub completion_seconds: f64,
}

impl Job {
    /// Runs the job with the default policy.
    pub fn run(&self, has_throttle: bool) -> Metrics {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.enable_time().start_paused(true).build().unwrap().block_on(async {
            let runner = Runner {
                job: self,
                start: Instant::now(),
                limiter: RefCell::default(),
                rng: Xoshiro256PlusPlus::seed_from_u64(self.seed).into(),
                metrics: RefCell::default(),
            };
            let throttles: Vec<_> = (0..self.process_count).map(|_| Throttle::new()).collect();
            let requests = RefCell::new(self.generate_requests().enumerate());
            let run_worker = async |throttle| {
                while let Some((index, request)) = { requests.borrow_mut().next() } {
                    runner.run_call(index, request, has_throttle.then_some(throttle)).await;
                }
            };
            let worker_count =
                if self.load_factor.is_some() { self.call_count } else { self.worker_count };
            FuturesUnordered::from_iter(
                throttles.iter().cycle().take(worker_count).map(run_worker),
            )
            .count()
            .await;
            runner.metrics.take()
        })
    }
}

struct Runner<'a> {
    job: &'a Job,
    start: Instant,
    limiter: RefCell<LimiterState>,
    rng: RefCell<Xoshiro256PlusPlus>,
    metrics: RefCell<Metrics>,
}

/// The `Decision` that `when` returns for an error. It is a newtype so that it can implement `From<NotSent>`.
struct Failure(Decision);

impl From<NotSent> for Failure {
    fn from(_: NotSent) -> Self {
        Self(Decision::Stop)
    }
}

impl Runner<'_> {
    async fn run_call(&self, index: usize, request: Request, throttle: Option<&Throttle>) {
        let Job { load_factor, burst_size, service, time_limit, .. } = self.job;
        if let Some(load_factor) = load_factor {
            let burst_start = index - index % burst_size;
            sleep(Duration::from_secs_f64(burst_start as f64 / (load_factor * service.rate))).await;
        }
        let has_succeeded = match *time_limit {
            None => self.send_request(request, throttle, None).await.is_ok(),
            Some(TimeLimit::Deadline(seconds)) => {
                let deadline = Duration::from_secs_f64(seconds);
                self.send_request(request, throttle, Some(deadline)).await.is_ok()
            }
            Some(TimeLimit::ExternalTimeout(seconds)) => {
                let call = self.send_request(request, throttle, None);
                matches!(timeout(Duration::from_secs_f64(seconds), call).await, Ok(Ok(())))
            }
        };
        let mut metrics = self.metrics.borrow_mut();
        if has_succeeded {
            metrics.completion_seconds = self.start.elapsed().as_secs_f64();
        } else if !request.is_permanently_throttled {
            metrics.failed_calls += 1;
        }
    }

    /// Samples jitter from the job's RNG, so that the seed determines the metrics.
    #[retry_with_backoff(
        when = |failure| failure.0, throttle = throttle, deadline = deadline, jitter = none,
        delay = |event| event.wait + self.sample_jitter(event.hint),
    )]
    async fn send_request(
        &self,
        request: Request,
        throttle: Option<&Throttle>,
        deadline: Option<Duration>,
    ) -> Result<(), Failure> {
        let one_way_seconds = self.job.rtt_seconds / 2.0;
        sleep(Duration::from_secs_f64(one_way_seconds)).await;
        let response = self.handle_request(request);
        let processing_seconds = if response.is_ok() { request.processing_seconds } else { 0.0 };
        sleep(Duration::from_secs_f64(one_way_seconds + processing_seconds)).await;
        response.map_err(Failure)
    }

    /// Samples the same range as the default jitter.
    fn sample_jitter(&self, hint: Option<Duration>) -> Duration {
        let max_jitter = Duration::from_secs(1).max(hint.unwrap_or_default() / 10);
        max_jitter.mul_f64(self.rng.borrow_mut().random())
    }

    fn handle_request(&self, request: Request) -> Result<(), Decision> {
        let service = &self.job.service;
        let now = self.start.elapsed().as_secs_f64();
        let is_spurious_error = self.rng.borrow_mut().random_bool(service.error_ratio_at(now));
        let result = if is_spurious_error || request.is_permanently_throttled {
            Err(1.0)
        } else {
            self.limiter.borrow_mut().try_accept(service, request, now)
        };
        let Err(delay) = result else { return Ok(()) };
        self.metrics.borrow_mut().throttling_errors += 1;
        Err(match service.hint {
            Hint::None => Decision::Throttled,
            Hint::Accurate => Decision::RetryAfter(Duration::from_secs_f64(delay.ceil())),
            Hint::Fixed(seconds) => Decision::RetryAfter(Duration::from_secs_f64(seconds)),
        })
    }
}
