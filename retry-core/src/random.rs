//! The random number generator for jitter, and its seeds.

use core::ops::RangeInclusive;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::time::Duration;

use rand::Rng as _;
use rand::rngs::Xoshiro256PlusPlus;

use crate::time::to_nanos;

/// A fixed algorithm, so that a seed produces the same delays on every platform.
pub(crate) type Rng = Xoshiro256PlusPlus;

/// The low and high 32 bits, because some embedded targets have no 64-bit atomics.
static DEVICE_SEED: [AtomicU32; 2] = [AtomicU32::new(0), AtomicU32::new(0)];

/// Seeds the jitter on a device without `std`.
///
/// Without `std` there is no entropy source, so call this once at startup with a serial number or a hardware random
/// number as `seed`. Otherwise devices that fail simultaneously also retry simultaneously. It is unnecessary with
/// `std`.
///
/// The manual's page on platforms has an example.
pub fn seed_jitter(seed: u64) {
    DEVICE_SEED[0].store(seed as u32, Relaxed);
    DEVICE_SEED[1].store((seed >> 32) as u32, Relaxed);
}

pub(crate) fn generate_seed() -> u64 {
    let device_seed =
        u64::from(DEVICE_SEED[1].load(Relaxed)) << 32 | u64::from(DEVICE_SEED[0].load(Relaxed));
    device_seed ^ generate_entropy()
}

#[cfg(feature = "std")]
fn generate_entropy() -> u64 {
    use std::cell::Cell;
    use std::hash::{BuildHasher, RandomState};

    /// Any odd number with well-mixed bits, so that the product is a bijection.
    const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
    // It differs between threads and calls, but a fork or a restored snapshot copies it.
    thread_local!(static COUNTER: Cell<u64> = Cell::new(RandomState::new().hash_one(())));
    let counter = COUNTER.with(|counter| counter.replace(counter.get().wrapping_add(1)));
    let mix = |hash: u64, source: u64| hash.wrapping_mul(MULTIPLIER).rotate_left(29) ^ source;
    crate::time::read_entropy_sources().into_iter().fold(counter, mix)
}

#[cfg(not(feature = "std"))]
fn generate_entropy() -> u64 {
    static CALL_COUNT: AtomicU32 = AtomicU32::new(0);
    // Some targets have no `fetch_add`. A lost update only repeats a seed.
    let call_count = CALL_COUNT.load(Relaxed).wrapping_add(1);
    CALL_COUNT.store(call_count, Relaxed);
    // The count goes in the high bits, so that the XOR cannot cancel the difference between two serial numbers.
    u64::from(call_count).reverse_bits()
}

/// Scales one `u64` into `range`. `random_range` would link panic formatting code into firmware.
#[inline]
pub(crate) fn sample_range(range: &RangeInclusive<u64>, rng: &mut Rng) -> u64 {
    let value_count = u128::from(range.end() - range.start()) + 1;
    range.start() + ((u128::from(rng.next_u64()) * value_count) >> 64) as u64
}

/// Samples uniformly from `min..=max`.
pub(crate) fn sample_duration(min: Duration, max: Duration, rng: &mut Rng) -> Duration {
    min + Duration::from_nanos(sample_range(&(0..=to_nanos(max - min)), rng))
}
