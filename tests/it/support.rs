use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

pub use futures::executor::block_on;
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngAlgorithm, RngSeed, TestRunner};
use retry_with_backoff::{Jitter, Policy, Schedule, testing};

pub use crate::executor::poll_to_completion;

/// The default policy without jitter. Its delays are 1, 2, 4, 8 and 16 s.
pub const NO_JITTER: Policy = Policy::new().jitter(Jitter::None);

/// The value at which computed delays saturate, about 584 years.
pub const MAX_COMPUTED_DELAY: Duration = Duration::from_nanos(u64::MAX);

pub const JITTERS: [Jitter; 5] =
    [Jitter::Additive, Jitter::Full, Jitter::Equal, Jitter::Decorrelated, Jitter::None];

pub const SCHEDULES: [Schedule; 4] =
    [Schedule::Exponential, Schedule::Linear, Schedule::Fibonacci, Schedule::Constant];

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

#[derive(Debug)]
pub struct NotClone(pub u32);

/// Counts the calls to a mock.
#[derive(Debug, Default)]
pub struct CallCounter(AtomicU32);

impl CallCounter {
    /// Records a call and returns its 1-based number.
    pub fn increment(&self) -> u32 {
        self.0.fetch_add(1, SeqCst) + 1
    }

    /// Records a call and returns its number as an error.
    pub fn fail(&self) -> Result<u32, u32> {
        Err(self.increment())
    }

    /// Like `fail`, but returns `Ok` from the third call.
    pub fn fail_twice(&self) -> Result<u32, u32> {
        let number = self.increment();
        if number < 3 { Err(number) } else { Ok(number) }
    }

    pub fn count(&self) -> u32 {
        self.0.load(SeqCst)
    }
}

/// Runs `operation` on the virtual clock, and returns its result and the number of retries.
pub fn count_retries<T>(operation: impl FnOnce() -> T) -> (T, usize) {
    let (result, delays) = testing::record(operation);
    (result, delays.len())
}

pub fn count_retries_async<T>(future: impl Future<Output = T>) -> (T, usize) {
    let (result, delays) = block_on(testing::record_async(future));
    (result, delays.len())
}

/// Runs `property` on `cases` values from `strategy`, and panics with a minimal failing value.
/// The seed is fixed, so every run generates the same values.
#[track_caller]
pub fn check_property<S: Strategy>(cases: u32, strategy: S, property: impl Fn(S::Value)) {
    let mut runner = TestRunner::new(Config {
        cases,
        // The default, ChaCha, is slow in a debug build.
        rng_algorithm: RngAlgorithm::XorShift,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    });
    let result = runner.run(&strategy, |value| {
        property(value);
        Ok(())
    });
    if let Err(error) = result {
        panic!("{error}");
    }
}

pub fn require_send<F: Future + Send>(future: F) -> F {
    future
}

/// Runs `operation` and returns this thread's `tracing` output, including span creation.
pub fn capture_logs(operation: impl FnOnce()) -> String {
    struct LogWriter(Arc<Mutex<Vec<u8>>>);
    impl std::io::Write for LogWriter {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.lock().unwrap().write(bytes)
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    // With only one dispatcher, a thread without a subscriber can disable a callsite globally.
    let _second_dispatcher = tracing::Dispatch::new(tracing_subscriber::registry());
    let log = Arc::new(Mutex::new(Vec::new()));
    let buffer = Arc::clone(&log);
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::TRACE)
        .with_span_events(tracing_subscriber::fmt::format::FmtSpan::NEW)
        .without_time()
        .with_writer(move || LogWriter(Arc::clone(&buffer)))
        .finish();
    tracing::subscriber::with_default(subscriber, operation);
    String::from_utf8(log.lock().unwrap().clone()).unwrap()
}

/// Yields to the executor once. Works on any executor.
pub async fn yield_once() {
    let mut has_yielded = false;
    std::future::poll_fn(|context| {
        if has_yielded {
            return Poll::Ready(());
        }
        has_yielded = true;
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
