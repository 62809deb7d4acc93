//! Converts `NotSent` and `TimedOut` into the function's outcome type.

use std::io;

use crate::hooks::WrapsError;
use crate::marker::Seal;
use crate::not_sent::NotSent;
use crate::timeout::TimedOut;

/// Gives the `wrap_error` closure its parameter type.
#[inline]
pub fn annotate_wrap_error<E, F: Fn(io::Error) -> E>(wrap_error: F) -> F {
    wrap_error
}

pub fn wrap_not_sent<O>(error: NotSent, wrapper: &impl WrapsError<O, NotSent>) -> O {
    wrapper.wrap_error(error, Seal)
}

#[inline]
pub fn wrap_timed_out<O>(result: Result<O, TimedOut>, wrapper: &impl WrapsError<O, TimedOut>) -> O {
    result.unwrap_or_else(|error| wrapper.wrap_error(error, Seal))
}
