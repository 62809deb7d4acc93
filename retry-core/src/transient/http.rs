//! Classifies HTTP responses, and parses their Retry-After hints.

use std::ops::Range;
use std::time::{Duration, UNIX_EPOCH};

use http::{HeaderMap, StatusCode};

use super::codes::classify_http_status;
use crate::outcome::Decision;
use crate::time::SystemTime;

/// From 1973 to the year 5138. A number of seconds in this range is a Unix time, and any other is a relative delay.
const UNIX_TIME_RANGE: Range<Duration> =
    Duration::from_secs(100_000_000)..Duration::from_secs(100_000_000_000);

/// Classifies an HTTP response, and extracts the server's Retry-After hint.
///
/// It retries 408, 500, 502, 504 and 520 to 524, and also 403 and 413 if they have a hint. 429, 503 and 529 are
/// [`Throttled`](Decision::Throttled). An `x-should-retry` or `Stripe-Should-Retry` header overrides these rules, but a
/// 404 or a status below 400 is never retried.
///
/// The hint comes from the first of these groups that has a valid header:
///
/// 1. `retry-after-ms`, `x-ms-retry-after-ms` or `x-amz-retry-after`.
/// 2. The less precise `Retry-After`: seconds, a date or a Unix time.
/// 3. On a 403 or 429, the reset time of an exhausted quota: `x-ratelimit-reset`, `x-rate-limit-reset`,
///    `RateLimit-Reset` or `RateLimit`. In `RateLimit`, a quota below the request's cost (`c`) is exhausted too.
///
/// Within a group, the longest delay applies. A Unix time is in seconds or milliseconds. Dates are relative to the
/// response's `Date` header. Malformed values are ignored.
///
/// OpenAI's `x-ratelimit-reset-requests` and `-tokens` are not hints. They give the time until the quota is fully
/// replenished, which can be a day, although a request is accepted within seconds.
///
/// ```
/// # use retry_with_backoff::{Decision, transient};
/// # use http::{HeaderMap, StatusCode};
/// # use std::time::Duration;
/// let mut headers = HeaderMap::new();
/// headers.insert("retry-after", 3.into());
/// assert_eq!(
///     transient::http(StatusCode::TOO_MANY_REQUESTS, &headers),
///     Decision::RetryAfter(Duration::from_secs(3)),
/// );
/// assert_eq!(transient::http(StatusCode::NOT_FOUND, &headers), Decision::Stop);
/// ```
#[must_use]
pub fn http(status: StatusCode, headers: &HeaderMap) -> Decision {
    if let ..400 | 404 = status.as_u16() {
        return Decision::Stop;
    }
    let (hint, status_decision) =
        (parse_hint(status, headers), classify_http_status(status.as_u16()));
    let is_retryable_by_hint = hint.is_some() && matches!(status.as_u16(), 403 | 413);
    let should_retry_header = iter_headers(headers)
        .filter(|(name, _)| matches!(*name, "x-should-retry" | "stripe-should-retry"))
        .find_map(|(_, read_value)| read_value()?.to_lowercase().parse().ok());
    if !should_retry_header.unwrap_or(status_decision != Decision::Stop || is_retryable_by_hint) {
        return Decision::Stop;
    }
    match hint {
        Some(hint) => Decision::RetryAfter(hint),
        None if status_decision == Decision::Stop => Decision::Retry,
        None => status_decision,
    }
}

pub(super) fn parse_hint(status: StatusCode, headers: &HeaderMap) -> Option<Duration> {
    let compute_delay_until = |unix_time: Duration| {
        let now = get_header(headers, "date").and_then(parse_http_date);
        Some(unix_time.saturating_sub(now.or_else(|| SystemTime::UNIX_EPOCH.elapsed().ok())?))
    };
    let to_delay = |time: Duration| {
        if UNIX_TIME_RANGE.contains(&time) { compute_delay_until(time) } else { Some(time) }
    };
    let mut max_hints = Hints::default();
    for (name, read_value) in iter_headers(headers) {
        let is_quota_exhausted = || {
            get_header(headers, &name.replace("reset", "remaining")).and_then(parse_seconds)
                == Some(Duration::ZERO)
        };
        let (max_hint, hint) = match name {
            "retry-after-ms" | "x-ms-retry-after-ms" | "x-amz-retry-after" => (
                &mut max_hints.retry_after_ms,
                read_value().and_then(parse_seconds).map(|millis| millis / 1000),
            ),
            "retry-after" => (
                &mut max_hints.retry_after,
                read_value().and_then(|value| {
                    parse_time(value)
                        .map_or_else(|| compute_delay_until(parse_http_date(value)?), to_delay)
                }),
            ),
            "ratelimit" => {
                (&mut max_hints.quota_reset, read_value().and_then(parse_structured_reset))
            }
            "x-ratelimit-reset" | "x-rate-limit-reset" | "ratelimit-reset"
                if is_quota_exhausted() =>
            {
                (&mut max_hints.quota_reset, read_value().and_then(parse_reset).and_then(to_delay))
            }
            _ => continue,
        };
        *max_hint = hint.max(*max_hint);
    }
    let quota_reset =
        if matches!(status.as_u16(), 403 | 429) { max_hints.quota_reset } else { None };
    max_hints.retry_after_ms.or(max_hints.retry_after).or(quota_reset)
}

/// The longest hint from each group of headers, in order of precedence.
#[derive(Default)]
struct Hints {
    retry_after_ms: Option<Duration>,
    retry_after: Option<Duration>,
    quota_reset: Option<Duration>,
}

/// Parses a number of seconds, or a Unix time in milliseconds. `UNIX_TIME_RANGE` spans a factor of 1000, so no number
/// is a Unix time in both units.
fn parse_time(value: &str) -> Option<Duration> {
    let as_seconds = parse_seconds(value)?;
    let as_milliseconds = as_seconds / 1000;
    Some(if UNIX_TIME_RANGE.contains(&as_milliseconds) { as_milliseconds } else { as_seconds })
}

/// Parses a number as `parse_time` does, or a duration string such as `1m30s`. A number above `UNIX_TIME_RANGE` has an
/// unknown unit, and is rejected.
fn parse_reset(value: &str) -> Option<Duration> {
    // `humantime` can panic on a longer string.
    const MAX_VALUE_LEN: usize = 16;
    let parse_with_units =
        || if value.len() <= MAX_VALUE_LEN { humantime::parse_duration(value).ok() } else { None };
    parse_time(value).or_else(parse_with_units).filter(|reset| *reset < UNIX_TIME_RANGE.end)
}

/// Parses the formats of the IETF's `RateLimit` drafts: `"hourly";r=0;t=45`, `hourly;a=3;w=45;c=10` or `limit=100,
/// remaining=0, reset=45`.
fn parse_structured_reset(value: &str) -> Option<Duration> {
    let to_item = |entry: &sfv::ListEntry| match entry {
        sfv::ListEntry::Item(item) => Some(item.clone()),
        sfv::ListEntry::InnerList(_) => None,
    };
    let to_u64 = |item: &sfv::BareItem| u64::try_from(item.as_integer()?).ok();
    let get_reset_if_exhausted =
        |remaining: &sfv::BareItem, reset: &sfv::BareItem, cost: Option<u64>| {
            // A server may report a cost of 0 for a request that it rejected.
            let is_exhausted = to_u64(remaining)? < cost.unwrap_or(1).max(1);
            if is_exhausted { to_u64(reset).map(Duration::from_secs) } else { None }
        };
    let list_reset = sfv::Parser::new(value).parse::<sfv::List>().map(|quotas| {
        let get_quota_reset = |quota: sfv::Item| {
            let find_parameter =
                |keys: [&str; 2]| keys.into_iter().find_map(|key| quota.params.get(key));
            get_reset_if_exhausted(
                find_parameter(["r", "a"])?,
                find_parameter(["t", "w"])?,
                quota.params.get("c").and_then(to_u64),
            )
        };
        quotas.iter().filter_map(to_item).filter_map(get_quota_reset).max()
    });
    list_reset.unwrap_or_else(|_| {
        let fields = sfv::Parser::new(value).parse::<sfv::Dictionary>().ok()?;
        let (remaining, reset) =
            (to_item(fields.get("remaining")?)?, to_item(fields.get("reset")?)?);
        get_reset_if_exhausted(&remaining.bare_item, &reset.bare_item, None)
    })
}

/// Yields each header's name, and a closure that decodes its value lazily. One pass costs less than a lookup for each
/// name.
fn iter_headers<'a>(
    headers: &'a HeaderMap,
) -> impl Iterator<Item = (&'a str, impl Fn() -> Option<&'a str>)> {
    headers.iter().map(|(name, value)| (name.as_str(), || Some(value.to_str().ok()?.trim())))
}

fn get_header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

/// Accepts only digits and a decimal point, since `f64` would also parse `-1` and `inf`.
fn parse_seconds(value: &str) -> Option<Duration> {
    if !value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        return None;
    }
    Some(Duration::try_from_secs_f64(value.parse().ok()?).unwrap_or(Duration::MAX))
}

/// Returns the date as a Unix time.
fn parse_http_date(value: &str) -> Option<Duration> {
    httpdate::parse_http_date(value).ok()?.duration_since(UNIX_EPOCH).ok()
}
