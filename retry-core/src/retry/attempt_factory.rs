//! The kinds of operation that the async loop can run.

use crate::call::{Call, CallConfig};
use crate::event::Attempt;

/// Creates the future of each attempt.
///
/// The compiler cannot prove the loop `Send` if the outcome is a type parameter of this trait, or if the future is
/// one of an implementor.
pub(crate) trait AttemptFactory {
    type Output;

    /// Runs before each attempt. `start` cannot read the call, since it runs in the call's context.
    fn prepare(&mut self, _: &Call, _: CallConfig<'_>) {}

    fn start(&mut self) -> impl Future<Output = Self::Output>;

    /// Whether the operation ended with a timeout of its own.
    #[cfg(feature = "std")]
    fn is_timeout(&self, _outcome: &Self::Output) -> bool {
        false
    }

    /// `outcome` is the failure, or `None` for a success that `testing::twice` treats as lost.
    fn can_retry(&self, _outcome: Option<&Self::Output>) -> bool {
        true
    }
}

pub(super) struct Closure<F>(pub F);

impl<F: FnMut() -> Fut, Fut: Future> AttemptFactory for Closure<F> {
    type Output = Fut::Output;

    #[inline]
    fn start(&mut self) -> impl Future<Output = Fut::Output> {
        self.0()
    }
}

pub(super) struct ClosureWithState<'a, F, State: ?Sized> {
    pub operation: F,
    pub state: &'a mut State,
}

impl<F: AsyncFnOnce(&mut State) -> O + Clone, State: ?Sized, O> AttemptFactory
    for ClosureWithState<'_, F, State>
{
    type Output = O;

    #[inline]
    fn start(&mut self) -> impl Future<Output = O> {
        self.operation.clone()(self.state)
    }
}

pub(super) struct ClosureWithAttempt<F> {
    pub operation: F,
    pub attempt: Attempt,
}

impl<F: FnMut(Attempt) -> Fut, Fut: Future> AttemptFactory for ClosureWithAttempt<F> {
    type Output = Fut::Output;

    fn prepare(&mut self, call: &Call, config: CallConfig<'_>) {
        self.attempt = call.next_attempt(config, false);
    }

    fn start(&mut self) -> impl Future<Output = Fut::Output> {
        (self.operation)(self.attempt)
    }
}
