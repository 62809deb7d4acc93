//! Subjects that classify a chain of errors with `transient::any`.

use std::hint::black_box;
use std::io;

use retry_with_backoff::{Decision, transient};

use super::Subject;

pub const CLASSIFIER_GROUP: &str = "transient::any";

/// Adds layers of context to `root_cause`, up to a chain of `cause_count`.
fn classify_chain(
    root_cause: anyhow::Error,
    cause_count: usize,
    expected: Decision,
    call_count: u32,
) {
    let error = (1..cause_count).fold(root_cause, |error, index| {
        error.context(format!("failed to load part {index} of the index"))
    });
    for _ in 0..call_count {
        assert_eq!(transient::any(black_box(&error)), expected);
    }
}

fn create_io_error() -> anyhow::Error {
    io::Error::from(io::ErrorKind::ConnectionReset).into()
}

/// Tower's timeout error is not a dependency of the library, so it is recognized by its message.
fn create_timeout_error() -> anyhow::Error {
    tower::timeout::error::Elapsed::new().into()
}

/// The worst case: the message matches a rule, so the enclosing errors are searched for its marker in vain.
fn create_lookalike_error() -> anyhow::Error {
    anyhow::anyhow!("request timed out")
}

pub fn list_subjects() -> [Subject; 9] {
    macro_rules! create_subject {
        ($name:literal, $create_error:ident, $cause_count:literal, $expected:ident) => {
            Subject::from_first_attempts(CLASSIFIER_GROUP, $name, |call_count, _| {
                classify_chain($create_error(), $cause_count, Decision::$expected, call_count)
            })
        };
    }
    [
        Subject::from_first_attempts(CLASSIFIER_GROUP, "baseline", |_, _| {}),
        create_subject!("by_type_1", create_io_error, 1, Retry),
        create_subject!("by_type_10", create_io_error, 10, Retry),
        create_subject!("by_type_40", create_io_error, 40, Retry),
        create_subject!("by_message_1", create_timeout_error, 1, Retry),
        create_subject!("by_message_10", create_timeout_error, 10, Retry),
        create_subject!("by_message_40", create_timeout_error, 40, Retry),
        create_subject!("lookalike_10", create_lookalike_error, 10, Stop),
        create_subject!("lookalike_40", create_lookalike_error, 40, Stop),
    ]
}
