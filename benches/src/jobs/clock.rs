//! Makes every library follow Tokio's paused clock.

use std::hint::black_box;
use std::time::{Duration, Instant};

/// The resolution of failsafe's clock. Its shortest interval in these jobs is 5 s.
const FAILSAFE_TICK: Duration = Duration::from_millis(10);

/// A clock for governor, whose default is the real one.
#[derive(Clone)]
pub struct TokioClock;

impl governor::clock::Clock for TokioClock {
    type Instant = Instant;

    fn now(&self) -> Instant {
        tokio::time::Instant::now().into_std()
    }
}

/// Runs `job` on a paused runtime. failsafe accepts no custom clock, so this advances the mock clock of its own tests.
pub fn run_paused<Job: Future>(job: Job) -> Job::Output {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    failsafe::clock::freeze(|failsafe_clock| {
        runtime.block_on(async {
            let advance_failsafe_clock = async {
                loop {
                    tokio::time::sleep(FAILSAFE_TICK).await;
                    // failsafe reads the clock through a raw pointer, so the write must not be optimized away.
                    black_box(&mut *failsafe_clock).advance(FAILSAFE_TICK);
                }
            };
            tokio::select! {
                biased;
                output = job => output,
                never = advance_failsafe_clock => never,
            }
        })
    })
}
