#![no_implicit_prelude]

#[::retry_with_backoff::retry_with_backoff(
    retries = retries, backoff = 0, timeout = 9, attempt = attempt,
    when = |()| !name.is_empty(), cancel = ::core::future::pending::<()>(),
)]
async fn measure_on_last_attempt(retries: u32, name: ::std::string::String) -> ::core::option::Option<usize> {
    attempt.is_last().then(|| name.into_bytes().len())
}

fn main() {
    let call = measure_on_last_attempt(1, ::std::format!("abc"));
    ::core::assert_eq!(::futures::executor::block_on(call), ::core::option::Option::Some(3));
}
