//! `Backoff` in manual retry loops.

use std::sync::Arc;
use std::time::Duration;

use retry_with_backoff::{Backoff, Budget, Policy, Scope, StopReason, Wait, testing};

use crate::support::*;

fn run_until_stop(backoff: &mut Backoff) -> StopReason {
    loop {
        match backoff.next_wait(true) {
            Ok(wait) => wait.block(),
            Err(reason) => return reason,
        }
    }
}

#[test]
fn backoff_is_storable_and_reads_scope_at_each_step() {
    #[derive(Debug)]
    struct Worker {
        backoff: Backoff,
    }
    fn assert_send_sync(_: &(impl Send + Sync + 'static)) {}
    let mut worker = Scope::new().total_retries(0).run(|| Worker { backoff: NO_JITTER.start() });
    assert_send_sync(&worker);
    assert_send_sync(&worker.backoff.clone().next_wait(true));

    let scope = Scope::new().policy(|policy| policy.retries(2));
    let recording = testing::record(|| scope.run(|| run_until_stop(&mut worker.backoff)));
    assert_eq!(recording, (StopReason::RetriesExhausted, vec![secs(1), secs(2)]));
    assert_eq!(testing::record(|| run_until_stop(&mut worker.backoff)).1, [4, 8, 16].map(secs));
}

#[test]
fn reset_does_not_extend_deadline() {
    let ((reason, elapsed), delays) = testing::record(|| {
        let mut backoff = NO_JITTER.deadline(secs(10)).start();
        testing::advance(secs(7));
        backoff.next_wait(true).unwrap().block();
        backoff.reset();
        (run_until_stop(&mut backoff), backoff.elapsed())
    });
    assert_eq!((reason, elapsed, delays), (StopReason::Deadline, secs(9), vec![secs(1), secs(1)]));
}

#[test]
fn time_limits_apply_without_sleeping() {
    for (policy, reason) in [
        (NO_JITTER.deadline(secs(100)), StopReason::Deadline),
        (NO_JITTER.retry_for(secs(100)), StopReason::RetryForElapsed),
    ] {
        let mut backoff = policy.unlimited_retries().start();
        let mut next_delay = || backoff.next_wait(true).map(|wait| wait.duration());
        assert_eq!(std::iter::from_fn(|| next_delay().ok()).sum::<Duration>(), secs(63));
        assert_eq!(next_delay(), Err(reason));
    }
}

#[test]
fn reset_after_excludes_delays() {
    let (_, delays) =
        testing::record(|| run_until_stop(&mut NO_JITTER.reset_after(secs(2)).start()));
    assert_eq!(delays, [1, 2, 4, 8, 16].map(secs));
}

#[test]
fn start_and_reset_deposit_into_budget() {
    let mut backoff = NO_JITTER.start().budget(Arc::new(Budget::new(0.5, 0)));
    let mut reset_and_fail = || {
        backoff.reset();
        backoff.next_wait(true).err()
    };
    assert_eq!(
        [reset_and_fail(), reset_and_fail(), reset_and_fail()],
        [None, Some(StopReason::BudgetExhausted), None]
    );
}

#[test]
fn clone_keeps_attempt_count_and_reseeds_jitter() {
    let mut original = Policy::new().start();
    drop(original.next_wait(true));
    let [clone_delay, original_delay] =
        [original.clone(), original].map(|mut backoff| backoff.next_wait(true).unwrap().duration());
    assert!(
        clone_delay != original_delay
            && [clone_delay, original_delay]
                .iter()
                .all(|delay| (secs(2)..=secs(3)).contains(delay))
    );
}

#[test]
fn debug_shows_name_and_attempts() {
    let output = format!("{:?}", NO_JITTER.start().name("feed"));
    assert!(output.contains(r#"name: "feed""#) && output.contains("attempts: 0"), "{output}");
}

#[test]
fn stop_reason_implements_error() {
    let step = || anyhow::Ok(NO_JITTER.start().next_wait(false)?);
    assert_eq!(step().unwrap_err().to_string(), "not_retryable");
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn wait_is_cancel_safe_in_select() {
    let (start, mut ticks) = (tokio::time::Instant::now(), 0);
    let mut wait: Wait = NO_JITTER.start().next_wait(true).unwrap();
    loop {
        tokio::select! {
            () = &mut wait => break,
            () = tokio::time::sleep(ms(300)) => ticks += 1,
        }
    }
    assert_eq!((ticks, start.elapsed().as_secs()), (3, 1));
}

#[test]
fn dropped_wait_is_not_recorded() {
    let wait = || NO_JITTER.start().next_wait(true).map(|wait: Wait| format!("{wait:?}"));
    assert_eq!(testing::record(wait), (Ok("Wait(1s)".to_owned()), vec![]));
}

#[test]
fn next_wait_of_applies_limits() {
    let mut backoff = NO_JITTER.max_delay(secs(2)).deadline(Duration::from_hours(1)).start();
    assert_eq!(
        backoff.next_wait_of(Duration::from_mins(10)).unwrap().duration(),
        Duration::from_mins(10)
    );
    assert_eq!((backoff.next_wait(true).unwrap().duration(), backoff.attempts()), (secs(2), 2));
    assert_eq!(backoff.next_wait_of(Duration::from_mins(50)).err(), Some(StopReason::Deadline));
}
