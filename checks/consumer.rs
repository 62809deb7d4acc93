//! The `main.rs` of the downstream crates that `.ci/consumers` generates.

use retry_with_backoff::{retry_with_backoff, testing};

#[retry_with_backoff(retries = 6, backoff = 1)]
fn fail_attempt(attempt_count: &mut u32) -> Result<(), u32> {
    *attempt_count += 1;
    Err(*attempt_count)
}

fn main() {
    let (result, delays) = testing::record_seeded(1, || fail_attempt(&mut 0));
    assert_eq!(result, Err(7));
    assert!(delays.iter().map(|delay| delay.as_secs()).eq([1, 2, 4, 8, 16, 32]));
    println!("{result:?} after {delays:.1?}");
}
