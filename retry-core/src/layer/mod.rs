//! A `Retry` as a tower layer. It does not use `tower::retry`, which supports neither timeouts, cancellation nor limits
//! that nested calls inherit.

mod copy;
mod cost;
mod future;
mod timer;

use std::fmt;
use std::task::{Context, Poll};

pub use copy::CopyRequest;
pub use cost::CostWith;
use cost::RequestCost;
use future::OutcomeOf;
pub use future::RetryFuture;
use tower_layer::Layer;
use tower_service::Service;

use crate::budget::Budget;
use crate::cancel::{AsyncCancel, is_cancelled_now};
use crate::handle::Shared;
use crate::marker::{Seal, Unset};
use crate::retry::Retry;
use crate::retry::options::Hooks;

impl<
    'a,
    When,
    WhenOk,
    OnRetry,
    OnGiveUp,
    DelayFn,
    CancelSignal,
    AttemptTimeout,
    ThrottleHandle,
    BudgetHandle,
    WrapError,
    BreakerHandle,
    AttemptCost,
> retry_type!(SleepFn = Unset)
{
    /// Creates a tower layer that retries every request. It requires the `tower` feature, and uses the built-in timer.
    ///
    /// The layer cannot know which requests are idempotent. Exclude the others with
    /// [`copy_with`](RetryLayer::copy_with).
    ///
    /// ```
    /// # use retry_with_backoff::{Policy, Retry, testing};
    /// use tower::{ServiceBuilder, ServiceExt};
    ///
    /// let retry = Retry::new(Policy::new().retries(2)).when(|status: &u16| *status >= 500);
    /// let service = ServiceBuilder::new().layer(retry.layer()).service_fn(async |status: u16| Err::<(), _>(status));
    /// let (result, delays) = futures::executor::block_on(testing::record_async(service.oneshot(503)));
    /// assert_eq!((result, delays.len()), (Err(503), 2));
    /// ```
    pub fn layer(self) -> RetryLayer<Self> {
        RetryLayer { retry: self.with_default_name("retry_layer"), copy: Unset }
    }
}

/// A tower layer that retries requests.
///
/// [`Retry::layer`] has an example.
#[derive(Clone, Copy)]
pub struct RetryLayer<R, F = Unset> {
    retry: R,
    copy: F,
}

impl<R, F> RetryLayer<R, F> {
    /// Copies each request with `copy` instead of `Clone`. If `copy` returns `None`, the request is sent only once.
    ///
    /// ```
    /// # use retry_with_backoff::{Policy, Retry, testing};
    /// # use tower::{ServiceBuilder, ServiceExt};
    /// # use futures::executor::block_on;
    /// enum Request { Read(u32), Pay }
    ///
    /// let layer = Retry::new(Policy::new()).layer().copy_with(|request: &Request| match request {
    ///     Request::Read(id) => Some(Request::Read(*id)),
    ///     Request::Pay => None,
    /// });
    /// let service = ServiceBuilder::new().layer(layer).service_fn(async |_: Request| Err::<(), _>("down"));
    /// let record_delays = |request| block_on(testing::record_async(service.clone().oneshot(request))).1;
    /// assert_eq!((record_delays(Request::Read(7)).len(), record_delays(Request::Pay).len()), (5, 0));
    /// ```
    pub fn copy_with<Req, CopyFn: Fn(&Req) -> Option<Req>>(
        self,
        copy: CopyFn,
    ) -> RetryLayer<R, CopyFn> {
        RetryLayer { retry: self.retry, copy }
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
    F,
> RetryLayer<retry_type!(), F>
{
    /// Computes the `cost` of each request, once. It requires a `throttle`.
    ///
    /// ```
    /// # use retry_with_backoff::{Decision, NotSent, Policy, Quota, Retry, StopReason, Throttle};
    /// # use std::time::Duration;
    /// # use tower::{ServiceBuilder, ServiceExt};
    /// let throttle = Throttle::with_quotas(&[Quota::cost(10, Duration::from_secs(1))]);
    /// let retry = Retry::new(Policy::new()).when(|_: &NotSent| Decision::Stop).throttle(&throttle);
    /// let layer = retry.layer().cost_with(|rows: &Vec<u8>| rows.len() as u32);
    /// let service = ServiceBuilder::new().layer(layer).service_fn(async |_: Vec<u8>| Ok::<_, NotSent>(()));
    /// let error = futures::executor::block_on(service.oneshot(vec![0; 11])).unwrap_err();
    /// assert_eq!(error.reason(), StopReason::CostExceedsQuota);
    /// ```
    #[expect(
        clippy::type_complexity,
        reason = "`retry_type!` expands to every parameter of `Retry`"
    )]
    pub fn cost_with<Req, CostFn: Fn(&Req) -> u32>(
        self,
        compute_cost: CostFn,
    ) -> RetryLayer<retry_type!(AttemptCost = CostWith<CostFn>), F> {
        RetryLayer { retry: self.retry.replace_cost(|_| CostWith(compute_cost)), copy: self.copy }
    }
}

impl<S, R: Clone, F: Clone> Layer<S> for RetryLayer<R, F> {
    type Service = RetryService<S, R, F>;

    fn layer(&self, inner: S) -> Self::Service {
        RetryService { inner, layer: self.clone() }
    }
}

/// A tower service that retries requests to an inner service.
///
/// [`Retry::layer`] has an example.
///
/// The first attempt is sent immediately, unless it must wait for a throttle permit. A retry waits until a clone of the
/// inner service is ready, the deadline expires or the call is cancelled. If `poll_ready` fails, the call ends, since
/// tower forbids reusing a failed service.
#[derive(Clone)]
pub struct RetryService<S, R, F = Unset> {
    inner: S,
    layer: RetryLayer<R, F>,
}

impl<S, Req, R, F> Service<Req> for RetryService<S, R, F>
where
    Req: RetryRequest<S, R, F>,
    S: Service<Req>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = Req::Future;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    #[inline]
    fn call(&mut self, request: Req) -> Self::Future {
        request.start_call(&mut self.inner, &self.layer)
    }
}

/// The type of the `Retry` that a future owns, after `take_cancel`.
macro_rules! future_options {
    () => {
        Retry<'a, When, WhenOk, OnRetry, OnGiveUp, DelayFn, Unset, Unset, AttemptTimeout, ThrottleHandle, BudgetHandle, WrapError, BreakerHandle, AttemptCost::Resolved>
    };
}

/// The bounds of a [`RetryService`], as a trait of its request.
///
/// With the bounds directly on the `Service` impl, the compiler only reports that `call` or `oneshot` is missing. This
/// way it names the bound that fails.
pub trait RetryRequest<S: Service<Self>, R, F>: Sized {
    type Future: Future<Output = OutcomeOf<S, Self>>;

    fn start_call(self, service: &mut S, layer: &RetryLayer<R, F>) -> Self::Future;
}

impl<
    'a,
    S,
    Req,
    F,
    When,
    WhenOk,
    OnRetry,
    OnGiveUp,
    DelayFn,
    CancelSignal,
    AttemptTimeout,
    ThrottleHandle,
    BudgetHandle,
    WrapError,
    BreakerHandle,
    AttemptCost,
> RetryRequest<S, retry_type!(SleepFn = Unset), F> for Req
where
    S: Service<Req> + Clone,
    F: CopyRequest<Req> + Clone,
    retry_type!(SleepFn = Unset): Clone,
    BudgetHandle: Shared<Budget>,
    AttemptCost: RequestCost<Req>,
    future_options!(): Hooks<OutcomeOf<S, Req>>,
    CancelSignal: AsyncCancel,
{
    type Future = RetryFuture<S, Req, future_options!(), F, CancelSignal>;

    #[inline(always)]
    fn start_call(
        self,
        service: &mut S,
        layer: &RetryLayer<retry_type!(SleepFn = Unset), F>,
    ) -> Self::Future {
        // Starting from the original lets the compiler write the clone straight into the future.
        let call = layer.retry.create_call();
        let retry = layer.retry.clone().replace_cost(|cost| cost.resolve_cost(&self, Seal));
        let (retry, cancel) = retry.take_cancel();
        // The future's own signal cannot be polled until it is pinned, so this polls a clone.
        let is_cancelled = || {
            CancelSignal::IS_SET
                && is_cancelled_now(layer.retry.clone().take_cancel().1.into_signal(Seal))
        };
        RetryFuture::new(call, service, self, retry, layer.copy.clone(), cancel, is_cancelled)
    }
}

impl<R: fmt::Debug, F> fmt::Debug for RetryLayer<R, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RetryLayer").field(&self.retry).finish()
    }
}

impl<S: fmt::Debug, R: fmt::Debug, F> fmt::Debug for RetryService<S, R, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RetryService").field(&self.inner).field(&self.layer).finish()
    }
}
