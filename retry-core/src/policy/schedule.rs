//! Computes delays before jitter. Values are `u64` nanoseconds, and saturate at 584 years.

use core::time::Duration;

use super::Policy;
use crate::time::to_nanos;

/// The conventional cap for truncated exponential backoff.
const MIN_DEFAULT_CAP: u64 = to_nanos(Duration::from_secs(64));
/// Allows a large `backoff` to double six times before it reaches the default cap.
const DEFAULT_CAP_MULTIPLIER: u64 = 64;

/// How delays grow from `backoff`.
///
/// ```
/// # use retry_with_backoff::{Jitter, Policy, Schedule};
/// let policy = Policy::new().schedule(Schedule::Fibonacci).jitter(Jitter::None);
/// let seconds: Vec<_> = policy.delays().map(|delay| delay.as_secs()).collect();
/// assert_eq!(seconds, [1, 1, 2, 3, 5]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Schedule {
    /// `backoff` times 1, `factor`, `factor`² and so on.
    #[default]
    Exponential,
    /// `backoff` times 1, 2, 3, 4 and so on.
    Linear,
    /// `backoff` times 1, 1, 2, 3, 5 and so on.
    Fibonacci,
    /// `backoff` before every retry.
    Constant,
}

#[inline]
pub(super) fn compute_cap(policy: &Policy) -> u64 {
    match policy.max_delay {
        Some(max_delay) => to_nanos(max_delay),
        None => {
            to_nanos(policy.backoff).saturating_mul(DEFAULT_CAP_MULTIPLIER).max(MIN_DEFAULT_CAP)
        }
    }
}

/// Returns the delay before the zero-based `retry_index`, ignoring the cap.
#[inline]
pub(super) fn compute_uncapped_delay(policy: &Policy, retry_index: u32) -> u64 {
    let base = to_nanos(policy.backoff);
    base.saturating_mul(match policy.schedule {
        // An integer path, so that firmware with the default factor links no floating-point code.
        Schedule::Exponential if policy.factor == 2.0 => {
            1_u64.checked_shl(retry_index).unwrap_or(u64::MAX)
        }
        Schedule::Exponential => {
            // Only `growth` is computed as a float, so `base` loses no precision. The cast saturates, and converts the
            // NaN of 0 × ∞ to 0.
            let growth = base as f64 * (powi(policy.factor, retry_index) - 1.0);
            return base.saturating_add((growth + 0.5) as u64);
        }
        Schedule::Linear => u64::from(retry_index) + 1,
        Schedule::Fibonacci => compute_fibonacci(retry_index),
        Schedule::Constant => 1,
    })
}

/// Exponentiation by squaring, since `core` has no `powi`.
fn powi(mut base: f64, mut exponent: u32) -> f64 {
    let mut product = 1.0;
    while exponent > 0 {
        if exponent % 2 == 1 {
            product *= base;
        }
        base *= base;
        exponent /= 2;
    }
    product
}

fn compute_fibonacci(retry_index: u32) -> u64 {
    let (mut previous, mut current) = (0_u64, 1_u64);
    // The sum saturates within 94 iterations.
    for _ in 0..retry_index.min(94) {
        (previous, current) = (current, previous.saturating_add(current));
    }
    current
}
