//! Support code that the attribute's expansion calls. Not public API.
//!
//! # Autoref specialization
//!
//! A macro cannot inspect types, so the expansion selects behavior through method resolution. A `…Probe` type has an
//! inherent method under a trait bound. If the bound does not hold, the same call resolves to the method of a
//! `…Fallback`, which is a trait or a `Deref` target. See [`StreamProbe`], [`OutcomeProbe`], [`CloneProbe`],
//! [`ProgressProbe`], [`CancelProbe`] and [`ErrorTypeProbe`].

mod arguments;
mod callbacks;
mod cancel;
#[cfg(feature = "std")]
mod errors;
#[cfg(not(feature = "std"))]
mod needs_std;
mod outcome;
mod progress;
mod resources;
mod streams;
mod values;
mod witness;

pub use arguments::*;
pub use callbacks::*;
pub use cancel::*;
#[cfg(feature = "std")]
pub use errors::*;
#[cfg(not(feature = "std"))]
pub use needs_std::*;
pub use outcome::*;
pub use progress::*;
pub use resources::*;
pub use streams::*;
pub use values::*;
pub use witness::*;

pub use crate::budget::deposit;
pub use crate::call::{Call, CallConfig, Controls, NextStep};
pub use crate::cancel::is_cancelled_now;
use crate::context::recursion::FunctionId;
pub use crate::marker::Unset;
#[cfg(feature = "std")]
pub use crate::{throttle::WaitMode, timeout::TimeoutTimer};

/// Identifies the function that contains the closure, including its generic arguments.
#[inline]
pub fn identify_function<F: Copy>(_: F) -> Option<FunctionId> {
    Some(core::any::type_name::<F>)
}

/// Sets the output type of an async block, from an unreachable `return`.
pub fn infer_return_type<T>() -> T {
    unreachable!("`infer_return_type` is only called inside `if false`")
}

/// In an unreachable branch, makes a closure capture a variable by value. It diverges, so the variable remains usable
/// after that branch.
pub fn force_move<T>(_: T) -> ! {
    unreachable!("`force_move` is only called inside `if false`")
}
