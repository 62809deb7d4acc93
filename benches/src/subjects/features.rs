//! Subjects that add one feature to each API. The baseline is the same API with every feature unset.

use std::sync::LazyLock;
use std::time::Duration;

use reqwest::{Method, Request};
use reqwest_middleware::ClientBuilder;
use retry_with_backoff::{
    CircuitBreaker, Cost, Decision, Policy, Quota, Retry, RetryMiddleware, Scope, Throttle,
    retry_with_backoff,
};
use tower::{Layer, Service};

use super::layer::create_inner_service;
use super::middleware::MockTransport;
use super::{Subject, hold_across_await, is_transient, poll_first_attempts, run_operation};

const HOUR: Duration = Duration::from_hours(1);
const COST: u32 = 3;
/// The error of a call that was not sent.
const NOT_SENT: u32 = 999;

static FOUR_QUOTAS: Throttle = Throttle::with_quotas(&[
    Quota::calls(u32::MAX, Duration::from_secs(1)),
    Quota::calls(u32::MAX, HOUR),
    Quota::cost(u32::MAX, Duration::from_mins(1)).token_bucket(),
    Quota::cost(u32::MAX, HOUR),
]);
static CLOSED_BREAKER: CircuitBreaker = CircuitBreaker::new(5, HOUR);
static OPEN_BREAKER: LazyLock<CircuitBreaker> = LazyLock::new(|| {
    let breaker = CircuitBreaker::new(1, HOUR);
    let retry = Retry::new(Policy::new().retries(1).backoff(HOUR)).circuit_breaker(&breaker);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    runtime.block_on(retry.run_async(async || None::<()>));
    breaker
});

#[derive(Clone, Copy, Default)]
struct Features {
    throttle: Option<&'static Throttle>,
    breaker: Option<&'static CircuitBreaker>,
    scope_depth: usize,
}

impl Features {
    /// Runs `run_calls` inside `scope_depth` scopes that each edit the policy.
    fn run_in_scopes(self, run_calls: &dyn Fn(Self)) {
        let Some(scope_depth) = self.scope_depth.checked_sub(1) else { return run_calls(self) };
        let scope = Scope::new().policy(|policy| policy.retries(3));
        scope.run(|| Self { scope_depth, ..self }.run_in_scopes(run_calls));
    }

    /// Maps the expected outcome, which is a rejection for an open breaker, to `Ok(7)`.
    fn normalize_outcome(self, outcome: Result<u64, u32>) -> Result<u64, u32> {
        if self.breaker.is_some_and(CircuitBreaker::is_open) {
            if outcome == Err(NOT_SENT) { Ok(7) } else { Err(0) }
        } else {
            outcome
        }
    }
}

fn classify_error(error: &u32) -> Decision {
    is_transient(error).into()
}

macro_rules! create_retry {
    ($features:ident) => {
        Retry::new(const { Policy::new() })
            .when(classify_error)
            .throttle($features.throttle)
            .cost(COST)
            .circuit_breaker($features.breaker)
            .wrap_error(|_| NOT_SENT)
    };
}

fn run_attribute(features: Features, call_count: u32) {
    #[retry_with_backoff(
        when = classify_error, throttle = features.throttle, cost = COST, circuit_breaker = features.breaker,
        wrap_error = |_| NOT_SENT,
    )]
    async fn call_service(features: Features) -> Result<u64, u32> {
        hold_across_await::<u8, 8>().await
    }
    poll_first_attempts(
        async || features.normalize_outcome(call_service(features).await),
        call_count,
    );
}

fn run_closure(features: Features, call_count: u32) {
    poll_first_attempts(
        async || features.normalize_outcome(create_retry!(features).run(run_operation)),
        call_count,
    );
}

fn run_layer(features: Features, call_count: u32) {
    let mut service = create_retry!(features).layer().layer(create_inner_service());
    let call_service = || {
        let response = service.call(1);
        async move { features.normalize_outcome(response.await) }
    };
    poll_first_attempts(call_service, call_count);
}

fn run_middleware(features: Features, call_count: u32) {
    let retry = RetryMiddleware::new(Policy::new())
        .throttle(features.throttle)
        .circuit_breaker(features.breaker);
    let client = ClientBuilder::new(reqwest::Client::new()).with(retry).with(MockTransport).build();
    let url: reqwest::Url = "http://localhost/items/7".parse().unwrap();
    let send_request = async || {
        let mut extensions = http::Extensions::new();
        extensions.insert(Cost(COST));
        let response = client
            .execute_with_extensions(Request::new(Method::GET, url.clone()), &mut extensions)
            .await;
        features.normalize_outcome(response.map(|_| 7).map_err(|_| NOT_SENT))
    };
    poll_first_attempts(send_request, call_count);
}

pub fn list_subjects() -> Vec<Subject> {
    macro_rules! create_subject {
        ($group:literal, $run:ident, $name:literal, $($field:tt)*) => {
            Subject::from_first_attempts($group, $name, |call_count, _| {
                Features { $($field)* ..Features::default() }.run_in_scopes(&|features| $run(features, call_count));
            })
        };
    }
    macro_rules! create_group {
        ($group:literal, $run:ident) => {[
            create_subject!($group, $run, "baseline",),
            create_subject!($group, $run, "closed_breaker", breaker: Some(&CLOSED_BREAKER),),
            create_subject!($group, $run, "open_breaker", breaker: Some(&OPEN_BREAKER),),
            create_subject!($group, $run, "four_quotas", throttle: Some(&FOUR_QUOTAS),),
            create_subject!($group, $run, "one_scope", scope_depth: 1,),
            create_subject!($group, $run, "ten_scopes", scope_depth: 10,),
        ]};
    }
    let groups = [
        create_group!("features, attribute", run_attribute),
        create_group!("features, closure", run_closure),
        create_group!("features, layer", run_layer),
        create_group!("features, middleware", run_middleware),
    ];
    groups.into_iter().flatten().collect()
}
