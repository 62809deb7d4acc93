//! `Scope`: limits and policy edits that a caller applies to nested retried calls.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use super::retry_context::{PolicyEdit, RetryContext};
use crate::policy::Policy;

/// Lets a caller override or limit the retries of every function that it calls.
///
/// Scopes nest, and an inner scope can only tighten the limits of an outer one. A scope ends with its closure or
/// future, including on a panic. It does not apply to sibling futures, spawned tasks or other threads, and cannot make
/// a function retry an error that its `when` classifies as non-retryable.
///
/// ```
/// # use retry_with_backoff::{Scope, retry_with_backoff};
/// #[retry_with_backoff(retries = 6, backoff = 0)]
/// fn load_record(attempt_count: &mut u32) -> Option<()> {
///     *attempt_count += 1;
///     None
/// }
/// let mut attempt_count = 0;
/// Scope::new().policy(|policy| policy.retries(1)).run(|| load_record(&mut attempt_count));
/// assert_eq!(attempt_count, 2);
/// ```
#[derive(Clone, Default)]
#[must_use = "a `Scope` has no effect until `run` or `run_async` is called"]
pub struct Scope {
    captured: RetryContext,
    edits: Vec<Arc<PolicyEdit>>,
    deadline: Option<Duration>,
    total_retries: Option<u32>,
}

impl Scope {
    /// Creates a scope with no limits and no policy edits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Captures the active scopes, to propagate them to a spawned task or thread. They keep their original deadline,
    /// and share the remaining `total_retries`.
    ///
    /// ```
    /// # use retry_with_backoff::{Policy, Scope, testing};
    /// let (_, delays) = testing::record(|| Scope::new().total_retries(2).run(|| {
    ///     let scope = Scope::current();
    ///     std::thread::spawn(move || scope.run(|| Policy::new().run(|| None::<()>))).join()
    /// }));
    /// assert_eq!(delays.len(), 2);
    /// ```
    pub fn current() -> Self {
        Self { captured: RetryContext::current(), ..Self::default() }
    }

    /// The time until the nearest deadline of the enclosing calls and scopes, or `None` if there is none.
    ///
    /// Use it for socket timeouts, and to forward a deadline to a server. It is zero once the deadline has
    /// passed, and `TcpStream::set_read_timeout` rejects zero.
    ///
    /// ```
    /// # use retry_with_backoff::{Jitter, Policy, Scope, testing};
    /// # use std::time::Duration;
    /// let policy = Policy::new().jitter(Jitter::None).deadline(Duration::from_secs(5));
    /// let mut seconds_left = Vec::new();
    /// testing::record(|| policy.run(|| {
    ///     seconds_left.push(Scope::time_left()?.as_secs());
    ///     None::<()>
    /// }));
    /// assert_eq!((seconds_left, Scope::time_left()), (vec![5, 4, 2], None));
    /// ```
    #[must_use]
    pub fn time_left() -> Option<Duration> {
        let context = RetryContext::current();
        Some(context.deadline()?.saturating_duration_since(context.now()))
    }

    /// Applies `edit` to the policy of each nested call, once, when that call starts.
    ///
    /// The edited policy acts as the call's own, so a `deadline` or `total_retries` in it applies to each call
    /// separately. A call with `retries = 0` keeps that value. [`Scope`] has an example.
    pub fn policy(mut self, edit: impl Fn(Policy) -> Policy + Send + Sync + 'static) -> Self {
        self.edits.push(Arc::new(edit));
        self
    }

    /// Sets one deadline for all nested calls, measured from when the scope starts to run.
    ///
    /// ```
    /// # use retry_with_backoff::{Policy, Scope, testing};
    /// # use std::time::Duration;
    /// let scope = Scope::new().deadline(Duration::from_secs(2));
    /// let (_, delays) = testing::record(|| scope.run(|| Policy::new().run(|| None::<()>)));
    /// assert_eq!(delays.len(), 1);
    /// ```
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = Some(deadline);
        self
    }

    /// Limits the combined retries of all nested calls. Their own limits still apply. Each run of the scope starts a
    /// new count. [`current`](Self::current) has an example.
    pub fn total_retries(mut self, total_retries: u32) -> Self {
        self.total_retries = Some(total_retries);
        self
    }

    /// Runs `operation` once, inside the scope.
    pub fn run<T>(&self, operation: impl FnOnce() -> T) -> T {
        let _guard = self.create_context().enter();
        operation()
    }

    /// Runs `future` inside the scope, which starts at the first poll.
    ///
    /// ```
    /// # use retry_with_backoff::{Policy, Scope, testing};
    /// let call = Policy::new().run_async(async || None::<()>);
    /// let scoped = Scope::new().total_retries(1).run_async(call);
    /// let (_, delays) = futures::executor::block_on(testing::record_async(scoped));
    /// assert_eq!(delays.len(), 1);
    /// ```
    pub fn run_async<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        let scope = self.clone();
        Scoped::new(future, move || scope.create_context())
    }

    fn create_context(&self) -> RetryContext {
        let mut context = RetryContext::current().merge(&self.captured);
        for edit in &self.edits {
            context = context.with_edit(edit);
        }
        context.with_limits(self.deadline, self.total_retries)
    }
}

pin_project_lite::pin_project! {
    /// Runs `future` in the context that `create_context` returns at the first poll. An async block would store
    /// `future` twice.
    pub(crate) struct Scoped<F, S> {
        #[pin]
        future: F,
        create_context: S,
        context: Option<RetryContext>,
    }
}

impl<F, S> Scoped<F, S> {
    pub fn new(future: F, create_context: S) -> Self {
        Self { future, create_context, context: None }
    }
}

impl<F: Future, S: Fn() -> RetryContext> Future for Scoped<F, S> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        // Entered for this poll only, so that the scope applies to no other future on the thread.
        let _guard = this.context.get_or_insert_with(&*this.create_context).enter();
        this.future.poll(cx)
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope")
            .field("deadline", &self.deadline)
            .field("total_retries", &self.total_retries)
            .finish_non_exhaustive()
    }
}
