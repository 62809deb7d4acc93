//! Measures the time left to `deadline` and `retry_for`. Without `std` there is no clock and no time limit.

use core::time::Duration;

use super::{Engine, TimeLeft};
#[cfg(feature = "std")]
use crate::{context::RetryContext, policy::min_option, time::Instant};

#[cfg(feature = "std")]
impl Engine {
    #[inline]
    pub fn has_time_limit(&self) -> bool {
        self.policy.deadline.or(self.policy.retry_for).is_some()
            || self.context.deadline().is_some()
    }

    #[inline]
    pub fn time_left(&self) -> TimeLeft {
        if self.has_time_limit() { self.measure_time_left() } else { TimeLeft::default() }
    }

    /// The limits on a wait for a permit or a service. `retry_for` applies only after the first failure.
    pub fn time_left_to_wait(&self) -> TimeLeft {
        let time_left = self.time_left();
        if self.failure_count == 0 { TimeLeft { retry_for: None, ..time_left } } else { time_left }
    }

    /// The time since the start of a `Backoff`.
    pub fn elapsed(&self) -> Duration {
        self.started_at.map_or(Duration::ZERO, |start| {
            RetryContext::current().now().saturating_duration_since(start)
        })
    }

    /// Counts both the clock and the sum of the delays, since a user's `sleep` may not advance the clock.
    fn measure_time_left(&self) -> TimeLeft {
        let (now, time_left_from_delays) =
            (self.context.now(), self.history.time_left(&self.policy));
        let compute_time_left_from_clock = |limit: Option<Duration>, start: Option<Instant>| {
            Some(limit?.saturating_sub(now.saturating_duration_since(start?)))
        };
        let own_deadline = min_option(
            time_left_from_delays.deadline,
            compute_time_left_from_clock(self.policy.deadline, self.started_at),
        );
        let inherited_deadline =
            self.context.deadline().map(|deadline| deadline.saturating_duration_since(now));
        let retry_for = compute_time_left_from_clock(self.policy.retry_for, self.first_failure_at);
        TimeLeft {
            deadline: min_option(own_deadline, inherited_deadline),
            retry_for: min_option(time_left_from_delays.retry_for, retry_for),
        }
    }
}

#[cfg(not(feature = "std"))]
impl Engine {
    pub fn has_time_limit(&self) -> bool {
        false
    }

    pub fn time_left(&self) -> TimeLeft {
        TimeLeft::default()
    }

    pub fn elapsed(&self) -> Duration {
        self.history.total.delay
    }
}
