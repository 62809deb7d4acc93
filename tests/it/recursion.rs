//! When a recursive call gives up, the enclosing calls of the same function also give up.

use futures::FutureExt;
use futures::future::BoxFuture;
use retry_with_backoff::{StopReason, retry_with_backoff};

use crate::support::*;

/// The first request for each page fails, as does every request for `failing_page`.
#[derive(Default)]
struct Paginator {
    failing_page: u32,
    requests: Vec<u32>,
    reasons: Vec<StopReason>,
}

impl Paginator {
    /// Returns `None` on failure, and otherwise the number of the next page, if any.
    fn fetch(&mut self, page: u32) -> Option<Option<u32>> {
        let is_available = page != self.failing_page && self.requests.contains(&page);
        self.requests.push(page);
        is_available.then_some((page < 3).then_some(page + 1))
    }

    #[retry_with_backoff(retries = 1)]
    fn crawl_blocking(&mut self, page: u32) -> Option<()> {
        self.fetch(page)?.map_or(Some(()), |next| self.crawl_blocking(next))
    }

    #[retry_with_backoff(retries = 1)]
    async fn crawl_async(&mut self, page: u32) -> Option<()> {
        let Some(next) = self.fetch(page)? else { return Some(()) };
        let outcome = Box::pin(Self::crawl_async(self, next)).await;
        // The record that the inner call gave up must persist across polls.
        tokio::task::yield_now().await;
        outcome
    }

    #[retry_with_backoff(retries = 1, on_give_up = |event| self.reasons.push(event.reason))]
    fn crawl_boxed(&mut self, page: u32) -> BoxFuture<'_, Option<()>> {
        async move {
            let Some(next) = self.fetch(page)? else { return Some(()) };
            self.crawl_boxed(next).await
        }
        .boxed()
    }
}

#[retry_with_backoff(retries = 1, when = |()| !name.is_empty())]
fn crawl_free_function(paginator: &mut Paginator, page: u32, name: String) -> Option<()> {
    paginator.fetch(page)?.map_or(Some(()), |next| crawl_free_function(paginator, next, name))
}

const CRAWL_FNS: [fn(&mut Paginator) -> Option<()>; 4] = [
    |paginator| paginator.crawl_blocking(1),
    |paginator| block_on(require_send(paginator.crawl_async(1))),
    |paginator| block_on(paginator.crawl_boxed(1)),
    |paginator| crawl_free_function(paginator, 1, "x".to_owned()),
];

#[test]
fn each_level_retries_only_its_own_failures() {
    for crawl in CRAWL_FNS {
        // The second iteration verifies that the first leaves no state behind.
        for (failing_page, outcome) in [(3, None), (0, Some(()))] {
            let mut paginator = Paginator { failing_page, ..Paginator::default() };
            assert_eq!(count_retries(|| crawl(&mut paginator)).0, outcome);
            assert_eq!(paginator.requests, [1, 1, 2, 2, 3, 3]);
        }
    }
}

#[test]
fn outer_levels_report_inner_call_gave_up() {
    let mut paginator = Paginator { failing_page: 3, ..Paginator::default() };
    count_retries_async(paginator.crawl_boxed(1));
    use StopReason::*;
    assert_eq!(paginator.reasons, [RetriesExhausted, InnerCallGaveUp, InnerCallGaveUp]);
}

#[test]
fn same_name_in_other_type_is_not_recursion() {
    struct Inner(CallCounter);
    struct Outer(Inner);
    impl Inner {
        #[retry_with_backoff(retries = 1)]
        fn get(&self) -> Result<u32, u32> {
            [&self.0].get(0..1).unwrap()[0].fail()
        }
    }
    impl Outer {
        #[retry_with_backoff(retries = 1)]
        fn get(&self) -> Result<u32, u32> {
            self.0.get()
        }
    }
    assert_eq!(count_retries(|| Outer(Inner(CallCounter::default())).get()), (Err(4), 3));
}

#[test]
fn concurrent_give_up_does_not_stop_sibling() {
    let [mut failing, mut healthy] =
        [1, 0].map(|failing_page| Paginator { failing_page, ..Paginator::default() });
    let joined_calls = async { futures::join!(healthy.crawl_async(1), failing.crawl_async(1)) };
    assert_eq!(count_retries_async(joined_calls).0, (Some(()), None));
}

#[test]
fn recursion_is_detected_through_helpers() {
    #[retry_with_backoff(retries = 2)]
    fn walk_tree(
        depth: u32,
        calls: &CallCounter,
        helper: fn(u32, &CallCounter) -> Result<u32, u32>,
    ) -> Result<u32, u32> {
        let outcome = if depth == 0 { calls.fail() } else { helper(depth - 1, calls) };
        // Unrelated functions that give up later must not overwrite the inner call's record.
        for _ in 0..100 {
            fail_unrelated_call();
        }
        outcome
    }
    #[retry_with_backoff(retries = 0)]
    fn fail_unrelated_call() -> Option<()> {
        None
    }
    fn walk_directly(depth: u32, calls: &CallCounter) -> Result<u32, u32> {
        walk_tree(depth, calls, walk_directly)
    }
    #[retry_with_backoff(retries = 1)]
    fn walk_with_retry(depth: u32, calls: &CallCounter) -> Result<u32, u32> {
        walk_tree(depth, calls, walk_with_retry)
    }
    assert_eq!(count_retries(|| walk_directly(6, &CallCounter::default())).0, Err(3));
    assert_eq!(count_retries(|| walk_with_retry(6, &CallCounter::default())).0, Err(3 * 2));
}

#[test]
fn different_instantiation_is_not_recursion() {
    #[retry_with_backoff(retries = 1)]
    fn call_generic<T>(inner: &dyn Fn() -> Result<u32, u32>) -> Result<u32, u32> {
        inner().map(|_| size_of::<T>() as u32)
    }
    let (different_type_calls, same_type_calls) = (CallCounter::default(), CallCounter::default());
    assert_eq!(
        count_retries(|| call_generic::<u8>(&|| call_generic::<u16>(
            &|| different_type_calls.fail()
        )))
        .0,
        Err(4)
    );
    assert_eq!(
        count_retries(|| call_generic::<u8>(&|| call_generic::<u8>(&|| same_type_calls.fail()))).0,
        Err(2)
    );
}

#[test]
fn non_retryable_inner_error_does_not_stop_outer_level() {
    #[retry_with_backoff(retries = 2, when = |is_transient| *is_transient)]
    fn find_value(is_inner: bool) -> Result<(), bool> {
        if is_inner { Err(false) } else { find_value(true).map_err(|_| true) }
    }
    assert_eq!(count_retries(|| find_value(false)), (Err(true), 2));
}

#[test]
fn recursion_is_detected_among_many_unrelated_give_ups() {
    #[retry_with_backoff(retries = 0)]
    fn fail_unrelated_call<const N: u8>() -> Option<()> {
        None
    }
    macro_rules! fail_all {
        ($($id:literal)*) => {{ $(fail_unrelated_call::<$id>();)* }};
    }
    #[retry_with_backoff(retries = 1)]
    fn recurse(depth: u32, calls: &CallCounter) -> Result<u32, u32> {
        fail_all!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19);
        let outcome = if depth == 0 { calls.fail() } else { recurse(depth - 1, calls) };
        fail_all!(20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39);
        outcome
    }
    // The second call must not be affected by the first call giving up.
    for _ in 0..2 {
        assert_eq!(count_retries(|| recurse(3, &CallCounter::default())).0, Err(2));
    }
}

#[test]
fn not_retryable_takes_precedence_over_inner_call_gave_up() {
    #[retry_with_backoff(
        retries = 1,
        when = |is_inner| *is_inner,
        on_give_up = |event| reasons.push(event.reason),
    )]
    fn walk_tree(is_inner: bool, reasons: &mut Vec<StopReason>) -> Result<(), bool> {
        if !is_inner {
            walk_tree(true, reasons).unwrap_err();
        }
        Err(is_inner)
    }
    let mut reasons = Vec::new();
    assert_eq!(count_retries(|| walk_tree(false, &mut reasons)), (Err(false), 1));
    assert_eq!(reasons, [StopReason::RetriesExhausted, StopReason::NotRetryable]);
}

#[test]
fn only_successful_fallback_preserves_outer_retries() {
    /// Level 0 always fails. Level 2 fails once, independently of the inner levels.
    #[retry_with_backoff(
        retries = 1,
        fallback = |outcome, _| if level == fallback_level { Some(()) } else { outcome },
    )]
    fn recurse(level: u32, fallback_level: u32, has_failed: &mut bool) -> Option<()> {
        recurse(level.checked_sub(1)?, fallback_level, has_failed)?;
        (level < 2 || std::mem::replace(has_failed, true)).then_some(())
    }
    for (fallback_level, expected) in [(0, (Some(()), 3)), (1, (Some(()), 3)), (9, (None, 1))] {
        assert_eq!(
            count_retries(|| recurse(2, fallback_level, &mut false)),
            expected,
            "{fallback_level}"
        );
    }
}
