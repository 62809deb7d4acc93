//! Classifies errors by their `Display` message.
//!
//! Downcasting is impossible if a type is private, belongs to a crate that is not a dependency, or is hidden by
//! `#[error(transparent)]` or by serde_json. A user's error may have the same message, so each rule also requires a
//! marker from the real error's `Debug` output.

use std::io;
use std::sync::LazyLock;

use super::cause::{DynError, TRANSIENT_KINDS, is_transient};
use super::codes::classify_http_status;
use crate::outcome::Decision;

enum Pattern {
    Exact(&'static str),
    Prefix(&'static str),
    Substring(&'static str),
    Parser(fn(&str) -> Option<Decision>),
}
use Pattern::*;

/// Each rule is a pattern for the cause's message, and a marker. The marker must occur in the `Debug` output, with
/// whitespace removed, of that cause or a nearby enclosing error.
const MESSAGE_RULES: &[(Pattern, &str)] = &[
    // std
    (Parser(classify_os_error), ""),
    (Parser(classify_io_kind), "Kind("),
    (Parser(classify_io_kind), "line:"),
    (Prefix("failed to lookup address information"), "Uncategorized"),
    // This crate, Tokio, tower and hyper
    (Prefix("the attempt timed out"), "TimedOut"),
    (Exact("deadline has elapsed"), "Elapsed(()"),
    (Exact("request timed out"), "Elapsed(()"),
    (Exact("service overloaded"), "Overloaded"),
    (Exact("connection closed before message completed"), "IncompleteMessage"),
    // reqwest and its connectors. A TLS handshake is retried only if the connection was lost.
    (Parser(classify_status_message), "reqwest::Error"),
    (Exact("operation timed out"), "reqwest::Error"),
    (Exact("dns error"), "ConnectError(\"dnserror\""),
    (Exact("tcp connect error"), "ConnectError(\"tcpconnecterror\""),
    (Exact("tunnel error: unexpected end of file"), "TunnelUnexpectedEof"),
    (Exact("tunnel error: unsuccessful"), "TunnelUnsuccessful"),
    (Exact("SOCKS error: failed to create underlying connection"), "SocksConnect"),
    (Exact("SOCKS error: io error during SOCKS handshake"), "SocksConnect"),
    (Substring("unexpected eof while reading"), "Ssl("),
    (Prefix("unexpected EOF"), "Ssl("),
    // A TLS record that was corrupted in transit, in either direction, as rustls and OpenSSL report it.
    (Exact("cannot decrypt peer's message"), "InvalidData"),
    (Exact("received fatal alert: BadRecordMac"), "InvalidData"),
    (Substring("bad record mac"), "Custom"),
];

/// The most errors, including the cause, that are searched for a marker. The known errors need four. Each `Debug`
/// output includes all inner errors, so an unbounded search would take more than linear time.
const MAX_MARKER_DEPTH: usize = 6;

/// `message` is the `Display` output of the last error in `chain`, which starts at the outermost error.
pub(super) fn classify_by_message(message: &str, chain: &[&DynError]) -> Option<Decision> {
    for (pattern, marker) in MESSAGE_RULES {
        let decision = match *pattern {
            Exact(expected) => (message == expected).then_some(Decision::Retry),
            Prefix(prefix) => message.starts_with(prefix).then_some(Decision::Retry),
            Substring(substring) => message.contains(substring).then_some(Decision::Retry),
            Parser(parse) => parse(message),
        };
        let mut nearest_errors = chain.iter().rev().take(MAX_MARKER_DEPTH);
        if decision.is_some() && nearest_errors.any(|error| may_have_marker(*error, marker)) {
            return decision;
        }
    }
    None
}

fn may_have_marker(error: &DynError, marker: &str) -> bool {
    // anyhow prints the wrapped error's `Debug` output only in the alternate format.
    let debug_output = format!("{error:#?}");
    if debug_output.split_whitespace().collect::<String>().contains(marker) {
        return true;
    }
    // A derived `Debug` would quote the message. A manual impl hides every marker, so the message alone must suffice.
    let message = error.to_string();
    message.contains(' ')
        && debug_output.contains(&message)
        && !debug_output.contains(&format!("{message:?}"))
}

/// serde_json appends the input's line and column to the message of an I/O error.
fn strip_json_position(message: &str) -> &str {
    // The search is slow, and this rules out most messages.
    if !message.ends_with(|last: char| last.is_ascii_digit()) {
        return message;
    }
    message.rsplit_once(" at line ").map_or(message, |(prefix, _)| prefix)
}

fn classify_os_error(message: &str) -> Option<Decision> {
    let message = strip_json_position(message);
    let (_, code) = message.strip_suffix(')')?.rsplit_once(" (os error ")?;
    let error = io::Error::from_raw_os_error(code.parse().ok()?);
    (is_transient(&error) && error.to_string() == message).then_some(Decision::Retry)
}

fn classify_io_kind(message: &str) -> Option<Decision> {
    static KIND_MESSAGES: LazyLock<[String; TRANSIENT_KINDS.len()]> =
        LazyLock::new(|| TRANSIENT_KINDS.map(|kind| kind.to_string()));
    let message = strip_json_position(message);
    KIND_MESSAGES.iter().any(|expected| expected == message).then_some(Decision::Retry)
}

/// Parses a message such as `HTTP status server error (503 Service Unavailable)`.
fn classify_status_message(message: &str) -> Option<Decision> {
    let (_, status_text) = message.strip_prefix("HTTP status ")?.split_once(" error (")?;
    Some(classify_http_status(status_text.get(..3)?.parse().ok()?))
}
