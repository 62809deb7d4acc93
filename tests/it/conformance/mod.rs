//! Runs a script of responses through every API and asserts that they behave identically.

#[cfg(feature = "reqwest-middleware")]
mod middleware;
mod script;

use std::sync::Arc;
use std::time::Duration;

use retry_with_backoff::{Policy, Report, Retry, Scope, StopReason, retry_with_backoff, testing};

use self::Status::*;
pub use self::script::{Script, Status};
use self::script::{Server, ServerResult, classify};
use crate::support::*;

pub struct RunSummary {
    pub delays: Vec<Duration>,
    pub reason: StopReason,
}

macro_rules! define_retried_functions {
    ($hooked:ident $cloning:ident $with_policy:ident $bare:ident $($asyncness:ident)?) => {
        #[retry_with_backoff(
            policy = server.script.policy,
            budget = &server.budget,
            when = classify,
            when_ok = classify,
            delay = |event| server.delay(event),
            on_retry = |event| server.on_retry(event),
            on_give_up = |event| server.on_give_up(event),
        )]
        $($asyncness)? fn $hooked(server: &Server) -> ServerResult {
            server.handle_request()
        }

        // The body may consume the argument, so the hooks run inside the attempt's closure.
        #[retry_with_backoff(
            policy = server.script.policy,
            budget = &server.budget,
            when = classify,
            when_ok = classify,
            delay = |event| server.delay(event),
            on_retry = $($asyncness)? |event| server.on_retry(event),
            on_give_up = $($asyncness)? |event| server.on_give_up(event),
        )]
        $($asyncness)? fn $cloning(server: Arc<&Server>) -> ServerResult {
            server.handle_request()
        }

        #[retry_with_backoff(policy = server.script.policy)]
        $($asyncness)? fn $with_policy(server: &Server) -> ServerResult {
            server.handle_request()
        }

        /// Uses the policy of the enclosing scope.
        #[retry_with_backoff]
        $($asyncness)? fn $bare(operation: &dyn Fn() -> ServerResult) -> ServerResult {
            operation()
        }
    };
}
define_retried_functions!(request_hooked request_cloning request_with_policy request_bare);
define_retried_functions!(
    request_hooked_async request_cloning_async request_with_policy_async request_bare_async async
);

#[retry_with_backoff]
async fn request_nested_async(server: &Server) -> ServerResult {
    request_bare_async(&|| server.handle_request()).await
}

macro_rules! build_retry {
    ($server:ident) => {
        Retry::new($server.script.policy)
            .budget(&$server.budget)
            .when(classify)
            .when_ok(classify)
            .delay(|event| $server.delay(event))
            .on_retry(|event| $server.on_retry(event))
            .on_give_up(|event| $server.on_give_up(event))
    };
}

fn verify_report(server: &Server, (result, report): (ServerResult, Report)) -> ServerResult {
    let total_delay = server.retry_events.lock().unwrap().iter().map(|(_, delay)| *delay).sum();
    let reason = server
        .give_up_events
        .lock()
        .unwrap()
        .first()
        .map_or(StopReason::Succeeded, |event| event.1);
    assert_eq!(
        (report.attempts, report.waited, report.reason),
        (server.calls.count(), total_delay, reason)
    );
    result
}

fn run_manual_loop(server: &Server) -> ServerResult {
    let mut backoff = server.script.policy.start().budget(&server.budget);
    loop {
        let result = server.handle_request();
        let (Ok(status) | Err(status)) = &result;
        match backoff.next_wait(classify(status)) {
            Ok(wait) => wait.block(),
            Err(_) => return result,
        }
    }
}

/// Sends one request through `$layer`. A macro avoids repeating the layer's trait bounds.
#[cfg(feature = "tower")]
macro_rules! call_through_layer {
    ($layer:expr, $result:expr) => {{
        let service = tower::service_fn(|()| std::future::ready($result));
        poll_to_completion(tower::ServiceExt::oneshot(tower::Layer::layer(&$layer, service), ()))
    }};
}

fn run_in_scope(server: &Server, call: impl FnOnce() -> ServerResult) -> ServerResult {
    let policy = server.script.policy;
    Scope::new().policy(move |_| policy).run(call)
}

type Runner = (&'static str, fn(&Arc<Server>) -> ServerResult);

const RUNNERS_WITH_HOOKS: &[Runner] = &[
    ("attribute", |server| request_hooked(server)),
    ("async attribute", |server| block_on(request_hooked_async(server))),
    ("attribute with a retry clone", |server| request_cloning(Arc::new(server))),
    ("async attribute with a retry clone", |server| {
        block_on(request_cloning_async(Arc::new(server)))
    }),
    ("run", |server| build_retry!(server).run(|| server.handle_request())),
    ("run_with_report", |server| {
        verify_report(server, build_retry!(server).run_with_report(|_| server.handle_request()))
    }),
    ("run_async", |server| {
        block_on(build_retry!(server).run_async(async || server.handle_request()))
    }),
    ("run_async_mut", |server| {
        block_on(build_retry!(server).run_async_mut(&mut (), async |()| server.handle_request()))
    }),
    ("run_async_with_report", |server| {
        verify_report(
            server,
            block_on(build_retry!(server).run_async_with_report(async |_| server.handle_request())),
        )
    }),
    ("scoped attribute", |server| run_in_scope(server, || request_hooked(server))),
    #[cfg(feature = "tower")]
    ("layer", |server| call_through_layer!(build_retry!(server).layer(), server.handle_request())),
    #[cfg(feature = "reqwest-middleware")]
    ("middleware", |server| middleware::run_with_hooks(server)),
];

/// APIs that use the default classification: every `Err` is retried and no `Ok` is.
const RUNNERS_WITHOUT_HOOKS: &[Runner] = &[
    ("attribute with a policy", |server| request_with_policy(server)),
    ("async attribute with a policy", |server| block_on(request_with_policy_async(server))),
    ("bare attribute", |server| run_in_scope(server, || request_bare(&|| server.handle_request()))),
    ("bare async attribute", |server| {
        run_in_scope(server, || block_on(request_bare_async(&|| server.handle_request())))
    }),
    ("Policy::run", |server| server.script.policy.run(|| server.handle_request())),
    ("Policy::run_async", |server| {
        block_on(server.script.policy.run_async(async || server.handle_request()))
    }),
    ("scoped Policy::run", |server| {
        run_in_scope(server, || Policy::new().run(|| server.handle_request()))
    }),
    ("scoped Policy::run_async", |server| {
        run_in_scope(server, || block_on(Policy::new().run_async(async || server.handle_request())))
    }),
    #[cfg(feature = "tower")]
    ("layer", |server| {
        call_through_layer!(Retry::new(server.script.policy).layer(), server.handle_request())
    }),
    #[cfg(feature = "reqwest-middleware")]
    ("middleware", |server| {
        middleware::run_without_hooks(server, server.script.policy, Server::handle_request)
    }),
];

#[retry_with_backoff]
fn request_nested(server: &Server) -> ServerResult {
    request_bare(&|| server.handle_request())
}

/// Pairs of nested calls. Both calls use the policy of the enclosing scope.
const NESTED_RUNNERS: &[Runner] = &[
    ("attributes", |server| request_nested(server)),
    ("async attributes", |server| block_on(request_nested_async(server))),
    ("closures", |server| Policy::new().run(|| Policy::new().run(|| server.handle_request()))),
    ("async closures", |server| {
        block_on(
            Policy::new().run_async(|| Policy::new().run_async(async || server.handle_request())),
        )
    }),
    ("Retry around an attribute", |server| {
        block_on(Retry::new(Policy::new()).run_async(async || request_with_policy(server)))
    }),
    ("an attribute around Retry", |server| {
        block_on(request_bare_async(&|| Retry::new(Policy::new()).run(|| server.handle_request())))
    }),
    #[cfg(feature = "tower")]
    ("layers", |server| {
        let layer = Retry::new(Policy::new()).layer();
        call_through_layer!(layer, call_through_layer!(layer, server.handle_request()))
    }),
    #[cfg(feature = "reqwest-middleware")]
    ("the middleware around an attribute", |server| {
        middleware::run_without_hooks(server, Policy::new(), |server| {
            request_bare(&|| server.handle_request())
        })
    }),
];

type Recording = (ServerResult, Vec<Duration>);

fn record_run(
    script: &Script,
    run: impl FnOnce(&Arc<Server>) -> ServerResult,
) -> (Recording, Server) {
    let server = Server::new(script);
    (testing::record_seeded(script.seed, || run(&server)), Arc::into_inner(server).unwrap())
}

pub fn run_on_all_apis(script: &Script) -> RunSummary {
    let take_events = |server: Server| {
        (server.retry_events.into_inner().unwrap(), server.give_up_events.into_inner().unwrap())
    };
    let (expected, server) = record_run(script, |server| request_hooked(server));
    assert_eq!(expected.0, server.get_response(expected.1.len() + 1).0);
    let (retries, give_ups) = take_events(server);
    assert!(retries.iter().map(|(_, delay)| delay).eq(&expected.1) && give_ups.len() <= 1);
    if script.policy.get_reset_after().is_none() {
        let attempt_numbers =
            retries.iter().map(|event| event.0).chain(give_ups.iter().map(|event| event.0));
        assert!(attempt_numbers.zip(1..).all(|(number, expected)| number == expected));
    }
    for (api, run) in RUNNERS_WITH_HOOKS {
        let (actual, server) = record_run(script, run);
        assert_eq!(
            (&actual, take_events(server)),
            (&expected, (retries.clone(), give_ups.clone())),
            "{api}: {script:?}"
        );
    }
    if script.custom_delays.is_none() {
        assert_eq!(
            record_run(script, |server| run_manual_loop(server)).0,
            expected,
            "manual loop: {script:?}"
        );
    }
    check_apis_without_hooks(script);
    RunSummary {
        delays: expected.1,
        reason: give_ups.first().map_or(StopReason::Succeeded, |event| event.1),
    }
}

/// Runs `script` without the features that require a hook.
fn check_apis_without_hooks(script: &Script) {
    let simplify_response = |(status, latency): &(Status, Duration)| {
        (if *status == Success { Success } else { Unavailable }, *latency)
    };
    let responses = script.responses.iter().map(simplify_response).collect();
    let script = &Script { responses, burst: 400_000, custom_delays: None, ..script.clone() };
    let expected = record_run(script, |server| request_hooked(server)).0;
    for (api, run) in RUNNERS_WITHOUT_HOOKS {
        assert_eq!(record_run(script, run).0, expected, "{api}: {script:?}");
    }
    // If every attempt reaches `reset_after`, a nested call that always fails never terminates.
    let (_, last_latency) = script.responses[script.responses.len() - 1];
    if script.policy.get_reset_after().is_some_and(|reset_after| last_latency >= reset_after) {
        return;
    }
    let recordings: Vec<_> = NESTED_RUNNERS
        .iter()
        .map(|(_, run)| record_run(script, |server| run_in_scope(server, || run(server))).0)
        .collect();
    for ((api, _), actual) in NESTED_RUNNERS.iter().zip(&recordings) {
        assert_eq!(*actual, recordings[0], "nested {api}: {script:?}");
        assert!(
            script.policy.get_total_retries().is_none_or(|total| actual.1.len() <= total as usize)
        );
    }
}
