//! What a call inherits from the enclosing calls and scopes.

#[cfg(feature = "std")]
mod persistent_list;
pub(crate) mod recursion;
#[cfg_attr(not(feature = "std"), path = "no_std.rs")]
mod retry_context;
#[cfg(feature = "std")]
mod scope;
#[cfg(feature = "std")]
pub(crate) mod uptime;

pub(crate) use retry_context::RetryContext;
#[cfg(feature = "std")]
pub(crate) use retry_context::{ContextFrame, ProbeId, QueueTime};
#[cfg(feature = "std")]
pub use scope::Scope;
#[cfg(feature = "std")]
pub(crate) use scope::Scoped;
