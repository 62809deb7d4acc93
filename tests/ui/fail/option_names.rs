use retry_with_backoff::retry_with_backoff;

#[retry_with_backoff(retrys = 3, backoff_in_seconds = 1, max_attempts = 2, colour = red)]
fn misspelled_options() -> Option<()> {
    None
}

#[retry_with_backoff(rate_limit = 10, initial_delay = 1, max_elapsed_time = 60)]
fn use_names_of_other_libraries() -> Option<()> {
    None
}

#[retry_with_backoff(retries = 3, retries = 4)]
fn duplicate_option() -> Option<()> {
    None
}

#[retry_with_backoff(3, retries: 4, backoff, factor = 2 jitter = full, reuse_args = false, when =)]
fn malformed_options() -> Option<()> {
    None
}

// The macro still emits the functions, so these calls cause no further errors.
fn main() {
    misspelled_options().and(duplicate_option()).and(malformed_options());
}
