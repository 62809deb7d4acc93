//! Real timers, different executors and `Send` futures.

use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use futures::FutureExt;
use retry_with_backoff::{Budget, Decision, Policy, Retry, retry_with_backoff};

use crate::support::*;

const SHORT_BACKOFF: Policy = NO_JITTER.backoff(ms(2));

#[derive(Default)]
struct Client {
    calls: CallCounter,
    bodies: Vec<String>,
}

impl Client {
    async fn get(&self, _: &str) -> Result<u32, u32> {
        self.calls.fail_twice()
    }

    async fn put(&mut self, body: &str) -> Result<u32, u32> {
        self.bodies.push(body.to_owned());
        self.calls.fail_twice()
    }

    #[retry_with_backoff(policy = SHORT_BACKOFF)]
    async fn put_with_retry(&mut self, key: &str, body: String) -> Result<u32, u32> {
        self.put(&(body + key)).await
    }
}

/// Runs four calls that borrow `key`. Their delays total 4 × (2 + 4) ms.
async fn run_borrowing_apis(key: &str) -> [Result<u32, u32>; 4] {
    let [mut attribute_client, closure_client, mut mut_client, builder_client] =
        [(); 4].map(|()| Client::default());
    let (budget, token) = (Budget::new(0.1, 10), tokio_util::sync::CancellationToken::new());
    let mut log = Vec::new();
    let retry = Retry::new(SHORT_BACKOFF)
        .when(|_| !key.is_empty())
        .on_retry(|event| log.push(event.attempt))
        .budget(&budget)
        .cancel(token.cancelled());
    [
        attribute_client.put_with_retry(key, String::new()).await,
        SHORT_BACKOFF.run_async(async || closure_client.get(key).await).await,
        SHORT_BACKOFF
            .run_async_mut(&mut mut_client, async |mut_client| mut_client.put(key).await)
            .await,
        retry.run_async(|| builder_client.get(key)).await,
    ]
}

#[tokio::test(flavor = "multi_thread")]
async fn borrowing_calls_can_be_spawned() {
    let key = String::from("key");
    let task = tokio::spawn(async move { run_borrowing_apis(&key).await });
    assert_eq!(task.await.unwrap(), [Ok(3); 4]);
}

#[test]
fn delays_use_real_time_outside_tokio() {
    let start = Instant::now();
    assert_eq!(block_on(run_borrowing_apis("key")), [Ok(3); 4]);
    assert!(start.elapsed() >= ms(24));

    let (start, calls) = (Instant::now(), CallCounter::default());
    assert_eq!(SHORT_BACKOFF.run(|| calls.fail_twice()), Ok(3));
    assert!(start.elapsed() >= ms(6));
}

#[test]
fn deadline_uses_real_clock() {
    let calls = CallCounter::default();
    let slow_attempt = || {
        std::thread::sleep(ms(5));
        calls.fail()
    };
    assert_eq!(SHORT_BACKOFF.deadline(ms(4)).run(slow_attempt), Err(1));
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn delays_and_deadlines_use_paused_tokio_clock() {
    #[retry_with_backoff(backoff = "1h", jitter = none, deadline = "10h")]
    async fn fail_slowly(calls: &CallCounter) -> Result<u32, u32> {
        tokio::time::sleep(Duration::from_hours(2)).await;
        calls.fail()
    }
    let start = tokio::time::Instant::now();
    assert_eq!(fail_slowly(&CallCounter::default()).await, Err(3));
    assert_eq!(start.elapsed().as_secs(), 9 * 3600);
}

#[test]
fn failed_outcome_is_dropped_before_delay() {
    #[retry_with_backoff(retries = 1, sleep = |_| async { assert_eq!(Arc::strong_count(pool), 1) })]
    async fn fail_async(pool: &Arc<()>) -> Result<(), (Arc<()>, Rc<()>)> {
        Err((Arc::clone(pool), Rc::new(())))
    }
    #[retry_with_backoff(sleep = |_| assert_eq!(Arc::strong_count(pool), 1))]
    fn fail_blocking(pool: &Arc<()>) -> Result<(), Arc<()>> {
        Err(Arc::clone(pool))
    }
    let pool = Arc::new(());
    assert!(fail_blocking(&pool).is_err());
    let fail = || Err::<(), _>((Arc::clone(&pool), Rc::new(())));
    let assert_released = |_| assert_eq!(Arc::strong_count(&pool), 1);
    assert!(block_on(require_send(fail_async(&pool))).is_err());
    assert!(Retry::new(NO_JITTER).sleep(assert_released).run(fail).is_err());
    let retry = Retry::new(NO_JITTER).sleep(async |delay| assert_released(delay));
    assert!(block_on(require_send(retry.run_async(async || fail()))).is_err());
}

#[test]
fn zero_delay_yields_once_without_timer() {
    #[retry_with_backoff(retries = 2, backoff = 0)]
    async fn send_request(calls: &CallCounter) -> Result<u32, u32> {
        calls.fail()
    }
    // This runtime has no time driver, so creating a Tokio timer would panic.
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let _guard = runtime.enter();
    let calls = CallCounter::default();
    let mut future = pin!(send_request(&calls));
    let polls = [(); 3].map(|()| {
        (future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready(), calls.count())
    });
    assert_eq!(polls, [(false, 1), (false, 2), (true, 3)]);
}

#[test]
fn drop_during_delay_stops_attempts() {
    let calls = CallCounter::default();
    let policy = NO_JITTER.backoff(Duration::from_hours(1));
    assert_eq!(policy.run_async(async || calls.fail()).now_or_never(), None);
    assert_eq!(calls.count(), 1);
}

fn wait_forever(calls: &CallCounter) -> impl Future<Output = Result<u32, u32>> {
    let policy = Policy::new().backoff(Duration::MAX).max_retry_after(Duration::MAX);
    Retry::new(policy)
        .when(|_| Decision::RetryAfter(Duration::MAX))
        .run_async(async || calls.fail())
}

#[test]
fn thread_timer_supports_max_delay() {
    let calls = CallCounter::default();
    let mut call = pin!(wait_forever(&calls));
    assert_eq!(call.as_mut().now_or_never(), None);
    assert_eq!(block_on(run_borrowing_apis("key")), [Ok(3); 4]);
    assert_eq!((call.now_or_never(), calls.count()), (None, 1));
}

#[tokio::test(start_paused = true)]
async fn tokio_timer_supports_max_delay() {
    let calls = CallCounter::default();
    assert!(tokio::time::timeout(Duration::from_hours(24), wait_forever(&calls)).await.is_err());
    assert_eq!(calls.count(), 1);
}

#[test]
fn blocking_sleep_supports_max_delay() {
    let (sender, receiver) = std::sync::mpsc::channel();
    let retry =
        Retry::new(NO_JITTER.backoff(Duration::MAX)).on_retry(move |_| sender.send(()).unwrap());
    std::thread::spawn(|| retry.run(|| None::<()>));
    receiver.recv().unwrap();
    // A panic would disconnect the channel, and a short delay would send a second message.
    assert_eq!(receiver.recv_timeout(ms(50)), Err(std::sync::mpsc::RecvTimeoutError::Timeout));
}

#[test]
fn reused_argument_need_not_be_sync() {
    #[retry_with_backoff(reuse_args)]
    async fn increment_count(calls: std::cell::Cell<u32>) -> Option<u32> {
        std::future::ready(()).await;
        let previous = calls.replace(calls.get() + 1);
        (previous == 2).then_some(previous)
    }
    assert_eq!(count_retries_async(require_send(increment_count(0.into()))), (Some(2), 2));
}

#[tokio::test]
async fn block_on_works_in_spawn_blocking() {
    let task = tokio::task::spawn_blocking(|| block_on(run_borrowing_apis("key")));
    assert_eq!(task.await.unwrap(), [Ok(3); 4]);
}
