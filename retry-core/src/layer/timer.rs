//! The timeout of a layer's attempt, which moves between the stages of its future.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::call::Call;
use crate::timeout::{TimedOut, TimeoutTimer};

/// The default value never expires.
#[derive(Default)]
pub(super) struct BoxedTimer(Option<Pin<Box<TimeoutTimer>>>);

impl BoxedTimer {
    #[inline]
    pub fn start(call: &Call, timeout: Option<Duration>) -> Self {
        Self(timeout.map(|_| Box::pin(call.start_timer(timeout))))
    }
}

/// Keeps the timer's drop glue out of calls that have no timeout.
impl Drop for BoxedTimer {
    #[inline]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn drop_timer(_: Pin<Box<TimeoutTimer>>) {}
        if let Some(timer) = self.0.take() {
            drop_timer(timer);
        }
    }
}

impl Future for BoxedTimer {
    type Output = TimedOut;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<TimedOut> {
        self.0.as_mut().map_or(Poll::Pending, |timer| timer.as_mut().poll(cx))
    }
}
