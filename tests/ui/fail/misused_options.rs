use retry_with_backoff::retry_with_backoff;

#[retry_with_backoff(backoff = 500, when = std::io::ErrorKind::TimedOut)]
fn unitless_backoff_and_variant_predicate() -> Option<()> {
    None
}

#[retry_with_backoff(backoff = exponential, on_retry = |error, delay| println!("{error} {delay}"))]
fn schedule_as_backoff_and_two_hook_parameters() -> Option<()> {
    None
}

fn main() {}
