//! Logs and metrics, for the `tracing` and `metrics` features. Arguments and errors can contain credentials, so these
//! functions never receive them.
#![cfg_attr(not(feature = "tracing"), allow(unused_variables))]

use core::time::Duration;

use crate::event::StopReason;

/// Records a metric with each enabled version of `metrics`. The metric is described on every use, since a recorder may
/// be installed later.
macro_rules! record_metric {
    ($($metric:tt)*) => {
        #[cfg(feature = "metrics")]
        record_metric_with!(metrics, $($metric)*);
        #[cfg(feature = "metrics-0-24")]
        record_metric_with!(metrics_0_24, $($metric)*);
    };
}

#[cfg(any(feature = "metrics", feature = "metrics-0-24"))]
macro_rules! record_metric_with {
    ($metrics_crate:ident, $describe:ident, $kind:ident, $name:literal, $unit:ident, $description:literal, $labels:expr, $($record:tt)*) => {
        $metrics_crate::$describe!(concat!("retry_with_backoff_", $name), $metrics_crate::Unit::$unit, $description);
        $metrics_crate::$kind!(concat!("retry_with_backoff_", $name), &$labels).$($record)*;
    };
}

#[inline]
pub(crate) fn emit_retry(function: &'static str, attempt: u32, delay: Duration) {
    #[cfg(feature = "tracing")]
    tracing::info!(target: "retry_with_backoff", function, attempt, wait = ?delay, "retrying");
    record_metric! { describe_counter, counter, "retries_total", Count, "Retries started",
    [("function", function)], increment(1) }
    record_metric! { describe_histogram, histogram, "wait_seconds", Seconds, "The delay before each retry",
    [("function", function)], record(delay) }
}

pub(crate) fn emit_give_up(function: &'static str, attempt: u32, reason: StopReason) {
    // A non-retryable error, such as a 404, and a cancellation are expected in normal operation.
    #[cfg(feature = "tracing")]
    if matches!(reason, StopReason::NotRetryable | StopReason::Cancelled) {
        tracing::debug!(target: "retry_with_backoff", function, attempt, %reason, "giving up");
    } else {
        tracing::warn!(target: "retry_with_backoff", function, attempt, %reason, "giving up");
    }
    record_metric! { describe_counter, counter, "give_ups_total", Count, "Calls that ended without success",
    [("function", function), ("reason", reason.as_str())], increment(1) }
    record_metric! { describe_histogram, histogram, "give_up_attempts", Count, "The attempts of each call that gave up",
    [("function", function), ("reason", reason.as_str())], record(attempt) }
}

#[cfg(feature = "std")]
pub(crate) fn emit_rate_decrease(function: &'static str, rate: f64) {
    #[cfg(feature = "tracing")]
    tracing::info!(target: "retry_with_backoff", function, rate, "slowing down");
    record_metric! { describe_histogram, histogram, "throttle_rate", CountPerSecond, "The adaptive rate limit after each decrease",
    [("function", function)], record(rate) }
}

#[cfg(feature = "std")]
pub(crate) fn emit_queue_time(function: &'static str, queue_time: Duration) {
    #[cfg(feature = "tracing")]
    tracing::debug!(target: "retry_with_backoff", function, wait = ?queue_time, "left the queue");
    record_metric! { describe_histogram, histogram, "queue_seconds", Seconds, "The time spent waiting for a throttle permit",
    [("function", function)], record(queue_time) }
}

#[cfg(feature = "std")]
pub(crate) fn emit_circuit_opened(function: &'static str) {
    #[cfg(feature = "tracing")]
    tracing::warn!(target: "retry_with_backoff", function, "circuit opened");
    count_circuit_transition(function, "open");
}

#[cfg(feature = "std")]
pub(crate) fn emit_circuit_closed(function: &'static str) {
    #[cfg(feature = "tracing")]
    tracing::info!(target: "retry_with_backoff", function, "circuit closed");
    count_circuit_transition(function, "closed");
}

#[cfg(feature = "std")]
#[cfg_attr(not(any(feature = "metrics", feature = "metrics-0-24")), expect(unused_variables))]
fn count_circuit_transition(function: &'static str, state: &'static str) {
    record_metric! { describe_counter, counter, "circuit_transitions_total", Count, "Times that a circuit breaker opened or closed",
    [("function", function), ("state", state)], increment(1) }
}
