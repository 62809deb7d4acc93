//! State that propagates between nested calls, in every API.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{join, join_all, ready};
use retry_with_backoff::{Policy, Scope, testing};

use crate::api_matrix::*;
use crate::support::*;

fn create_failing_operation() -> Operation {
    create_sync_operation(|| None)
}

/// Runs `future` on the virtual clock and returns its delays in seconds.
fn record_delay_secs<T>(future: impl Future<Output = T>) -> Vec<u64> {
    poll_to_completion(testing::record_async(future)).1.iter().map(Duration::as_secs).collect()
}

fn create_counting_operation(calls: &Arc<CallCounter>, outcome: Option<()>) -> Operation {
    let calls = Arc::clone(calls);
    create_sync_operation(move || {
        calls.increment();
        outcome
    })
}

/// Advances the virtual clock by `duration`, then fails.
fn fail_after(duration: Duration) -> Option<()> {
    testing::advance(duration);
    None
}

#[test]
fn policy_override_is_applied_once() {
    for api in ALL_APIS {
        let overrides = Arc::new(CallCounter::default());
        let counter = Arc::clone(&overrides);
        let outer = Scope::new().policy(move |policy| {
            counter.increment();
            policy.backoff(policy.get_backoff() * 3).retries(policy.get_retries().unwrap() - 2)
        });
        let inner = Scope::new().policy(|policy| policy.factor(1.0));
        assert_eq!(
            record_delay_secs(
                outer.run_async(inner.run_async(api.call(NO_JITTER, &create_failing_operation())))
            ),
            [3; 3],
            "{api:?}"
        );
        assert_eq!(overrides.count(), 1, "{api:?}");
    }
}

#[test]
fn scope_cannot_raise_zero_retries_or_isolate() {
    for api in ALL_APIS {
        let scope = Scope::new()
            .policy(|policy| policy.unlimited_retries().isolated(true))
            .total_retries(7);
        assert_eq!(
            record_delay_secs(
                scope.run_async(api.call(NO_JITTER.retries(0), &create_failing_operation()))
            )
            .len(),
            0,
            "{api:?}"
        );
        assert_eq!(
            record_delay_secs(
                scope.run_async(api.call(NO_JITTER.retries(1), &create_failing_operation()))
            )
            .len(),
            7,
            "{api:?}"
        );
    }
    let scope = Scope::new().policy(|policy| policy.retries(3));
    assert!(scope.run(|| NO_JITTER.retries(0).start().next_wait(true)).is_err());
}

#[test]
fn outer_override_pins_unchanged_limit() {
    let count_nested_retries =
        |outer: fn(Policy) -> Policy, inner: fn(Policy) -> Policy| {
            let (outer, inner) = (Scope::new().policy(outer), Scope::new().policy(inner));
            record_delay_secs(outer.run_async(inner.run_async(
                Api::Run.call(NO_JITTER.retry_for(secs(99)), &create_failing_operation()),
            )))
            .len()
        };
    assert_eq!(count_nested_retries(|policy| policy.retries(5), |policy| policy.retries(6)), 5);
    assert_eq!(count_nested_retries(|_| NO_JITTER, |policy| policy.retries(6)), 5);
    assert_eq!(
        count_nested_retries(|policy| policy.max_delay(secs(99)), |policy| policy.retries(6)),
        6
    );
    assert_eq!(
        count_nested_retries(
            |policy| policy.retry_for(secs(3)),
            |policy| policy.retry_for(secs(99))
        ),
        2
    );
}

#[test]
fn override_limit_is_per_call() {
    for api in ALL_APIS {
        let attempt = create_async_operation(async || {
            yield_once().await;
            None
        });
        let concurrent_calls = join_all((0..20).map(|_| api.call(NO_JITTER, &attempt)));
        assert_eq!(
            record_delay_secs(
                Scope::new().policy(|policy| policy.total_retries(2)).run_async(concurrent_calls)
            )
            .len(),
            40,
            "{api:?}"
        );
    }
}

#[test]
fn call_in_hook_is_nested() {
    for api in ALL_APIS.iter().filter(|api| api.has_hook()) {
        let hook = create_async_operation(|| {
            Api::PolicyRunAsync.call(NO_JITTER, &create_failing_operation())
        });
        assert_eq!(
            record_delay_secs(api.call_with_hook(
                NO_JITTER.total_retries(3),
                &create_failing_operation(),
                &hook
            )),
            [1, 2, 1],
            "{api:?}"
        );
        assert_eq!(
            record_delay_secs(api.call_with_hook(
                NO_JITTER.deadline(secs(7)),
                &create_failing_operation(),
                &hook
            )),
            [1, 2, 4],
            "{api:?}"
        );
    }
}

#[test]
fn isolated_call_inherits_no_limits() {
    let strict_scope =
        Scope::new().policy(|policy| policy.retries(0)).deadline(Duration::ZERO).total_retries(0);
    for api in ALL_APIS {
        let inner = create_async_operation(|| {
            Api::RunAsync.call(NO_JITTER.retries(1).backoff(secs(9)), &create_failing_operation())
        });
        let call = api.call(NO_JITTER.retries(1).isolated(true), &inner);
        assert_eq!(record_delay_secs(strict_scope.run_async(call)), [9, 1, 9], "{api:?}");
        let with_own_limit = api.call(NO_JITTER.total_retries(1).isolated(true), &inner);
        assert_eq!(record_delay_secs(strict_scope.run_async(with_own_limit)), [9], "{api:?}");

        // Without a recording, only `isolated` makes the call access its context before the first
        // failure.
        let (calls, zero_delay_policy) =
            (Arc::default(), NO_JITTER.retries(1).backoff(Duration::ZERO));
        let attempt = create_counting_operation(&calls, None);
        let inner = create_async_operation(move || Api::RunAsync.call(zero_delay_policy, &attempt));
        poll_to_completion(
            Scope::new()
                .total_retries(0)
                .run_async(api.call(zero_delay_policy.isolated(true), &inner)),
        );
        assert_eq!(calls.count(), 4, "{api:?}");
    }
    assert!(strict_scope.run(|| NO_JITTER.isolated(true).start().next_wait(true)).is_ok());
}

#[test]
fn uptime_excludes_nested_failures_and_delays() {
    let worker_policy = NO_JITTER.retries(2).reset_after(secs(10)).total_retries(100);
    let slow_failure = create_sync_operation(|| fail_after(secs(20)));
    for (outer, inner) in
        ALL_APIS.iter().flat_map(|outer| ALL_APIS.iter().map(move |inner| (*outer, *inner)))
    {
        // Nesting the same function would be detected as recursion.
        let inner = if inner == outer { Api::RunAsync } else { inner };
        for (policy, attempt) in
            [(NO_JITTER, create_failing_operation()), (NO_JITTER.retries(0), slow_failure.clone())]
        {
            let sessions = Arc::new(CallCounter::default());
            let counter = Arc::clone(&sessions);
            let session = create_async_operation(move || {
                counter.increment();
                inner.call(policy, &attempt)
            });
            record_delay_secs(outer.call(worker_policy, &session));
            assert_eq!(sessions.count(), 3, "{outer:?} around {inner:?}");
        }
    }
}

#[test]
fn uptime_counts_concurrent_downtime_once() {
    let count_sessions = |session: Operation| {
        let calls = Arc::new(CallCounter::default());
        let counter = Arc::clone(&calls);
        let attempt = create_async_operation(move || {
            if counter.increment() == 6 { ready(Some(())).boxed() } else { session() }
        });
        record_delay_secs(
            Api::AsyncAttribute.call(NO_JITTER.retries(1).reset_after(secs(10)), &attempt),
        );
        calls.count()
    };
    for (uptime, expected) in [(ms(9_999), 2), (secs(10), 6)] {
        let concurrent_failures = create_async_operation(move || async move {
            join(
                Api::RunAsync.call(NO_JITTER, &create_failing_operation()),
                Api::RunAsync.call(NO_JITTER.retries(4), &create_failing_operation()),
            )
            .await;
            fail_after(uptime)
        });
        let nested_recovery = create_async_operation(move || {
            let calls = CallCounter::default();
            let recovering_attempt = create_sync_operation(move || {
                if calls.increment() != 2 {
                    return None;
                }
                testing::advance(uptime);
                Some(())
            });
            Api::Run.call(NO_JITTER.backoff(secs(60)), &recovering_attempt).map(|_| None)
        });
        let manual_loop = create_async_operation(move || async move {
            NO_JITTER.start().next_wait_of(secs(60)).ok()?.await;
            fail_after(uptime)
        });
        // The uptime of a nested worker also counts as uptime for the enclosing calls.
        let nested_worker = create_async_operation(move || {
            let attempt = create_sync_operation(move || fail_after(uptime));
            Api::Run.call(NO_JITTER.total_retries(0).reset_after(secs(1)), &attempt)
        });
        assert_eq!(
            [concurrent_failures, nested_recovery, manual_loop, nested_worker].map(count_sessions),
            [expected; 4]
        );
    }
}

#[test]
fn concurrent_delays_overlap_on_virtual_clock() {
    for api in ALL_APIS.iter().filter(|api| !api.is_blocking()) {
        let (elapsed, delays) = poll_to_completion(testing::record_async(async {
            let (clock, slow_policy) = (NO_JITTER.start(), NO_JITTER.backoff(secs(100)).retries(1));
            join(
                api.call(NO_JITTER.deadline(secs(7)), &create_failing_operation()),
                api.call(slow_policy, &create_failing_operation()),
            )
            .await;
            clock.elapsed()
        }));
        assert_eq!((elapsed, delays.len()), (secs(100), 4), "{api:?}");
    }
    let manual_loop = async || {
        let mut backoff = NO_JITTER.deadline(secs(7)).start();
        while let Ok(wait) = backoff.next_wait(true) {
            wait.await;
        }
    };
    assert_eq!(record_delay_secs(join(manual_loop(), manual_loop())), [1, 1, 2, 2, 4, 4]);
}

#[test]
fn twice_repeats_first_success_of_each_nested_call() {
    for api in ALL_APIS {
        let (calls, hooks) = (Arc::default(), Arc::default());
        let (attempt, hook) =
            (create_counting_operation(&calls, Some(())), create_counting_operation(&hooks, None));
        assert_eq!(
            record_delay_secs(testing::twice_async(api.call_with_hook(NO_JITTER, &attempt, &hook)))
                .len(),
            0
        );
        assert_eq!((calls.count(), hooks.count()), (2, 0), "{api:?}");

        let nested = create_async_operation(move || Api::RunAsync.call(NO_JITTER, &attempt));
        testing::twice(|| poll_to_completion(api.call(NO_JITTER.isolated(true), &nested)));
        assert_eq!(calls.count(), 2 + 3, "{api:?}");

        for policy in [NO_JITTER.retries(0), NO_JITTER.total_retries(0)] {
            let calls = Arc::default();
            poll_to_completion(testing::twice_async(
                api.call(policy, &create_counting_operation(&calls, Some(()))),
            ));
            assert_eq!(calls.count(), 1, "{api:?}");
        }
    }
}

#[test]
fn twice_consumes_no_retries_and_increments_attempt_number() {
    let (mut numbers, retry) =
        (Vec::new(), retry_with_backoff::Retry::new(NO_JITTER.retries(1).total_retries(1)));
    let attempt = |attempt: retry_with_backoff::Attempt| {
        numbers.push(attempt.number());
        (attempt.number() != 2).then_some(())
    };
    let ((outcome, _), delays) =
        testing::record(|| testing::twice(|| retry.run_with_report(attempt)));
    assert_eq!((outcome, numbers, delays), (Some(()), vec![1, 2, 3], vec![secs(1)]));
}

#[test]
fn twice_panics_without_retried_call() {
    let call = || NO_JITTER.run(|| Some(()));
    let cases: [&(dyn Fn() + std::panic::RefUnwindSafe); 3] = [
        &|| _ = testing::twice(|| std::thread::spawn(call).join()),
        &|| _ = block_on(testing::twice(|| NO_JITTER.run_async(async || Some(())))),
        &|| block_on(testing::twice_async(async {})),
    ];
    for test in cases {
        let message = std::panic::catch_unwind(test).unwrap_err().downcast::<&str>().unwrap();
        assert!(message.contains("Scope::current()") && message.contains("twice_async"));
    }
    let result = testing::twice(|| {
        let scope = Scope::current();
        std::thread::spawn(move || scope.run(call)).join()
    });
    assert_eq!(result.unwrap(), Some(()));
}

#[test]
fn twice_respects_inherited_total_retries() {
    let calls = CallCounter::default();
    testing::twice(|| {
        Scope::new().total_retries(0).run(|| NO_JITTER.run(|| Some(calls.increment())))
    });
    assert_eq!(calls.count(), 1);
}
