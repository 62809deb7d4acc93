use retry_with_backoff::retry_with_backoff;
use tokio::io::{AsyncRead, AsyncReadExt};

#[retry_with_backoff]
async fn read_async_stream(source: &mut (impl AsyncRead + Unpin)) -> std::io::Result<u8> {
    source.read_u8().await
}

#[retry_with_backoff]
fn mutate_argument(mut page: u32) -> Option<u32> {
    page += 1;
    Some(page)
}

#[retry_with_backoff(clone_args(attempt_count), on_retry = |_| attempt_count += 1)]
fn assign_in_hook(mut attempt_count: u32) -> Option<u32> {
    attempt_count *= 2;
    Some(attempt_count)
}

#[retry_with_backoff(clone_args(input, output, missing), reuse_args(input))]
fn invalid_argument_modes(input: String, output: &mut String) -> Option<()> {
    output.push_str(&input);
    None
}

#[retry_with_backoff(clone_args)]
fn missing_argument_list() -> Option<()> {
    None
}

fn main() {}
