//! The blocking loop of `Retry`.

use core::any::type_name;

use super::options::Hooks;
#[cfg(doc)]
use crate::Retry;
use crate::call::{Call, CallConfig, NextStep};
use crate::cancel::{AsyncCancel, BlockingCancel};
use crate::event::{Attempt, Report};
use crate::marker::{Seal, Unset};
use crate::outcome::Outcome;
use crate::sleep::BlockingSleep;
use crate::timeout::NoTimeout;

/// A [`Retry`] that can run a blocking operation with the outcome `O`: its hooks accept `O`, its `sleep` returns `()`,
/// its `cancel` is a `Cancel`, and it has no `timeout`.
///
/// [`Retry::sleep`] has an example.
pub trait Blocking<O> {
    /// `create_input` returns the argument of each attempt.
    #[doc(hidden)]
    fn run_blocking<Input>(
        self,
        create_input: impl Fn(&Call, CallConfig<'_>) -> Input,
        operation: impl FnMut(Input) -> O,
        report: Option<&mut Report>,
        _: Seal,
    ) -> O;
}

#[doc(hidden)]
impl<
    'a,
    O: Outcome,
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
> Blocking<O> for retry_type!()
where
    retry_type!(CancelSignal = Unset): Hooks<O>,
    SleepFn: BlockingSleep,
    CancelSignal: BlockingCancel + AsyncCancel,
    AttemptTimeout: NoTimeout,
{
    #[inline(always)]
    fn run_blocking<Input>(
        self,
        create_input: impl Fn(&Call, CallConfig<'_>) -> Input,
        mut operation: impl FnMut(Input) -> O,
        report: Option<&mut Report>,
        _: Seal,
    ) -> O {
        let (mut retry, cancel) = self.take_cancel();
        let is_cancelled = || cancel.is_cancelled();
        let mut call = retry.start_call();
        #[cfg_attr(not(feature = "std"), expect(unused_labels))]
        let outcome = 'call: {
            #[cfg(feature = "std")]
            {
                call.admit(retry.get_config(), retry.get_controls(), is_cancelled);
                if call.request_first_permit(
                    retry.get_config(),
                    retry.get_controls(),
                    crate::throttle::WaitMode::Blocking,
                ) {
                    call.acquire_permit_blocking(&cancel);
                }
                if let Some(outcome) = retry.wrap_not_sent(&call) {
                    break 'call outcome;
                }
            }
            loop {
                let mut outcome = {
                    let input = create_input(&call, retry.get_config());
                    let _guard = call.begin_attempt().enter();
                    operation(input)
                };
                match retry.handle_outcome(
                    &mut call,
                    &mut outcome,
                    |_| true,
                    CancelSignal::IS_SET.then_some(is_cancelled),
                ) {
                    NextStep::Return => break outcome,
                    NextStep::Replay => continue,
                    NextStep::Retry => {}
                }
                let retained = call.retain_outcome(
                    outcome,
                    CancelSignal::IS_SET,
                    retry.get_controls().permit_cost(),
                );
                call.sleep_blocking(&mut retry.sleep, &cancel);
                #[cfg(feature = "std")]
                if call.reserve_permit(retry.get_config(), retry.get_controls()) {
                    call.acquire_permit_blocking(&cancel);
                }
                if let Some(outcome) = call.take_if_stopped(retained) {
                    break outcome;
                }
            }
        };
        retry.finish_call(&mut call, &outcome);
        if let Some(report) = report {
            *report = call.report();
        }
        outcome
    }
}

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
{
    /// Calls `operation` until its outcome is accepted or the call gives up, and returns the last outcome. [`Retry`]
    /// has an example.
    #[inline]
    pub fn run<O: Outcome, F: FnMut() -> O>(self, mut operation: F) -> O
    where
        Self: Blocking<O>,
    {
        let retry = self.with_default_name(type_name::<F>());
        retry.run_blocking(|_, _| (), |()| operation(), None, Seal)
    }

    /// Like [`run`](Self::run), but passes the [`Attempt`] to `operation` and also returns a [`Report`].
    ///
    /// ```
    /// # use retry_with_backoff::{Jitter, Policy, Retry, StopReason, testing};
    /// let retry = Retry::new(Policy::new().jitter(Jitter::None));
    /// let ((_, report), _) =
    ///     testing::record(|| retry.run_with_report(|attempt| (attempt.number() == 3).then_some(())));
    /// assert_eq!((report.attempts, report.waited.as_secs()), (3, 3));
    /// assert_eq!(report.reason, StopReason::Succeeded);
    /// ```
    pub fn run_with_report<O: Outcome, F: FnMut(Attempt) -> O>(self, operation: F) -> (O, Report)
    where
        Self: Blocking<O>,
    {
        let get_attempt = |call: &Call, config: CallConfig<'_>| call.next_attempt(config, false);
        let mut report = Report::FIRST_ATTEMPT_SUCCESS;
        let retry = self.with_default_name(type_name::<F>());
        let outcome = retry.run_blocking(get_attempt, operation, Some(&mut report), Seal);
        (outcome, report)
    }
}
