//! Inspects an attempt's outcome, and rejects an `Option<Result<..>>` that has no `when_ok`.

use core::marker::PhantomData;
use core::ops::Deref;

use crate::outcome::Outcome;

#[inline]
pub fn is_failure(outcome: &impl Outcome) -> bool {
    outcome.as_result().is_err()
}

#[inline]
pub fn as_result<O: Outcome>(outcome: &O) -> Result<&O::Value, &O::Error> {
    outcome.as_result()
}

/// Detects an `Option<Result<..>>`, also behind an alias, by autoref specialization.
///
/// The inherent method applies only to that type. For any other, the call resolves to the `Deref` target,
/// [`OutcomeFallback`]. The method name is prefixed so that it cannot collide with a method of a user's trait.
pub struct OutcomeProbe<O>(PhantomData<O>);

impl<O> OutcomeProbe<O> {
    pub fn new(_: &O) -> Self {
        Self(PhantomData)
    }
}

impl<T, E> OutcomeProbe<Option<Result<T, E>>> {
    pub fn __retry_with_backoff_outcome_kind(&self) -> OptionOfResult {
        OptionOfResult
    }
}

impl<O> Deref for OutcomeProbe<O> {
    type Target = OutcomeFallback;

    fn deref(&self) -> &OutcomeFallback {
        &OutcomeFallback
    }
}

pub struct OptionOfResult;
pub struct OutcomeFallback;

impl OutcomeFallback {
    pub fn __retry_with_backoff_outcome_kind(&self) -> Self {
        Self
    }
}

#[diagnostic::on_unimplemented(
    message = "this function returns `Option<Result<..>>`, so `None` would be retried and `Some(Err(_))` would not",
    label = "needs `when_ok`",
    note = "to retry the errors and not `None`, as for `Iterator::next`, add `when = |()| false, when_ok = Result::is_err`",
    note = "to retry only `None`, add `when_ok = |_| false`"
)]
pub trait HasOneFailureCase {}

#[diagnostic::do_not_recommend]
impl HasOneFailureCase for OutcomeFallback {}

pub fn require_one_failure_case(_: impl HasOneFailureCase) {}
