//! Stubs for builds without `std`. Their bounds never hold, so that a use reports the missing feature instead of a
//! missing method. The `for<'a>` defers that error from the definition to the call site.

use core::future::{Pending, pending};
use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use crate::backoff::Wait;
use crate::call::{Call, CallConfig, Controls};
use crate::policy::Policy;

#[diagnostic::on_unimplemented(
    message = "`deadline`, `timeout`, `total_retries`, `reset_after`, `retry_for`, `throttle` and `circuit_breaker` require the `std` feature",
    label = "not available without `std`",
    note = "enable the `std` feature of `retry-with-backoff`, or bound the call with `retries` and `max_delay`"
)]
pub trait NeedsStd {}

#[diagnostic::on_unimplemented(
    message = "there is no built-in `sleep` function without the `std` feature",
    note = "set `sleep = your_function` in the attribute, run `Retry::new(policy).sleep(your_function)`, or pass `wait.duration()` to your own timer"
)]
pub trait NeedsSleep {}

macro_rules! stub_setters {
    ($($name:ident($value:ty)),*) => {$(
        pub const fn $name(self, _: $value) -> Self where for<'a> &'a Self: NeedsStd {
            self
        }
    )*};
}

#[doc(hidden)]
impl Policy {
    stub_setters!(
        deadline(Duration),
        total_retries(u32),
        reset_after(Duration),
        retry_for(Duration)
    );

    pub fn run<O>(self, mut operation: impl FnMut() -> O) -> O
    where
        for<'a> &'a Self: NeedsSleep,
    {
        operation()
    }

    pub fn run_async<F>(self, mut operation: impl FnMut() -> F) -> F
    where
        for<'a> &'a Self: NeedsSleep,
    {
        operation()
    }
}

#[doc(hidden)]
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
    pub fn timeout(self, _: Duration) -> Self
    where
        for<'b> &'b Policy: NeedsStd,
    {
        self
    }
}

#[doc(hidden)]
impl Wait {
    pub fn block(self)
    where
        for<'a> &'a Policy: NeedsSleep,
    {
    }
}

#[doc(hidden)]
impl Future for Wait
where
    for<'a> &'a Policy: NeedsSleep,
{
    type Output = ();

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        Poll::Pending
    }
}

impl Call {
    pub fn sleep(&mut self) -> Pending<()>
    where
        for<'a> &'a Policy: NeedsSleep,
    {
        pending()
    }

    pub fn start_timer(&self, _: Option<Duration>) -> TimeoutTimer
    where
        for<'a> &'a Policy: NeedsStd,
    {
        TimeoutTimer
    }
}

/// These have no bound. They are only generated together with `start_timer` or `resolve_throttle`, which report the error.
impl Call {
    pub fn record_timeout(&mut self, _: CallConfig<'_>) {}

    pub fn record_hook_timeout(&mut self, _: CallConfig<'_>, _: TimedOut) {}

    pub fn admit(&mut self, _: CallConfig<'_>, _: Controls<'_>, _: impl FnOnce() -> bool) {}

    pub fn request_first_permit(&mut self, _: CallConfig<'_>, _: Controls<'_>, _: WaitMode) {}

    pub fn reserve_permit(&mut self, _: CallConfig<'_>, _: Controls<'_>) {}

    pub fn has_reservation(&self) -> bool {
        false
    }

    pub async fn acquire_permit<C>(&mut self, _: C) {}

    pub fn acquire_permit_blocking<C>(&mut self, _: C) {}

    pub fn not_sent(&self) -> Option<()> {
        None
    }
}

#[doc(hidden)]
pub enum WaitMode {
    Async,
    Blocking,
}

pub use resolve_throttle as resolve_circuit_breaker;

pub fn resolve_throttle<T>(_: &T) -> Option<&!>
where
    for<'a> &'a Policy: NeedsStd,
{
    None
}

pub fn require_throttling_detection(_: impl Sized, _: impl Sized) {}

pub fn wrap_not_sent<O>(_: (), _: &impl Sized) -> O {
    unreachable!("`throttle` and `circuit_breaker` do not compile without `std`")
}

pub struct TimedOut;

pub struct TimeoutTimer;

impl TimeoutTimer {
    pub async fn wrap<F: Future>(self, future: F) -> Result<F::Output, TimedOut> {
        Ok(future.await)
    }
}

/// Has no bound, since it is only generated together with `start_timer`, which reports the error.
pub fn annotate_wrap_error<F>(wrap_error: F) -> F {
    wrap_error
}

pub fn wrap_timed_out<O, Wrap>(_: Result<O, TimedOut>, _: &Wrap) -> O {
    unreachable!("`timeout` does not compile without `std`")
}
