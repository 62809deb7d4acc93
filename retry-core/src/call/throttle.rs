//! Acquires a throttle's permit before each attempt, and reports the attempt's result to it.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::state::{AttemptResult, CallState, LazyState};
use super::{Call, CallConfig, Controls};
use crate::cancel::BlockingCancel;
use crate::context::RetryContext;
use crate::event::StopReason;
use crate::outcome::Decision;
use crate::policy::min_option;
use crate::telemetry;
use crate::throttle::{
    Acquisition, CallStats, Feedback, FreePermit, PermitRequest, RateUpdate, Reservation, Throttle,
    WaitMode,
};
use crate::time::{Timer, create_thread_waker};

#[derive(Default)]
pub(super) struct PermitState {
    reservation: Option<Reservation>,
    stats: CallStats,
    timer: Option<Timer>,
}

impl Call {
    /// Like [`reserve_permit`](Self::reserve_permit), but takes a free permit at once, without allocating the state.
    #[inline]
    pub fn request_first_permit(
        &mut self,
        config: CallConfig<'_>,
        controls: Controls<'_>,
        mode: WaitMode,
    ) -> bool {
        fn try_acquire(
            call: &mut Call,
            name: &'static str,
            throttle: &Throttle,
            cost: u32,
            mode: WaitMode,
        ) -> bool {
            // An enclosing call may have a deadline or a queue time, which only the state can apply.
            if matches!(*call.state, LazyState::Empty)
                && !RetryContext::is_present()
                && let Some(permit) = throttle.try_acquire(cost, mode)
            {
                *call.state = LazyState::Permit(permit);
                telemetry::emit_queue_time(name, Duration::ZERO);
                return true;
            }
            false
        }
        let Some(throttle) = controls.throttle.filter(|throttle| throttle.is_active()) else {
            return false;
        };
        !try_acquire(self, config.name, throttle, controls.cost, mode)
            && self.reserve_permit(config, controls)
    }

    /// Returns whether the call has a reservation, and so must acquire its permit before the attempt.
    #[inline]
    pub fn reserve_permit(&mut self, config: CallConfig<'_>, controls: Controls<'_>) -> bool {
        match controls.throttle {
            Some(throttle) if throttle.is_active() => {
                self.get_or_create_state(config).reserve(throttle, controls.cost)
            }
            _ => false,
        }
    }

    #[inline]
    pub fn has_reservation(&self) -> bool {
        self.state.get().is_some_and(|state| state.permit.reservation.is_some())
    }

    /// Waits for the reserved permit, unless `cancel` or a time limit stops the call first.
    pub fn acquire_permit<C: Future + Unpin>(&mut self, mut cancel: C) -> impl Future<Output = ()> {
        core::future::poll_fn(move |cx| self.poll_permit(Pin::new(&mut cancel), true, cx))
    }

    #[cold]
    pub fn acquire_permit_blocking(&mut self, cancel: &impl BlockingCancel) {
        let state = self.expect_state();
        let waker = create_thread_waker();
        let cx = &mut Context::from_waker(&waker);
        let mut cancel = pin!(cancel.to_signal());
        while let Some(delay) = state.try_acquire(cancel.as_mut(), true, WaitMode::Blocking, cx) {
            std::thread::park_timeout(delay);
        }
    }

    /// Without `consumes_permit`, a call that had to wait stays at the head of the waitlist once its permit is available.
    pub(crate) fn poll_permit(
        &mut self,
        mut cancel: Pin<&mut impl Future>,
        consumes_permit: bool,
        cx: &mut Context<'_>,
    ) -> Poll<()> {
        let Some(state) = self.state.get_mut() else { return Poll::Ready(()) };
        while let Some(delay) =
            state.try_acquire(cancel.as_mut(), consumes_permit, WaitMode::Async, cx)
        {
            ready!(state.permit.poll_timer(delay, cx));
        }
        Poll::Ready(())
    }

    /// Ready once `cancel` or a time limit has stopped a call that is waiting for its tower service. It releases the
    /// reservation, so that the call does not block the waitlist.
    #[cfg(feature = "tower")]
    pub(crate) fn poll_stopped(
        &mut self,
        config: CallConfig<'_>,
        mut cancel: Pin<&mut impl Future>,
        cx: &mut Context<'_>,
    ) -> Poll<()> {
        let CallState { engine, permit, .. } = self.get_or_create_state(config);
        permit.release_reservation();
        loop {
            engine.check_cancel(|| cancel.as_mut().poll(cx).is_ready());
            let time_left = engine.time_left_to_wait();
            if let Err(reason) = time_left.check_delay(Duration::ZERO) {
                engine.stop(reason);
            }
            if !engine.is_running() {
                return Poll::Ready(());
            }
            let Some(delay) = time_left.min() else { return Poll::Pending };
            ready!(permit.poll_timer(delay, cx));
        }
    }

    #[inline]
    pub(super) fn report_to_throttle(&mut self, throttle: &Throttle) {
        fn report_success(call: &mut Call, throttle: &Throttle) {
            let reservation = match std::mem::take(&mut *call.state) {
                LazyState::Permit(permit) if permit.ignores_success() => return,
                LazyState::Permit(permit) => Some(permit.into_reservation()),
                // The attempt was sent before the throttle became active.
                _ => None,
            };
            throttle.record_feedback(
                reservation.as_ref(),
                &mut CallStats::default(),
                Feedback::Accepted,
            );
            if let Some(reservation) = reservation {
                reservation.release();
            }
        }
        match &mut *self.state {
            LazyState::Allocated(state) => state.report_to_throttle(throttle),
            LazyState::Empty if !throttle.is_active() => {}
            // A failure would have allocated the state.
            _ => report_success(self, throttle),
        }
    }
}

impl CallState {
    fn reserve(&mut self, throttle: &Throttle, cost: u32) -> bool {
        let needs_permit = self.engine.is_running() && !self.is_recorded();
        let queue_time = self.context.parent().instrumentation().queue_time;
        let request = PermitRequest { cost, bypasses_adaptive_rate: self.breaker.is_probe };
        self.permit.reservation = needs_permit.then(|| throttle.reserve(request, queue_time));
        needs_permit
    }

    /// Returns how long to sleep unless woken, or `None` if the permit is available or the call has stopped.
    fn try_acquire(
        &mut self,
        cancel: Pin<&mut impl Future>,
        consumes_permit: bool,
        mode: WaitMode,
        cx: &mut Context<'_>,
    ) -> Option<Duration> {
        let Self { engine, permit: PermitState { reservation, stats, .. }, .. } = self;
        let reservation = reservation.as_mut().filter(|reservation| reservation.is_waiting())?;
        let time_left = engine.time_left_to_wait();
        let expiry = time_left.check_delay(Duration::ZERO);
        if cancel.poll(cx).is_ready() {
            engine.stop(StopReason::Cancelled);
        } else if let Err(reason) = expiry
            // A permit that is available at once is taken even after a time limit, as on an inactive throttle.
            && reservation.has_blocked
        {
            engine.stop(reason);
        } else {
            match (
                reservation.poll_acquire(stats, time_left.min(), consumes_permit, mode, cx.waker()),
                expiry,
            ) {
                (Acquisition::NotReady(delay), Ok(())) => {
                    return min_option(Some(delay), time_left.min());
                }
                (Acquisition::NotReady(_), Err(reason)) => engine.stop(reason),
                (Acquisition::CostExceedsQuota, _) => engine.stop(StopReason::CostExceedsQuota),
                (Acquisition::Ready, _) if consumes_permit => {}
                (Acquisition::Ready, _) => return None,
            }
        }
        self.finish_waiting(mode);
        None
    }

    fn finish_waiting(&mut self, mode: WaitMode) {
        let Self { engine, permit, context, .. } = self;
        permit.timer = None;
        let Some(reservation) = &permit.reservation else { return };
        telemetry::emit_queue_time(engine.name(), reservation.waited(mode));
        let inherited_queue_time = context.parent().instrumentation().queue_time;
        if let queue_time @ Some(_) = reservation.compute_nested_queue_time(inherited_queue_time) {
            context.update(engine, |context| {
                context
                    .with_instrumentation(|instrumentation| instrumentation.queue_time = queue_time)
            });
        }
        // An oversized request says nothing about the backlog, so it must not switch the waitlist to LIFO.
        if engine.stop_reason() == Some(StopReason::CostExceedsQuota) {
            permit.release_reservation();
        } else if reservation.is_waiting() {
            permit.abandon_reservation();
        }
    }

    fn report_to_throttle(&mut self, throttle: &Throttle) {
        let feedback = self.compute_feedback(throttle);
        let Self { engine, permit, last_attempt, .. } = self;
        let RateUpdate { rate, is_decrease } = match feedback {
            Some(feedback) => {
                throttle.record_feedback(permit.reservation.as_ref(), &mut permit.stats, feedback)
            }
            None => RateUpdate::default(),
        };
        // If the deadline expired during the attempt, the permit came too late to be useful.
        if permit.reservation.is_some() && engine.time_left().deadline == Some(Duration::ZERO) {
            permit.abandon_reservation();
        }
        permit.release_reservation();
        if is_decrease && let Some(rate) = rate {
            telemetry::emit_rate_decrease(engine.name(), rate);
        }
        match (feedback, last_attempt) {
            // A call with a time limit may bypass the adaptive rate, so its retries always use the budget.
            (Some(Feedback::Throttled(_)), AttemptResult::Failed(failure)) => {
                failure.is_rate_limited = rate.is_some() && !engine.has_time_limit();
            }
            _ => permit.reset_stats(),
        }
    }

    /// `None` if the attempt provides no information about the rate limit.
    fn compute_feedback(&self, throttle: &Throttle) -> Option<Feedback> {
        if self.is_recorded() {
            return None;
        }
        let decision = match self.last_attempt {
            AttemptResult::Failed(failure) => failure.decision,
            _ => Decision::Stop,
        };
        match decision {
            Decision::Stop => (self.permit.reservation.is_some() || throttle.is_active())
                .then_some(Feedback::Accepted),
            Decision::Throttled | Decision::RetryAfter(Duration::ZERO) => {
                Some(Feedback::Throttled(None))
            }
            Decision::RetryAfter(hint) if hint <= self.engine.policy().max_retry_after => {
                Some(Feedback::Throttled(Some(hint)))
            }
            Decision::Retry | Decision::RetryAfter(_) => None,
        }
    }
}

impl PermitState {
    pub fn store_permit(&mut self, permit: FreePermit) {
        self.reservation = Some(permit.into_reservation());
    }

    pub fn reset_stats(&mut self) {
        self.stats = CallStats::default();
    }

    fn poll_timer(&mut self, delay: Duration, cx: &mut Context<'_>) -> Poll<()> {
        if let Some(timer) = &mut self.timer {
            timer.restart(delay);
        }
        Pin::new(self.timer.get_or_insert_with(|| Timer::after(delay))).poll(cx)
    }

    fn release_reservation(&mut self) {
        if let Some(reservation) = self.reservation.take() {
            reservation.release();
        }
    }

    /// Unlike a release, this counts towards overload detection.
    fn abandon_reservation(&mut self) {
        if let Some(reservation) = self.reservation.take() {
            reservation.abandon();
        }
    }
}
