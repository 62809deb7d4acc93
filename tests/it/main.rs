//! Integration tests, built as one binary with a module per topic.
#![cfg(feature = "std")]

mod api_matrix;
#[path = "../support/executor.rs"]
mod executor;
#[cfg(feature = "reqwest-middleware")]
mod mock_client;
#[cfg(feature = "reqwest")]
mod server;
mod support;

mod arguments;
mod async_hooks;
mod backoff;
mod budget;
mod builders;
mod call_trees;
#[cfg(feature = "cancel")]
mod cancel;
#[cfg(all(
    feature = "tokio",
    feature = "cancel",
    feature = "tower",
    feature = "reqwest-middleware"
))]
mod circuit_breaker;
#[cfg(feature = "serde")]
mod config;
mod conformance;
mod diverging_hooks;
mod error_codes;
mod executors;
mod false_positives;
mod functions;
mod hook_effects;
mod hooks;
#[cfg(feature = "reqwest")]
mod http;
mod impl_defaults;
mod instrument;
mod invalid_values;
mod jitter;
#[cfg(feature = "tower")]
mod layer;
mod macro_fragments;
#[cfg(feature = "reqwest-middleware")]
mod middleware;
mod nesting;
mod optional_values;
mod options;
#[cfg(all(feature = "tokio", feature = "reqwest-middleware"))]
mod per_host;
mod properties;
mod receiver;
mod recursion;
#[cfg(feature = "reqwest")]
mod reqwest;
mod returned_futures;
mod scenarios;
mod schedules;
mod scope;
mod suggested_fixes;
#[cfg(all(feature = "tracing", feature = "metrics"))]
mod telemetry;
#[cfg(all(
    feature = "tokio",
    feature = "cancel",
    feature = "tower",
    feature = "reqwest-middleware"
))]
mod throttle;
#[cfg(feature = "tokio")]
mod timeout;
mod transient;
mod virtual_clock;
mod workers;
#[cfg(feature = "tokio")]
mod wrap_error;
