//! The pure decision behind every API: a delay, or a reason to stop. It reads no clock and no shared state.

use core::time::Duration;

use crate::event::StopReason;
use crate::outcome::Decision;
use crate::policy::{Policy, compute_hint_jitter, compute_jitter_range, min_option};
use crate::random::{Rng, sample_duration, sample_range};

#[inline(always)]
pub(crate) fn decide(
    policy: &Policy,
    history: &RetryHistory,
    decision: Decision,
    time_left: TimeLeft,
    rng: &mut Rng,
) -> Result<PlannedDelay, StopReason> {
    if decision == Decision::Stop {
        return Err(StopReason::NotRetryable);
    }
    history.check_limits(policy, time_left)?;
    let range = compute_jitter_range(policy, history.since_reset.retries, history.last_sample);
    let sample = sample_range(&range, rng);
    let mut planned = PlannedDelay { delay: Duration::from_nanos(sample), min_delay: None, sample };
    if let Some(hint) = decision.hint() {
        if hint > policy.max_retry_after && policy.retries.is_some() {
            return Err(StopReason::RetryAfterTooLong);
        }
        let hint = hint.min(policy.max_retry_after);
        let max_hint = hint.saturating_add(compute_hint_jitter(policy, hint));
        planned.delay = planned.delay.max(sample_duration(hint, max_hint, rng));
        planned.min_delay = Some(hint.max(Duration::from_nanos(*range.start())));
        planned.clamp_to_time_left(time_left, rng);
    }
    Ok(planned)
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RetryCounters {
    pub retries: u32,
    /// The sum of the delays before those retries.
    pub delay: Duration,
}

/// The retries of a call so far.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RetryHistory {
    pub total: RetryCounters,
    since_reset: RetryCounters,
    /// Excludes Retry-After hints, so that one long hint does not inflate later decorrelated delays. It is zero
    /// before the first retry.
    last_sample: u64,
}

impl RetryHistory {
    pub fn reset(&mut self) {
        *self = Self { total: self.total, ..Self::default() };
    }

    #[inline]
    pub fn record_retry(&mut self, planned: PlannedDelay) {
        for counters in [&mut self.total, &mut self.since_reset] {
            counters.retries = counters.retries.saturating_add(1);
            counters.delay = counters.delay.saturating_add(planned.delay);
        }
        self.last_sample = planned.sample;
    }

    /// The time limits of `policy` minus the delays so far.
    #[inline]
    pub fn time_left(&self, policy: &Policy) -> TimeLeft {
        TimeLeft {
            deadline: policy.deadline.map(|limit| limit.saturating_sub(self.total.delay)),
            retry_for: policy.retry_for.map(|limit| limit.saturating_sub(self.since_reset.delay)),
        }
    }

    /// Fails if a limit rules out a retry, whatever the outcome and however short the delay.
    #[inline]
    pub fn check_limits(&self, policy: &Policy, time_left: TimeLeft) -> Result<(), StopReason> {
        if policy.retries.is_some_and(|limit| self.since_reset.retries >= limit) {
            return Err(StopReason::RetriesExhausted);
        }
        time_left.check_delay(Duration::ZERO)?;
        if cfg!(feature = "std")
            && policy.total_retries.is_some_and(|limit| self.total.retries >= limit)
        {
            return Err(StopReason::TotalRetriesExhausted);
        }
        Ok(())
    }
}

/// The time left to each time limit that is set.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct TimeLeft {
    pub deadline: Option<Duration>,
    pub retry_for: Option<Duration>,
}

impl TimeLeft {
    #[inline]
    pub fn is_limited(self) -> bool {
        self.deadline.or(self.retry_for).is_some()
    }

    #[inline]
    pub fn min(self) -> Option<Duration> {
        min_option(self.deadline, self.retry_for)
    }

    /// A delay may end exactly at a limit, but may not start there.
    #[inline]
    pub fn check_delay(self, delay: Duration) -> Result<(), StopReason> {
        let is_exceeded = |time_left: Duration| delay > time_left || time_left.is_zero();
        if self.deadline.is_some_and(is_exceeded) {
            Err(StopReason::Deadline)
        } else if self.retry_for.is_some_and(is_exceeded) {
            Err(StopReason::RetryForElapsed)
        } else {
            Ok(())
        }
    }
}

/// A delay that the `delay` hook may still replace, and that has not passed [`TimeLeft::check_delay`] yet.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PlannedDelay {
    pub delay: Duration,
    /// With a Retry-After hint, the delay without jitter.
    min_delay: Option<Duration>,
    /// The delay in nanoseconds without the hint.
    sample: u64,
}

impl PlannedDelay {
    pub fn replace(&mut self, delay: Duration) {
        if delay != self.delay {
            (self.delay, self.min_delay) = (delay, None);
        }
    }

    /// If only its jitter takes a hint past a time limit, samples the delay again within that limit.
    #[inline]
    pub fn clamp_to_time_left(&mut self, time_left: TimeLeft, rng: &mut Rng) {
        if let (Some(min_delay), Some(max_delay)) = (self.min_delay, time_left.min())
            && (min_delay..self.delay).contains(&max_delay)
        {
            self.delay = sample_duration(min_delay, max_delay, rng);
        }
    }
}
