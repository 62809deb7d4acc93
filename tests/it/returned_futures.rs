//! Functions that return a future: its execution is retried, not its construction.

use std::pin::Pin;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::{BoxFuture, FutureExt};
use retry_with_backoff::{Policy, retry_with_backoff};

use crate::support::*;

#[derive(Default)]
struct Store {
    written: Vec<String>,
    counter: u32,
    calls: Arc<CallCounter>,
    policy: Policy,
}

#[async_trait]
trait Storage {
    async fn put(
        &mut self,
        key: &str,
        body: String,
        parts: Vec<u8>,
        pair: (u8, NotClone),
    ) -> Result<u32, u32>;
    async fn get_name(&self) -> Result<&str, u32>;
    async fn fetch_by_arc(self: Arc<Self>) -> Result<u32, u32>;

    #[retry_with_backoff(retries = 1)]
    async fn fetch_provided(&self, calls: CallCounter) -> Result<Box<dyn Send>, u32> {
        Ok(Box::new(calls.fail()?))
    }
}

#[async_trait]
impl Storage for Store {
    #[retry_with_backoff(
        policy = self.policy,
        on_retry = |_| self.counter += body.len() as u32,
        clone_args(parts, sum),
    )]
    async fn put(
        &mut self,
        key: &str,
        body: String,
        mut parts: Vec<u8>,
        (mut sum, offset): (u8, NotClone),
    ) -> Result<u32, u32> {
        sum += parts.pop().unwrap();
        self.written.push(body + key + &sum.to_string());
        Ok(self.calls.fail_twice()? + offset.0)
    }

    #[retry_with_backoff(when = |_| self.counter == 0)]
    async fn get_name(&self) -> Result<&str, u32> {
        self.calls.fail_twice()?;
        Ok(&self.written[0])
    }

    #[retry_with_backoff(retries = self.counter + 2)]
    async fn fetch_by_arc(self: Arc<Self>) -> Result<u32, u32> {
        self.calls.fail_twice()
    }
}

#[test]
fn async_trait_retries_with_cloned_arguments() {
    let mut store = Store::default();
    let storage: &mut (dyn Storage + Sync) = &mut store;
    let put = storage.put("k", "b".to_owned(), vec![1, 2], (1, NotClone(10)));
    assert_eq!(count_retries_async(put), (Ok(13), 2));
    assert_eq!(count_retries_async(storage.fetch_provided(CallCounter::default())).1, 1);
    assert_eq!((&store.written[..], store.counter), (&["bk3"; 3].map(String::from)[..], 2));

    let store = Store { written: vec!["a".to_owned()], ..Store::default() };
    assert_eq!(count_retries_async(store.get_name()), (Ok("a"), 2));
    assert_eq!(count_retries_async(Arc::<Store>::default().fetch_by_arc()), (Ok(3), 2));
}

#[test]
fn non_send_async_trait_is_retried() {
    #[async_trait(?Send)]
    trait LocalStorage {
        #[retry_with_backoff]
        async fn get(&mut self, calls: std::rc::Rc<CallCounter>) -> Result<u32, u32> {
            std::future::ready(calls).await.fail_twice()
        }
    }
    impl LocalStorage for () {}
    assert_eq!(count_retries_async(().get(Default::default())), (Ok(3), 2));
}

type ResultFuture<T> = Pin<Box<dyn Future<Output = Result<T, u32>> + Send>>;

impl Store {
    #[retry_with_backoff(clone_args(body))]
    fn put_opaque(&mut self, mut body: String) -> impl Future<Output = Result<u32, u32>> + Send {
        self.counter += 1;
        body.push('!');
        async move {
            self.written.push(body);
            self.calls.fail_twice()
        }
    }

    #[retry_with_backoff(policy = self.policy, clone_args(log, next))]
    fn append_detached(&mut self, mut log: Vec<u32>) -> ResultFuture<Vec<u32>> {
        self.counter += 1;
        let calls = Arc::clone(&self.calls);
        let mut next = 7;
        Box::pin(async move {
            next += 1;
            log.push(next);
            calls.fail_twice()?;
            Ok(log)
        })
    }

    #[retry_with_backoff(retries = retries)]
    fn recurse(&mut self, depth: u32, retries: u32) -> BoxFuture<'_, Option<()>> {
        async move { self.recurse(depth.checked_sub(1)?, retries).await }.boxed()
    }

    #[retry_with_backoff(retries = retries)]
    fn fail_borrowing(&self, retries: u32) -> Pin<Box<dyn Future<Output = Result<u32, u32>> + '_>> {
        Box::pin(async { self.calls.fail() })
    }
}

#[test]
fn prologue_runs_once_and_future_is_retried() {
    let mut store = Store::default();
    assert_eq!(count_retries_async(store.put_opaque("a".to_owned())), (Ok(3), 2));
    assert_eq!((store.counter, store.written), (1, vec!["a!".to_owned(); 3]));
}

#[test]
fn options_do_not_extend_self_borrow() {
    let future = Store::default().append_detached(vec![1]);
    assert_eq!(count_retries_async(future), (Ok(vec![1, 8]), 2));
}

#[test]
fn boxed_futures_are_retried() {
    assert_eq!(count_retries_async(Store::default().recurse(2, 1)), (None, 1));
    assert_eq!(count_retries_async(Store::default().fail_borrowing(1)), (Err(2), 1));
}

#[test]
fn trailing_async_argument_keeps_function_blocking() {
    #[retry_with_backoff]
    fn fetch_blocking(calls: &CallCounter) -> Result<u32, u32> {
        block_on(async { calls.fail_twice() })
    }
    assert_eq!(count_retries(|| fetch_blocking(&CallCounter::default())), (Ok(3), 2));
}

#[test]
fn output_type_is_inferred_from_future_alias() {
    type RowFuture = futures::future::BoxFuture<'static, Option<u8>>;
    #[retry_with_backoff(retries = 1)]
    fn find_row() -> RowFuture {
        Box::pin(async { None })
    }
    assert_eq!(count_retries_async(find_row()), (None, 1));
}
