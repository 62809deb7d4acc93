//! The cost of each request of a layer.

use crate::marker::{Seal, Unset};

/// The `cost` of a layer that computes it from each request.
///
/// [`RetryLayer::cost_with`](crate::RetryLayer::cost_with) has an example.
#[derive(Clone, Copy)]
pub struct CostWith<F>(pub(super) F);

/// Resolves the `cost` of a layer to the `cost` of one call.
pub trait RequestCost<Req> {
    type Resolved;

    fn resolve_cost(&self, request: &Req, _: Seal) -> Self::Resolved;
}

impl<Req> RequestCost<Req> for Unset {
    type Resolved = Self;

    #[inline]
    fn resolve_cost(&self, _: &Req, _: Seal) -> Self {
        Self
    }
}

impl<Req> RequestCost<Req> for u32 {
    type Resolved = Self;

    fn resolve_cost(&self, _: &Req, _: Seal) -> Self {
        *self
    }
}

impl<Req, F: Fn(&Req) -> u32> RequestCost<Req> for CostWith<F> {
    type Resolved = u32;

    fn resolve_cost(&self, request: &Req, _: Seal) -> u32 {
        self.0(request)
    }
}
