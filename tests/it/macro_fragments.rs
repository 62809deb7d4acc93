//! `macro_rules!` fragments keep their semantics, and user identifiers are not confused with
//! generated ones.

use std::fmt::Display;

use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use retry_with_backoff::retry_with_backoff;

use crate::support::*;

struct Endpoint {
    send: fn() -> usize,
}

impl Endpoint {
    fn send(&self) -> usize {
        2
    }
}

#[test]
fn fragments_keep_precedence_in_signature_and_body() {
    macro_rules! define_function {
        ($name:ident, [$(#[$retry:meta])?], $sum:expr, $callee:expr, $literal:expr, $object:ty, $pattern:pat, $closure:expr) => {
            $(#[$retry])?
            fn $name(array: &mut [u8; $sum * 2], displayable: &$object, _owned: String) -> Option<([u8; $sum * 2], String)> {
                let matched = match array.len() { value @ $pattern => value, _ => 0 };
                let size = if $literal.send() == 2 { $callee() + $closure(1) + 10 % $sum } else { 0 };
                let strings = [stringify!($sum), stringify!($sum * 2)];
                Some((*array, format!("{matched} {size} {displayable} {strings:?} {}", _owned + stringify!($callee))))
            }
        };
    }
    const ENDPOINT: Endpoint = Endpoint { send: || 1 };
    macro_rules! define_both {
        ($($fragments:tt)*) => {
            define_function!(run_plain, [], $($fragments)*);
            define_function!(run_retried, [#[retry_with_backoff]], $($fragments)*);
        };
    }
    define_both!(
        1 + 2,
        ENDPOINT.send,
        Endpoint { send: || 1 },
        dyn Display + Sync,
        5 | 6,
        |value: usize| value + 100
    );
    assert_eq!(
        run_retried(&mut [0; 6], &7, String::new()),
        run_plain(&mut [0; 6], &7, String::new())
    );
}

#[test]
fn user_local_named_like_async_trait_local_is_preserved() {
    #[retry_with_backoff]
    fn fetch_boxed(calls: &CallCounter) -> BoxFuture<'_, Result<u32, u32>> {
        Box::pin(async move {
            if calls.count() > 9 {
                return Ok(0);
            }
            let __ret: Result<u32, u32> = { Ok(10) };
            Ok(calls.fail_twice()? + __ret?)
        })
    }
    assert_eq!(count_retries_async(fetch_boxed(&CallCounter::default())), (Ok(13), 2));
}

#[test]
fn early_return_of_future_is_accepted() {
    #[retry_with_backoff]
    #[expect(clippy::needless_return)]
    fn get_value(calls: &CallCounter, key: u32) -> BoxFuture<'_, Result<u32, u32>> {
        let clamp = |key: u32| match key {
            100.. => return 100,
            _ => key,
        };
        if clamp(key) == 0 {
            return ready(Err(0)).boxed();
        }
        return async move { calls.fail_twice() }.boxed();
    }
    assert_eq!(count_retries_async(get_value(&CallCounter::default(), 0)), (Err(0), 0));
    assert_eq!(count_retries_async(get_value(&CallCounter::default(), 1)), (Ok(3), 2));
}
