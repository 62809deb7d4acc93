//! The types and traits that appear in the signatures of [`Retry`](crate::Retry).
//!
//! They are needed only to name the type of a `Retry`. The traits are sealed.

#[cfg(feature = "cancel")]
pub use crate::cancel::Cancelled;
pub use crate::cancel::{AsyncCancel, IntoCancel};
pub use crate::handle::Shared;
#[cfg(feature = "tower")]
pub use crate::layer::{CopyRequest, CostWith};
pub use crate::marker::Unset;
pub use crate::retry::blocking_loop::Blocking;
pub use crate::retry::bounds::{
    BreakerOption, CostOption, DetectsThrottling, Operation, ThrottleOption,
};
pub use crate::retry::hook::{Hook, HookOutput};
pub use crate::retry::options::Hooks;
pub use crate::retry::wrap_error::WrapsError;
pub use crate::sleep::AsyncSleep;
pub use crate::timeout::AsyncTimeout;
