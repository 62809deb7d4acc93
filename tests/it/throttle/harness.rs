//! Runs a call through each API that accepts a throttle, with a cost, a cancel signal, and an
//! optional budget and circuit breaker.

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    /// A server error, with the decision that `when` returns for it.
    Server(Decision),
    NotSent(StopReason),
}

impl Failure {
    pub const THROTTLED: Self = Self::Server(Decision::Throttled);
    pub const RETRYABLE: Self = Self::Server(Decision::Retry);
    pub const NON_RETRYABLE: Self = Self::Server(Decision::Stop);

    pub fn classify(&self) -> Decision {
        if let Self::Server(decision) = self { *decision } else { Decision::Stop }
    }

    pub fn from_middleware(error: reqwest_middleware::Error) -> Self {
        let reqwest_middleware::Error::Middleware(error) = error else { panic!("{error}") };
        error.downcast::<NotSent>().unwrap().into()
    }
}

impl From<NotSent> for Failure {
    fn from(not_sent: NotSent) -> Self {
        Self::NotSent(not_sent.reason())
    }
}

type AttemptFn = Arc<dyn Fn() -> BoxFuture<'static, CallResult> + Send + Sync>;

pub const ASYNC_APIS: [Api; 5] =
    [Api::AsyncAttribute, Api::CloningAttribute, Api::RunAsync, Api::Layer, Api::Middleware];
pub const BLOCKING_APIS: [Api; 2] = [Api::Attribute, Api::Run];

pub fn iter_throttled_apis() -> impl Iterator<Item = Api> {
    ASYNC_APIS.into_iter().chain(BLOCKING_APIS)
}

#[derive(Clone)]
pub struct ThrottledClient {
    pub api: Api,
    pub policy: Policy,
    pub throttle: Option<Arc<Throttle>>,
    pub cost: u32,
    pub circuit_breaker: Option<Arc<CircuitBreaker>>,
    pub budget: Option<Arc<Budget>>,
    pub cancel: Arc<Cancel>,
}

impl ThrottledClient {
    pub fn new(api: Api, policy: Policy, throttle: impl Into<Arc<Throttle>>) -> Self {
        Self {
            api,
            policy,
            throttle: Some(throttle.into()),
            cost: 1,
            circuit_breaker: None,
            budget: None,
            cancel: Arc::default(),
        }
    }

    pub fn with_policy(&self, policy: Policy) -> Self {
        Self { policy, ..self.clone() }
    }

    pub fn with_cost(&self, cost: u32) -> Self {
        Self { cost, ..self.clone() }
    }

    /// Makes a call whose attempts increment `calls` and return `result` immediately.
    pub async fn call_counted(&self, calls: &Arc<CallCounter>, result: CallResult) -> CallResult {
        let calls = Arc::clone(calls);
        self.call(move || {
            calls.increment();
            std::future::ready(result)
        })
        .await
    }

    pub async fn call<F: Future<Output = CallResult> + Send + 'static>(
        &self,
        attempt: impl Fn() -> F + Send + Sync + 'static,
    ) -> CallResult {
        use tower::{Layer, ServiceExt};
        let attempt: AttemptFn = Arc::new(move || attempt().boxed());
        let retry = create_retry(self.policy)
            .throttle(self.throttle.clone())
            .circuit_breaker(self.circuit_breaker.clone())
            .budget(self.budget.clone())
            .cancel(self.cancel.clone());
        match self.api {
            Api::AsyncAttribute => self.call_async_attribute(&attempt).await,
            Api::CloningAttribute => self.clone().call_cloning_attribute(attempt).await,
            Api::RunAsync => retry.cost(self.cost).run_async(|| attempt()).await,
            Api::Layer => {
                retry
                    .layer()
                    .cost_with(|()| self.cost)
                    .layer(tower::service_fn(|()| attempt()))
                    .oneshot(())
                    .await
            }
            Api::Middleware => self.call_middleware(attempt).await,
            Api::Attribute => self.call_blocking_attribute(&attempt),
            Api::Run => retry.cost(self.cost).run(|| poll_to_completion(attempt())),
            api => panic!("{api:?} does not accept a throttle"),
        }
    }

    #[retry_with_backoff(
        policy = self.policy,
        when = Failure::classify,
        throttle = self.throttle,
        cost = self.cost,
        circuit_breaker = self.circuit_breaker,
        budget = self.budget,
        cancel = &self.cancel,
    )]
    async fn call_async_attribute(&self, attempt: &AttemptFn) -> CallResult {
        attempt().await
    }

    #[retry_with_backoff(
        policy = self.policy,
        when = Failure::classify,
        throttle = self.throttle,
        cost = self.cost,
        circuit_breaker = self.circuit_breaker,
        budget = self.budget,
        cancel = &self.cancel,
    )]
    async fn call_cloning_attribute(self, attempt: AttemptFn) -> CallResult {
        std::convert::identity((self, attempt)).1().await
    }

    #[retry_with_backoff(
        policy = self.policy,
        when = Failure::classify,
        throttle = self.throttle,
        cost = self.cost,
        circuit_breaker = self.circuit_breaker,
        budget = self.budget,
        cancel = &self.cancel,
    )]
    fn call_blocking_attribute(&self, attempt: &AttemptFn) -> CallResult {
        poll_to_completion(attempt())
    }

    async fn call_middleware(&self, attempt: AttemptFn) -> CallResult {
        let retry = retry_with_backoff::RetryMiddleware::new(self.policy)
            .throttle(self.throttle.clone())
            .circuit_breaker(self.circuit_breaker.clone())
            .budget(self.budget.clone())
            .cancel(self.cancel.clone());
        let get_status = |result| match result {
            Ok(()) => 200,
            Err(Failure::RETRYABLE) => 500,
            Err(Failure::NON_RETRYABLE | Failure::NotSent(_)) => 404,
            Err(_) => 429,
        };
        let handler = move |_: &_, _: &_| attempt().map(get_status);
        let client = mock_client_with_status(retry, handler);
        match client.get("http://localhost/").with_extension(Cost(self.cost)).send().await {
            Ok(response) => match response.status().as_u16() {
                200 => Ok(()),
                500 => Err(Failure::RETRYABLE),
                404 => Err(Failure::NON_RETRYABLE),
                _ => Err(Failure::THROTTLED),
            },
            Err(error) => Err(Failure::from_middleware(error)),
        }
    }
}

/// Invokes `call` `call_count` times on `worker_count` workers and returns the number of failures.
pub async fn count_worker_failures(
    worker_count: u32,
    call_count: u32,
    call: impl AsyncFn() -> CallResult,
) -> usize {
    let results = futures::stream::iter(0..call_count)
        .map(|_| call())
        .buffer_unordered(worker_count as usize);
    results.filter(|result| std::future::ready(result.is_err())).count().await
}

/// Returns an attempt that takes `latency`, and is throttled if it starts during `outage`, which is
/// relative to the current time.
pub fn create_outage_attempt(
    outage: std::ops::Range<Duration>,
    latency: Duration,
) -> impl Fn() -> BoxFuture<'static, CallResult> + Clone {
    let start = Instant::now();
    move || {
        let result =
            if outage.contains(&start.elapsed()) { Err(Failure::THROTTLED) } else { Ok(()) };
        sleep(latency).map(move |()| result).boxed()
    }
}
