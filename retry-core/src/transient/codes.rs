//! Classifies database, gRPC and AWS error codes. They are passed as integers and strings, so no driver is a
//! dependency.

use core::time::Duration;

use crate::outcome::Decision;

/// Classifies a gRPC status `code`. `pushback` is the value of the `grpc-retry-pushback-ms` trailer.
///
/// It retries `UNAVAILABLE` (14), although the server may have processed the request. `RESOURCE_EXHAUSTED` (8) is
/// [`Throttled`](Decision::Throttled). A negative or malformed `pushback` gives [`Stop`](Decision::Stop).
///
/// ```
/// # use retry_with_backoff::{Decision, transient};
/// # use std::time::Duration;
/// assert_eq!(transient::grpc(14, Some("500")), Decision::RetryAfter(Duration::from_millis(500)));
/// assert_eq!(transient::grpc(5, None), Decision::Stop);
/// ```
#[must_use]
pub fn grpc(code: i32, pushback: Option<&str>) -> Decision {
    const RESOURCE_EXHAUSTED: i32 = 8;
    const UNAVAILABLE: i32 = 14;
    match (code, pushback.map(|millis| millis.trim().parse())) {
        (UNAVAILABLE, None) => Decision::Retry,
        (RESOURCE_EXHAUSTED, None) => Decision::Throttled,
        (UNAVAILABLE | RESOURCE_EXHAUSTED, Some(Ok(millis))) => {
            Decision::RetryAfter(Duration::from_millis(millis))
        }
        _ => Decision::Stop,
    }
}

/// Whether a MySQL error `number` is transient: a deadlock (1213), a lock timeout (1205), MariaDB's snapshot conflict
/// (1020), or too many connections (1040, 1203).
///
/// Error 1205 rolls back only the last statement, so roll back the transaction before the retry.
///
/// It does not retry 1226, which covers an account's hourly quotas as well as its connection limit. An exhausted query
/// quota can reject `ROLLBACK` too. To retry the connection limit, look for `max_user_connections` in the message.
///
/// ```
/// # use retry_with_backoff::transient;
/// assert!(transient::mysql(1213));
/// assert!(!transient::mysql(1062)); // a duplicate key
/// ```
#[must_use]
pub fn mysql(number: u16) -> bool {
    matches!(number, 1020 | 1040 | 1203 | 1205 | 1213)
}

/// Whether a SQLite result `code`, primary or extended, indicates a busy or locked database.
///
/// Retry the whole transaction: `SQLITE_BUSY_SNAPSHOT` persists until the transaction is restarted.
///
/// ```
/// # use retry_with_backoff::transient;
/// assert!(transient::sqlite(517)); // SQLITE_BUSY_SNAPSHOT
/// assert!(!transient::sqlite(19)); // SQLITE_CONSTRAINT
/// ```
#[must_use]
pub fn sqlite(code: i32) -> bool {
    const BUSY: i32 = 5;
    const LOCKED: i32 = 6;
    matches!(code & 0xff, BUSY | LOCKED)
}

/// Whether a SQLSTATE `code` is transient: a serialization failure (40001), a deadlock (40P01), a lock timeout (55P03),
/// or a rejected connection (08001, 08004, 53300, 57P03).
///
/// After these codes the transaction has not committed. The rest of class 08 is not retried, because a commit may
/// complete just before the connection is lost.
///
/// ```
/// # use retry_with_backoff::transient;
/// assert!(transient::sqlstate("40001"));
/// assert!(!transient::sqlstate("23505")); // a unique violation
/// ```
#[must_use]
pub fn sqlstate(code: &str) -> bool {
    matches_any_code(code, &["40001", "40P01", "55P03", "08001", "08004", "53300", "57P03"])
}

/// Whether an AWS error `code` is a throttling error. These often have HTTP status 400.
///
/// A throttled request was not processed. The exceptions are `TransactionInProgressException` and
/// `PriorRequestNotComplete`: an earlier request is still running, and may succeed.
///
/// ```
/// # use retry_with_backoff::transient;
/// assert!(transient::aws_error_code("ThrottlingException"));
/// assert!(!transient::aws_error_code("AccessDenied"));
/// ```
#[must_use]
pub fn aws_error_code(code: &str) -> bool {
    const THROTTLING_CODES: [&str; 14] = [
        "BandwidthLimitExceeded",
        "EC2ThrottledException",
        "LimitExceededException",
        "PriorRequestNotComplete",
        "ProvisionedThroughputExceededException",
        "RequestLimitExceeded",
        "RequestThrottled",
        "RequestThrottledException",
        "SlowDown",
        "ThrottledException",
        "Throttling",
        "ThrottlingException",
        "TooManyRequestsException",
        "TransactionInProgressException",
    ];
    matches_any_code(code, &THROTTLING_CODES)
}

#[cfg(feature = "std")]
pub(super) fn classify_http_status(status: u16) -> Decision {
    match status {
        429 | 503 | 529 => Decision::Throttled,
        408 | 500 | 502 | 504 | 520..=524 => Decision::Retry,
        _ => Decision::Stop,
    }
}

fn matches_any_code(code: &str, codes: &[&str]) -> bool {
    codes.iter().any(|candidate| candidate.eq_ignore_ascii_case(code.trim()))
}
