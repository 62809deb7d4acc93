//! Async hooks.

use async_trait::async_trait;
use retry_with_backoff::retry_with_backoff;

use crate::support::*;

#[derive(Default)]
struct Client {
    log: Vec<String>,
}

impl Client {
    async fn append_log(&mut self, line: String) -> bool {
        tokio::task::yield_now().await;
        self.log.push(line);
        true
    }

    #[retry_with_backoff(
        retries = 2,
        when = async |status| self.append_log(format!("when {status}")).await,
        when_ok = async |body| self.append_log(format!("when_ok {body}")).await,
        on_retry = async |event| { self.append_log(format!("{path} retry {}", event.attempt)).await; },
        on_give_up = async |event| { self.append_log(format!("{path} {}", event.reason)).await; },
    )]
    async fn get(&mut self, path: String) -> Result<String, u16> {
        if self.log.len() == 2 { Ok(path) } else { Err(401) }
    }
}

#[test]
fn async_hooks_run_in_order_and_future_is_send() {
    let mut client = Client::default();
    assert_eq!(count_retries_async(require_send(client.get("/".to_owned()))), (Err(401), 2));
    let expected =
        ["when 401", "/ retry 1", "when_ok /", "/ retry 2", "when 401", "/ retries_exhausted"];
    assert_eq!(client.log, expected);
}

#[test]
fn async_hooks_support_async_trait_and_returned_futures() {
    type UnitFuture = std::pin::Pin<Box<dyn Future<Output = Result<(), String>> + Send>>;
    #[retry_with_backoff(
        retries = 1,
        when = async |error| error.len() == name.len(),
        on_retry = |event| assert_eq!(event.error(), Some(&name)),
    )]
    fn return_future(name: String) -> UnitFuture {
        Box::pin(async move { Err::<(), String>(name) })
    }
    #[async_trait]
    trait Store {
        async fn put(&mut self, key: String) -> Result<(), String>;
    }
    #[async_trait]
    impl Store for Client {
        #[retry_with_backoff(
            when = async |_| self.append_log(key.clone()).await && self.log.len() < 3,
        )]
        async fn put(&mut self, key: String) -> Result<(), String> {
            Err(self.log.concat() + &key)
        }
    }
    assert_eq!(count_retries_async(return_future("x".to_owned())).1, 1);
    assert_eq!(
        count_retries_async(Client::default().put("k".to_owned())),
        (Err("kkk".to_owned()), 2)
    );
}
