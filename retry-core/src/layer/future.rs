//! The loop of the tower layer, written as a state machine so that its future has a name and needs no box.

use std::fmt;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use tower_service::Service;

use super::copy::CopyRequest;
use super::timer::BoxedTimer;
use crate::call::{Call, NextStep};
use crate::cancel::{AsyncCancel, is_cancelled_now};
use crate::marker::Seal;
use crate::retry::options::Hooks;
use crate::sleep::Delay;
use crate::time::Timer;
use crate::timeout::TimedOut;

pub(super) type OutcomeOf<S, Req> =
    Result<<S as Service<Req>>::Response, <S as Service<Req>>::Error>;

pin_project_lite::pin_project! {
    /// The future of a [`RetryService`](super::RetryService). It is `Send` if its parts are.
    ///
    /// [`Retry::layer`](crate::Retry::layer) has an example.
    #[project = Projection]
    pub struct RetryFuture<S, Req, R, F, C> where S: Service<Req>, C: AsyncCancel {
        retry: R,
        copy: F,
        #[pin]
        signal: C::Signal,
        call: Call,
        was_polled: bool,
        #[pin]
        stage: CallStage<S, Req>,
    }
}

pin_project_lite::pin_project! {
    #[project = PinnedStage]
    #[project_replace = OwnedStage]
    enum CallStage<S, Req> where S: Service<Req> {
        Sent { #[pin] attempt: S::Future, timer: BoxedTimer, retry_clone: Option<(S, Req)> },
        Unsent { pending: PendingRequest<S, Req>, phase: WaitPhase },
        Done,
    }
}

struct PendingRequest<S: Service<Req>, Req> {
    /// A clone, which reserves no capacity until `poll_ready`.
    service: S,
    request: Req,
    retained: Option<OutcomeOf<S, Req>>,
}

/// The waits before an attempt, in order.
enum WaitPhase {
    Backoff(Delay<Timer>),
    Permit,
    /// The attempt's timeout covers this wait too.
    Service {
        timer: BoxedTimer,
        was_pending: bool,
    },
}

enum WaitResult<E> {
    Ready(BoxedTimer),
    Stopped,
    TimedOut(TimedOut),
    /// `poll_ready` failed, so tower forbids using the service again.
    ServiceFailed(E),
}

impl<S, Req, R, F, C> RetryFuture<S, Req, R, F, C>
where
    S: Service<Req> + Clone,
    R: Hooks<OutcomeOf<S, Req>>,
    F: CopyRequest<Req>,
    C: AsyncCancel,
{
    #[inline(always)]
    pub(super) fn new(
        mut call: Call,
        service: &mut S,
        request: Req,
        retry: R,
        copy: F,
        cancel: C,
        is_cancelled: impl FnOnce() -> bool,
    ) -> Self {
        let stage = if Call::needs_admission(retry.get_controls(), is_cancelled) {
            // Releases the capacity that `poll_ready` reserved.
            *service = service.clone();
            let pending = PendingRequest { service: service.clone(), request, retained: None };
            CallStage::Unsent { pending, phase: WaitPhase::Permit }
        } else {
            send_request(&mut call, service, request, &copy, BoxedTimer::default())
        };
        Self { retry, copy, signal: cancel.into_signal(Seal), call, was_polled: false, stage }
    }

    /// The loop is separate from `poll`, so that a first attempt does not pay for its setup.
    #[inline(never)]
    fn poll_unsent_call(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<OutcomeOf<S, Req>> {
        let mut this = self.project();
        loop {
            let outcome = match *this.stage {
                CallStage::Sent { .. } => ready!(this.poll_attempt(cx)),
                _ => ready!(this.poll_unsent(cx)),
            };
            if let Some(outcome) = outcome {
                return Poll::Ready(this.finish_call(outcome));
            }
        }
    }
}

#[inline]
fn send_request<S: Service<Req> + Clone, Req>(
    call: &mut Call,
    service: &mut S,
    request: Req,
    copy: &impl CopyRequest<Req>,
    timer: BoxedTimer,
) -> CallStage<S, Req> {
    let request_copy = copy.copy(&request, Seal);
    let _guard = call.begin_attempt().enter();
    let attempt = service.call(request);
    CallStage::Sent {
        attempt,
        timer,
        retry_clone: request_copy.map(|request| (service.clone(), request)),
    }
}

impl<S, Req, R, F, C> Future for RetryFuture<S, Req, R, F, C>
where
    S: Service<Req> + Clone,
    R: Hooks<OutcomeOf<S, Req>>,
    F: CopyRequest<Req>,
    C: AsyncCancel,
{
    type Output = OutcomeOf<S, Req>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.as_mut().project();
        if !std::mem::replace(this.was_polled, true) {
            this.start_timers();
        }
        match ready!(this.poll_attempt(cx)) {
            Some(outcome) => Poll::Ready(this.finish_call(outcome)),
            None => self.poll_unsent_call(cx),
        }
    }
}

/// The methods that return an `Option` give the call's outcome, or `None` if it is now in another stage.
impl<S, Req, R, F, C> Projection<'_, S, Req, R, F, C>
where
    S: Service<Req> + Clone,
    R: Hooks<OutcomeOf<S, Req>>,
    F: CopyRequest<Req>,
    C: AsyncCancel,
{
    /// The call belongs to the scopes of its first poll, so its timeout and its reservation start only then.
    #[inline]
    fn start_timers(&mut self) {
        let (config, controls) = (self.retry.get_config(), self.retry.get_controls());
        self.call.restart_if_context_changed(config);
        let PinnedStage::Sent { timer, .. } = self.stage.as_mut().project() else {
            self.call.admit(config, controls, || is_cancelled_now(self.signal.as_mut()));
            self.call.reserve_permit(config, controls);
            return;
        };
        if let timeout @ Some(_) = self.retry.get_timeout() {
            *timer = BoxedTimer::start(self.call, timeout);
        }
    }

    #[inline(always)]
    fn finish_call(&mut self, outcome: OutcomeOf<S, Req>) -> OutcomeOf<S, Req> {
        self.retry.finish_call(self.call, &outcome);
        self.call.release_state();
        outcome
    }

    #[inline(always)]
    fn poll_attempt(&mut self, cx: &mut Context<'_>) -> Poll<Option<OutcomeOf<S, Req>>> {
        let PinnedStage::Sent { attempt, timer, .. } = self.stage.as_mut().project() else {
            return Poll::Ready(None);
        };
        let guard = self.call.enter();
        let outcome = if let Poll::Ready(outcome) = attempt.poll(cx) {
            drop(guard);
            outcome
        } else {
            let error = ready!(Pin::new(timer).poll(cx));
            drop(guard);
            self.retry.handle_timeout(self.call, error)
        };
        let retry_clone = match self.stage.as_mut().project_replace(CallStage::Done) {
            OwnedStage::Sent { retry_clone, .. } => retry_clone,
            _ => None,
        };
        Poll::Ready(self.handle_outcome(outcome, retry_clone))
    }

    #[inline(always)]
    fn handle_outcome(
        &mut self,
        mut outcome: OutcomeOf<S, Req>,
        retry_clone: Option<(S, Req)>,
    ) -> Option<OutcomeOf<S, Req>> {
        let is_cancelled = C::IS_SET.then_some(|| is_cancelled_now(self.signal.as_mut()));
        let next_step = self.retry.handle_outcome(
            self.call,
            &mut outcome,
            |_| retry_clone.is_some(),
            is_cancelled,
        );
        let (Some((service, request)), NextStep::Retry | NextStep::Replay) =
            (retry_clone, next_step)
        else {
            return Some(outcome);
        };
        let retained =
            self.call.retain_outcome(outcome, C::IS_SET, Some(self.retry.get_controls().cost));
        let phase = match next_step {
            NextStep::Retry => WaitPhase::Backoff(self.call.sleep()),
            _ => WaitPhase::Permit,
        };
        self.stage.set(CallStage::Unsent {
            pending: PendingRequest { service, request, retained },
            phase,
        });
        None
    }

    fn poll_unsent(&mut self, cx: &mut Context<'_>) -> Poll<Option<OutcomeOf<S, Req>>> {
        let OwnedStage::Unsent { mut pending, mut phase } =
            self.stage.as_mut().project_replace(CallStage::Done)
        else {
            panic!(
                "`RetryFuture` was polled after it had completed: drop it once it returns `Poll::Ready`"
            )
        };
        let Poll::Ready(result) = self.poll_phases(&mut pending.service, &mut phase, cx) else {
            self.stage.set(CallStage::Unsent { pending, phase });
            return Poll::Pending;
        };
        let PendingRequest { mut service, request, retained } = pending;
        Poll::Ready(match result {
            WaitResult::Ready(timer) => {
                self.stage.set(send_request(self.call, &mut service, request, self.copy, timer));
                None
            }
            WaitResult::Stopped => {
                let outcome = retained.or_else(|| self.retry.wrap_not_sent(self.call));
                Some(outcome.expect(
                    "a call that can stop has a throttle, a circuit breaker or a retained outcome",
                ))
            }
            // A new clone is not queued for the service's capacity.
            WaitResult::TimedOut(error) => {
                let outcome = self.retry.handle_timeout(self.call, error);
                self.handle_outcome(outcome, Some((service.clone(), request)))
            }
            WaitResult::ServiceFailed(error) => self.handle_outcome(Err(error), None),
        })
    }

    /// The permit is consumed only once `service` is ready. Otherwise the requests that had waited for the service
    /// would be sent in a burst.
    fn poll_phases(
        &mut self,
        service: &mut S,
        phase: &mut WaitPhase,
        cx: &mut Context<'_>,
    ) -> Poll<WaitResult<S::Error>> {
        let (config, controls) = (self.retry.get_config(), self.retry.get_controls());
        while self.call.is_running() {
            *phase = match phase {
                WaitPhase::Backoff(delay) => {
                    ready!(pin!(self.call.with_cancel(&mut *delay, self.signal.as_mut())).poll(cx));
                    self.call.reserve_permit(config, controls);
                    WaitPhase::Permit
                }
                WaitPhase::Permit => {
                    ready!(self.call.poll_permit(self.signal.as_mut(), false, cx));
                    self.call.begin_attempt();
                    let timer = BoxedTimer::start(self.call, self.retry.get_timeout());
                    WaitPhase::Service { timer, was_pending: false }
                }
                WaitPhase::Service { timer, was_pending } => {
                    if *was_pending
                        && self.call.poll_stopped(config, self.signal.as_mut(), cx).is_ready()
                    {
                        break;
                    }
                    match service.poll_ready(cx) {
                        Poll::Ready(Ok(())) => {}
                        Poll::Ready(Err(error)) => {
                            return Poll::Ready(WaitResult::ServiceFailed(error));
                        }
                        Poll::Pending if *was_pending => {
                            return Pin::new(timer).poll(cx).map(WaitResult::TimedOut);
                        }
                        Poll::Pending => {
                            *was_pending = true;
                            continue;
                        }
                    }
                    if *was_pending {
                        self.call.reserve_permit(config, controls);
                    }
                    let permit = self.call.poll_permit(self.signal.as_mut(), true, cx);
                    if permit.is_ready() && self.call.is_running() {
                        return Poll::Ready(WaitResult::Ready(std::mem::take(timer)));
                    }
                    WaitPhase::Permit
                }
            };
        }
        Poll::Ready(WaitResult::Stopped)
    }
}

impl<S: Service<Req>, Req, R: fmt::Debug, F, C: AsyncCancel> fmt::Debug
    for RetryFuture<S, Req, R, F, C>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RetryFuture").field(&self.retry).finish()
    }
}
