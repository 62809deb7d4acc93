#![doc = include_str!("links.md")]
#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![no_std]
#![forbid(unsafe_code)]

#[cfg(feature = "cancel")]
pub use retry_with_backoff_core::Cancel;
#[cfg(feature = "http")]
pub use retry_with_backoff_core::HttpError;
pub use retry_with_backoff_core::{
    Attempt, Backoff, Budget, Decision, Delays, GiveUpEvent, Jitter, Outcome, Policy, PolicyError,
    Report, Retry, RetryEvent, Schedule, StopReason, Wait, hooks, seed_jitter,
};
#[cfg(feature = "std")]
pub use retry_with_backoff_core::{
    CircuitBreaker, NotSent, Quota, Scope, Throttle, TimedOut, retry_with_backoff, testing,
};
#[cfg(feature = "reqwest-middleware")]
pub use retry_with_backoff_core::{Cost, PerHostMiddleware, RetryMiddleware};
#[cfg(feature = "tower")]
pub use retry_with_backoff_core::{RetryFuture, RetryLayer, RetryService};
pub use retry_with_backoff_macro::retry_with_backoff;

// Re-exported item by item, since rustdoc shows no feature badges inside a re-exported module.
/// Built-in classifiers for `when` and `when_ok`, which detect transient failures.
///
/// [`any`](transient::any) suits most clients. These functions classify the failure and cannot know whether the
/// operation is idempotent, so read [which requests are safe to retry](guide::idempotency).
pub mod transient {
    #[cfg(feature = "http")]
    pub use retry_with_backoff_core::transient::http;
    #[cfg(feature = "std")]
    pub use retry_with_backoff_core::transient::{AnyError, any, io};
    pub use retry_with_backoff_core::transient::{aws_error_code, grpc, mysql, sqlite, sqlstate};
    #[cfg(feature = "reqwest")]
    pub use retry_with_backoff_core::transient::{
        error_for_status, reqwest_error, reqwest_response,
    };
}

#[doc(hidden)]
pub mod __private {
    pub use retry_with_backoff_core::private::*;
    pub use retry_with_backoff_macro::{retry_around_span, retry_defaults};
}

#[cfg(doc)]
pub mod guide;
