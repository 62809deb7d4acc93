//! The error for an unknown option, with the option that the user probably meant.

use proc_macro2::Ident;
use syn::Error;

use super::options::OPTIONS;

/// The number of leading characters that a misspelling must share with an option.
const MIN_COMMON_PREFIX_LENGTH: usize = 3;

pub fn create_unknown_option_error(name: &Ident) -> Error {
    let lowercase_name = name.to_string().to_lowercase();
    let suggestion = if let Some(equivalent) = find_equivalent_option(&lowercase_name) {
        equivalent.to_owned()
    } else if let Some(similar) = find_similar_option(&lowercase_name) {
        format!("`{similar}`")
    } else {
        format!("one of {}", OPTIONS.map(|(option, _)| option).join(", "))
    };
    Error::new(name.span(), format!("unknown option `{name}`: write {suggestion}"))
}

/// Translates the option names of other retry libraries.
fn find_equivalent_option(name: &str) -> Option<&'static str> {
    Some(match name {
        "attempts" | "max_attempts" | "tries" | "max_tries" | "times" | "max_times" => {
            "`retries`, which does not count the first attempt"
        }
        "max_retries" => "`retries`",
        "min_delay" | "wait" | "initial_delay" | "initial_backoff" | "initial_interval"
        | "base_delay" | "min_backoff" | "interval" => "`backoff`",
        "max_backoff" | "max_interval" => "`max_delay`",
        "rate_limit" | "rate_limiter" | "ratelimit" | "rate" | "limiter" | "quota" => {
            "`throttle`, which takes a shared `Throttle`"
        }
        "max_elapsed_time" | "max_elapsed" | "max_duration" | "max_time" | "max_total_delay"
        | "total_delay" | "total_timeout" | "total_time" => {
            "`deadline`, or `retry_for` to count from the first failure"
        }
        "breaker" | "circuit" => "`circuit_breaker`, which takes a shared `CircuitBreaker`",
        "weight" | "tokens" | "permits" => "`cost`",
        "map_err" | "map_error" => "`wrap_error`",
        "notify" => "`on_retry`",
        "retry_if" => "`when`",
        _ => return None,
    })
}

/// Returns the option that differs from `name` in the shortest suffix.
fn find_similar_option(name: &str) -> Option<&'static str> {
    let count_common_prefix = |option: &str| {
        option.bytes().zip(name.bytes()).take_while(|(left, right)| left == right).count()
    };
    OPTIONS
        .into_iter()
        .map(|(option, _)| option)
        .filter(|option| count_common_prefix(option) >= MIN_COMMON_PREFIX_LENGTH)
        .min_by_key(|option| option.len().max(name.len()) - count_common_prefix(option))
}
