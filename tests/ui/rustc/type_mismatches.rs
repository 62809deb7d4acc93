use retry_with_backoff::{Policy, Retry, retry_with_backoff};

#[retry_with_backoff]
fn returns_non_outcome() -> u32 {
    7
}

#[retry_with_backoff(timeout = 1)]
async fn error_without_from_timed_out() -> Result<(), u32> {
    Err(7)
}

#[retry_with_backoff(backoff = text, when = |error| *error)]
fn mistyped_options(text: &str) -> Result<(), u32> {
    Err(7)
}

fn main() {
    Retry::new(Policy::new()).timeout(std::time::Duration::ZERO).run(|| Some(()));
}
