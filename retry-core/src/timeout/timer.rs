//! The timer of an attempt or an async hook, and the future that enforces it.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::TimedOut;
use crate::context::RetryContext;
use crate::policy::min_option;
use crate::time::{Instant, Sleep};

pin_project_lite::pin_project! {
    /// A started timeout. The default value never expires.
    #[derive(Default)]
    pub struct TimeoutTimer {
        #[pin]
        state: Option<TimerState>,
    }
}

pin_project_lite::pin_project! {
    struct TimerState {
        // A real timer even under `testing::record`, where a virtual one would time out all real I/O immediately.
        #[pin]
        sleep: Sleep,
        duration: Duration,
        error: TimedOut,
    }
}

impl TimeoutTimer {
    #[inline]
    pub(crate) fn start(
        timeout: Duration,
        context: &RetryContext,
        deadline: Option<Instant>,
    ) -> Self {
        let now = context.now();
        let expires_at = now.checked_add(timeout);
        let (duration, error) = if let Some(deadline) = deadline
            && expires_at.is_none_or(|expires_at| deadline < expires_at)
        {
            (deadline.saturating_duration_since(now), TimedOut { is_deadline: true })
        } else {
            (timeout, TimedOut)
        };
        let has_virtual_clock = context.instrumentation().clock.is_some();
        let real_expires_at =
            if has_virtual_clock { None } else { min_option(expires_at, deadline) };
        Self {
            state: Some(TimerState {
                sleep: Sleep::new(duration, real_expires_at),
                duration,
                error,
            }),
        }
    }

    /// Runs `future` until this timer expires.
    #[inline]
    pub fn wrap<F>(self, future: F) -> Timeout<F, Self> {
        Timeout { future, timer: self }
    }
}

impl Future for TimeoutTimer {
    type Output = TimedOut;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<TimedOut> {
        let Some(state) = self.project().state.as_pin_mut() else { return Poll::Pending };
        let state = state.project();
        ready!(state.sleep.poll(cx));
        if let Some(clock) = &RetryContext::current().instrumentation().clock {
            clock.advance(*state.duration);
        }
        Poll::Ready(*state.error)
    }
}

pin_project_lite::pin_project! {
    /// Runs `future` until `timer` expires.
    pub struct Timeout<F, T> {
        #[pin]
        pub future: F,
        #[pin]
        pub timer: T,
    }
}

impl<F: Future, T: Future> Future for Timeout<F, T> {
    type Output = Result<F::Output, T::Output>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        match this.future.poll(cx) {
            Poll::Ready(output) => Poll::Ready(Ok(output)),
            Poll::Pending => this.timer.poll(cx).map(Err),
        }
    }
}
