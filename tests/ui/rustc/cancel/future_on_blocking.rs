use retry_with_backoff::retry_with_backoff;

#[retry_with_backoff(cancel = async {})]
fn future_on_blocking() -> Option<()> {
    None
}

fn main() {}
