//! The built-in async timer, and the waker for a blocked thread.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use super::Sleep;

/// Boxed, because Tokio's `Sleep` would otherwise add 112 bytes to every retrying future.
pub struct Timer(Pin<Box<Sleep>>);

impl Timer {
    pub(crate) fn after(delay: Duration) -> Self {
        Self(Box::pin(Sleep::new(delay, None)))
    }

    /// Restarts the timer with `delay`, reusing its allocation.
    pub(crate) fn restart(&mut self, delay: Duration) {
        self.0.set(Sleep::new(delay, None));
    }
}

impl Future for Timer {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().poll(cx)
    }
}

/// Creates a waker that unparks the current thread.
pub(crate) fn create_thread_waker() -> Waker {
    struct ThreadWaker(Thread);
    impl Wake for ThreadWaker {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    Waker::from(Arc::new(ThreadWaker(thread::current())))
}
