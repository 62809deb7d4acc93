//! Every hook accepts a closure that returns `!`, such as `|_| todo!()`.

use std::time::Duration;

use retry_with_backoff::{Retry, Throttle, retry_with_backoff};

use crate::support::*;

static THROTTLE: Throttle = Throttle::new();

fn abort_sleep(_: Duration) -> ! {
    panic!("unexpected retry")
}

#[test]
#[expect(clippy::diverging_sub_expression, reason = "the hooks diverge on purpose")]
fn attribute_accepts_diverging_hooks() {
    #[retry_with_backoff(
        when = |_| todo!(),
        delay = |_| todo!(),
        on_retry = |_| todo!(),
        on_give_up = |_| todo!(),
        fallback = |_, _| todo!(),
        sleep = abort_sleep,
        throttle = &THROTTLE,
        wrap_error = |_| todo!(),
    )]
    fn load_blocking() -> Result<u8, u8> {
        Ok(1)
    }
    #[retry_with_backoff(
        when = async |_| todo!(), on_retry = async |_| todo!(), on_give_up = async |_| todo!(),
        fallback = async |_, _| todo!(), sleep = |_| todo!(),
    )]
    async fn load_async() -> Result<u8, u8> {
        Ok(2)
    }
    #[retry_with_backoff(retries = 0, when_ok = |_| todo!(), throttle = &THROTTLE)]
    fn load_none() -> Option<u8> {
        None
    }
    assert_eq!((load_blocking(), block_on(load_async()), load_none()), (Ok(1), Ok(2), None));
}

#[test]
fn retry_accepts_diverging_hooks() {
    let retry = Retry::new(NO_JITTER)
        .when(|_: &u8| todo!())
        .delay(|_| todo!())
        .on_retry(|_| todo!())
        .on_give_up(|_| todo!())
        .sleep(abort_sleep)
        .throttle(&THROTTLE)
        .wrap_error(|_| todo!());
    assert_eq!(retry.run(|| Ok::<_, u8>(1)), Ok(1));
    assert_eq!(block_on(retry.run_async(async || Ok::<_, u8>(2))), Ok(2));
    assert_eq!(Retry::new(NO_JITTER.retries(0)).when_ok(|_: &u8| todo!()).run(|| None), None);
}

#[cfg(feature = "reqwest-middleware")]
#[test]
fn middleware_accepts_diverging_hooks() {
    let middleware = retry_with_backoff::RetryMiddleware::new(NO_JITTER)
        .when(|_| todo!())
        .delay(|_| todo!())
        .on_retry(|_| todo!())
        .on_give_up(|_| todo!());
    let client = crate::mock_client::mock_client_with_status(middleware, |_, _| async { 200 });
    assert_eq!(block_on(client.get("http://localhost/").send()).unwrap().status(), 200);
}
