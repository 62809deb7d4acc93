//! `wrap_error` builds an error type that has no `From<NotSent>` and no `From<TimedOut>`.

use std::future::pending;
use std::io;
use std::time::Duration;

use futures::FutureExt;
use retry_with_backoff::{
    Decision, NotSent, Policy, Retry, StopReason, Throttle, TimedOut, retry_with_backoff,
};

use crate::support::*;

#[derive(Debug)]
struct DriverError(io::Error);

type QueryResult = Result<(), DriverError>;

const POLICY: Policy = NO_JITTER.retries(0).deadline(secs(5));

fn create_hourly_throttle() -> Throttle {
    Throttle::at_most(1, Duration::from_hours(1))
}

#[track_caller]
fn assert_timed_out(result: QueryResult) {
    let DriverError(error) = result.unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::TimedOut);
    assert_eq!(error.downcast::<TimedOut>().unwrap(), TimedOut);
}

#[track_caller]
fn assert_not_sent(result: QueryResult) {
    let DriverError(error) = result.unwrap_err();
    assert_eq!(error.downcast::<NotSent>().unwrap().reason(), StopReason::Deadline);
}

struct Database {
    throttle: Throttle,
}

#[retry_with_backoff(wrap_error = DriverError, when = |_| Decision::Retry)]
impl Database {
    #[retry_with_backoff(policy = POLICY, timeout = 1, throttle = &self.throttle)]
    async fn query(&mut self) -> QueryResult {
        pending().await
    }

    #[retry_with_backoff(policy = POLICY, timeout = 1, throttle = &self.throttle)]
    async fn execute(&self, statement: String) -> QueryResult {
        let _statements = [statement];
        pending().await
    }

    #[retry_with_backoff(retries = 0, timeout = 1, fallback = async |_, _| pending().await)]
    async fn query_with_fallback(&self) -> QueryResult {
        Err(DriverError(io::ErrorKind::NotFound.into()))
    }

    #[retry_with_backoff(retries = 0, timeout = 1)]
    async fn find_row(&self) -> Option<()> {
        pending().await
    }

    /// The default `wrap_error` does not apply here, so the error type may differ.
    #[retry_with_backoff(timeout = None)]
    fn ping(&self) -> Result<(), u16> {
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn attribute_wraps_both_errors() {
    let mut database = Database { throttle: create_hourly_throttle() };
    assert_timed_out(require_send(database.query()).await);
    assert_not_sent(database.query().await);

    let database = Database { throttle: create_hourly_throttle() };
    assert_timed_out(require_send(database.execute(String::new())).await);
    assert_not_sent(database.execute(String::new()).await);
    assert_timed_out(database.query_with_fallback().await);
    assert_eq!((database.find_row().await, database.ping()), (None, Ok(())));
}

#[tokio::test(start_paused = true)]
async fn closure_can_capture_arguments() {
    #[retry_with_backoff(
        retries = 0,
        timeout = 1,
        wrap_error = |error| format!("{table}: {error}"),
    )]
    async fn count_rows(table: &str) -> Result<u32, String> {
        pending().await
    }
    #[retry_with_backoff(retries = 0, timeout = 1, wrap_error = move |_| status)]
    fn get_status(status: u16) -> impl Future<Output = Result<(), u16>> {
        async { pending().await }
    }
    assert_eq!(count_rows("users").await.unwrap_err(), "users: the attempt timed out");
    assert_eq!(get_status(504).await, Err(504));
}

#[tokio::test(start_paused = true)]
async fn retry_wraps_both_errors() {
    let throttle = create_hourly_throttle();
    let retry = Retry::new(POLICY).when(|_: &DriverError| Decision::Retry).wrap_error(DriverError);
    let retry = retry.timeout(secs(1)).throttle(&throttle);
    assert_timed_out(require_send(retry.run_async(pending)).await);
    assert_not_sent(retry.run_async(pending).await);
}

#[cfg(feature = "tower")]
#[tokio::test(start_paused = true)]
async fn layer_wraps_both_errors() {
    use tower::{Layer, ServiceExt};
    let throttle = create_hourly_throttle();
    let retry = Retry::new(POLICY).when(|_: &DriverError| Decision::Retry).wrap_error(DriverError);
    let layer = retry.timeout(secs(1)).throttle(&throttle).layer();
    let service = layer.layer(tower::service_fn(|()| pending::<QueryResult>()));
    assert_timed_out(service.clone().oneshot(()).await);
    assert_not_sent(service.oneshot(()).await);
}

#[test]
fn blocking_calls_wrap_not_sent() {
    #[retry_with_backoff(
        deadline = 0,
        throttle = throttle,
        when = |_| Decision::Retry,
        wrap_error = DriverError,
    )]
    fn query(throttle: &Throttle) -> QueryResult {
        Ok(())
    }
    let throttle = create_hourly_throttle();
    let retry =
        Retry::new(NO_JITTER.deadline(Duration::ZERO)).when(|_: &DriverError| Decision::Retry);
    let retry = retry.throttle(&throttle).wrap_error(DriverError);
    retry.run_async(async || Ok(())).now_or_never().unwrap().unwrap();
    assert_not_sent(query(&throttle));
    assert_not_sent(retry.run(|| Ok(())));
}
