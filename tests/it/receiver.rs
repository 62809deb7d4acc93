//! Every receiver type, and every position in which `self` can appear.

use std::pin::Pin;
use std::sync::Arc;

use retry_with_backoff::{Policy, retry_with_backoff};

use crate::support::*;

#[derive(Clone, Debug, Default)]
struct Client {
    request_count: u32,
    reconnect_count: u32,
    policy: Policy,
}

const BASE_VALUE: u32 = 42;

impl Client {
    #[retry_with_backoff(retries = 2, clone_args(self))]
    fn send_by_value(mut self) -> Result<Self, u32> {
        self.request_count += 1;
        Err(self.request_count)
    }

    #[retry_with_backoff(retries = 2, when = |_| self.request_count == 0)]
    async fn send_by_arc(self: Arc<Self>) -> Result<(), Arc<Self>> {
        Err(self)
    }

    #[retry_with_backoff(retries = 2)]
    fn send_by_box(self: Box<Self>) -> Result<(), Box<Self>> {
        Err(self)
    }

    #[retry_with_backoff(retries = 2, on_retry = |_| self.reconnect_count += 1)]
    async fn send_by_pin(mut self: Pin<&mut Self>) -> Result<(), u32> {
        self.request_count += 1;
        Err(self.request_count)
    }

    #[retry_with_backoff(
        policy = self.policy,
        when = |_| self.reconnect_count < 2,
        on_retry = |_| self.reconnect(),
    )]
    async fn send_with_hooks(&mut self) -> Result<(), u32> {
        self.request_count += 1;
        Err(self.request_count)
    }

    fn reconnect(&mut self) {
        self.reconnect_count += 1;
    }

    #[retry_with_backoff]
    fn use_nested_items(&mut self) -> Option<u32> {
        use std::cmp::{self, Ordering};
        struct Inner(u32);
        impl Inner {
            fn get(&self) -> u32 {
                self.0
            }
        }
        macro_rules! increment {
            () => {
                self.request_count += 1
            };
        }
        increment!();
        let double: fn(u32) -> u32 = |value| 2 * value;
        if !(self.request_count.cmp(&2) == Ordering::Equal
            || self.reconnect_count.is_power_of_two())
        {
            return None;
        }
        Some(cmp::max(self::BASE_VALUE, 0) + Inner(double(self.request_count)).get())
    }

    #[retry_with_backoff]
    fn format_self(&mut self) -> Option<Vec<String>> {
        self.request_count += 1;
        assert_ne!(self.to_string(), "{self}", "{self:?}");
        let mut strings = vec!["{self}".to_owned(), stringify!(self).to_owned()];
        strings.extend([
            format!("{self}"),
            format!("{{self}} {self:>3}",),
            format!("{}{}", "{self}", self.request_count),
        ]);
        Some(strings)
    }
}

impl std::fmt::Display for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.request_count.fmt(f)
    }
}

#[test]
fn owned_self_is_restored_for_each_attempt() {
    assert_eq!(count_retries(|| Client::default().send_by_value().unwrap_err()), (1, 2));
    assert_eq!(count_retries(|| Box::<Client>::default().send_by_box().is_err()), (true, 2));
    let client = Arc::<Client>::default();
    let (result, retry_count) =
        count_retries_async(require_send(Arc::clone(&client).send_by_arc()));
    assert!(Arc::ptr_eq(&result.unwrap_err(), &client) && retry_count == 2);
}

#[test]
fn pinned_self_is_reborrowed() {
    let mut client = Client::default();
    assert_eq!(count_retries_async(Pin::new(&mut client).send_by_pin()), (Err(3), 2));
    assert_eq!(client.reconnect_count, 2);
}

#[test]
fn hooks_can_read_and_mutate_self() {
    let mut client = Client::default();
    assert_eq!(count_retries_async(require_send(client.send_with_hooks())), (Err(3), 2));
    let mut client = Client { policy: Policy::new().retries(1), ..Client::default() };
    assert_eq!(count_retries_async(client.send_with_hooks()), (Err(2), 1));
}

#[test]
fn self_in_nested_items_and_paths_is_unchanged() {
    assert_eq!(count_retries(|| Client::default().use_nested_items()), (Some(46), 1));
}

#[test]
fn self_is_rewritten_only_in_format_strings() {
    assert_eq!(
        Client::default().format_self().unwrap(),
        ["{self}", "self", "1", "{self}   1", "{self}1"]
    );
}

#[test]
fn reuse_args_reborrows_self_of_reference_type() {
    trait Transmit {
        fn send(self) -> Option<u32>;
    }
    impl Transmit for &mut Client {
        #[retry_with_backoff(reuse_args)]
        fn send(self) -> Option<u32> {
            self.reconnect();
            (self.reconnect_count == 3).then_some(self.reconnect_count)
        }
    }
    assert_eq!(count_retries(|| Client::default().send()), (Some(3), 2));
}

impl Client {
    #[retry_with_backoff]
    fn move_self(&mut self) -> Option<u32> {
        let this = self;
        this.reconnect();
        (this.reconnect_count == 3).then_some(this.reconnect_count)
    }

    #[retry_with_backoff]
    async fn capture_self(&mut self) -> Option<u32> {
        async move {
            self.reconnect();
            (self.reconnect_count == 3).then_some(self.reconnect_count)
        }
        .await
    }
}

#[test]
fn mut_self_can_be_moved_in_body() {
    assert_eq!(count_retries(|| Client::default().move_self()), (Some(3), 2));
    assert_eq!(count_retries_async(Client::default().capture_self()), (Some(3), 2));
}

impl Client {
    #[retry_with_backoff]
    fn get_constant(&mut self) -> Option<&str> {
        self.reconnect();
        Some("constant")
    }

    #[retry_with_backoff]
    fn trim_input<'a>(&mut self, input: &'a str) -> Result<&'a str, &'static str> {
        self.reconnect();
        Ok(input.trim())
    }
}

#[test]
fn mut_self_can_return_unrelated_reference() {
    assert_eq!(
        (Client::default().get_constant(), Client::default().trim_input(" a")),
        (Some("constant"), Ok("a"))
    );
}
