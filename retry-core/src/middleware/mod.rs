//! Retries for every request of a reqwest client.

mod attempts;
mod per_host;

use std::fmt;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use http::{Extensions, StatusCode};
use reqwest::{Request, Response};
use reqwest_middleware::{Error, Middleware, Next};

use self::attempts::RequestAttempts;
pub use self::per_host::PerHostMiddleware;
use crate::budget::Budget;
use crate::call::Controls;
use crate::cancel::{Cancel, OptionalCancel};
use crate::circuit_breaker::CircuitBreaker;
use crate::event::{Attempt, GiveUpEvent, RetryEvent};
use crate::handle::{Shared, resolve_handle};
use crate::marker::Seal;
use crate::outcome::Decision;
use crate::policy::{Policy, PolicyError};
use crate::retry::Retry;
use crate::retry::hook::HookOutput;
use crate::throttle::Throttle;
use crate::transient;

type HttpOutcome = Result<Response, Error>;
type OptionalHandle<T> = Option<Arc<dyn Shared<T> + Send + Sync>>;
type Classifier<T> = Arc<dyn Fn(&T) -> Decision + Send + Sync>;
type RetryHook<T> = Arc<dyn Fn(&RetryEvent<'_, HttpOutcome>) -> T + Send + Sync>;
type GiveUpHook = Arc<dyn Fn(&GiveUpEvent<'_, HttpOutcome>) + Send + Sync>;
type AlsoRepeat = Arc<dyn Fn(&Request, &HttpOutcome) -> bool + Send + Sync>;

/// A `reqwest-middleware` middleware that retries the requests which are safe to repeat.
///
/// It retries what [`transient::any`] and [`transient::reqwest_response`] classify as retryable, and obeys Retry-After
/// hints. When it gives up, it returns the last response or error.
///
/// - It repeats GET, HEAD, OPTIONS, TRACE, PUT and DELETE, and from version 1.5 of `http` also QUERY.
/// - It repeats any other request only if it has an `Idempotency-Key` header, or if [`also_repeat`](Self::also_repeat)
///   allows it. A 409 response to a repeated key means that the first request is still in progress, so it is retried
///   too.
/// - It sends a body that cannot be copied, such as a stream, only once.
///
/// A [`Policy`], an `Arc<Throttle>` or a `&'static Throttle` in a request's extensions overrides the middleware's. A
/// request that a throttle or a circuit breaker stops before its first attempt fails with a
/// [`NotSent`](crate::NotSent), inside `Error::Middleware`. Match that variant before you convert the error, since it
/// hides the `NotSent` from `source`.
///
/// On a retry, the request's extensions contain the [`Attempt`], for inner middleware. The response's extensions
/// contain the [`Report`](crate::Report), except on WebAssembly, where reqwest's response has no extensions.
///
/// ```
/// # use retry_with_backoff::{Budget, Policy, Report, RetryMiddleware, testing};
/// # fn mock_unavailable<'a>(_: reqwest::Request, _: &'a mut http::Extensions, _: reqwest_middleware::Next<'a>)
/// # -> futures::future::BoxFuture<'a, reqwest_middleware::Result<reqwest::Response>> {
/// #     Box::pin(async { Ok(http::Response::builder().status(503).body("").unwrap().into()) })
/// # }
/// static BACKEND_BUDGET: Budget = Budget::new(0.1, 100);
///
/// let retry = RetryMiddleware::new(Policy::new().retries(3)).budget(&BACKEND_BUDGET).name("backend");
/// // `mock_unavailable` simulates a server that always responds with 503.
/// let client = reqwest_middleware::ClientBuilder::new(reqwest::Client::new()).with(retry).with(mock_unavailable).build();
///
/// let count_attempts = |request: reqwest_middleware::RequestBuilder| {
///     let response = futures::executor::block_on(testing::record_async(request.send())).0.unwrap();
///     response.extensions().get::<Report>().unwrap().attempts
/// };
/// assert_eq!(count_attempts(client.get("http://localhost/")), 4);
/// assert_eq!(count_attempts(client.post("http://localhost/")), 1);
/// assert_eq!(count_attempts(client.get("http://localhost/").with_extension(Policy::new().retries(1))), 2);
/// ```
#[derive(Clone)]
#[must_use = "a `RetryMiddleware` does nothing until it is added to a client"]
pub struct RetryMiddleware {
    policy: Policy,
    name: &'static str,
    budget: OptionalHandle<Budget>,
    throttle: OptionalHandle<Throttle>,
    circuit_breaker: OptionalHandle<CircuitBreaker>,
    cancel: OptionalHandle<Cancel>,
    when: Classifier<Error>,
    when_ok: Option<Classifier<Response>>,
    also_repeat: Option<AlsoRepeat>,
    delay: RetryHook<Option<Duration>>,
    on_retry: Vec<RetryHook<ControlFlow<HttpOutcome>>>,
    on_give_up: Vec<GiveUpHook>,
}

/// The options have the same meaning as on [`Retry`]. [`also_repeat`](Self::also_repeat) has an example.
impl RetryMiddleware {
    /// Creates a middleware that retries according to `policy`.
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            name: "retry_middleware",
            budget: None,
            throttle: None,
            circuit_breaker: None,
            cancel: None,
            when: Arc::new(transient::any),
            when_ok: None,
            also_repeat: None,
            delay: Arc::new(|event| Some(event.wait)),
            on_retry: Vec::new(),
            on_give_up: Vec::new(),
        }
    }

    /// Also repeats a POST or PATCH without an idempotency key, if `is_safe` returns `true`. No status code proves that
    /// a request had no effect, so base `is_safe` on the guarantees of the specific API.
    ///
    /// A request that is known to have been redirected is never repeated. An error after a redirect is
    /// indistinguishable from an error of the original request, so do not accept errors here unless redirects are
    /// disabled. reqwest also does not expose a redirect to the same URL.
    ///
    /// ```
    /// # use retry_with_backoff::{Policy, RetryMiddleware, testing};
    /// # use std::time::Duration;
    /// # fn mock_rate_limited<'a>(_: reqwest::Request, _: &'a mut http::Extensions, _: reqwest_middleware::Next<'a>)
    /// # -> futures::future::BoxFuture<'a, reqwest_middleware::Result<reqwest::Response>> {
    /// #     Box::pin(async { Ok(http::Response::builder().status(429).body("").unwrap().into()) })
    /// # }
    /// let retry = RetryMiddleware::new(Policy::new().retries(2))
    ///     .also_repeat(|_, outcome| outcome.as_ref().is_ok_and(|response| response.status() == 429))
    ///     .delay(|_| Duration::from_secs(7))
    ///     .on_give_up(|event| assert_eq!(event.attempt, 3));
    /// // `mock_rate_limited` simulates a server that always responds with 429.
    /// let client = reqwest_middleware::ClientBuilder::new(reqwest::Client::new()).with(retry).with(mock_rate_limited).build();
    ///
    /// let (_, delays) = futures::executor::block_on(testing::record_async(client.post("http://localhost/").send()));
    /// assert_eq!(delays, [Duration::from_secs(7); 2]);
    /// ```
    pub fn also_repeat(
        self,
        is_safe: impl Fn(&Request, &HttpOutcome) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { also_repeat: Some(Arc::new(is_safe)), ..self }
    }

    /// Sets the name that logs and metrics show. The default is `retry_middleware`.
    pub fn name(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    /// Withdraws each retry from a shared [`Budget`], in a `static`, an `Arc` or an `Option` of either.
    pub fn budget(self, budget: impl Shared<Budget> + Send + Sync + 'static) -> Self {
        Self { budget: Some(Arc::new(budget)), ..self }
    }

    /// Rate-limits every request with a shared [`Throttle`], in a `static`, an `Arc` or an `Option` of either.
    pub fn throttle(self, throttle: impl Shared<Throttle> + Send + Sync + 'static) -> Self {
        Self { throttle: Some(Arc::new(throttle)), ..self }
    }

    /// Rejects requests while a shared [`CircuitBreaker`] is open. `breaker` is a `static` reference, an `Arc` or an
    /// `Option` of either. [`PerHostMiddleware`] has an example.
    pub fn circuit_breaker(
        self,
        breaker: impl Shared<CircuitBreaker> + Send + Sync + 'static,
    ) -> Self {
        Self { circuit_breaker: Some(Arc::new(breaker)), ..self }
    }

    /// Stops retrying when `cancel` is cancelled. Pass it in a `static`, an `Arc` or an `Option` of either.
    pub fn cancel(self, cancel: impl Shared<Cancel> + Send + Sync + 'static) -> Self {
        Self { cancel: Some(Arc::new(cancel)), ..self }
    }

    /// Sets the classifier for errors. It does not override the idempotency check.
    pub fn when<Output: HookOutput<Decision>>(
        self,
        hook: impl Fn(&Error) -> Output + Send + Sync + 'static,
    ) -> Self {
        Self { when: Arc::new(move |error| hook(error).convert(Seal)), ..self }
    }

    /// Sets the classifier for responses. It does not override the idempotency check.
    pub fn when_ok<Output: HookOutput<Decision>>(
        self,
        hook: impl Fn(&Response) -> Output + Send + Sync + 'static,
    ) -> Self {
        Self { when_ok: Some(Arc::new(move |response| hook(response).convert(Seal))), ..self }
    }

    /// Sets a hook that computes each delay, replacing the schedule and the jitter.
    pub fn delay<Output: HookOutput<Option<Duration>>>(
        self,
        hook: impl Fn(&RetryEvent<'_, HttpOutcome>) -> Output + Send + Sync + 'static,
    ) -> Self {
        Self { delay: Arc::new(move |event| hook(event).convert(Seal)), ..self }
    }

    /// Adds a hook that runs before each delay. If it returns an error, the call ends with that error.
    pub fn on_retry<Output: HookOutput<ControlFlow<HttpOutcome>>>(
        mut self,
        hook: impl Fn(&RetryEvent<'_, HttpOutcome>) -> Output + Send + Sync + 'static,
    ) -> Self {
        self.on_retry.push(Arc::new(move |event| hook(event).convert(Seal)));
        self
    }

    /// Adds a hook that runs when the call ends without success.
    pub fn on_give_up<Output: HookOutput<()>>(
        mut self,
        hook: impl Fn(&GiveUpEvent<'_, HttpOutcome>) -> Output + Send + Sync + 'static,
    ) -> Self {
        self.on_give_up.push(Arc::new(move |event| hook(event).convert(Seal)));
        self
    }

    fn classify_response(&self, response: &Response, is_repeated_key: bool) -> Decision {
        match &self.when_ok {
            Some(when_ok) => when_ok(response),
            // The first request with this key is still in progress. Classify the response as a 500, since a 503 is a
            // throttling error.
            None if is_repeated_key && response.status() == StatusCode::CONFLICT => {
                transient::http(StatusCode::INTERNAL_SERVER_ERROR, response.headers())
            }
            None => transient::reqwest_response(response),
        }
    }
}

#[cfg(not(target_arch = "wasm32"))]
type ResponseFuture<'a> = Pin<Box<dyn Future<Output = HttpOutcome> + Send + 'a>>;
#[cfg(target_arch = "wasm32")]
type ResponseFuture<'a> = Pin<Box<dyn Future<Output = HttpOutcome> + 'a>>;

/// This is the signature that `async_trait` generates. Its body would store the request twice.
impl Middleware for RetryMiddleware {
    fn handle<'middleware: 'future, 'extensions: 'future, 'next: 'future, 'future>(
        &'middleware self,
        request: Request,
        extensions: &'extensions mut Extensions,
        next: Next<'next>,
    ) -> ResponseFuture<'future> {
        let mut request = Some(request);
        pin_in_place(|| async move {
            let request_throttle = extensions.get::<Arc<Throttle>>().cloned();
            let throttle = (request_throttle.as_deref())
                .or_else(|| extensions.get::<&'static Throttle>().copied())
                .or_else(|| resolve_optional(&self.throttle));
            let cost = match extensions.get() {
                Some(Cost(_)) if throttle.is_none() && self.throttle.is_none() => {
                    return Err(Error::middleware(COST_WITHOUT_THROTTLE));
                }
                Some(Cost(cost)) => *cost,
                None => Controls::DEFAULT_COST,
            };
            let breaker = resolve_optional(&self.circuit_breaker);
            let (budget, cancel) = (resolve_optional(&self.budget), resolve_optional(&self.cancel));
            let is_repeated_key = &AtomicBool::new(false);
            let retry = Retry::new(*extensions.get().unwrap_or(&self.policy))
                .name(self.name)
                .throttle(throttle)
                .cost(cost)
                .circuit_breaker(breaker)
                .budget(budget)
                .cancel(OptionalCancel(cancel))
                .when(&*self.when)
                .when_ok(|response| self.classify_response(response, is_repeated_key.load(Relaxed)))
                .delay(&*self.delay)
                .on_retry(|event| self.on_retry.iter().try_for_each(|hook| hook(event)))
                .on_give_up(|event| {
                    for hook in &self.on_give_up {
                        hook(event);
                    }
                });
            let attempts = RequestAttempts::new(
                &mut request,
                extensions,
                next,
                self.also_repeat.as_ref(),
                is_repeated_key,
            );
            let (outcome, report) =
                retry.run_attempts(attempts, |outcome, call| (outcome, call.report())).await;
            if report.attempts > 1 {
                extensions.remove::<Attempt>();
            }
            #[cfg(not(target_arch = "wasm32"))]
            let outcome = outcome.map(|mut response| {
                response.extensions_mut().insert(report);
                response
            });
            outcome
        })
    }
}

/// Allocates first, so that the compiler writes the future in place instead of copying it.
#[inline(always)]
fn pin_in_place<F>(create_future: impl FnOnce() -> F) -> Pin<Box<F>> {
    Box::into_pin(Box::write(Box::new_uninit(), create_future()))
}

/// A request extension that sets what each attempt is charged against the throttle's [cost quotas](crate::Quota::cost).
///
/// The default is 1. If neither the middleware nor the request has a `throttle`, the request fails with a
/// [`PolicyError`].
///
/// ```
/// # use retry_with_backoff::{Cost, Policy, Quota, RetryMiddleware, Throttle};
/// # use std::time::Duration;
/// static MODEL: Throttle = Throttle::with_quotas(&[Quota::cost(1_000, Duration::from_mins(1))]);
///
/// let retry = RetryMiddleware::new(Policy::new()).throttle(&MODEL);
/// let client = reqwest_middleware::ClientBuilder::new(reqwest::Client::new()).with(retry).build();
/// let request = client.post("http://localhost/").with_extension(Cost(1_001));
/// let error = futures::executor::block_on(request.send()).unwrap_err();
/// assert!(error.to_string().contains("`cost` exceeds the limit of a quota"));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cost(pub u32);

const COST_WITHOUT_THROTTLE: PolicyError = PolicyError {
    field: "cost",
    message: "the request has a `Cost`, but the middleware has no `throttle` to charge it to: set one, \
        or pass `None::<Arc<Throttle>>` to ignore the cost",
};

fn resolve_optional<T>(handle: &OptionalHandle<T>) -> Option<&T> {
    resolve_handle(handle.as_deref()?)
}

impl fmt::Debug for RetryMiddleware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryMiddleware")
            .field("policy", &self.policy)
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
