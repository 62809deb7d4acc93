//! A policy's delays, for callers that schedule retries themselves.

use core::iter::FusedIterator;
use core::time::Duration;

use rand::SeedableRng;

use crate::engine::{RetryHistory, decide};
use crate::outcome::Decision;
use crate::policy::{Jitter, Policy, compute_jitter_range};
use crate::random::generate_seed;
use crate::random::{Rng, sample_range};

/// After this many steps, a decorrelated delay is effectively independent of the initial one.
const MAX_DECORRELATED_STEPS: u32 = 1024;

impl Policy {
    /// Returns the delays of a call whose attempts all fail instantly. A `Scope` does not affect them.
    ///
    /// ```
    /// # use retry_with_backoff::{Jitter, Policy};
    /// let delays = Policy::new().retries(3).jitter(Jitter::None).delays();
    /// assert_eq!(delays.map(|delay| delay.as_secs()).collect::<Vec<_>>(), [1, 2, 4]);
    /// ```
    pub fn delays(&self) -> Delays {
        Delays {
            policy: *self,
            history: Some(RetryHistory::default()),
            rng: Rng::seed_from_u64(generate_seed()),
        }
    }

    /// Returns the delay before the zero-based `retry_index`, for a job queue that stores the retry count. It returns a
    /// delay for every index, so the queue must enforce its own retry limit.
    ///
    /// ```
    /// # use retry_with_backoff::{Jitter, Policy};
    /// let policy = Policy::new().jitter(Jitter::None);
    /// assert_eq!(policy.delay(3).as_secs(), 8);
    /// assert_eq!(policy.delay(u32::MAX).as_secs(), 64);
    /// ```
    #[must_use]
    pub fn delay(&self, retry_index: u32) -> Duration {
        let mut rng = Rng::seed_from_u64(generate_seed());
        let mut previous_sample = 0;
        if self.jitter == Jitter::Decorrelated {
            for index in 0..retry_index.min(MAX_DECORRELATED_STEPS) {
                previous_sample =
                    sample_range(&compute_jitter_range(self, index, previous_sample), &mut rng);
            }
        }
        Duration::from_nanos(sample_range(
            &compute_jitter_range(self, retry_index, previous_sample),
            &mut rng,
        ))
    }
}

/// An iterator over a policy's delays.
///
/// [`Policy::delays`] has an example.
#[derive(Clone, Debug)]
#[must_use = "iterators are lazy"]
pub struct Delays {
    policy: Policy,
    /// `None` once the iterator is exhausted.
    history: Option<RetryHistory>,
    rng: Rng,
}

impl Delays {
    /// Seeds the jitter, for reproducible simulations and tests.
    ///
    /// ```
    /// # use retry_with_backoff::Policy;
    /// assert!(Policy::new().delays().seed(7).eq(Policy::new().delays().seed(7)));
    /// ```
    pub fn seed(mut self, seed: u64) -> Self {
        self.rng = Rng::seed_from_u64(seed);
        self
    }
}

impl Iterator for Delays {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        let (policy, mut history) = (&self.policy, self.history.take()?);
        if policy.reset_after == Some(Duration::ZERO) {
            history.reset();
        }
        let time_left = history.time_left(policy);
        let planned = decide(policy, &history, Decision::Retry, time_left, &mut self.rng).ok()?;
        time_left.check_delay(planned.delay).ok()?;
        history.record_retry(planned);
        self.history = Some(history);
        Some(planned.delay)
    }
}

impl FusedIterator for Delays {}
