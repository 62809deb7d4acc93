//! Configured limits on calls or on cost.

mod set;
mod sliding_window;
mod token_bucket;

use std::ops::{Add, Sub};
use std::time::Duration;

pub(super) use set::QuotaSet;

use crate::policy::PolicyError;

/// A limit on the attempts, or on their total cost, per period.
///
/// By default it is an exact sliding window: no interval of one period exceeds the limit. Every attempt counts,
/// including retries, and there are no refunds.
///
/// ```
/// # use retry_with_backoff::{Decision, Quota, Throttle, retry_with_backoff};
/// # use std::time::Duration;
/// const MINUTE: Duration = Duration::from_mins(1);
/// static MODEL: Throttle = Throttle::with_quotas(&[Quota::calls(500, MINUTE), Quota::cost(1_000, MINUTE)]);
///
/// #[retry_with_backoff(throttle = &MODEL, cost = token_count, deadline = "10ms", when = |()| Decision::Throttled)]
/// fn complete_prompt(token_count: u32) -> Option<()> {
///     Some(())
/// }
/// assert_eq!([600, 600, 400].map(complete_prompt), [Some(()), None, Some(())]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "a `Quota` does nothing until a `Throttle` enforces it"]
pub struct Quota {
    limit: u32,
    period: Duration,
    unit: Unit,
    algorithm: Algorithm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unit {
    Calls,
    Cost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Algorithm {
    SlidingWindow,
    TokenBucket,
}

impl Quota {
    /// Allows `limit` attempts per `period`. [`Quota`] has an example.
    ///
    /// # Panics
    /// If `limit` or `period` is zero. In a `static`, that fails the build. Use [`try_calls`](Self::try_calls) for
    /// values that are read at run time.
    #[track_caller]
    pub const fn calls(limit: u32, period: Duration) -> Self {
        PolicyError::unwrap(Self::try_calls(limit, period))
    }

    /// Allows attempts with a total `cost` of `limit` per `period`. [`Quota`] has an example.
    ///
    /// # Panics
    /// If `limit` or `period` is zero. In a `static`, that fails the build. Use [`try_cost`](Self::try_cost) for values
    /// that are read at run time.
    #[track_caller]
    pub const fn cost(limit: u32, period: Duration) -> Self {
        PolicyError::unwrap(Self::try_cost(limit, period))
    }

    /// Like [`calls`](Self::calls), but returns an error for an invalid value.
    ///
    /// ```
    /// # use retry_with_backoff::Quota;
    /// # use std::time::Duration;
    /// assert_eq!(Quota::try_calls(0, Duration::from_secs(1)).unwrap_err().field(), "limit");
    /// ```
    pub const fn try_calls(limit: u32, period: Duration) -> Result<Self, PolicyError> {
        Self::try_new(limit, period, Unit::Calls)
    }

    /// Like [`cost`](Self::cost), but returns an error for an invalid value.
    ///
    /// ```
    /// # use retry_with_backoff::Quota;
    /// # use std::time::Duration;
    /// assert_eq!(Quota::try_cost(100, Duration::ZERO).unwrap_err().field(), "period");
    /// ```
    pub const fn try_cost(limit: u32, period: Duration) -> Result<Self, PolicyError> {
        Self::try_new(limit, period, Unit::Cost)
    }

    /// Enforces the quota as a token bucket, which holds the limit and refills it evenly over each period. The bucket
    /// starts full, so the first period admits up to twice the limit.
    ///
    /// ```
    /// # use retry_with_backoff::{Decision, Policy, Quota, Retry, Throttle};
    /// # use std::time::Duration;
    /// let throttle = Throttle::with_quotas(&[Quota::cost(60_000, Duration::from_mins(1)).token_bucket()]);
    /// let retry = Retry::new(Policy::new().deadline(Duration::from_secs(5))).when(|()| Decision::Throttled);
    /// // The second call waits 10 ms for the refill. A sliding window would need a minute.
    /// let results = [60_000, 10].map(|cost| retry.throttle(&throttle).cost(cost).run(|| Some(())));
    /// assert_eq!(results, [Some(()); 2]);
    /// ```
    pub const fn token_bucket(self) -> Self {
        Self { algorithm: Algorithm::TokenBucket, ..self }
    }

    const fn try_new(limit: u32, period: Duration, unit: Unit) -> Result<Self, PolicyError> {
        if limit == 0 {
            let message =
                "the `limit` of a quota must be at least 1, or no call would ever be sent";
            return Err(PolicyError { field: "limit", message });
        }
        if period.is_zero() {
            let message = "`period` must be greater than zero, or the quota would have no effect";
            return Err(PolicyError { field: "period", message });
        }
        Ok(Self { limit, period, unit, algorithm: Algorithm::SlidingWindow })
    }

    /// In units per second.
    fn rate(self) -> f64 {
        f64::from(self.limit) / self.period.as_secs_f64()
    }

    #[inline]
    fn count_units(self, usage: Usage) -> u64 {
        match self.unit {
            Unit::Calls => usage.attempt_count,
            Unit::Cost => usage.cost,
        }
    }

    /// Whether `usage` exceeds the limit even if nothing else is sent.
    #[inline]
    fn is_exceeded_by(self, usage: Usage) -> bool {
        self.count_units(usage) > u64::from(self.limit)
    }
}

/// What one or more attempts consume, in both units.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    attempt_count: u64,
    cost: u64,
}

impl Usage {
    #[inline]
    pub fn from_attempt(cost: u32) -> Self {
        Self { attempt_count: 1, cost: cost.into() }
    }
}

impl Add for Usage {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            attempt_count: self.attempt_count + other.attempt_count,
            cost: self.cost + other.cost,
        }
    }
}

impl Sub for Usage {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self {
            attempt_count: self.attempt_count - other.attempt_count,
            cost: self.cost - other.cost,
        }
    }
}
