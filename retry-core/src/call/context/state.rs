//! The context that a call inherits, and the one that it passes to nested calls.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::context::uptime::{Downtime, UptimeTimer};
use crate::context::{ContextFrame, RetryContext};
use crate::engine::{Engine, Failure};
use crate::time::ClockFork;

#[derive(Default)]
pub(in crate::call) struct CallContext {
    parent: RetryContext,
    /// The context of nested calls, if it differs from `parent`.
    frame: Option<ContextFrame>,
    /// Boxed, because few calls have any.
    timers: Option<Box<UptimeTimers>>,
    /// Under `testing::record`, this call's clock. Dropping it advances the parent's.
    _clock_fork: Option<ClockFork>,
}

struct UptimeTimers {
    /// With `reset_after`, times the current attempt.
    attempt: Option<UptimeTimer>,
    /// Under an enclosing call's `reset_after`, the time since this call started or was reset.
    downtime: Option<UptimeTimer>,
}

impl CallContext {
    /// Applies the current context to `engine`, and adds the call's own limits to it.
    #[inline(never)]
    pub fn start(&mut self, engine: &mut Engine) {
        self.parent = RetryContext::current();
        engine.apply_context(self.parent.clone());
        let (policy, context) = (engine.policy(), engine.context());
        let instrumentation = context.instrumentation();
        let downtime_timer = instrumentation
            .downtime
            .as_ref()
            .map(|downtime| UptimeTimer::new(downtime, context.now()));
        if let Some(has_seen_call) = &instrumentation.replay {
            has_seen_call.store(true, Relaxed);
        }
        let (deadline, total_retries, has_reset_after) =
            (policy.deadline, policy.total_retries, policy.reset_after.is_some());
        let mut attempt_timer = None;
        engine.update_context(|mut context| {
            (context, self._clock_fork) = context.with_limits(deadline, total_retries).fork_clock();
            if !has_reset_after {
                return context;
            }
            let now = context.now();
            let downtime = Downtime::new(now);
            attempt_timer = Some(UptimeTimer::new(&downtime, now));
            context
                .with_instrumentation(|instrumentation| instrumentation.downtime = Some(downtime))
        });
        if attempt_timer.is_some() || downtime_timer.is_some() {
            self.timers =
                Some(Box::new(UptimeTimers { attempt: attempt_timer, downtime: downtime_timer }));
        }
        self.frame = create_frame(engine.context(), &self.parent);
    }

    /// Changes the context of `engine`, and so that of nested calls.
    pub fn update(
        &mut self,
        engine: &mut Engine,
        update: impl FnOnce(RetryContext) -> RetryContext,
    ) {
        engine.update_context(update);
        self.frame = create_frame(engine.context(), &self.parent);
    }

    pub fn parent(&self) -> &RetryContext {
        &self.parent
    }

    #[cfg(feature = "tower")]
    #[inline]
    pub fn is_parent_current(&self) -> bool {
        self.parent.is_same(&RetryContext::current())
    }

    /// Returns whether the call has a context of its own, which it must then exit.
    #[inline]
    pub fn enter(&mut self) -> bool {
        let Some(frame) = &mut self.frame else { return false };
        std::hint::cold_path();
        frame.enter();
        true
    }

    #[inline]
    pub fn exit(&mut self) {
        if let Some(frame) = &mut self.frame {
            frame.swap();
        }
    }

    #[inline]
    pub fn begin_attempt(&mut self, engine: &Engine) {
        if let Some(timers) = &mut self.timers {
            timers.begin_attempt(engine);
        }
    }

    #[inline]
    pub fn record_failure(&mut self, engine: &Engine, failure: &mut Failure) {
        if let Some(timers) = &mut self.timers {
            timers.record_failure(engine, failure);
        }
    }

    #[inline]
    pub fn begin_delay(&self, engine: &Engine) {
        if let Some(timers) = &self.timers {
            timers.begin_delay(engine);
        }
    }
}

impl UptimeTimers {
    /// Starts timing the attempt for `reset_after`. Delays, hooks and waits for a permit are not uptime.
    #[cold]
    fn begin_attempt(&mut self, engine: &Engine) {
        if let Some(timer) = &mut self.attempt {
            timer.record_attempt_start(engine.context().now());
        }
        if let Some(timer) = &self.downtime {
            timer.record_downtime(engine.context().now(), Duration::ZERO);
        }
    }

    /// Sets `failure.resets_backoff` if the attempt's uptime reached `reset_after`.
    #[cold]
    fn record_failure(&mut self, engine: &Engine, failure: &mut Failure) {
        if let (Some(timer), Some(reset_after)) = (&self.attempt, engine.policy().reset_after) {
            failure.resets_backoff |= timer.uptime(engine.context().now()) >= reset_after;
        }
        match &mut self.downtime {
            Some(timer) if failure.resets_backoff => timer.restart(engine.context().now()),
            Some(timer) => timer.record_downtime(engine.context().now(), Duration::ZERO),
            None => {}
        }
    }

    /// Counts the whole delay as downtime now, since the caller may drop this call during it.
    #[cold]
    fn begin_delay(&self, engine: &Engine) {
        if let Some(timer) = &self.downtime {
            timer.record_downtime(engine.context().now(), engine.planned_delay());
        }
    }
}

#[inline]
fn create_frame(context: &RetryContext, parent: &RetryContext) -> Option<ContextFrame> {
    (!context.is_same(parent)).then(|| ContextFrame::new(context.clone()))
}
