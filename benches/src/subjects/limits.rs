//! Subjects that combine `when`, `deadline`, `timeout` and `budget` around an operation that yields once.

use std::sync::LazyLock;
use std::task::Poll;
use std::time::Duration;

use backon::Retryable;
use retry_with_backoff::{Budget, Policy, Retry, TimedOut, retry_with_backoff};
use tokio::time::timeout;
use tower::retry::budget::{Budget as _, TpsBudget};

use super::{Subject, create_backon_builder, is_transient, run_async, run_operation};

const DEADLINE: Duration = Duration::from_secs(600);
const TIMEOUT: Duration = Duration::from_secs(5);
/// Both budgets are large enough that they are never exhausted.
static BUDGET: Budget = Budget::new(10.0, 100);
static TOWER_BUDGET: LazyLock<TpsBudget> =
    LazyLock::new(|| TpsBudget::new(Duration::from_secs(60), 100, 10.0));

struct Failure(u32);

impl From<TimedOut> for Failure {
    fn from(_: TimedOut) -> Self {
        Self(0)
    }
}

async fn run_attempt() -> Result<u64, Failure> {
    let mut has_yielded = false;
    let yield_once = std::future::poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    });
    yield_once.await;
    run_operation().map_err(Failure)
}

#[retry_with_backoff(retries = 6, when = |error| is_transient(&error.0), deadline = DEADLINE, timeout = TIMEOUT, budget = &BUDGET)]
async fn retry_with_attribute() -> Result<u64, Failure> {
    run_attempt().await
}

async fn retry_with_closure() -> Result<u64, Failure> {
    let retry = Retry::new(const { Policy::new().retries(6).deadline(DEADLINE) })
        .timeout(TIMEOUT)
        .budget(&BUDGET);
    retry.when(|error: &Failure| is_transient(&error.0)).run_async(run_attempt).await
}

async fn retry_with_backon() -> Result<u64, Failure> {
    TOWER_BUDGET.deposit();
    let attempt = || async { timeout(TIMEOUT, run_attempt()).await.unwrap_or(Err(Failure(0))) };
    let retry_future = attempt
        .retry(create_backon_builder::<1>())
        .when(|error| is_transient(&error.0) && TOWER_BUDGET.withdraw());
    timeout(DEADLINE, retry_future).await.unwrap_or(Err(Failure(0)))
}

pub fn list_subjects() -> [Subject; 4] {
    macro_rules! create_subjects {
        ($($name:literal => $function:ident),* $(,)?) => {[$(Subject {
            group: "limits",
            name: $name,
            run_calls: |call_count, failure_count| {
                let function = async || $function().await.map_err(|error| error.0);
                run_async(function, true, call_count, failure_count)
            },
            has_failures: true,
            future_sizes: None,
        }),*]};
    }
    create_subjects! {
        "baseline" => run_attempt,
        "attribute" => retry_with_attribute,
        "closure" => retry_with_closure,
        "backon" => retry_with_backon,
    }
}
