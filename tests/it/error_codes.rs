//! Classifiers for SQL, gRPC and AWS error codes.

use retry_with_backoff::{Decision, transient};

use crate::support::*;

#[test]
fn sqlstate_excludes_possibly_committed_transactions() {
    assert!(
        ["40001", "40P01", "40p01", "55P03", "57P03", "08001"].into_iter().all(transient::sqlstate)
    );
    assert!(
        !["08006", "08007", "40003", "23505", "42601", ""].into_iter().any(transient::sqlstate)
    );
}

#[test]
fn aws_retries_only_throttling_codes() {
    assert!(
        ["Throttling", "SlowDown", "ProvisionedThroughputExceededException"]
            .into_iter()
            .all(transient::aws_error_code)
    );
    assert!(
        !["AccessDenied", "ValidationException", "Throttl", ""]
            .into_iter()
            .any(transient::aws_error_code)
    );
}

#[test]
fn grpc_retries_unavailable_and_applies_pushback() {
    let retryable_codes =
        |pushback| (0..=16).filter(move |code| transient::grpc(*code, pushback) != Decision::Stop);
    assert!(retryable_codes(None).eq([8, 14]) && retryable_codes(Some("0")).eq([8, 14]));
    assert!(
        ["-1", "soon", "", "1.5"]
            .into_iter()
            .all(|invalid| retryable_codes(Some(invalid)).count() == 0)
    );
    assert_eq!(transient::grpc(8, None), Decision::Throttled);
    assert_eq!(transient::grpc(14, Some(" 250 ")), Decision::RetryAfter(ms(250)));
}

#[test]
fn mysql_and_sqlite_retry_lock_and_connection_limit_errors() {
    assert!(
        (0..=u16::MAX)
            .filter(|number| transient::mysql(*number))
            .eq([1020, 1040, 1203, 1205, 1213])
    );
    assert!((0..600).filter(|code| transient::sqlite(*code)).eq([5, 6, 261, 262, 517, 518]));
}
