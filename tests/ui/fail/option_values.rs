use retry_with_backoff::retry_with_backoff;

#[retry_with_backoff(backoff = -1, max_delay = "1 parsec", deadline = "0.5M", max_retry_after = "31days")]
fn invalid_durations() -> Option<()> {
    None
}

#[retry_with_backoff(backoff = 250ms, factor = 0.5, retries = -1, total_retries = unlimited)]
fn invalid_numbers() -> Option<()> {
    None
}

#[retry_with_backoff(jitter = half, schedule = true, retries = "3", when = true, crate = "retry")]
fn invalid_identifiers() -> Option<()> {
    None
}

#[retry_with_backoff(backoff = "1 30s", deadline = "18446744073709551615s 1000ms", max_delay = "")]
fn malformed_duration_strings() -> Option<()> {
    None
}

#[retry_with_backoff(attempt = 3)]
fn attempt_set_to_integer() -> Option<()> {
    None
}

#[retry_with_backoff(retries = 1.5, attempt = attempt)]
fn valid_options_still_apply() -> Option<u32> {
    Some(attempt.number())
}

fn main() {}
