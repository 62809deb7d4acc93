//! The closure API: the `Retry` builder and its loops.

#[macro_use]
mod retry_type;

mod async_loop;
pub(crate) mod attempt_factory;
pub(crate) mod blocking_loop;
pub(crate) mod bounds;
pub(crate) mod hook;
pub(crate) mod options;
#[cfg(feature = "std")]
mod shorthand;
pub(crate) mod wrap_error;

use core::fmt;
use core::marker::PhantomData;
use core::ops::ControlFlow;
use core::time::Duration;

use hook::{Hook, HookOutput};
#[cfg(feature = "std")]
pub use shorthand::retry_with_backoff;

use crate::budget::{Budget, deposit};
use crate::call::{Call, CallConfig};
use crate::cancel::IntoCancel;
use crate::event::{GiveUpEvent, RetryEvent};
use crate::handle::{Shared, resolve_handle};
use crate::marker::{Seal, Unset};
use crate::outcome::Decision;
use crate::policy::Policy;

/// Retries a closure according to a [`Policy`], with optional hooks, budget, throttle, circuit breaker, cancel signal
/// and timeout.
///
/// ```
/// # use retry_with_backoff::{Policy, Retry, testing};
/// fn retry_server_errors() -> Retry<'static, impl FnMut(&u16) -> bool + Copy> {
///     Retry::new(Policy::new()).when(|status: &u16| *status >= 500)
/// }
///
/// let mut responses = [Err(503), Err(404), Ok("never reached")].into_iter();
/// let (result, delays) = testing::record(|| retry_server_errors().run(|| responses.next().unwrap()));
/// assert_eq!((result, delays.len()), (Err(404), 1));
/// ```
///
/// A `Retry` is reusable, since it is `Clone` or `Copy` if its hooks are. `'a` is the lifetime of a borrowed budget.
/// Each type parameter is the type of one option, or [`Unset`].
#[derive(Clone, Copy)]
#[must_use = "a `Retry` does nothing until it runs an operation"]
pub struct Retry<
    'a,
    When = Unset,
    WhenOk = Unset,
    OnRetry = Unset,
    OnGiveUp = Unset,
    DelayFn = Unset,
    SleepFn = Unset,
    CancelSignal = Unset,
    AttemptTimeout = Unset,
    ThrottleHandle = Unset,
    BudgetHandle = &'a Budget,
    WrapError = Unset,
    BreakerHandle = Unset,
    AttemptCost = Unset,
> {
    policy: Policy,
    /// Empty until `name` or `with_default_name` sets it.
    name: &'static str,
    lifetime: PhantomData<&'a ()>,
    budget: Option<BudgetHandle>,
    when: When,
    when_ok: WhenOk,
    on_retry: OnRetry,
    on_give_up: OnGiveUp,
    delay: DelayFn,
    sleep: SleepFn,
    cancel: CancelSignal,
    timeout: AttemptTimeout,
    throttle: ThrottleHandle,
    wrap_error: WrapError,
    circuit_breaker: BreakerHandle,
    cost: AttemptCost,
}

impl Retry<'_> {
    /// Creates a `Retry` that retries every error according to `policy`. [`Retry`] has an example.
    pub const fn new(policy: Policy) -> Self {
        Self {
            policy,
            name: "",
            lifetime: PhantomData,
            budget: None,
            when: Unset,
            when_ok: Unset,
            on_retry: Unset,
            on_give_up: Unset,
            delay: Unset,
            sleep: Unset,
            cancel: Unset,
            timeout: Unset,
            throttle: Unset,
            wrap_error: Unset,
            circuit_breaker: Unset,
            cost: Unset,
        }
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
    /// Sets the classifier for errors, replacing any previous one. `hook` returns `bool` or a [`Decision`]. [`Retry`]
    /// has an example.
    pub fn when<E: ?Sized, Output: HookOutput<Decision>, F: FnMut(&E) -> Output>(
        self,
        hook: F,
    ) -> retry_type!(When = F) {
        replace_field!(self, |when| hook)
    }

    /// Sets the classifier for successful values, for polling. If the call gives up, it returns the last value.
    ///
    /// ```
    /// # use retry_with_backoff::{Policy, Retry, testing};
    /// let mut states = ["queued", "running", "done"].into_iter();
    /// let retry = Retry::new(Policy::new()).when_ok(|state: &&str| *state != "done");
    /// assert_eq!(testing::record(|| retry.run(|| states.next())).0, Some("done"));
    /// ```
    pub fn when_ok<V: ?Sized, Output: HookOutput<Decision>, F: FnMut(&V) -> Output>(
        self,
        hook: F,
    ) -> retry_type!(WhenOk = F) {
        replace_field!(self, |when_ok| hook)
    }

    /// Adds a hook that runs before each delay. `hook` returns `()`, or a `Result<(), E>` whose error ends the call and
    /// becomes its outcome.
    ///
    /// ```
    /// # use retry_with_backoff::{Policy, Retry};
    /// let retry = Retry::new(Policy::new()).on_retry(|_| Err("cannot reconnect"));
    /// assert_eq!(retry.run(|| Err::<(), _>("lost")), Err("cannot reconnect"));
    /// ```
    pub fn on_retry<
        'e,
        O,
        Output: HookOutput<ControlFlow<O>>,
        F: FnMut(&RetryEvent<'_, O>) -> Output,
    >(
        self,
        hook: F,
    ) -> retry_type!(OnRetry = OnRetry::Then<F>)
    where
        OnRetry: Hook<RetryEvent<'e, O>, ControlFlow<O>>,
    {
        replace_field!(self, |on_retry| on_retry.then(hook, Seal))
    }

    /// Adds a hook that runs when the call ends without success.
    ///
    /// ```
    /// # use retry_with_backoff::{Policy, Retry};
    /// let mut attempts = 0;
    /// Retry::new(Policy::new().retries(0)).on_give_up(|event| attempts = event.attempt).run(|| None::<()>);
    /// assert_eq!(attempts, 1);
    /// ```
    pub fn on_give_up<'e, O, Output: HookOutput<()>, F: FnMut(&GiveUpEvent<'_, O>) -> Output>(
        self,
        hook: F,
    ) -> retry_type!(OnGiveUp = OnGiveUp::Then<F>)
    where
        OnGiveUp: Hook<GiveUpEvent<'e, O>, ()>,
    {
        replace_field!(self, |on_give_up| on_give_up.then(hook, Seal))
    }

    /// Sets a hook that computes each delay, replacing the schedule and the jitter. `hook` returns a `Duration`, or an
    /// `Option<Duration>` where `None` gives up. Every retry limit and time limit still applies, except `max_delay`.
    ///
    /// ```
    /// # use retry_with_backoff::{Policy, Retry, testing};
    /// # use std::time::Duration;
    /// let delays = [0, 60, 600].map(Duration::from_secs);
    /// let retry = Retry::new(Policy::new()).delay(|event| delays.get(event.attempt as usize - 1).copied());
    /// assert_eq!(testing::record(|| retry.run(|| None::<()>)).1, delays);
    /// ```
    pub fn delay<
        O,
        Output: HookOutput<Option<Duration>>,
        F: FnMut(&RetryEvent<'_, O>) -> Output,
    >(
        self,
        hook: F,
    ) -> retry_type!(DelayFn = F) {
        replace_field!(self, |delay| hook)
    }

    /// Sets the name that events, logs and metrics show. The default is the closure's type name.
    ///
    /// ```
    /// # use retry_with_backoff::{Policy, Retry, testing};
    /// let mut names = Vec::new();
    /// let retry = Retry::new(Policy::new().retries(1)).name("connect");
    /// testing::record(|| retry.on_retry(|event| names.push(event.function)).run(|| None::<()>));
    /// assert_eq!(names, ["connect"]);
    /// ```
    pub const fn name(mut self, name: &'static str) -> Self {
        self.name = name;
        self
    }

    /// Withdraws each retry from a shared [`Budget`]. `handle` is a reference, an `Arc` or an `Option` of either.
    ///
    /// ```
    /// # use retry_with_backoff::{Budget, Policy, Retry, testing};
    /// let retry = Retry::new(Policy::new()).budget(std::sync::Arc::new(Budget::new(0.1, 2)));
    /// assert_eq!(testing::record(|| retry.run(|| None::<()>)).1.len(), 2);
    /// ```
    pub fn budget<P: Shared<Budget>>(self, handle: P) -> retry_type!(BudgetHandle = P) {
        replace_field!(self, |budget| Some(handle))
    }

    /// Replaces the built-in sleep function. For an async call, `hook` returns a future.
    ///
    /// ```
    /// # use retry_with_backoff::{Jitter, Policy, Retry};
    /// let mut seconds = Vec::new();
    /// let policy = Policy::new().retries(2).jitter(Jitter::None);
    /// Retry::new(policy).sleep(|delay| seconds.push(delay.as_secs())).run(|| None::<()>);
    /// assert_eq!(seconds, [1, 2]);
    /// ```
    pub fn sleep<Output, F: FnMut(Duration) -> Output>(self, hook: F) -> retry_type!(SleepFn = F) {
        replace_field!(self, |sleep| hook)
    }

    /// Ends the current delay and the call when `signal` is cancelled. `signal` is a `Cancel` by reference, in an `Arc`
    /// or in an `Option`, or for an async call any future. A running attempt is not interrupted.
    ///
    /// ```
    /// # use retry_with_backoff::{Policy, Retry, testing};
    /// let call = Retry::new(Policy::new()).cancel(async {}).run_async(async || Err::<(), _>("down"));
    /// assert_eq!(futures::executor::block_on(testing::record_async(call)), (Err("down"), vec![]));
    /// ```
    pub fn cancel<F: IntoCancel<Kind>, Kind>(
        self,
        signal: F,
    ) -> retry_type!(CancelSignal = F::Cancel) {
        replace_field!(self, |cancel| signal.into_cancel(Seal))
    }

    /// Times out each attempt after `duration`, or at the deadline if that is earlier. Async only. `duration` is a
    /// `Duration` or an `Option<Duration>`. The error type must implement
    /// `From<`[`TimedOut`](struct@crate::TimedOut)`>`, unless [`wrap_error`](Self::wrap_error) is set.
    ///
    /// ```
    /// # use retry_with_backoff::{Policy, Retry, TimedOut};
    /// # use std::{future::pending, time::Duration};
    /// let retry = Retry::new(Policy::new().retries(0)).timeout(Duration::from_millis(1));
    /// let result: Result<(), _> = futures::executor::block_on(retry.run_async(pending));
    /// assert_eq!(result, Err(TimedOut));
    /// ```
    #[cfg(feature = "std")]
    pub fn timeout<D: Into<Option<Duration>>>(
        self,
        duration: D,
    ) -> retry_type!(AttemptTimeout = D) {
        replace_field!(self, |timeout| duration)
    }

    /// Rate-limits every attempt with a shared [`Throttle`](crate::Throttle). `handle` is a reference, an `Arc` or an
    /// `Option` of either. It requires a `when` or `when_ok` that returns a [`Decision`]. The error type must implement
    /// `From<`[`NotSent`](crate::NotSent)`>`, unless [`wrap_error`](Self::wrap_error) is set.
    ///
    /// ```
    /// # use retry_with_backoff::{Decision, Policy, Retry, Throttle};
    /// let throttle = Throttle::new();
    /// let retry = Retry::new(Policy::new().retries(0)).when(|()| Decision::Throttled).throttle(&throttle);
    /// assert_eq!([(); 5].map(|()| retry.run(|| None::<()>)), [None; 5]);
    /// assert!(throttle.rate().is_some());
    /// ```
    #[cfg(feature = "std")]
    pub fn throttle<P: Shared<crate::throttle::Throttle>>(
        self,
        handle: P,
    ) -> retry_type!(ThrottleHandle = P) {
        replace_field!(self, |throttle| handle)
    }

    /// Sets what each attempt is charged against the throttle's [cost quotas](crate::Quota::cost). The default is 1. It
    /// requires a [`throttle`](Self::throttle). [`Quota::token_bucket`](crate::Quota::token_bucket) has an example.
    #[cfg(feature = "std")]
    pub fn cost(self, cost: u32) -> retry_type!(AttemptCost = u32) {
        self.replace_cost(|_| cost)
    }

    /// Rejects the call while a shared [`CircuitBreaker`](crate::CircuitBreaker) is open. `handle` is a reference, an
    /// `Arc` or an `Option` of either. The error type must implement `From<`[`NotSent`](crate::NotSent)`>`, unless
    /// [`wrap_error`](Self::wrap_error) is set.
    ///
    /// ```
    /// # use retry_with_backoff::{CircuitBreaker, Policy, Retry};
    /// # use std::time::Duration;
    /// let breaker = CircuitBreaker::new(1, Duration::from_millis(1));
    /// let retry = Retry::new(Policy::new().retries(1).backoff(Duration::from_millis(2))).circuit_breaker(&breaker);
    /// assert_eq!((retry.run(|| None::<()>), breaker.is_open()), (None, true));
    /// ```
    #[cfg(feature = "std")]
    pub fn circuit_breaker<P: Shared<crate::CircuitBreaker>>(
        self,
        handle: P,
    ) -> retry_type!(BreakerHandle = P) {
        replace_field!(self, |circuit_breaker| handle)
    }

    /// Sets the error conversion for `throttle`, `circuit_breaker` and `timeout`, for an error type that cannot
    /// implement `From<NotSent>` or `From<TimedOut>`. `wrap` receives an [`io::Error`](std::io::Error) that contains the `NotSent` or `TimedOut`.
    ///
    /// ```
    /// # use retry_with_backoff::{Policy, Retry};
    /// # use std::{future::pending, io::ErrorKind, time::Duration};
    /// let retry = Retry::new(Policy::new().retries(0)).timeout(Duration::from_millis(1));
    /// let call = retry.wrap_error(|error| error.kind()).run_async(pending::<Result<(), ErrorKind>>);
    /// assert_eq!(futures::executor::block_on(call), Err(ErrorKind::TimedOut));
    /// ```
    #[cfg(feature = "std")]
    pub fn wrap_error<E, F: Fn(std::io::Error) -> E>(self, wrap: F) -> retry_type!(WrapError = F) {
        replace_field!(self, |wrap_error| wrap)
    }

    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn replace_cost<NewCost>(
        self,
        convert: impl FnOnce(AttemptCost) -> NewCost,
    ) -> retry_type!(AttemptCost = NewCost) {
        replace_field!(self, |cost| convert(cost))
    }

    #[inline]
    pub(crate) fn with_default_name(self, default_name: &'static str) -> Self {
        if self.name.is_empty() { self.name(default_name) } else { self }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn create_call(&self) -> Call
    where
        BudgetHandle: Shared<Budget>,
    {
        deposit(resolve_handle(&self.budget));
        Call::start(CallConfig::new(&self.policy, self.name), None)
    }

    /// Moves the cancel signal out, so that a loop can pin or borrow it while it mutates the other fields.
    #[inline]
    #[expect(
        clippy::type_complexity,
        reason = "`retry_type!` expands to every parameter of `Retry`"
    )]
    pub(crate) fn take_cancel(self) -> (retry_type!(CancelSignal = Unset), CancelSignal) {
        let signal;
        let retry = replace_field!(self, |cancel| {
            signal = cancel;
            Unset
        });
        (retry, signal)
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
> fmt::Debug for retry_type!()
where
    BudgetHandle: Shared<Budget>,
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retry")
            .field("policy", &self.policy)
            .field("name", &self.name)
            .field("budget", &resolve_handle(&self.budget))
            .finish_non_exhaustive()
    }
}
