//! Classifies an error by searching its chain of causes.

use std::error::Error;
use std::io;
use std::ops::Deref;
use std::sync::Arc;

use super::cause::{DynError, downcast, is_transient};
use super::messages::classify_by_message;
use crate::marker::Seal;
use crate::outcome::Decision;
use crate::timeout::TimedOut;

/// Bounds the search, since an error can be its own source. Real chains are far shorter.
const MAX_CHAIN_DEPTH: usize = 100;

/// Classifies any error, and extracts the server's Retry-After hint.
///
/// It accepts any `Error`, `anyhow::Error`, `eyre::Report` or `Box<dyn Error>`, and searches the error and its causes
/// for an I/O error, an `HttpError`, a reqwest error, or a timeout of this crate, Tokio or tower. The outermost
/// recognized cause determines the result. An unrecognized error is not retried.
///
/// ```
/// # use retry_with_backoff::{Decision, transient};
/// # use std::io;
/// let error = anyhow::Error::from(io::Error::from(io::ErrorKind::ConnectionReset));
/// assert_eq!(transient::any(&error.context("loading the index")), Decision::Retry);
/// assert_eq!(transient::any(&anyhow::anyhow!("no such user")), Decision::Stop);
/// ```
#[must_use]
pub fn any<E: AnyError<M> + ?Sized, M>(error: &E) -> Decision {
    classify_chain(error.as_error(Seal)).unwrap_or(Decision::Stop)
}

/// Whether an I/O error is transient: a failed DNS lookup, a connection that failed, was lost or timed out, an
/// interrupted system call, a busy file or device, a stale NFS file handle, or exhausted socket buffers. It also
/// searches the errors that `error` wraps.
///
/// Once a connection is established, the peer may have processed the request despite the error. A stale file handle
/// never recovers, so open the file inside the retried function.
///
/// ```
/// # use retry_with_backoff::transient;
/// # use std::io::ErrorKind;
/// assert!(transient::io(&ErrorKind::ConnectionRefused.into()));
/// assert!(!transient::io(&ErrorKind::NotFound.into()));
/// ```
#[must_use]
pub fn io(error: &io::Error) -> bool {
    any(error) != Decision::Stop
}

/// An error type that `any` accepts. The compiler infers `M`.
///
/// [`any`] has an example.
#[diagnostic::on_unimplemented(
    message = "`transient::any` cannot classify errors of type `{Self}`",
    note = "it accepts a `std::error::Error`, `anyhow::Error`, `eyre::Report` or `Box<dyn Error>`; for another type, write a closure"
)]
pub trait AnyError<M> {
    #[doc(hidden)]
    fn as_error(&self, _: Seal) -> &DynError;
}

impl<E: Error + 'static> AnyError<()> for E {
    fn as_error(&self, _: Seal) -> &DynError {
        self
    }
}

/// A pointer to a `dyn Error` could also implement `Error`, so its impl needs a distinct `M` to avoid overlap.
macro_rules! impl_for_trait_objects {
    ($($object:ty),*) => {$(
        impl AnyError<()> for $object {
            fn as_error(&self, _: Seal) -> &DynError {
                self
            }
        }

        impl<E: Deref<Target = $object>> AnyError<Box<$object>> for E {
            fn as_error(&self, _: Seal) -> &DynError {
                &**self
            }
        }
    )*};
}
impl_for_trait_objects!(dyn Error, dyn Error + Send, dyn Error + Send + Sync);

/// The decision for the outermost recognized cause.
fn classify_chain(error: &DynError) -> Option<Decision> {
    let mut chain = Vec::new();
    let mut causes =
        std::iter::successors(Some(error), |&cause| get_next_cause(cause)).take(MAX_CHAIN_DEPTH);
    causes.find_map(|cause| {
        classify_by_type(cause).or_else(|| {
            chain.push(cause);
            classify_by_message(&cause.to_string(), &chain)
        })
    })
}

/// `Error::source` alone would skip the error wrapped by an `io::Error`, an `Arc` or a middleware error.
fn get_next_cause(error: &DynError) -> Option<&DynError> {
    if let Some(shared) = error.downcast_ref::<Arc<dyn Error + Send + Sync>>() {
        return Some(&**shared);
    }
    #[cfg(feature = "reqwest-middleware")]
    match downcast(error) {
        Some(reqwest_middleware::Error::Reqwest(error)) => return Some(error),
        Some(reqwest_middleware::Error::Middleware(error)) => return Some(error.as_ref()),
        None => {}
    }
    match downcast::<io::Error>(error) {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    }
}

fn classify_by_type(error: &DynError) -> Option<Decision> {
    #[cfg(feature = "http")]
    if let Some(super::http_error::RetryInfo { decision, .. }) = error.downcast_ref() {
        return Some(*decision);
    }
    #[cfg(feature = "reqwest")]
    if let Some(decision) = super::reqwest_causes::classify_by_type(error) {
        return Some(decision);
    }
    let is_transient =
        downcast(error).is_some_and(is_transient) || downcast::<TimedOut>(error).is_some();
    is_transient.then_some(Decision::Retry)
}
