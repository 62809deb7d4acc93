//! The range from which each jitter strategy samples a delay.

use core::ops::RangeInclusive;
use core::time::Duration;

use super::Policy;
use super::schedule::{compute_cap, compute_uncapped_delay};
use crate::time::to_nanos;

/// Large enough to desynchronize clients, and small enough to preserve the shape of a long schedule.
const MAX_ADDITIVE_JITTER: u64 = to_nanos(Duration::from_secs(1));
/// Clients that receive the same Retry-After hint spread their retries over at least a tenth of it.
const HINT_JITTER_DIVISOR: u64 = 10;

/// How delays are randomized, so that clients that fail simultaneously do not retry simultaneously.
///
/// ```
/// # use retry_with_backoff::{Jitter, Policy};
/// let delay = Policy::new().jitter(Jitter::Equal).delay(3);
/// assert!((4.0..=8.0).contains(&delay.as_secs_f64()));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Jitter {
    /// The scheduled delay plus up to 100% of it, but at most 1 s more. Near `max_delay`, the range shifts down to end
    /// at `max_delay`.
    #[default]
    Additive,
    /// From zero to the scheduled delay.
    Full,
    /// From 50% to 100% of the scheduled delay.
    Equal,
    /// From `backoff` to three times the previous delay. It ignores the schedule.
    Decorrelated,
    /// Exactly the scheduled delay.
    None,
}

/// Returns the range of the delay before retry `retry_index`, in nanoseconds. `previous_sample` is the sample for the
/// preceding retry.
#[inline(always)]
pub(crate) fn compute_jitter_range(
    policy: &Policy,
    retry_index: u32,
    previous_sample: u64,
) -> RangeInclusive<u64> {
    let cap = compute_cap(policy);
    let (base, scheduled_delay) =
        (to_nanos(policy.backoff).min(cap), compute_uncapped_delay(policy, retry_index).min(cap));
    match policy.jitter {
        Jitter::Full => 0..=scheduled_delay,
        Jitter::Equal => scheduled_delay / 2..=scheduled_delay,
        Jitter::None => scheduled_delay..=scheduled_delay,
        // With `base` at the cap this range would be a single value, so additive jitter applies instead.
        Jitter::Decorrelated if base < cap => {
            base..=cap.min(previous_sample.max(base).saturating_mul(3))
        }
        Jitter::Additive | Jitter::Decorrelated => {
            let width = scheduled_delay.min(MAX_ADDITIVE_JITTER);
            let end = cap.min(scheduled_delay.saturating_add(width));
            end - width..=end
        }
    }
}

/// Returns the maximum jitter to add to a Retry-After `hint`.
pub(crate) fn compute_hint_jitter(policy: &Policy, hint: Duration) -> Duration {
    let min_jitter = to_nanos(policy.backoff).min(compute_cap(policy)).min(MAX_ADDITIVE_JITTER);
    Duration::from_nanos(match policy.jitter {
        Jitter::None => 0,
        _ => min_jitter.max(to_nanos(hint) / HINT_JITTER_DIVISOR),
    })
}
