use retry_with_backoff::TimedOut;

fn match_as_unit_struct(error: TimedOut) -> bool {
    matches!(error, TimedOut)
}

fn main() {}
