//! One delay of a `Backoff`.

use core::fmt;
use core::time::Duration;
#[cfg(feature = "std")]
use core::{
    pin::Pin,
    task::{Context, Poll, ready},
};

#[cfg(feature = "std")]
use crate::{
    context::{RetryContext, uptime::UptimeTimer},
    marker::Unset,
    sleep::{Delay, create_delay, sleep_blocking},
    time::{ClockFork, Timer},
};

/// A delay returned by a [`Backoff`](crate::Backoff). Await it, block on it, or read its duration.
///
/// It borrows nothing, so it can be a branch of `select!`. Its timer starts at the first poll. Under `testing::record`
/// it is recorded at that poll, and takes no real time.
///
/// ```
/// # use retry_with_backoff::{Policy, testing};
/// let wait = Policy::new().start().next_wait(true).unwrap();
/// let duration = wait.duration();
/// assert_eq!(futures::executor::block_on(testing::record_async(wait)).1, [duration]);
/// ```
#[must_use = "a `Wait` does nothing until it is awaited or `block` is called"]
pub struct Wait {
    duration: Duration,
    #[cfg(feature = "std")]
    state: Option<(Delay<Timer>, Option<ClockFork>)>,
}

impl Wait {
    #[inline]
    pub(crate) fn new(duration: Duration) -> Self {
        Self {
            duration,
            #[cfg(feature = "std")]
            state: None,
        }
    }

    /// The duration of the delay. Without `std`, pass it to your own timer. [`Wait`] has an example.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// Blocks the current thread for the delay. [`Backoff`](crate::Backoff) has an example.
    #[cfg(feature = "std")]
    #[inline]
    pub fn block(self) {
        sleep_blocking(&Self::begin_delay(self.duration), self.duration, &mut Unset, &Unset);
    }

    /// Records `duration` as downtime for an enclosing call with `reset_after`, and returns the current context.
    #[cfg(feature = "std")]
    fn begin_delay(duration: Duration) -> RetryContext {
        let context = RetryContext::current();
        if let Some(downtime) = &context.instrumentation().downtime {
            UptimeTimer::new(downtime, context.now()).record_downtime(context.now(), duration);
        }
        context
    }
}

#[cfg(feature = "std")]
impl Future for Wait {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { duration, state } = &mut *self;
        let (delay, clock_fork) = state.get_or_insert_with(|| {
            let (context, clock_fork) = Self::begin_delay(*duration).fork_clock();
            (create_delay(&context, *duration, Timer::after), clock_fork)
        });
        ready!(Pin::new(delay).poll(cx));
        // Dropping the fork advances the parent clock to the end of the delay.
        *clock_fork = None;
        Poll::Ready(())
    }
}

impl fmt::Debug for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Wait").field(&self.duration).finish()
    }
}
