//! Converts this crate's own errors, `NotSent` and `TimedOut`, into the caller's outcome type.

#[cfg(feature = "std")]
use std::io;

#[cfg(doc)]
use crate::Retry;
use crate::marker::Seal;
#[cfg(feature = "std")]
use crate::{marker::Unset, not_sent::NotSent, timeout::TimedOut};

/// The `wrap_error` of a [`Retry`], which converts `Cause` into the outcome `O`.
///
/// `Cause` is `NotSent` for `throttle` and `circuit_breaker`,
/// `TimedOut` for `timeout`, and `!` if that option is unset. Without
/// `wrap_error`, `O` must be an `Option`, or a `Result` whose error implements `From<Cause>`.
///
/// [`Retry::wrap_error`] has an example.
#[diagnostic::on_unimplemented(
    message = "`{O}` cannot represent the error `{Cause}`",
    label = "`throttle` and `circuit_breaker` can fail a call with `NotSent`, and `timeout` with `TimedOut`",
    note = "implement `From<{Cause}>` for the error type, return an `Option`, or set `wrap_error` to a function that converts a `std::io::Error` into that error type"
)]
pub trait WrapsError<O, Cause> {
    #[doc(hidden)]
    fn wrap_error(&self, cause: Cause, _: Seal) -> O;
}

#[diagnostic::do_not_recommend]
impl<O, Wrap> WrapsError<O, !> for Wrap {
    fn wrap_error(&self, cause: !, _: Seal) -> O {
        cause
    }
}

/// An error that this crate returns instead of an attempt's outcome.
#[cfg(feature = "std")]
pub trait LibraryError: Into<io::Error> {}

#[cfg(feature = "std")]
impl LibraryError for NotSent {}
#[cfg(feature = "std")]
impl LibraryError for TimedOut {}

#[cfg(feature = "std")]
#[diagnostic::do_not_recommend]
impl<T, E: From<Cause>, Cause: LibraryError> WrapsError<Result<T, E>, Cause> for Unset {
    fn wrap_error(&self, cause: Cause, _: Seal) -> Result<T, E> {
        Err(E::from(cause))
    }
}

#[cfg(feature = "std")]
#[diagnostic::do_not_recommend]
impl<T, Cause: LibraryError> WrapsError<Option<T>, Cause> for Unset {
    fn wrap_error(&self, _: Cause, _: Seal) -> Option<T> {
        None
    }
}

#[cfg(feature = "std")]
#[diagnostic::do_not_recommend]
impl<T, E, Cause: LibraryError, F: Fn(io::Error) -> E> WrapsError<Result<T, E>, Cause> for F {
    fn wrap_error(&self, cause: Cause, _: Seal) -> Result<T, E> {
        Err(self(cause.into()))
    }
}

/// A `wrap_error` in the defaults of an `impl` block also applies to the methods that return an `Option`.
#[cfg(feature = "std")]
#[diagnostic::do_not_recommend]
impl<T, E, Cause: LibraryError, F: Fn(io::Error) -> E> WrapsError<Option<T>, Cause> for F {
    fn wrap_error(&self, _: Cause, _: Seal) -> Option<T> {
        None
    }
}
