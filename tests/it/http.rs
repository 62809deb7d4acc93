//! Classification of HTTP statuses and parsing of Retry-After hints.

use std::time::{Duration, SystemTime};

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use retry_with_backoff::Decision::{self, Retry, RetryAfter, Stop, Throttled};
use retry_with_backoff::{HttpError, transient};

use crate::support::*;

/// Unix time 784111777.
const DATE_HEADER: (&str, &str) = ("date", "Sun, 06 Nov 1994 08:49:37 GMT");

fn classify_response(status: u16, headers: &[(&'static str, &str)]) -> Decision {
    let header = |(name, value): &(&'static str, &str)| {
        (HeaderName::from_static(name), HeaderValue::from_bytes(value.as_bytes()).unwrap())
    };
    transient::http(
        StatusCode::from_u16(status).unwrap(),
        &HeaderMap::from_iter(headers.iter().map(header)),
    )
}

fn classify_retry_after(value: &str) -> Decision {
    classify_response(429, &[("retry-after", value)])
}

#[test]
fn only_transient_statuses_are_retried() {
    let filter_statuses = |decision| {
        (100..600).filter(|status| classify_response(*status, &[]) == decision).collect::<Vec<_>>()
    };
    assert_eq!(filter_statuses(Retry), [408, 500, 502, 504, 520, 521, 522, 523, 524]);
    assert_eq!(filter_statuses(Throttled), [429, 503, 529]);
    assert_eq!(classify_response(404, &[("retry-after", "1")]), Stop);
}

#[test]
fn retry_after_parses_seconds() {
    assert_eq!(classify_retry_after("120"), RetryAfter(secs(120)));
    assert_eq!(classify_retry_after(" 1.5 "), RetryAfter(ms(1500)));
    assert_eq!(classify_retry_after(&"9".repeat(30)), RetryAfter(Duration::MAX));
    for invalid in ["-1", "soon", "", "inf", "NaN", "1e3", "1.2.3", "é"] {
        assert_eq!(classify_retry_after(invalid), Throttled, "{invalid}");
    }
}

#[test]
fn retry_after_parses_every_date_format() {
    let retry_at = SystemTime::UNIX_EPOCH + secs(3_155_760_000 - 86_400);
    for date in [
        "Tue, 31 Dec 2069 00:00:00 GMT",
        "Tuesday, 31-Dec-69 00:00:00 GMT",
        "Tue Dec 31 00:00:00 2069",
    ] {
        let max_delay = retry_at.duration_since(SystemTime::now()).unwrap();
        let RetryAfter(delay) = classify_retry_after(date) else { panic!("no hint in {date}") };
        assert!((retry_at.duration_since(SystemTime::now()).unwrap()..=max_delay).contains(&delay));
    }
    assert_eq!(classify_retry_after("Sun, 06 Nov 1994 08:49:37 GMT"), RetryAfter(Duration::ZERO));
}

#[test]
fn millisecond_hint_takes_precedence_then_longest() {
    assert_eq!(classify_response(503, &[("retry-after-ms", "250")]), RetryAfter(ms(250)));
    assert_eq!(
        classify_response(503, &[("x-amz-retry-after", "1500"), ("retry-after", "2")]),
        RetryAfter(ms(1500))
    );
    assert_eq!(
        classify_response(
            503,
            &[("retry-after", "soon"), ("retry-after", "2"), ("retry-after", "1")]
        ),
        RetryAfter(secs(2))
    );
}

#[test]
fn status_403_and_413_require_hint() {
    for status in [403, 413] {
        assert_eq!(
            classify_response(status, &[("x-ms-retry-after-ms", "250")]),
            RetryAfter(ms(250))
        );
        assert_eq!(classify_response(status, &[("retry-after", "soon")]), Stop);
    }
}

#[test]
fn dates_are_relative_to_date_header() {
    assert_eq!(
        classify_response(503, &[DATE_HEADER, ("retry-after", "Sun, 06 Nov 1994 08:50:37 GMT")]),
        RetryAfter(secs(60))
    );

    let (exhausted, reset) = (("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "784111797"));
    assert_eq!(classify_response(403, &[DATE_HEADER, exhausted, reset]), RetryAfter(secs(20)));
    assert_eq!(
        classify_response(429, &[DATE_HEADER, exhausted, reset, ("retry-after", "5")]),
        RetryAfter(secs(5))
    );
    assert_eq!(
        classify_response(403, &[DATE_HEADER, ("x-ratelimit-remaining", "10"), reset]),
        Stop
    );
    assert_eq!(classify_response(503, &[DATE_HEADER, exhausted, reset]), Throttled);
}

#[test]
fn x_should_retry_overrides_except_404_and_success() {
    let classify_with_header =
        |status, value| classify_response(status, &[("x-should-retry", value)]);
    assert_eq!(
        [
            classify_with_header(409, "true"),
            classify_with_header(403, " True "),
            classify_with_header(502, "maybe")
        ],
        [Retry; 3]
    );
    assert_eq!(
        [
            classify_with_header(503, "false"),
            classify_with_header(404, "true"),
            classify_with_header(200, "true"),
            classify_with_header(301, "true")
        ],
        [Stop; 4]
    );
    assert_eq!(classify_response(429, &[("x-should-retry", "false"), ("retry-after", "1")]), Stop);
}

#[test]
fn check_fails_only_on_4xx_and_5xx() {
    let is_error =
        |status: &u16| HttpError::check((*status).try_into().unwrap(), &HeaderMap::new()).is_err();
    assert!((100..1000).filter(is_error).eq(400..600));
}

#[test]
fn quota_reset_parses_every_header_variant() {
    let hint = RetryAfter(secs(45));
    for (remaining, reset) in [
        ("x-ratelimit-remaining", "x-ratelimit-reset"),
        ("x-rate-limit-remaining", "x-rate-limit-reset"),
        ("ratelimit-remaining", "ratelimit-reset"),
    ] {
        for value in ["45", "784111822"] {
            assert_eq!(
                classify_response(429, &[DATE_HEADER, (remaining, "0"), (reset, value)]),
                hint,
                "{reset}"
            );
            assert_eq!(
                classify_response(429, &[DATE_HEADER, (remaining, "1"), (reset, value)]),
                Throttled
            );
        }
    }
    let classify_structured = |status, value| classify_response(status, &[("ratelimit", value)]);
    assert_eq!(
        classify_structured(
            429,
            r#""a,b;t=9";t=45;r=0;pk=:YQ==:, "day";r=7;t=999, minute;r=0;t=3"#
        ),
        hint
    );
    assert_eq!(classify_structured(503, r#""a";r=0;t=45"#), Throttled);
    for invalid in [r#""a";r=0"#, r#""a";r=0;t=-1"#, r#""a;r=0;t=45"#, ""] {
        assert_eq!(classify_structured(429, invalid), Throttled, "{invalid}");
    }
}

#[test]
fn stripe_should_retry_overrides_status() {
    let classify_with_header =
        |status, value| classify_response(status, &[("stripe-should-retry", value)]);
    assert_eq!(
        [
            classify_with_header(409, "true"),
            classify_with_header(429, "true"),
            classify_with_header(500, "false")
        ],
        [Retry, Throttled, Stop]
    );
}

#[test]
fn reddit_and_draft_quota_headers_are_parsed() {
    let hint = RetryAfter(secs(90));
    let exhausted_headers = |reset| [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", reset)];
    for (headers, expected) in [
        (&[("x-ratelimit-remaining", "0.0"), ("x-ratelimit-reset", "90")][..], hint),
        (&exhausted_headers("1m30s"), hint),
        (&exhausted_headers("6ms"), RetryAfter(ms(6))),
        (&exhausted_headers("18446744073709551615s 999ms 1ms"), Throttled),
        (&[("ratelimit", "limit=100, remaining=0, reset=90")], hint),
        (&[("ratelimit", "limit=100, remaining=1, reset=90")], Throttled),
        (&[("ratelimit", "default;a=0;w=90")], hint),
        (&[DATE_HEADER, ("retry-after", "784111867")], hint),
    ] {
        assert_eq!(classify_response(429, headers), expected, "{headers:?}");
    }
}

#[test]
fn openai_reset_headers_are_ignored() {
    for headers in [
        [("x-ratelimit-remaining-requests", "0"), ("x-ratelimit-reset-requests", "23h59m58.2s")],
        [("x-ratelimit-remaining-tokens", "0"), ("x-ratelimit-reset-tokens", "6m0s")],
    ] {
        assert_eq!(classify_response(429, &headers), Throttled);
    }
}

#[test]
fn error_message_includes_hint_only_if_present() {
    #[derive(Debug, thiserror::Error)]
    #[error(transparent)]
    struct TransparentError(HttpError);
    for (status, header, expected, decision) in [
        (404, ("server", "any"), "404 Not Found", Stop),
        (502, ("server", "any"), "502 Bad Gateway: the failure may be temporary", Retry),
        (502, ("x-should-retry", "false"), "502 Bad Gateway", Stop),
        (410, ("retry-after", "2"), "410 Gone: the server requested a retry delay of 2s", Stop),
    ] {
        let headers =
            HeaderMap::from_iter([(header.0.parse().unwrap(), header.1.parse().unwrap())]);
        let error = HttpError::check(status.try_into().unwrap(), &headers).unwrap_err();
        assert_eq!(format!("{:#}", anyhow::Error::from(error)), format!("HTTP status {expected}"));
        assert_eq!(
            [transient::any(&error), transient::any(&TransparentError(error))],
            [decision; 2]
        );
    }
}

#[test]
fn unix_millisecond_timestamps_are_parsed() {
    for (remaining, reset) in [
        ("x-ratelimit-remaining", "x-ratelimit-reset"),
        ("x-rate-limit-remaining", "x-rate-limit-reset"),
        ("ratelimit-remaining", "ratelimit-reset"),
        ("x-ratelimit-remaining", "retry-after"),
    ] {
        for (value, expected) in [("784111797250", ms(20_250)), ("784111700000", Duration::ZERO)] {
            let actual = classify_response(429, &[DATE_HEADER, (remaining, "0"), (reset, value)]);
            assert_eq!(actual, RetryAfter(expected), "{reset}: {value}");
        }
    }
    for out_of_range in ["784111797250000", "30000years"] {
        let headers =
            [DATE_HEADER, ("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", out_of_range)];
        assert_eq!(classify_response(429, &headers), Throttled, "{out_of_range}");
    }
}

#[test]
fn quota_below_request_cost_is_exhausted() {
    let hint = RetryAfter(secs(45));
    for (value, expected) in [
        ("default;a=3;w=45;c=10", hint),
        ("default;a=9;w=45;c=10", hint),
        ("default;a=10;w=45;c=10", Throttled),
        ("minute;a=3;w=45;c=10, day;a=500;w=9000;c=10", hint),
        // A server may report no cost for a request that it rejected.
        ("default;a=0;w=45;c=0", hint),
        ("default;a=0;w=45;c=high", hint),
        ("default;a=3;w=45;c=-10", Throttled),
        ("default;a=-1;w=45;c=10", Throttled),
    ] {
        assert_eq!(classify_response(429, &[("ratelimit", value)]), expected, "{value}");
    }
}
