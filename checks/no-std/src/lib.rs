//! This crate links only if the library depends on neither `std`, which defines a conflicting panic handler, nor
//! `alloc`, which requires a global allocator.
#![no_std]

#[cfg(feature = "compile-fail")]
mod compile_fail;

use core::pin::pin;
use core::task::{Context, Waker};
use core::time::Duration;

use retry_with_backoff::{Budget, Policy, Retry, retry_with_backoff, seed_jitter};

#[panic_handler]
fn handle_panic(_: &core::panic::PanicInfo) -> ! {
    #[cfg(target_arch = "wasm32")]
    core::arch::wasm32::unreachable();
    // The host build is only linked, never run.
    #[cfg(not(target_arch = "wasm32"))]
    loop {
        core::hint::spin_loop();
    }
}

static BUDGET: Budget = Budget::new(0.1, 100);
const POLICY: Policy = Policy::new();

#[derive(Default)]
struct Sensor {
    read_count: u32,
    total_delay: Duration,
}

impl Sensor {
    /// Succeeds on every third read.
    fn try_read(&mut self) -> Option<()> {
        self.read_count += 1;
        self.read_count.is_multiple_of(3).then_some(())
    }

    async fn sleep(&mut self, duration: Duration) {
        self.total_delay += duration;
    }

    #[retry_with_backoff(retries = 6, backoff = 1, sleep = |duration| self.total_delay += duration)]
    fn read(&mut self) -> Option<()> {
        self.try_read()
    }

    #[retry_with_backoff(
        retries = 1, progress = self.read_count, delay = |_| Duration::ZERO, fallback = |_, _| Some(()),
        when = async |()| self.read_count < 20, sleep = |duration| self.sleep(duration),
    )]
    async fn read_with_progress(&mut self) -> Option<()> {
        self.read_count += 1;
        None
    }

    #[retry_with_backoff(retries = 1, sleep = drop)]
    fn read_recursively(&mut self, depth: u32) -> Option<()> {
        self.read_count += u32::from(depth == 0);
        self.read_recursively(depth.checked_sub(1)?)
    }

    #[retry_with_backoff(policy = POLICY, budget = &BUDGET, sleep = |duration| self.sleep(duration))]
    async fn read_async(&mut self) -> Option<()> {
        self.try_read()
    }
}

/// Returns the total delay, in seconds, of three calls that each fail twice.
#[unsafe(no_mangle)]
pub extern "C" fn run_checks(serial_number: u32) -> f64 {
    seed_jitter(serial_number.into());
    let (mut sensor, mut total_delay) = (Sensor::default(), Duration::ZERO);
    sensor.read();
    assert!(pin!(sensor.read_async()).poll(&mut Context::from_waker(Waker::noop())).is_ready());
    Retry::new(POLICY).sleep(|duration| total_delay += duration).run(|| sensor.try_read());
    assert_eq!(sensor.read_count, 9);
    {
        let mut future = pin!(sensor.read_with_progress());
        while future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {}
    }
    assert_eq!((sensor.read_recursively(3), sensor.read_count), (None, 22));

    let mut backoff = POLICY.start().budget(&BUDGET);
    assert_eq!(backoff.next_wait(true).map(|delay| delay.duration()), Ok(backoff.elapsed()));
    assert_ne!(POLICY.delay(0), POLICY.delay(0));
    (total_delay + sensor.total_delay).as_secs_f64()
}
