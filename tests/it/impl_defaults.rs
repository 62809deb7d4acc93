//! Default options on an `impl` block.

use async_trait::async_trait;
use retry_with_backoff::{retry_with_backoff, testing};

use crate::support::*;

#[derive(Default)]
struct Client<T> {
    retry_count: u32,
    value: Option<T>,
}

#[retry_with_backoff(
    retries = 2,
    backoff = 10,
    jitter = none,
    on_retry = |_| self.retry_count += 1,
)]
impl<T: Copy> Client<T> {
    const NONE: Option<T> = None;

    /// A doc comment may precede the attribute.
    #[retry_with_backoff]
    fn get_with_defaults(&mut self) -> Option<T> {
        #[retry_with_backoff(jitter = none)]
        fn run_nested() -> Option<()> {
            Some(())
        }
        run_nested().and(Self::NONE)
    }

    #[::retry_with_backoff::retry_with_backoff(backoff = 3, on_retry = |_| ())]
    async fn get_with_overrides(&mut self) -> Option<T> {
        self.value
    }

    #[cfg_attr(test, retry_with_backoff(policy = NO_JITTER.retries(1)))]
    fn get_with_policy(&mut self) -> Option<T> {
        self.value
    }

    fn get_without_retry(&mut self) -> Option<T> {
        self.value
    }
}

#[test]
fn method_options_override_impl_defaults() {
    let mut client = Client::<u8>::default();
    assert_eq!(testing::record(|| client.get_with_defaults()).1, [10, 20].map(secs));
    assert_eq!(testing::record(|| block_on(client.get_with_overrides())).1, [3, 6].map(secs));
    assert_eq!(testing::record(|| client.get_with_policy()).1, [secs(1)]);
    assert_eq!(testing::record(|| client.get_without_retry()).1, []);
    assert_eq!(client.retry_count, 3);
}

#[async_trait]
trait Source {
    async fn get(&mut self) -> Option<()>;
}

#[retry_with_backoff(retries = 2, on_retry = |_| self.retry_count += 1)]
#[async_trait]
impl Source for Client<u8> {
    #[retry_with_backoff]
    async fn get(&mut self) -> Option<()> {
        self.value.map(drop)
    }
}

#[async_trait]
#[retry_with_backoff(retries = 3, on_retry = |_| self.retry_count += 1)]
impl Source for Client<u16> {
    #[retry_with_backoff]
    async fn get(&mut self) -> Option<()> {
        self.value.map(drop)
    }
}

#[test]
fn defaults_support_either_async_trait_order() {
    let (mut outer_client, mut inner_client) = (Client::<u8>::default(), Client::<u16>::default());
    count_retries_async(async { (outer_client.get().await, inner_client.get().await) });
    assert_eq!((outer_client.retry_count, inner_client.retry_count), (2, 3));
}

#[test]
fn defaults_apply_to_renamed_attribute() {
    use retry_with_backoff::retry_with_backoff as retry_alias;
    struct Store;
    #[retry_alias(retries = 2, factor = 3)]
    impl Store {
        #[retry_alias]
        fn get_with_alias(&self) -> Option<()> {
            None
        }

        #[tracing::instrument(skip_all)]
        #[retry_alias(jitter = decorrelated)]
        fn get_with_outer_span(&self) -> Option<()> {
            None
        }

        #[retry_alias]
        #[tracing::instrument(skip_all)]
        fn get_with_inner_span(&self) -> Option<()> {
            None
        }

        #[tracing::instrument(skip_all)]
        fn get_without_retry(&self) -> Option<()> {
            None
        }
    }
    let methods = [
        Store::get_with_alias,
        Store::get_with_outer_span,
        Store::get_with_inner_span,
        Store::get_without_retry,
    ];
    assert_eq!(methods.map(|method| count_retries(|| method(&Store)).1), [2, 2, 2, 0]);
}
