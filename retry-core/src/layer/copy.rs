//! Copies a request so that it can be retried.

#[cfg(doc)]
use crate::RetryLayer;
use crate::marker::{Seal, Unset};

/// How a [`RetryLayer`] copies a request: with `Clone` if this is [`Unset`], or with the closure
/// passed to `copy_with`.
///
/// [`RetryLayer::copy_with`] has an example.
#[diagnostic::on_unimplemented(
    message = "the layer cannot copy the request type `{Req}` for a retry",
    note = "implement `Clone` for the request, or call `.layer().copy_with(|request| …)`"
)]
pub trait CopyRequest<Req> {
    #[doc(hidden)]
    fn copy(&self, request: &Req, _: Seal) -> Option<Req>;
}

#[diagnostic::do_not_recommend]
impl<Req: Clone> CopyRequest<Req> for Unset {
    fn copy(&self, request: &Req, _: Seal) -> Option<Req> {
        Some(request.clone())
    }
}

impl<Req, F: Fn(&Req) -> Option<Req>> CopyRequest<Req> for F {
    fn copy(&self, request: &Req, _: Seal) -> Option<Req> {
        self(request)
    }
}
