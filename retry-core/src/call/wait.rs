//! The backoff delay, which `cancel` may end, and the timeout of an attempt or a hook.

use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use super::Call;
use crate::cancel::BlockingCancel;
use crate::engine::Engine;
use crate::sleep::{BlockingSleep, Delay, IntoTimer, create_delay, sleep_blocking};
#[cfg(feature = "std")]
use {
    super::{CallConfig, NextStep},
    crate::context::RetryContext,
    crate::event::StopReason,
    crate::outcome::Decision,
    crate::time::Timer,
    crate::timeout::{TimedOut, TimeoutTimer},
};

/// The delay of the retry that the engine has committed.
impl Call {
    #[inline(never)]
    pub fn sleep_blocking(&mut self, sleep: &mut impl BlockingSleep, cancel: &impl BlockingCancel) {
        let engine = self.begin_delay();
        sleep_blocking(engine.context(), engine.planned_delay(), sleep, cancel);
        if cancel.is_cancelled() {
            self.engine().cancel_delay();
        }
    }

    /// Sleeps on the built-in timer.
    #[cfg(feature = "std")]
    pub fn sleep(&mut self) -> Delay<Timer> {
        self.sleep_with(Timer::after)
    }

    pub fn sleep_with<T: IntoTimer<Kind>, Kind>(
        &mut self,
        create_timer: impl FnOnce(Duration) -> T,
    ) -> Delay<T::Timer> {
        let engine = self.begin_delay();
        create_delay(engine.context(), engine.planned_delay(), |delay| {
            create_timer(delay).into_timer()
        })
    }

    /// Stops the call if `cancel` completes before `delay`, or in the same poll.
    pub fn with_cancel<D, C>(&mut self, delay: D, cancel: C) -> CancellableDelay<'_, D, C> {
        CancellableDelay { call: self, delay, cancel }
    }

    #[inline]
    fn begin_delay(&mut self) -> &Engine {
        let state = self.expect_state();
        state.context.begin_delay(&state.engine);
        &state.engine
    }
}

#[cfg(feature = "std")]
impl Call {
    /// Starts the timeout of an attempt or an async hook. It also expires at the deadline, unless the call has
    /// stopped: `on_give_up` and `fallback` often run after the deadline.
    pub fn start_timer(&self, timeout: Option<Duration>) -> TimeoutTimer {
        let Some(timeout) = timeout else { return TimeoutTimer::default() };
        let context = match self.state.get() {
            Some(state) => state.engine.context(),
            None => &RetryContext::current(),
        };
        let deadline = if self.is_running() { context.deadline() } else { None };
        TimeoutTimer::start(timeout, context, deadline)
    }

    /// Records that the attempt timed out, before its error is converted and classified.
    #[cold]
    pub fn record_timeout(&mut self, config: CallConfig<'_>) {
        self.get_or_create_state(config).breaker.has_timed_out = true;
    }

    /// Stops the call because an async hook timed out. If that hook was the classifier, the attempt counts as failed.
    pub fn record_hook_timeout(&mut self, config: CallConfig<'_>, error: TimedOut) {
        if self.next_step() != NextStep::Retry {
            self.record_error(config, Decision::Retry);
        }
        let reason =
            if error.is_deadline() { StopReason::Deadline } else { StopReason::HookTimedOut };
        self.engine().stop(reason);
    }
}

pin_project_lite::pin_project! {
    pub struct CancellableDelay<'a, D, C> {
        call: &'a mut Call,
        #[pin]
        delay: D,
        #[pin]
        cancel: C,
    }
}

impl<D: Future<Output = ()>, C: Future> Future for CancellableDelay<'_, D, C> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.project();
        if this.cancel.poll(cx).is_ready() {
            this.call.engine().cancel_delay();
            return Poll::Ready(());
        }
        this.delay.poll(cx)
    }
}
