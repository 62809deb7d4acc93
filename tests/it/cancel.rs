//! Cancellation interrupts the delay, prevents further attempts and returns the last error.

use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

use retry_with_backoff::{Cancel, Policy, Retry, StopReason, retry_with_backoff};
use tokio_util::sync::CancellationToken;

use crate::support::*;

const HOURLY_BACKOFF: Policy = NO_JITTER.backoff(Duration::from_hours(1));

#[derive(Default)]
struct Worker {
    shutdown: Arc<Cancel>,
    calls: CallCounter,
    retries: u32,
    reason: Option<(u32, StopReason)>,
}

macro_rules! define_method {
    ($name:ident $($asyncness:ident)?) => {
        #[retry_with_backoff(
            policy = policy,
            cancel = &self.shutdown,
            on_retry = |_| { self.retries += 1; before_delay() },
            on_give_up = |event| self.reason = Some((event.attempt, event.reason)),
        )]
        $($asyncness)? fn $name(&mut self, policy: Policy, before_delay: &dyn Fn()) -> Result<u32, u32> {
            self.calls.fail()
        }
    };
}

macro_rules! build_retry {
    ($worker:ident, $policy:ident, $before_delay:ident) => {
        Retry::new($policy)
            .cancel(&*$worker.shutdown)
            .on_retry(|_| {
                $worker.retries += 1;
                $before_delay()
            })
            .on_give_up(|event| $worker.reason = Some((event.attempt, event.reason)))
    };
}

impl Worker {
    define_method!(run_blocking);
    define_method!(run_async async);
}

type WorkerFn = fn(&mut Worker, Policy, &dyn Fn()) -> Result<u32, u32>;

const WORKER_FNS: [WorkerFn; 4] = [
    Worker::run_blocking,
    |worker, policy, hook| block_on(worker.run_async(policy, hook)),
    |worker, policy, hook| build_retry!(worker, policy, hook).run(|| worker.calls.fail()),
    |worker, policy, hook| {
        block_on(build_retry!(worker, policy, hook).run_async(async || worker.calls.fail()))
    },
];

/// Cancels the call once `delay` has elapsed after `on_retry`, and asserts that the call returns.
fn assert_cancel_interrupts_delay(run_worker: WorkerFn, policy: Policy, delay: Duration) {
    let mut worker = Worker::default();
    let (shutdown, barrier) = (Arc::clone(&worker.shutdown), Arc::new(Barrier::new(2)));
    let (sender, receiver) = mpsc::channel();
    let worker_barrier = Arc::clone(&barrier);
    std::thread::spawn(move || {
        let result = run_worker(&mut worker, policy, &|| {
            worker_barrier.wait();
        });
        sender.send((result, worker.reason))
    });
    barrier.wait();
    std::thread::sleep(delay);
    shutdown.cancel();
    assert_eq!(receiver.recv_timeout(secs(60)), Ok((Err(1), Some((1, StopReason::Cancelled)))));
}

#[test]
fn cancel_interrupts_long_delay() {
    for run_worker in WORKER_FNS {
        assert_cancel_interrupts_delay(run_worker, HOURLY_BACKOFF, ms(20));
        assert_cancel_interrupts_delay(run_worker, NO_JITTER.backoff(Duration::MAX), ms(20));
    }
}

#[test]
fn cancel_racing_with_delay_start_is_not_lost() {
    for run_worker in WORKER_FNS {
        for _ in 0..500 {
            assert_cancel_interrupts_delay(run_worker, HOURLY_BACKOFF, Duration::ZERO);
        }
    }
}

#[test]
fn prior_cancel_allows_one_attempt_and_skips_on_retry() {
    for run_worker in WORKER_FNS {
        let mut worker = Worker::default();
        worker.shutdown.cancel();
        assert_eq!(run_worker(&mut worker, HOURLY_BACKOFF, &|| ()), Err(1));
        assert_eq!((worker.retries, worker.reason), (0, Some((1, StopReason::Cancelled))));
    }
}

#[test]
fn cancel_stops_zero_delay_loop() {
    for run_worker in WORKER_FNS {
        let mut worker = Worker::default();
        let shutdown = Arc::clone(&worker.shutdown);
        assert_eq!(
            run_worker(&mut worker, NO_JITTER.backoff(ms(0)), &|| shutdown.cancel()),
            Err(1)
        );
    }
}

#[test]
fn delays_complete_without_cancel() {
    for run_worker in WORKER_FNS {
        let start = std::time::Instant::now();
        assert_eq!(
            run_worker(&mut Worker::default(), NO_JITTER.retries(2).backoff(ms(2)), &|| ()),
            Err(3)
        );
        assert!(start.elapsed() >= ms(6));
    }
}

#[test]
fn cancel_skips_custom_sleep_and_sets_stop_reason() {
    let (shutdown, mut sleep_count) = (Cancel::new(), 0);
    let (_, report) = Retry::new(NO_JITTER)
        .cancel(&shutdown)
        .sleep(|_| sleep_count += 1)
        .on_retry(|event| {
            if event.attempt == 2 {
                shutdown.cancel()
            }
        })
        .run_with_report(|_| None::<()>);
    assert_eq!(
        (sleep_count, report.attempts, report.waited, report.reason),
        (1, 2, secs(1), StopReason::Cancelled)
    );
}

#[tokio::test]
async fn any_future_cancels_async_call() {
    #[retry_with_backoff(policy = HOURLY_BACKOFF, cancel = token.cancelled())]
    async fn fail_with_token(token: CancellationToken) -> Result<(), bool> {
        Err(token.is_cancelled())
    }
    let token = CancellationToken::new();
    let task = tokio::spawn(fail_with_token(token.clone()));
    tokio::task::yield_now().await;
    token.cancel();
    assert_eq!(task.await.unwrap(), Err(false));
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn cancel_future_is_created_once_per_call() {
    #[retry_with_backoff(
        retries = 99,
        schedule = constant,
        jitter = none,
        cancel = tokio::time::sleep(ms(3500)),
    )]
    async fn poll_status(calls: &CallCounter) -> Result<u32, u32> {
        calls.fail()
    }
    assert_eq!(poll_status(&CallCounter::default()).await, Err(4));
}

#[test]
fn signal_during_first_attempt_cancels_call() {
    #[retry_with_backoff(cancel = notify.notified())]
    async fn notify_and_fail(
        notify: Arc<tokio::sync::Notify>,
    ) -> Result<(), Arc<tokio::sync::Notify>> {
        notify.notify_waiters();
        Err(notify)
    }
    assert_eq!(count_retries_async(notify_and_fail(Arc::default())).1, 0);

    let notify = tokio::sync::Notify::new();
    let attempt = async || {
        notify.notify_waiters();
        None::<()>
    };
    assert_eq!(
        count_retries_async(Retry::new(NO_JITTER).cancel(notify.notified()).run_async(attempt)).1,
        0
    );
}

#[test]
fn completed_cancel_future_is_not_polled_again() {
    #[retry_with_backoff(cancel = async {})]
    async fn send_request(calls: &CallCounter) -> Result<u32, u32> {
        calls.fail()
    }
    assert_eq!(block_on(send_request(&CallCounter::default())), Err(1));
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn cancel_future_is_created_once_with_mut_self() {
    struct Poller {
        timeout: Duration,
        names: Vec<String>,
        stop: tokio::sync::oneshot::Receiver<()>,
    }
    impl Poller {
        #[retry_with_backoff(
            policy = NO_JITTER.unlimited_retries(),
            cancel = tokio::time::sleep(self.timeout),
        )]
        async fn poll_until_timeout(&mut self, name: String) -> Option<()> {
            self.names.push(name);
            None
        }

        #[retry_with_backoff(policy = HOURLY_BACKOFF, cancel = &mut self.stop)]
        async fn poll_until_stopped(&mut self, name: String) -> Option<()> {
            self.names.push(name);
            None
        }
    }
    let (sender, stop) = tokio::sync::oneshot::channel();
    let mut poller = Poller { timeout: secs(4), names: Vec::new(), stop };
    poller.poll_until_timeout("a".to_owned()).await;
    tokio::join!(poller.poll_until_stopped("b".to_owned()), async { drop(sender) });
    assert_eq!(poller.names.concat(), "aaab");
}

#[tokio::test]
async fn signal_is_polled_only_before_retry() {
    #[retry_with_backoff(
        retries = retries,
        when = |is_transient| *is_transient,
        cancel = receiver.recv(),
    )]
    async fn send_request(
        retries: u32,
        response: Result<(), bool>,
        receiver: &mut tokio::sync::mpsc::Receiver<()>,
    ) -> Result<(), bool> {
        response
    }
    for (retries, response, is_unconsumed) in
        [(5, Ok(()), true), (5, Err(false), true), (0, Err(true), true), (5, Err(true), false)]
    {
        for api in ["attribute", "closure"] {
            let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
            sender.send(()).await.unwrap();
            let retry =
                Retry::new(HOURLY_BACKOFF.retries(retries)).when(|is_transient| *is_transient);
            let outcome = match api {
                "attribute" => send_request(retries, response, &mut receiver).await,
                _ => retry.cancel(receiver.recv()).run_async(async || response).await,
            };
            assert_eq!((outcome, receiver.try_recv().is_ok()), (response, is_unconsumed), "{api}");
        }
    }
}
