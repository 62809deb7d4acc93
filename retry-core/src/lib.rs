//! Retries closures and hand-written loops, with exponential backoff and jitter.
//!
//! This is `retry-with-backoff` without its attribute, so it depends on neither `syn` nor a procedural macro. The
//! manual is in that crate, and the examples here import from it.
//!
//! ```
//! use retry_with_backoff_core::Policy;
//!
//! assert_eq!(Policy::new().run(|| "7".parse()), Ok(7));
//! ```
#![cfg_attr(not(feature = "std"), no_std)]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![forbid(unsafe_code)]

// In dependency order: each module imports only those listed before it.
mod marker;
#[cfg(feature = "std")]
mod sync;

mod handle;
mod retention;
mod time;

mod random;

mod policy;

mod outcome;

mod event;

mod telemetry;

mod context;

mod budget;
mod cancel;
#[cfg(feature = "std")]
mod circuit_breaker;
#[cfg(feature = "std")]
mod not_sent;
mod timeout;

mod sleep;

#[cfg(feature = "std")]
mod throttle;

mod engine;

mod backoff;
#[doc(hidden)]
mod call;
pub mod transient;

#[macro_use]
mod retry;

#[cfg(feature = "tower")]
mod layer;
#[cfg(feature = "reqwest-middleware")]
mod middleware;

pub mod hooks;
#[doc(hidden)]
pub mod private;
#[cfg(feature = "std")]
pub mod testing;

pub use backoff::{Backoff, Delays, Wait};
pub use budget::Budget;
#[cfg(feature = "cancel")]
pub use cancel::Cancel;
#[cfg(feature = "std")]
pub use context::Scope;
pub use event::{Attempt, GiveUpEvent, Report, RetryEvent, StopReason};
#[cfg(feature = "tower")]
pub use layer::{RetryFuture, RetryLayer, RetryService};
#[cfg(feature = "reqwest-middleware")]
pub use middleware::{Cost, PerHostMiddleware, RetryMiddleware};
pub use outcome::{Decision, Outcome};
pub use policy::{Jitter, Policy, PolicyError, Schedule};
pub use random::seed_jitter;
pub use retry::Retry;
#[cfg(feature = "std")]
pub use retry::retry_with_backoff;
#[cfg(feature = "std")]
pub use timeout::TimedOut;
#[cfg(feature = "http")]
pub use transient::http_error::HttpError;
#[cfg(feature = "std")]
pub use {
    circuit_breaker::CircuitBreaker,
    not_sent::NotSent,
    throttle::{Quota, Throttle},
};
