//! Applies the policy edits of nested scopes, so that an inner scope cannot relax the limits of an outer one.

use super::Policy;

#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "std"), expect(dead_code))]
pub(super) enum Limit {
    Retries,
    MaxDelay,
    MaxRetryAfter,
    Deadline,
    TotalRetries,
    RetryFor,
}

/// A bit set of the limits that the running edit has not set. Comparing values would miss an edit that sets a limit to
/// its existing value.
#[derive(Clone, Copy)]
pub(super) struct UnmodifiedLimits(u8);

impl UnmodifiedLimits {
    pub const NONE: Self = Self(0);
}

/// Always equal, so that this bookkeeping does not affect the equality of policies.
impl PartialEq for UnmodifiedLimits {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Policy {
    pub(super) const fn mark_modified(mut self, limit: Limit) -> Self {
        self.unmodified_limits.0 &= !(1 << limit as u8);
        self
    }

    /// Applies each edit once. `edits` must yield the outermost first.
    #[cfg(feature = "std")]
    pub(crate) fn apply_edits(self, edits: impl Iterator<Item = impl Fn(Self) -> Self>) -> Self {
        let (mut policy, mut unconstrained_limits) = (self, u8::MAX);
        for edit in edits {
            let mut edited = edit(Self { unmodified_limits: UnmodifiedLimits(u8::MAX), ..policy });
            macro_rules! clamp_to_outer_limits {
                ($($limit:ident: $field:ident by $min:path),*) => {$(
                    if unconstrained_limits & 1 << Limit::$limit as u8 == 0 {
                        edited.$field = $min(edited.$field, policy.$field);
                    }
                )*};
            }
            clamp_to_outer_limits!(
                Retries: retries by super::min_option,
                MaxDelay: max_delay by super::min_option,
                MaxRetryAfter: max_retry_after by Ord::min,
                Deadline: deadline by super::min_option,
                TotalRetries: total_retries by super::min_option,
                RetryFor: retry_for by super::min_option
            );
            (policy, unconstrained_limits) =
                (edited, unconstrained_limits & edited.unmodified_limits.0);
        }
        // `retries = 0` marks a call that is unsafe to repeat, so no scope may override it.
        let retries = if self.retries == Some(0) { self.retries } else { policy.retries };
        Self {
            retries,
            isolated: self.isolated,
            unmodified_limits: UnmodifiedLimits::NONE,
            ..policy
        }
    }
}
