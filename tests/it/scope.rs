//! Policy overrides with `Scope`, and the limits that nested calls inherit.

use std::sync::Arc;
use std::time::Duration;

use retry_with_backoff::{Decision, Jitter, Policy, Retry, Scope, retry_with_backoff, testing};

use crate::support::*;

#[retry_with_backoff(retries = 3, jitter = none)]
fn send_request(calls: &CallCounter) -> Result<u32, u32> {
    calls.fail()
}

#[retry_with_backoff(retries = 3, backoff = 0)]
async fn send_request_async(calls: &CallCounter) -> Result<u32, u32> {
    calls.fail()
}

fn create_scope_with_retries(retries: u32) -> Scope {
    Scope::new().policy(move |policy| policy.retries(retries))
}

fn count_attempts() -> u32 {
    testing::record(|| send_request(&CallCounter::default())).0.unwrap_err()
}

#[test]
fn scope_overrides_policy_until_exit() {
    assert_eq!(
        [
            create_scope_with_retries(1).run(count_attempts),
            create_scope_with_retries(9).run(count_attempts),
            count_attempts()
        ],
        [2, 10, 4]
    );
    let scope = Scope::new().policy(|policy| policy.backoff(ms(1)));
    assert_eq!(
        testing::record(|| scope.run(|| send_request(&CallCounter::default()))).1,
        [1, 2, 4].map(ms)
    );
}

#[test]
fn scope_cannot_override_when() {
    let non_retryable_call = || Retry::new(NO_JITTER).when(|()| false).run(|| None::<()>);
    assert_eq!(count_retries(|| create_scope_with_retries(9).run(non_retryable_call)), (None, 0));
}

#[test]
fn inner_limits_only_tighten_outer_limits() {
    let run_nested = |outer: Scope, inner: Scope| outer.run(|| inner.run(count_attempts));
    let policy_scope = |update: fn(Policy) -> Policy| Scope::new().policy(update);
    let total = |total| Scope::new().total_retries(total);
    assert_eq!(
        [
            run_nested(create_scope_with_retries(1), create_scope_with_retries(9)),
            run_nested(create_scope_with_retries(9), create_scope_with_retries(1))
        ],
        [2, 2]
    );
    assert_eq!([run_nested(total(1), total(9)), run_nested(total(9), total(1))], [2, 2]);
    assert_eq!(
        run_nested(create_scope_with_retries(1), policy_scope(Policy::unlimited_retries)),
        2
    );
    assert_eq!(
        run_nested(
            policy_scope(|policy| policy.total_retries(1)),
            policy_scope(|policy| policy.total_retries(9))
        ),
        2
    );
    assert_eq!(
        run_nested(
            policy_scope(|policy| policy.deadline(secs(1))),
            policy_scope(|policy| policy.deadline(secs(99)))
        ),
        2
    );
    assert_eq!(
        run_nested(
            policy_scope(|policy| policy.jitter(Jitter::Full)),
            create_scope_with_retries(9)
        ),
        10
    );

    let deadline = |seconds| Scope::new().deadline(secs(seconds));
    assert_eq!(testing::record(|| run_nested(deadline(1), deadline(99))).0, 2);
    assert_eq!(testing::record(|| run_nested(deadline(99), deadline(1))).0, 2);

    let record_delays = |hint| {
        let call =
            || Retry::new(NO_JITTER).when(|()| Decision::RetryAfter(hint)).run(|| None::<()>);
        let outer = policy_scope(|policy| policy.max_delay(secs(1)).max_retry_after(secs(2)));
        let inner = policy_scope(|policy| policy.max_delay(secs(9)).max_retry_after(secs(9)));
        testing::record(|| outer.run(|| inner.run(call))).1
    };
    assert_eq!([record_delays(Duration::ZERO), record_delays(secs(3))], [vec![secs(1); 5], vec![]]);
}

#[test]
fn scope_deadline_is_shared_by_all_calls() {
    let two_calls = || {
        testing::advance(secs(2));
        [(); 2].map(|()| send_request(&CallCounter::default()))
    };
    let (results, delays) = testing::record(|| Scope::new().deadline(secs(6)).run(two_calls));
    assert_eq!((results, delays), ([Err(3), Err(2)], [1, 2, 1].map(secs).to_vec()));
}

#[test]
fn total_retries_prevents_retry_amplification() {
    #[retry_with_backoff(retries = 3)]
    fn call_middle(calls: &CallCounter) -> Result<u32, u32> {
        send_request(calls)
    }
    #[retry_with_backoff(retries = 3, total_retries = total)]
    fn call_outer(calls: &CallCounter, total: u32) -> Result<u32, u32> {
        call_middle(calls)
    }
    #[retry_with_backoff(retries = 3, total_retries = 3)]
    async fn call_outer_async(calls: &CallCounter) -> Result<u32, u32> {
        NO_JITTER.retries(3).run_async(|| send_request_async(calls)).await
    }
    assert_eq!(count_retries(|| call_outer(&CallCounter::default(), 999)), (Err(64), 63));
    assert_eq!(count_retries(|| call_outer(&CallCounter::default(), 3)), (Err(4), 3));
    assert_eq!(count_retries_async(call_outer_async(&CallCounter::default())), (Err(4), 3));
    let (bounded_policy, calls) = (NO_JITTER.total_retries(3), CallCounter::default());
    assert_eq!(count_retries(|| bounded_policy.run(|| call_middle(&calls))), (Err(4), 3));
    assert_eq!(
        count_retries_async(bounded_policy.run_async(|| send_request_async(&calls))),
        (Err(8), 3)
    );
}

#[test]
fn total_retries_applies_to_recursion() {
    #[retry_with_backoff(total_retries = 3)]
    fn recurse(depth: u32, calls: &CallCounter) -> Result<u32, u32> {
        if depth == 0 { calls.fail() } else { recurse(depth - 1, calls) }
    }
    assert_eq!(count_retries(|| recurse(5, &CallCounter::default())), (Err(4), 3));
}

#[test]
fn nested_calls_inherit_deadline() {
    #[retry_with_backoff(deadline = 3)]
    fn call_outer(calls: &CallCounter) -> Result<u32, u32> {
        send_request(calls)
    }
    assert_eq!(
        testing::record(|| call_outer(&CallCounter::default())),
        (Err(3), vec![secs(1), secs(2)])
    );
}

#[test]
fn scope_is_restored_after_panic() {
    use std::panic::{AssertUnwindSafe, catch_unwind};
    create_scope_with_retries(2).run(|| {
        assert!(catch_unwind(|| create_scope_with_retries(0).run(|| panic!("blocking"))).is_err());
        let future = create_scope_with_retries(0).run_async(async { panic!("async") });
        assert!(catch_unwind(AssertUnwindSafe(|| block_on(future))).is_err());
        assert_eq!(count_attempts(), 3);
    });
}

#[test]
fn scope_does_not_affect_sibling_future() {
    let [first_calls, second_calls, third_calls] = [(); 3].map(|()| CallCounter::default());
    let results = block_on(async {
        futures::join!(
            create_scope_with_retries(1).run_async(send_request_async(&first_calls)),
            send_request_async(&second_calls),
            create_scope_with_retries(7).run_async(send_request_async(&third_calls))
        )
    });
    assert_eq!(results, (Err(2), Err(4), Err(8)));
}

#[cfg(feature = "tokio")]
#[test]
fn scope_around_runtime_does_not_affect_tasks() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let task = runtime.spawn(async { send_request_async(&CallCounter::default()).await });
    let call_and_task =
        async { (send_request_async(&CallCounter::default()).await, task.await.unwrap()) };
    assert_eq!(
        create_scope_with_retries(0).run(|| runtime.block_on(call_and_task)),
        (Err(1), Err(4))
    );
}

#[test]
fn current_propagates_scope_to_thread() {
    let run_on_thread = |scope: Scope| {
        std::thread::spawn(move || scope.run(|| send_request(&CallCounter::default())))
            .join()
            .unwrap()
    };
    let run = |scope: Scope| {
        count_retries(|| scope.run(|| [(); 2].map(|()| run_on_thread(Scope::current()))))
    };
    assert_eq!(run(create_scope_with_retries(1)), ([Err(2), Err(2)], 2));
    assert_eq!(run(Scope::new().total_retries(4)), ([Err(4), Err(2)], 4));
    assert_eq!(run(Scope::new().deadline(secs(3))), ([Err(3), Err(1)], 2));
    assert_eq!(
        create_scope_with_retries(0).run(|| std::thread::spawn(count_attempts).join().unwrap()),
        4
    );
}

#[test]
fn reentered_scope_counts_each_retry_once() {
    assert_eq!(Scope::new().total_retries(2).run(|| Scope::current().run(count_attempts)), 3);
}

#[test]
fn threads_share_total_retries_exactly() {
    let calls = CallCounter::default();
    let policy = NO_JITTER.unlimited_retries().backoff(Duration::ZERO).total_retries(u32::MAX);
    Scope::new().total_retries(50_000).run(|| {
        let scope = Scope::current();
        std::thread::scope(|threads| {
            for _ in 0..4 {
                threads.spawn(|| scope.run(|| policy.run(|| calls.fail())));
            }
        });
    });
    assert_eq!(calls.count(), 50_004);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn concurrent_tasks_keep_separate_scopes() {
    #[retry_with_backoff(retries = 2, backoff = "1ms")]
    async fn fail(calls: &CallCounter) -> Result<u32, u32> {
        calls.fail()
    }
    let start_gate = Arc::new(tokio::sync::Semaphore::new(0));
    let spawn_task = |index: u32| {
        let start_gate = Arc::clone(&start_gate);
        let call = async move {
            drop(start_gate.acquire().await);
            fail(&CallCounter::default()).await
        };
        match index % 4 {
            2 => tokio::spawn(call),
            retry_count => tokio::spawn(create_scope_with_retries(retry_count).run_async(call)),
        }
    };
    let tasks: Vec<_> = (0..100_000).map(spawn_task).collect();
    start_gate.close();
    for (index, task) in (0..).zip(tasks) {
        assert_eq!(task.await.unwrap(), Err(index % 4 + 1));
    }
}

#[test]
fn scope_future_has_small_size_overhead() {
    let large_future = async {
        let buffer = [0_u8; 10_000];
        std::future::ready(()).await;
        std::hint::black_box(&buffer);
    };
    let nested =
        Scope::new().run_async(testing::record_async(Scope::new().run_async(large_future)));
    assert!(size_of_val(&nested) < 10_500);
}

#[test]
fn policy_limits_are_per_call_and_cover_nested_calls() {
    #[retry_with_backoff(retries = 3, jitter = none)]
    fn call_blocking(calls: &CallCounter) -> Result<u32, u32> {
        testing::advance(secs(2));
        send_request(calls)
    }
    #[retry_with_backoff(retries = 3, jitter = none)]
    async fn call_async(calls: &CallCounter) -> Result<u32, u32> {
        testing::advance(secs(2));
        tokio::task::yield_now().await;
        send_request(calls)
    }
    let apis = [call_blocking, |calls: &CallCounter| block_on(call_async(calls))];
    let total = Scope::new().policy(|policy| policy.total_retries(2));
    let deadline = Scope::new().policy(|policy| policy.deadline(ms(3500)));
    let limits = [(&total, 3), (&deadline, 2)];
    for (api, (scope, attempts)) in
        apis.into_iter().flat_map(|api| limits.map(|limit| (api, limit)))
    {
        let sequential_calls = || [(); 2].map(|()| api(&CallCounter::default()));
        assert_eq!(count_retries(|| scope.run(sequential_calls)).0, [Err(attempts); 2]);
    }
}

#[test]
fn propagated_scope_preserves_override_order() {
    let backoff =
        |seconds| Scope::new().policy(move |policy| policy.backoff(secs(seconds)).retries(1));
    let propagated = backoff(7).run(|| backoff(9).run(Scope::current));
    assert_eq!(
        testing::record(|| propagated.run(|| send_request(&CallCounter::default()))).1,
        [secs(9)]
    );
}

#[test]
fn time_left_reports_nearest_deadline() {
    use crate::api_matrix::{ALL_APIS, create_sync_operation};
    for api in ALL_APIS {
        for (call_deadline, scope_deadline, expected) in [(5, 60, [5, 4, 2]), (60, 4, [4, 3, 1])] {
            let log = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
            let attempt_log = log.clone();
            let attempt = create_sync_operation(move || {
                attempt_log.lock().unwrap().push(Scope::time_left()?.as_secs());
                None
            });
            let call = api.call(NO_JITTER.deadline(secs(call_deadline)), &attempt);
            count_retries_async(Scope::new().deadline(secs(scope_deadline)).run_async(call));
            assert_eq!(*log.lock().unwrap(), expected, "{api:?}");
        }
    }
}

#[test]
fn time_left_is_zero_after_deadline_and_none_if_isolated() {
    testing::record(|| {
        Scope::new().deadline(secs(5)).run(|| {
            testing::advance(secs(6));
            assert_eq!(Scope::time_left(), Some(secs(0)));
            assert_eq!(NO_JITTER.isolated(true).run(|| Some(Scope::time_left())), Some(None));
        })
    });
}
