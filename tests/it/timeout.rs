//! The per-attempt `timeout` option.

use std::assert_matches;
use std::future::pending;
use std::io;
use std::time::Duration;

use retry_with_backoff::{Retry, Scope, TimedOut, retry_with_backoff, testing};
use tokio::time::Instant;

use crate::support::*;

#[retry_with_backoff(policy = NO_JITTER, timeout = limit)]
async fn hang_twice(calls: &CallCounter, limit: Duration) -> io::Result<u32> {
    match calls.fail_twice() {
        Ok(number) => Ok(number),
        Err(_) => pending().await,
    }
}

#[tokio::test(start_paused = true)]
async fn pending_attempt_times_out_and_is_retried() {
    let start = Instant::now();
    assert_eq!(require_send(hang_twice(&CallCounter::default(), secs(10))).await.unwrap(), 3);
    assert_eq!(start.elapsed().as_secs(), 10 + 1 + 10 + 2);
}

#[tokio::test(start_paused = true)]
async fn deadline_shortens_attempt_timeout() {
    for limit in [secs(10), Duration::MAX] {
        let (start, calls) = (Instant::now(), CallCounter::default());
        let error =
            Scope::new().deadline(secs(15)).run_async(hang_twice(&calls, limit)).await.unwrap_err();
        assert_eq!((error.kind(), start.elapsed().as_secs()), (io::ErrorKind::TimedOut, 15));
        assert_eq!(error.to_string(), "the attempt timed out because the deadline passed");
    }
}

#[tokio::test(start_paused = true)]
async fn timeout_converts_to_each_outcome_type() {
    let start = Instant::now();
    let retry = Retry::new(NO_JITTER.deadline(secs(15))).timeout(secs(10));
    assert_eq!(retry.run_async(pending::<Result<(), TimedOut>>).await, Err(TimedOut));
    assert_eq!(retry.run_async(pending::<Option<()>>).await, None);
    assert!(retry.run_async(pending::<anyhow::Result<()>>).await.unwrap_err().is::<TimedOut>());
    assert_eq!(start.elapsed().as_secs(), 45);
}

#[tokio::test(start_paused = true)]
async fn timeout_advances_virtual_clock() {
    let call =
        Retry::new(NO_JITTER.deadline(secs(22))).timeout(secs(10)).run_async(pending::<Option<()>>);
    assert_eq!(testing::record_async(call).await.1, [secs(1)]);
}

#[test]
fn timeout_works_without_runtime() {
    assert_eq!(
        count_retries(|| block_on(hang_twice(&CallCounter::default(), ms(1))).unwrap()),
        (3, 2)
    );
}

#[tokio::test(start_paused = true)]
async fn timed_out_reports_deadline_and_compares_equal() {
    for (deadline, expected_display, expected_debug) in [
        (5, "the attempt timed out because the deadline passed", "TimedOut(deadline)"),
        (50, "the attempt timed out", "TimedOut"),
    ] {
        let retry = Retry::new(NO_JITTER.retries(0).deadline(secs(deadline))).timeout(secs(10));
        let error: TimedOut = retry.run_async(pending::<Result<(), _>>).await.unwrap_err();
        assert_eq!((error, error.is_deadline()), (TimedOut, deadline == 5));
        assert_eq!(
            (error.to_string(), format!("{error:?}")),
            (expected_display.to_owned(), expected_debug.to_owned())
        );
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn busy_attempt_times_out() {
    let busy_attempt = async || {
        let start = Instant::now();
        while start.elapsed() < secs(60) {
            tokio::task::consume_budget().await;
        }
        Ok(())
    };
    assert_eq!(
        Retry::new(NO_JITTER.retries(0)).timeout(ms(5)).run_async(busy_attempt).await,
        Err(TimedOut)
    );
}

#[tokio::test(start_paused = true)]
async fn reused_argument_persists_after_timeout() {
    #[retry_with_backoff(timeout = 1, reuse_args(lines))]
    async fn send_line(mut lines: Vec<String>, line: String) -> Option<usize> {
        lines.push(line);
        if lines.len() < 3 { pending().await } else { Some(lines.len()) }
    }
    assert_eq!(require_send(send_line(Vec::new(), String::new())).await, Some(3));
}

#[tokio::test(start_paused = true)]
async fn hook_timeout_gives_up_with_last_outcome() {
    use retry_with_backoff::StopReason::{self, Deadline, HookTimedOut, RetriesExhausted};
    #[derive(Clone, Copy, PartialEq)]
    enum Hook {
        When,
        WhenOk,
        OnRetry,
        OnGiveUp,
    }
    async fn stall_if_selected<T>(current_hook: Hook, stalled_hook: &Hook, output: T) -> T {
        if current_hook == *stalled_hook { pending().await } else { output }
    }
    // `stalled_hook` is owned, so the hooks run inside the attempt's closure.
    #[retry_with_backoff(
        retries = 1,
        jitter = none,
        timeout = 5,
        deadline = deadline,
        reuse_args(reasons),
        when = async |_| stall_if_selected(Hook::When, &stalled_hook, true).await,
        when_ok = async |_| stall_if_selected(Hook::WhenOk, &stalled_hook, false).await,
        on_retry = async |_| stall_if_selected(Hook::OnRetry, &stalled_hook, ()).await,
        on_give_up = async |event| {
            reasons.push(event.reason);
            stall_if_selected(Hook::OnGiveUp, &stalled_hook, ()).await
        },
        fallback = |outcome, _| outcome.map(|_| reasons.clone()).map_err(|_| Failure(reasons.clone())),
    )]
    async fn get_reasons(
        stalled_hook: Hook,
        deadline: Option<u64>,
        mut reasons: Vec<StopReason>,
    ) -> Result<Vec<StopReason>, Failure> {
        if stalled_hook == Hook::WhenOk { Ok(Vec::new()) } else { Err(Failure(Vec::new())) }
    }
    #[derive(Debug, PartialEq)]
    struct Failure(Vec<StopReason>);
    impl From<TimedOut> for Failure {
        fn from(_: TimedOut) -> Self {
            panic!("the outcome must be the attempt's own")
        }
    }
    for (stalled_hook, deadline, expected, expected_secs) in [
        (Hook::When, None, Err(Failure(vec![HookTimedOut])), 5),
        (Hook::WhenOk, None, Ok(vec![HookTimedOut]), 5),
        (Hook::OnRetry, None, Err(Failure(vec![HookTimedOut])), 5),
        (Hook::OnRetry, Some(3), Err(Failure(vec![Deadline])), 3),
        (Hook::OnGiveUp, Some(3), Err(Failure(vec![RetriesExhausted])), 1 + 5),
    ] {
        let start = Instant::now();
        let outcome = require_send(get_reasons(stalled_hook, deadline, Vec::new())).await;
        assert_eq!((outcome, start.elapsed().as_secs()), (expected, expected_secs));
    }
}

#[tokio::test(start_paused = true)]
async fn async_fallback_gets_full_timeout_after_deadline() {
    #[retry_with_backoff(
        timeout = 5,
        deadline = 0,
        fallback = async |_, _| { tokio::time::sleep(secs(latency_secs)).await; Ok(()) },
    )]
    async fn get_value(latency_secs: u64) -> io::Result<()> {
        Err(io::ErrorKind::NotFound.into())
    }
    assert_matches!(get_value(4).await, Ok(()));
    assert_eq!(get_value(6).await.unwrap_err().kind(), io::ErrorKind::TimedOut);
}

#[tokio::test(start_paused = true)]
async fn none_disables_timeout() {
    #[retry_with_backoff(retries = 0, timeout = limit)]
    async fn respond_slowly(limit: Option<Duration>) -> Option<()> {
        tokio::time::sleep(secs(60)).await;
        Some(())
    }
    for (limit, expected) in [(None, Some(())), (Some(secs(1)), None)] {
        assert_eq!(respond_slowly(limit).await, expected);
        assert_eq!(
            Retry::new(NO_JITTER.retries(0))
                .timeout(limit)
                .run_async(|| respond_slowly(None))
                .await,
            expected
        );
    }
}
