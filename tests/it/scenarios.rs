//! Table-driven scenarios, each run through every API.

use std::time::Duration;

use retry_with_backoff::StopReason::*;
use retry_with_backoff::{Policy, Schedule, StopReason};

use crate::conformance::Status::*;
use crate::conformance::{Script, Status, run_on_all_apis};
use crate::support::*;

#[derive(Clone, Copy)]
struct Scenario {
    policy: Policy,
    /// The status of each response. The last entry repeats.
    statuses: &'static [Status],
    latency: Duration,
    burst: u32,
    delays_ms: &'static [u64],
    reason: StopReason,
}

const OUTAGE: Scenario = Scenario {
    policy: NO_JITTER,
    statuses: &[Unavailable],
    latency: Duration::ZERO,
    burst: 100,
    delays_ms: &[1000, 2000, 4000, 8000, 16000],
    reason: RetriesExhausted,
};

macro_rules! scenarios {
    ($($name:ident { $($field:ident: $value:expr),* $(,)? })*) => {$(
        #[test]
        fn $name() {
            #[allow(clippy::needless_update, reason = "one row sets every field")]
            let scenario = const { Scenario { $($field: $value,)* ..OUTAGE } };
            check_scenario(scenario);
        }
    )*};
}

scenarios! {
    default_policy_retries_five_times {}
    six_retries_make_seven_attempts {
        policy: NO_JITTER.retries(6), delays_ms: &[1000, 2000, 4000, 8000, 16000, 32000],
    }
    zero_retries_make_one_attempt { policy: NO_JITTER.retries(0), delays_ms: &[] }
    first_attempt_success_has_no_delay { statuses: &[Success], delays_ms: &[], reason: Succeeded }
    success_stops_retries {
        statuses: &[Unavailable, Unavailable, Success],
        delays_ms: &[1000, 2000],
        reason: Succeeded,
    }
    last_attempt_can_succeed {
        policy: NO_JITTER.retries(1),
        statuses: &[Unavailable, Success],
        delays_ms: &[1000],
        reason: Succeeded,
    }
    non_retryable_error_returns_immediately {
        statuses: &[Unavailable, NonRetryable],
        delays_ms: &[1000],
        reason: NotRetryable,
    }
    polling_stops_on_accepted_value {
        statuses: &[Pending, Unavailable, Success],
        delays_ms: &[1000, 2000],
        reason: Succeeded,
    }
    polling_returns_last_value { statuses: &[Pending] }
    unlimited_retries_exceed_default_limit {
        policy: NO_JITTER.unlimited_retries().schedule(Schedule::Constant),
        statuses: &[
            Unavailable, Unavailable, Unavailable, Unavailable, Unavailable, Unavailable,
            Unavailable, Success,
        ],
        delays_ms: &[1000; 7],
        reason: Succeeded,
    }
    max_delay_caps_delays {
        policy: NO_JITTER.max_delay(secs(3)),
        delays_ms: &[1000, 2000, 3000, 3000, 3000],
    }
    repeated_hints_exhaust_retries {
        statuses: &[RetryAfter(secs(3))],
        delays_ms: &[3000, 3000, 4000, 8000, 16000],
    }
    zero_hint_uses_schedule { statuses: &[RetryAfter(Duration::ZERO)] }
    hint_can_exceed_max_delay {
        policy: NO_JITTER.retries(1).max_delay(secs(2)),
        statuses: &[RetryAfter(secs(9))],
        delays_ms: &[9000],
    }
    one_hour_hint_gives_up {
        statuses: &[RetryAfter(Duration::from_hours(1))],
        delays_ms: &[],
        reason: RetryAfterTooLong,
    }
    max_duration_hint_gives_up {
        statuses: &[RetryAfter(Duration::MAX)],
        delays_ms: &[],
        reason: RetryAfterTooLong,
    }
    max_retry_after_defaults_to_five_minutes {
        statuses: &[RetryAfter(secs(300)), RetryAfter(ms(300_001))],
        delays_ms: &[300_000],
        reason: RetryAfterTooLong,
    }
    unlimited_retries_clamp_long_hint {
        policy: NO_JITTER.unlimited_retries(),
        statuses: &[RetryAfter(Duration::MAX), Success],
        delays_ms: &[300_000],
        reason: Succeeded,
    }
    throttled_is_retried_without_throttle { statuses: &[Throttled] }
    reset_skips_budget_withdrawal {
        policy: NO_JITTER.reset_after(secs(5)), latency: secs(5), burst: 0,
        statuses: &[Unavailable, Unavailable, Success], delays_ms: &[1000; 2], reason: Succeeded,
    }
    hint_exceeding_deadline_gives_up {
        policy: NO_JITTER.deadline(secs(10)),
        statuses: &[RetryAfter(secs(11))],
        delays_ms: &[],
        reason: Deadline,
    }
    attempt_exceeding_deadline_is_not_retried {
        policy: NO_JITTER.deadline(secs(1)), latency: secs(2), delays_ms: &[], reason: Deadline,
    }
    delay_can_end_at_deadline {
        policy: NO_JITTER.deadline(secs(3)),
        delays_ms: &[1000, 2000],
        reason: Deadline,
    }
    deadline_includes_attempt_latency {
        policy: NO_JITTER.deadline(secs(4)), latency: secs(1), delays_ms: &[1000], reason: Deadline,
    }
    zero_delays_stop_at_deadline {
        policy: NO_JITTER.unlimited_retries().backoff(Duration::ZERO).deadline(secs(3)),
        latency: secs(1), delays_ms: &[0, 0], reason: Deadline,
    }
    expired_deadline_takes_precedence_over_long_hint {
        policy: NO_JITTER.deadline(secs(1)),
        latency: secs(2),
        statuses: &[RetryAfter(Duration::from_hours(1))],
        delays_ms: &[],
        reason: Deadline,
    }
    max_duration_deadline_never_expires { policy: NO_JITTER.deadline(Duration::MAX) }
    total_retries_limits_own_retries {
        policy: NO_JITTER.total_retries(2), delays_ms: &[1000, 2000], reason: TotalRetriesExhausted,
    }
    budget_limits_retries { burst: 1, delays_ms: &[1000], reason: BudgetExhausted }
    empty_budget_allows_first_attempt {
        burst: 0,
        statuses: &[Success],
        delays_ms: &[],
        reason: Succeeded,
    }
    reset_after_resets_retry_count {
        policy: NO_JITTER.retries(1).reset_after(secs(5)),
        latency: secs(5),
        statuses: &[Unavailable, Unavailable, Unavailable, Success],
        delays_ms: &[1000; 3],
        reason: Succeeded,
    }
    attempt_shorter_than_reset_after_does_not_reset {
        policy: NO_JITTER.reset_after(secs(5)),
        latency: ms(4999),
    }
    reset_does_not_restore_total_retries {
        policy: NO_JITTER.reset_after(Duration::ZERO).total_retries(2),
        delays_ms: &[1000; 2],
        reason: TotalRetriesExhausted,
    }
    retry_for_starts_at_first_failure {
        policy: NO_JITTER.retry_for(secs(13)),
        latency: secs(10),
        delays_ms: &[1000, 2000],
        reason: RetryForElapsed,
    }
    reset_restarts_retry_for {
        policy: NO_JITTER.retry_for(secs(1)).reset_after(secs(5)).deadline(secs(20)),
        latency: secs(5),
        delays_ms: &[1000; 3],
        reason: Deadline,
    }
}

fn check_scenario(scenario: Scenario) {
    let Scenario { policy, burst, .. } = scenario;
    let responses = scenario.statuses.iter().map(|status| (*status, scenario.latency)).collect();
    let summary =
        run_on_all_apis(&Script { policy, responses, burst, custom_delays: None, seed: 0 });
    assert_eq!(summary.delays, scenario.delays_ms.iter().copied().map(ms).collect::<Vec<_>>());
    assert_eq!(summary.reason, scenario.reason);
}
