//! How hooks capture the function's arguments.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use retry_with_backoff::{Budget, retry_with_backoff, testing};
use tokio_util::sync::CancellationToken;

use crate::support::*;

/// A clone has a separate `refresh_count`, so the tests detect an unintended clone.
#[derive(Clone, Default)]
struct Session {
    refresh_count: Cell<u32>,
}

impl Session {
    fn refresh(&self) {
        self.refresh_count.set(self.refresh_count.get() + 1);
    }

    fn send(&self, body: String) -> Result<String, u32> {
        if self.refresh_count.get() == 2 { Ok(body) } else { Err(self.refresh_count.get()) }
    }
}

macro_rules! define_tests {
    ($run:expr $(, $asyncness:ident)?) => {
        use super::*;

        #[test]
        fn hooks_share_borrowed_argument_with_body() {
            #[retry_with_backoff(
                retries = 1,
                when = |_| { session.refresh(); true },
                progress = session.refresh_count.get() / 100,
                delay = move |_| { session.refresh(); ms(body.len() as u64) },
                on_retry = |_| session.refresh(),
                on_give_up = |_| session.refresh(),
                fallback = |outcome, _| outcome.map_err(|error| error * 10 + session.refresh_count.get()),
            )]
            $($asyncness)? fn send(session: Session, body: String) -> Result<String, u32> {
                session.send(body)
            }
            let call = || $run(send(Session::default(), "abc".to_owned()));
            assert_eq!(testing::record(call), (Err(35), vec![ms(3)]));
        }

        #[test]
        fn hook_shares_owned_self_with_body() {
            #[derive(Clone, Default)]
            struct Client(Session);
            impl Client {
                #[retry_with_backoff(on_retry = |_| self.0.refresh())]
                $($asyncness)? fn send(self, body: String) -> Result<String, u32> {
                    self.0.send(body)
                }
            }
            assert_eq!(
                count_retries(|| $run(Client::default().send("x".to_owned()))),
                (Ok("x".to_owned()), 2)
            );
        }

        #[test]
        fn consuming_hook_leaves_original_to_body() {
            #[retry_with_backoff(retries = 2, on_retry = |_| log.push(name))]
            $($asyncness)? fn get_capacity(
                name: String,
                log: &mut Vec<String>,
            ) -> Result<(), usize> {
                Err(name.capacity())
            }
            let (mut name, mut log) = (String::with_capacity(99), Vec::new());
            name.push('x');
            assert_eq!(count_retries(|| $run(get_capacity(name, &mut log))), (Err(99), 2));
            assert_eq!(log, ["x", "x"]);
        }

        #[test]
        fn hook_observes_mutation_only_with_reuse_args() {
            #[retry_with_backoff(reuse_args(is_sent), when = |_| !is_sent && !card.is_empty())]
            $($asyncness)? fn charge_reusing(
                mut is_sent: bool,
                card: String,
            ) -> Result<(), (String, bool)> {
                is_sent |= true;
                Err((card, is_sent))
            }
            #[retry_with_backoff(
                clone_args(is_sent, cards),
                when = |_| !is_sent && cards.len() == 1,
            )]
            $($asyncness)? fn charge_cloning(
                mut is_sent: bool,
                mut cards: Vec<u8>,
            ) -> Result<(), bool> {
                is_sent |= cards.pop().is_some();
                Err(is_sent)
            }
            assert_eq!(count_retries(|| $run(charge_reusing(false, "x".to_owned()))).1, 0);
            assert_eq!(count_retries(|| $run(charge_cloning(false, vec![1]))), (Err(true), 5));
        }

        #[test]
        fn hook_can_mutate_argument_unused_by_body() {
            #[retry_with_backoff(when = |_| { lengths.push(body.len()); lengths.len() < 3 })]
            $($asyncness)? fn send_request(
                body: String,
                mut lengths: Vec<usize>,
            ) -> Result<(), String> {
                Err(body)
            }
            assert_eq!(count_retries(|| $run(send_request("x".to_owned(), Vec::new()))).1, 2);
        }

        #[test]
        fn budget_can_be_consumed_argument() {
            #[retry_with_backoff(budget = budget)]
            $($asyncness)? fn send_request(budget: Arc<Budget>) -> Result<(), Arc<Budget>> {
                Err(budget)
            }
            assert_eq!(count_retries(|| $run(send_request(Arc::new(Budget::new(0.0, 2))))).1, 2);
        }

        #[test]
        fn fallback_can_consume_argument() {
            struct CacheEntry(u8);
            #[retry_with_backoff(
                retries = 0,
                fallback = |_, _| Some(cached),
                on_retry = |event| assert_eq!(event.attempt, 0),
            )]
            $($asyncness)? fn get_entry(cached: CacheEntry) -> Option<CacheEntry> {
                None
            }
            assert_eq!($run(get_entry(CacheEntry(7))).unwrap().0, 7);
        }
    };
}

mod blocking {
    define_tests!(std::convert::identity);
}

mod asynchronous {
    define_tests!(block_on, async);
}

#[test]
fn custom_sleep_shares_borrowed_argument_with_body() {
    #[retry_with_backoff(backoff = "1ns", sleep = |_| session.refresh())]
    fn send_blocking(session: Session, body: String) -> Result<String, u32> {
        session.send(body)
    }
    #[retry_with_backoff(
        backoff = "1ns",
        sleep = async |_| session.refresh(),
        cancel = token.cancelled(),
    )]
    async fn send_async(
        session: Session,
        body: String,
        token: CancellationToken,
    ) -> Result<String, u32> {
        let _moved = token;
        session.send(body)
    }
    assert!(send_blocking(Session::default(), String::new()).is_ok());
    assert!(
        block_on(send_async(Session::default(), String::new(), CancellationToken::new())).is_ok()
    );
}

#[test]
fn sync_hook_does_not_require_send_outcome() {
    #[retry_with_backoff(
        retries = 1,
        when = |_| !name.is_empty(),
        sleep = |delay| sleep_noop(delay, name.len()),
    )]
    async fn load_name(name: String) -> Result<(), Rc<String>> {
        Err(Rc::new(name))
    }
    async fn sleep_noop(_: Duration, _: usize) {}
    assert!(block_on(require_send(load_name("x".to_owned()))).is_err());
}

#[test]
fn static_in_option_is_expanded_once() {
    #[retry_with_backoff(budget = { static BUDGET: Budget = Budget::new(1.0, 0); &BUDGET })]
    fn fail_with_block() -> Option<()> {
        None
    }
    macro_rules! budget {
        () => {{
            static BUDGET: Budget = Budget::new(1.0, 0);
            &BUDGET
        }};
    }
    #[retry_with_backoff(budget = budget!())]
    fn fail_with_macro() -> Option<()> {
        None
    }
    // If deposits and withdrawals used separate statics, no retry would be allowed.
    assert_eq!(
        [fail_with_block, fail_with_block, fail_with_macro].map(|call| count_retries(call).1),
        [1; 3]
    );
}

#[test]
fn async_hook_shares_borrowed_argument_with_body() {
    #[retry_with_backoff(on_retry = async |_| session.refresh(), attempt = attempt)]
    async fn send(session: Session, body: String) -> Result<String, u32> {
        session.send(body + &attempt.number().to_string())
    }
    assert_eq!(
        count_retries_async(send(Session::default(), "x".to_owned())),
        (Ok("x3".to_owned()), 2)
    );
}
