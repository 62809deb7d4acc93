//! Runs the same operation through each API, to test the rules that apply to all of them.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use retry_with_backoff::{Policy, Retry, retry_with_backoff};

use crate::support::poll_to_completion;

/// The body of an attempt or a hook. `None` indicates failure.
pub type Operation = Arc<dyn Fn() -> BoxFuture<'static, Option<()>> + Send + Sync>;

pub fn create_async_operation<F: Future<Output = Option<()>> + Send + 'static>(
    create_future: impl Fn() -> F + Send + Sync + 'static,
) -> Operation {
    Arc::new(move || create_future().boxed())
}

pub fn create_sync_operation(
    attempt: impl Fn() -> Option<()> + Send + Sync + 'static,
) -> Operation {
    create_async_operation(move || std::future::ready(attempt()))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    BareAttribute,
    BareAsyncAttribute,
    PolicyRun,
    PolicyRunAsync,
    Attribute,
    AsyncAttribute,
    /// The attribute with a retry clone: its hook captures an argument that the body consumes.
    CloningAttribute,
    Run,
    RunAsync,
    RunAsyncMut,
    #[cfg(feature = "tower")]
    Layer,
    #[cfg(feature = "reqwest-middleware")]
    Middleware,
}
use Api::*;

pub const ALL_APIS: &[Api] = &[
    BareAttribute,
    BareAsyncAttribute,
    PolicyRun,
    PolicyRunAsync,
    Attribute,
    AsyncAttribute,
    CloningAttribute,
    Run,
    RunAsync,
    RunAsyncMut,
    #[cfg(feature = "tower")]
    Layer,
    #[cfg(feature = "reqwest-middleware")]
    Middleware,
];

impl Api {
    pub fn has_hook(self) -> bool {
        !matches!(self, BareAttribute | BareAsyncAttribute | PolicyRun | PolicyRunAsync)
    }

    pub fn is_blocking(self) -> bool {
        matches!(self, BareAttribute | PolicyRun | Attribute | Run)
    }

    pub fn call(self, policy: Policy, attempt: &Operation) -> BoxFuture<'static, Option<()>> {
        self.call_with_hook(policy, attempt, &create_sync_operation(|| None))
    }

    /// APIs without hooks ignore `on_retry`.
    pub fn call_with_hook(
        self,
        policy: Policy,
        attempt: &Operation,
        on_retry: &Operation,
    ) -> BoxFuture<'static, Option<()>> {
        let (attempt, on_retry) = (Arc::clone(attempt), Arc::clone(on_retry));
        let hook = {
            let on_retry = Arc::clone(&on_retry);
            move || _ = poll_to_completion(on_retry())
        };
        let retry = Retry::new(policy).when(|()| true);
        match self {
            BareAttribute => async move { run_bare_blocking(policy, &attempt) }.boxed(),
            BareAsyncAttribute => {
                async move { run_bare_async_attribute(policy, &attempt).await }.boxed()
            }
            PolicyRun => async move { policy.run(|| poll_to_completion(attempt())) }.boxed(),
            PolicyRunAsync => policy.run_async(move || attempt()).boxed(),
            Attribute => async move { run_hooked_blocking(policy, &attempt, &on_retry) }.boxed(),
            AsyncAttribute => {
                async move { run_hooked_async(policy, &attempt, &on_retry).await }.boxed()
            }
            CloningAttribute => run_cloning(policy, (attempt, on_retry)).boxed(),
            Run => async move { retry.on_retry(|_| hook()).run(|| poll_to_completion(attempt())) }
                .boxed(),
            RunAsync => retry.on_retry(move |_| hook()).run_async(move || attempt()).boxed(),
            RunAsyncMut => async move {
                retry.on_retry(|_| hook()).run_async_mut(&mut (), async |()| attempt().await).await
            }
            .boxed(),
            #[cfg(feature = "tower")]
            Layer => {
                use tower::{Layer, ServiceExt};
                let service =
                    tower::service_fn(move |()| attempt().map(|outcome| outcome.ok_or(())));
                retry
                    .on_retry(move |_| hook())
                    .layer()
                    .layer(service)
                    .oneshot(())
                    .map(Result::ok)
                    .boxed()
            }
            #[cfg(feature = "reqwest-middleware")]
            Middleware => {
                let retry =
                    retry_with_backoff::RetryMiddleware::new(policy).on_retry(move |_| hook());
                let client = crate::mock_client::mock_client_with_status(retry, move |_, _| {
                    attempt().map(|outcome| outcome.map_or(503, |()| 200))
                });
                client
                    .get("http://localhost/")
                    .send()
                    .map(|response| response.ok()?.error_for_status().ok().map(drop))
                    .boxed()
            }
        }
    }
}

#[retry_with_backoff(policy = policy)]
fn run_bare_blocking(policy: Policy, attempt: &Operation) -> Option<()> {
    poll_to_completion(attempt())
}

#[retry_with_backoff(policy = policy)]
async fn run_bare_async_attribute(policy: Policy, attempt: &Operation) -> Option<()> {
    attempt().await
}

#[retry_with_backoff(
    policy = policy,
    when = |()| true,
    on_retry = |_| _ = poll_to_completion(on_retry()),
)]
fn run_hooked_blocking(policy: Policy, attempt: &Operation, on_retry: &Operation) -> Option<()> {
    poll_to_completion(attempt())
}

#[retry_with_backoff(policy = policy, when = |()| true, on_retry = async |_| _ = on_retry().await)]
async fn run_hooked_async(policy: Policy, attempt: &Operation, on_retry: &Operation) -> Option<()> {
    attempt().await
}

#[retry_with_backoff(policy = policy, on_retry = async |_| _ = operations.1().await)]
async fn run_cloning(policy: Policy, operations: (Operation, Operation)) -> Option<()> {
    let (attempt, _) = std::convert::identity(operations);
    attempt().await
}
