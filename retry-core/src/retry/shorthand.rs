//! Shorthands that retry with a policy and no other options.

use super::Retry;
use super::bounds::Operation;
use crate::outcome::Outcome;
use crate::policy::Policy;

/// Retries `operation` with the default [`Policy`].
///
/// ```
/// # use retry_with_backoff::{retry_with_backoff, testing};
/// let mut responses = [None, None, Some("up")].into_iter();
/// let (response, delays) = testing::record(|| retry_with_backoff(|| responses.next().unwrap()));
/// assert_eq!((response, delays.len()), (Some("up"), 2));
/// ```
#[inline]
pub fn retry_with_backoff<O: Outcome>(operation: impl FnMut() -> O) -> O {
    Policy::new().run(operation)
}

impl Policy {
    /// Calls `operation` until it succeeds or the call gives up, and returns the last outcome. [`Policy`] has an
    /// example.
    #[inline]
    pub fn run<O: Outcome>(self, operation: impl FnMut() -> O) -> O {
        Retry::new(self).run(operation)
    }

    /// Like [`run`](Self::run), for `async || …` or any closure that returns a future. To pass it a `&mut`, use
    /// [`run_async_mut`](Self::run_async_mut).
    ///
    /// ```
    /// # use retry_with_backoff::Policy;
    /// let call = Policy::new().run_async(async || "7".parse::<u8>());
    /// assert_eq!(futures::executor::block_on(call), Ok(7));
    /// ```
    #[inline]
    pub fn run_async<O: Outcome, Fut: Future<Output = O>>(
        self,
        operation: impl Operation<Fut>,
    ) -> impl Future<Output = O> {
        Retry::new(self).run_async(operation)
    }

    /// Like [`run_async`](Self::run_async), but reborrows `state` for each attempt.
    ///
    /// ```
    /// # use retry_with_backoff::Policy;
    /// let mut queue = vec![7];
    /// let call = Policy::new().run_async_mut(&mut queue, async |queue| queue.pop());
    /// assert_eq!(futures::executor::block_on(call), Some(7));
    /// ```
    pub fn run_async_mut<O: Outcome, State: ?Sized>(
        self,
        state: &mut State,
        operation: impl AsyncFnOnce(&mut State) -> O + Clone,
    ) -> impl Future<Output = O> {
        Retry::new(self).run_async_mut(state, operation)
    }
}
