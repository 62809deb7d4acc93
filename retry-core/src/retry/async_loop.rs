//! The async loop of `Retry` and the middleware.

use core::any::type_name;
use core::pin::pin;

use super::attempt_factory::{AttemptFactory, Closure, ClosureWithAttempt, ClosureWithState};
use super::bounds::{Operation, ThrottleOption};
use super::options::Hooks;
use crate::call::{Call, NextStep};
use crate::cancel::{AsyncCancel, is_cancelled_now};
use crate::event::{Attempt, Report};
use crate::marker::{Seal, Unset};
use crate::outcome::Outcome;
use crate::retention::Retention;
use crate::sleep::AsyncSleep;
use crate::timeout::AsyncTimeout;

impl<
    'a,
    When,
    WhenOk,
    OnRetry,
    OnGiveUp,
    DelayFn,
    SleepFn,
    CancelSignal,
    AttemptTimeout,
    ThrottleHandle,
    BudgetHandle,
    WrapError,
    BreakerHandle,
    AttemptCost,
> retry_type!()
where
    CancelSignal: AsyncCancel,
    AttemptTimeout: AsyncTimeout,
    ThrottleHandle: ThrottleOption,
{
    /// Makes attempts until the call ends, and passes the last outcome to `finish`.
    ///
    /// An `async fn` would store its arguments twice.
    #[inline]
    pub(crate) fn run_attempts<O: Outcome, Kind, T>(
        self,
        mut attempts: impl AttemptFactory<Output = O>,
        finish: impl FnOnce(O, &Call) -> T,
    ) -> impl Future<Output = T>
    where
        retry_type!(CancelSignal = Unset): Hooks<O>,
        SleepFn: AsyncSleep<Kind>,
    {
        let (mut retry, cancel) = self.take_cancel();
        async move {
            let mut call = retry.start_call();
            let mut signal = pin!(cancel.into_signal(Seal));
            #[cfg_attr(not(feature = "std"), expect(unused_labels))]
            let outcome = 'call: {
                #[cfg(feature = "std")]
                {
                    call.admit(retry.get_config(), retry.get_controls(), || {
                        is_cancelled_now(signal.as_mut())
                    });
                    if call.request_first_permit(
                        retry.get_config(),
                        retry.get_controls(),
                        crate::throttle::WaitMode::Async,
                    ) {
                        call.acquire_permit(signal.as_mut()).await;
                    }
                    if let Some(outcome) = retry.wrap_not_sent(&call) {
                        break 'call outcome;
                    }
                }
                loop {
                    // The outcome is scoped to this block, so that the future stores it only if it is retained.
                    let (delay, retained) = {
                        let future = {
                            #[cfg(feature = "std")]
                            let timer =
                                retry.timeout.create_timer(|timeout| call.start_timer(timeout));
                            attempts.prepare(&call, retry.get_config());
                            let _guard = call.begin_attempt().enter();
                            let future = attempts.start();
                            #[cfg(feature = "std")]
                            let future = crate::timeout::Timeout { future, timer };
                            future
                        };
                        let outcome = call.in_untracked_context(future).await;
                        #[cfg(feature = "std")]
                        let outcome = outcome.unwrap_or_else(|error| {
                            retry.handle_timeout(&mut call, AttemptTimeout::into_timed_out(error))
                        });
                        #[cfg(feature = "std")]
                        if attempts.is_timeout(&outcome) {
                            call.record_timeout(retry.get_config());
                        }
                        let mut outcome = outcome;
                        let can_retry = |outcome: Option<&O>| attempts.can_retry(outcome);
                        let is_cancelled =
                            CancelSignal::IS_SET.then_some(|| is_cancelled_now(signal.as_mut()));
                        match retry.handle_outcome(&mut call, &mut outcome, can_retry, is_cancelled)
                        {
                            NextStep::Return => break outcome,
                            NextStep::Replay => continue,
                            NextStep::Retry => {}
                        }
                        let can_cancel = CancelSignal::can_cancel(&signal);
                        let retained = call.retain_outcome(
                            outcome,
                            can_cancel,
                            retry.get_controls().permit_cost(),
                        );
                        let retained = ThrottleHandle::Retention::<CancelSignal>::store(retained);
                        (call.sleep_with(|delay| retry.sleep.create_timer(delay, Seal)), retained)
                    };
                    call.with_cancel(delay, signal.as_mut()).await;
                    #[cfg(feature = "std")]
                    if call.reserve_permit(retry.get_config(), retry.get_controls()) {
                        call.acquire_permit(signal.as_mut()).await;
                    }
                    let retained = ThrottleHandle::Retention::<CancelSignal>::load(retained);
                    if let Some(outcome) = call.take_if_stopped(retained) {
                        break outcome;
                    }
                }
            };
            retry.finish_call(&mut call, &outcome);
            finish(outcome, &call)
        }
    }

    /// Like [`run`](Self::run), for `async || …`, or any closure that returns a future. The future may
    /// borrow, and the call can be spawned. To pass it a `&mut`, use
    /// [`run_async_mut`](Self::run_async_mut).
    ///
    /// ```
    /// # use retry_with_backoff::{Policy, Retry};
    /// let input = String::from("7");
    /// let call = Retry::new(Policy::new()).run_async(async || input.parse::<u8>());
    /// assert_eq!(futures::executor::block_on(call), Ok(7));
    /// ```
    #[inline]
    pub fn run_async<O: Outcome, F, Fut, Kind>(self, mut operation: F) -> impl Future<Output = O>
    where
        F: Operation<Fut>,
        Fut: Future<Output = O>,
        retry_type!(CancelSignal = Unset): Hooks<O>,
        SleepFn: AsyncSleep<Kind>,
    {
        let attempts = Closure(move || operation.start_attempt(Seal));
        self.with_default_name(type_name::<F>()).run_attempts(attempts, |outcome, _| outcome)
    }

    /// Like [`run_async`](Self::run_async), but passes `state` to each attempt.
    ///
    /// ```
    /// # use retry_with_backoff::{Policy, Retry};
    /// # use std::time::Duration;
    /// let mut responses = vec![Err("busy"), Ok(7)];
    /// let retry = Retry::new(Policy::new().backoff(Duration::ZERO));
    /// let call = retry.run_async_mut(&mut responses, async |responses| responses.remove(0));
    /// assert_eq!(futures::executor::block_on(call), Ok(7));
    /// ```
    pub fn run_async_mut<O: Outcome, State: ?Sized, F, Kind>(
        self,
        state: &mut State,
        operation: F,
    ) -> impl Future<Output = O>
    where
        F: AsyncFnOnce(&mut State) -> O + Clone,
        retry_type!(CancelSignal = Unset): Hooks<O>,
        SleepFn: AsyncSleep<Kind>,
    {
        let attempts = ClosureWithState { operation, state };
        self.with_default_name(type_name::<F>()).run_attempts(attempts, |outcome, _| outcome)
    }

    /// Like [`run_with_report`](Self::run_with_report), for a closure that returns a future.
    ///
    /// ```
    /// # use retry_with_backoff::{Policy, Retry};
    /// # use std::time::Duration;
    /// let retry = Retry::new(Policy::new().backoff(Duration::ZERO));
    /// let call = retry.run_async_with_report(async |attempt| attempt.is_last().then_some(()));
    /// assert_eq!(futures::executor::block_on(call).1.attempts, 6);
    /// ```
    pub fn run_async_with_report<O: Outcome, F, Fut, Kind>(
        self,
        operation: F,
    ) -> impl Future<Output = (O, Report)>
    where
        F: FnMut(Attempt) -> Fut,
        Fut: Future<Output = O>,
        retry_type!(CancelSignal = Unset): Hooks<O>,
        SleepFn: AsyncSleep<Kind>,
    {
        let attempts =
            ClosureWithAttempt { operation, attempt: Attempt { number: 1, is_last: false } };
        let retry = self.with_default_name(type_name::<F>());
        retry.run_attempts(attempts, |outcome, call| (outcome, call.report()))
    }
}
