//! How hooks affect a call's elapsed time, delays and outcome.

use std::time::Duration;

use retry_with_backoff::{Decision, Report, Retry, StopReason, retry_with_backoff, testing};

use crate::support::*;

#[test]
fn hook_latency_counts_toward_time_limits() {
    fn advance_clock() -> Duration {
        testing::advance(ms(4500));
        secs(1)
    }
    #[retry_with_backoff(
        deadline = 5,
        on_retry = async |_| { advance_clock(); },
        on_give_up = |event| *reason = event.reason,
    )]
    async fn fail_with_slow_on_retry(reason: &mut StopReason) -> Option<()> {
        None
    }
    #[retry_with_backoff(
        retry_for = 5,
        delay = |_| advance_clock(),
        on_give_up = |event| *reason = event.reason,
    )]
    fn fail_with_slow_delay(reason: &mut StopReason) -> Option<()> {
        None
    }
    let mut reason = StopReason::Succeeded;
    assert_eq!(
        (count_retries_async(fail_with_slow_on_retry(&mut reason)).1, reason),
        (0, StopReason::Deadline)
    );
    assert_eq!(
        (count_retries(|| fail_with_slow_delay(&mut reason)).1, reason),
        (0, StopReason::RetryForElapsed)
    );

    let retry = retry_with_backoff::Retry::new(NO_JITTER.deadline(secs(5)))
        .on_retry(|_| _ = advance_clock());
    let ((_, report), delays) = testing::record(|| retry.run_with_report(|_| None::<()>));
    assert_eq!((report.attempts, report.waited, delays), (1, Duration::ZERO, vec![]));
}

#[test]
fn on_retry_error_converts_with_from() {
    fn refresh_token() -> std::io::Result<()> {
        Err(std::io::Error::other("no token"))
    }
    #[retry_with_backoff(on_retry = |_| refresh_token())]
    fn fetch_with_conversion() -> anyhow::Result<()> {
        anyhow::bail!("stale")
    }
    #[retry_with_backoff(on_retry = async |_| { refresh_token()?; Ok(()) })]
    async fn fetch_with_inference() -> anyhow::Result<()> {
        anyhow::bail!("stale")
    }
    let retry = retry_with_backoff::Retry::new(NO_JITTER).on_retry(|_| refresh_token());
    for outcome in [
        fetch_with_conversion(),
        block_on(fetch_with_inference()),
        retry.run(|| Err(anyhow::anyhow!("stale"))),
    ] {
        assert_eq!(outcome.unwrap_err().to_string(), "no token");
    }
}

#[test]
fn delay_hook_receives_hint_and_overrides_delay() {
    let mut events = Vec::new();
    let retry = Retry::new(NO_JITTER.max_delay(secs(5)).deadline(secs(20)))
        .when(|hint: &u64| Decision::RetryAfter(secs(*hint)))
        .delay(|event| {
            events.push((event.wait.as_secs(), event.hint));
            (event.attempt < 3).then_some(secs(9))
        });
    // The first hint exceeds the deadline, but the `delay` hook overrides it.
    let mut hints = [30, 0, 0].into_iter();
    let ((_, report), delays) =
        testing::record(|| retry.run_with_report(|_| Err::<(), _>(hints.next().unwrap())));
    assert_eq!((report.reason, delays), (StopReason::DelaysExhausted, vec![secs(9); 2]));
    assert_eq!(events, [(30, Some(secs(30))), (2, Some(secs(0))), (4, Some(secs(0)))]);
}

#[test]
fn fallback_runs_only_on_give_up() {
    fn annotate_outcome(outcome: Result<u8, String>, report: Report) -> Result<u8, String> {
        outcome
            .map_err(|error| format!("{error}: {} after {}", report.reason, report.attempts))
            .map(|value| value + 100)
    }
    #[retry_with_backoff(
        retries = 1,
        when = |error| error == "busy",
        when_ok = |value| *value == 0,
        fallback = annotate_outcome,
    )]
    async fn fetch_value(response: Result<u8, &str>) -> Result<u8, String> {
        Ok(response?)
    }
    let outcomes = [Ok(7), Ok(0), Err("busy"), Err("gone")]
        .map(|response| count_retries_async(fetch_value(response)).0);
    let errors =
        ["busy: retries_exhausted after 2", "gone: not_retryable after 1"].map(String::from);
    assert_eq!(outcomes[..2], [Ok(7), Ok(100)]);
    assert_eq!(outcomes[2..], errors.map(Err));
}

#[test]
fn on_retry_error_ends_call_and_runs_final_hooks() {
    fn reset_device(attempt: u32) -> Result<(), String> {
        if attempt < 2 { Ok(()) } else { Err("no card".into()) }
    }
    macro_rules! define_read {
        ($name:ident $($asyncness:ident)?) => {
            #[retry_with_backoff(
                on_retry = $($asyncness)? |event| {
                    reset_device(event.attempt + block.len() as u32)?;
                    Ok(())
                },
                on_give_up = |event| log.push(format!("{} {:?}", event.reason, event.error())),
                fallback = $($asyncness)? |outcome, report| {
                    outcome.map_err(|error| format!("{error} after {}", report.attempts))
                },
            )]
            $($asyncness)? fn $name(block: String, log: &mut Vec<String>) -> Result<(), String> {
                Err(block)
            }
        };
    }
    define_read!(read_blocking);
    define_read!(read_async async);
    let (mut log, expected) = (Vec::new(), (Err("no card after 2".to_owned()), 1));
    assert_eq!(count_retries(|| read_blocking(String::new(), &mut log)), expected);
    assert_eq!(count_retries_async(require_send(read_async(String::new(), &mut log))), expected);
    assert_eq!(log, [r#"on_retry_failed Some("no card")"#; 2]);

    let second_hook_calls = CallCounter::default();
    let retry = Retry::new(NO_JITTER)
        .on_retry(|event| reset_device(event.attempt))
        .on_retry(|_| _ = second_hook_calls.increment());
    let ((outcome, report), _) =
        testing::record(|| retry.run_with_report(|_| Err::<(), _>(String::new())));
    assert_eq!(
        (outcome, report.reason, second_hook_calls.count()),
        (Err("no card".into()), StopReason::OnRetryFailed, 1)
    );
}
