//! One `RetryMiddleware` per host and port.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::Extensions;
use reqwest::{Request, Url};
use reqwest_middleware::{Middleware, Next};

use super::{HttpOutcome, RetryMiddleware, resolve_optional};
use crate::sync::lock;
use crate::time::{self, Instant};

/// The adaptive rate expires after this long without traffic, so evicting its host then loses nothing.
const MIN_IDLE_TIME: Duration = Duration::from_mins(1);

/// A `reqwest-middleware` middleware that keeps one [`RetryMiddleware`] for each host and port, so that each has its own
/// throttle, budget and circuit breaker.
///
/// An entry is evicted when it has no request in flight and no pause, and has been idle for the longest of 60 s, its
/// quota periods and its `probe_interval`. The state of its budget and its breaker is dropped with it.
///
/// ```
/// # use retry_with_backoff::{CircuitBreaker, PerHostMiddleware, Policy, RetryMiddleware, Throttle};
/// # use std::{sync::Arc, time::Duration};
/// # use futures::FutureExt;
/// # fn respond_ok<'a>(_: reqwest::Request, _: &'a mut http::Extensions, _: reqwest_middleware::Next<'a>)
/// # -> futures::future::BoxFuture<'a, reqwest_middleware::Result<reqwest::Response>> {
/// #     Box::pin(async { Ok(http::Response::new("").into()) })
/// # }
/// let per_host = PerHostMiddleware::new(|_host| {
///     RetryMiddleware::new(Policy::new().deadline(Duration::from_mins(1)))
///         .throttle(Arc::new(Throttle::at_most(1, Duration::from_secs(10))))
///         .circuit_breaker(Arc::new(CircuitBreaker::new(5, Duration::from_secs(10))))
/// });
/// // `respond_ok` is a mock server.
/// let client = reqwest_middleware::ClientBuilder::new(reqwest::Client::new()).with(per_host).with(respond_ok).build();
///
/// let is_sent_at_once = |url| client.get(url).send().now_or_never().is_some();
/// assert_eq!(["http://a.test/1", "http://a.test/2", "http://b.test/1"].map(is_sent_at_once), [true, false, true]);
/// ```
#[must_use = "a `PerHostMiddleware` does nothing until it is added to a client"]
pub struct PerHostMiddleware {
    create_middleware: Box<dyn Fn(&str) -> RetryMiddleware + Send + Sync>,
    hosts: Mutex<HostTable>,
}

#[derive(Default)]
struct HostTable {
    entries: HashMap<HostKey, Arc<HostEntry>>,
    last_sweep_at: Option<Instant>,
}

#[derive(PartialEq, Eq, Hash)]
struct HostKey {
    host: Box<str>,
    port: Option<u16>,
}

struct HostEntry {
    middleware: RetryMiddleware,
    last_used_at: Mutex<Instant>,
}

/// Marks a request as in flight. Its drop starts the idle time, also if the request's future is dropped.
struct InFlightGuard(Arc<HostEntry>);

impl Drop for InFlightGuard {
    fn drop(&mut self) {
        *lock(&self.0.last_used_at) = time::now();
    }
}

impl PerHostMiddleware {
    /// Calls `create_middleware` for the first request to each host and port, and again after an eviction. Its argument
    /// is the host, followed by the port unless that is the scheme's default, as in `"example.com:8080"`. It runs under
    /// a lock, so it should be quick. [`PerHostMiddleware`] has an example.
    pub fn new(
        create_middleware: impl Fn(&str) -> RetryMiddleware + Send + Sync + 'static,
    ) -> Self {
        Self { create_middleware: Box::new(create_middleware), hosts: Mutex::default() }
    }

    fn begin_request(&self, url: &Url) -> InFlightGuard {
        let key = HostKey {
            host: url.host_str().unwrap_or_default().into(),
            port: url.port_or_known_default(),
        };
        let (mut hosts, now) = (lock(&self.hosts), time::now());
        hosts.evict_idle_entries(now);
        let entry = hosts.entries.entry(key).or_insert_with_key(|HostKey { host, .. }| {
            // `Url::authority` would include the credentials.
            let middleware = match url.port() {
                Some(port) => (self.create_middleware)(&format!("{host}:{port}")),
                None => (self.create_middleware)(host),
            };
            Arc::new(HostEntry { middleware, last_used_at: now.into() })
        });
        InFlightGuard(Arc::clone(entry))
    }
}

impl HostTable {
    /// Scans the table at most once per `MIN_IDLE_TIME`.
    fn evict_idle_entries(&mut self, now: Instant) {
        if now.saturating_duration_since(*self.last_sweep_at.get_or_insert(now)) < MIN_IDLE_TIME {
            return;
        }
        self.last_sweep_at = Some(now);
        self.entries.retain(|_, entry| Arc::strong_count(entry) > 1 || entry.has_live_state(now));
        self.entries.shrink_to(2 * self.entries.len());
    }
}

impl HostEntry {
    fn has_live_state(&self, now: Instant) -> bool {
        let idle_time = now.saturating_duration_since(*lock(&self.last_used_at));
        let RetryMiddleware { throttle, circuit_breaker, .. } = &self.middleware;
        idle_time < MIN_IDLE_TIME
            || resolve_optional(circuit_breaker)
                .is_some_and(|breaker| idle_time < breaker.probe_interval())
            || resolve_optional(throttle).is_some_and(|throttle| throttle.has_live_state(idle_time))
    }
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait::async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait::async_trait(?Send))]
impl Middleware for PerHostMiddleware {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> HttpOutcome {
        let guard = self.begin_request(request.url());
        guard.0.middleware.handle(request, extensions, next).await
    }
}

impl fmt::Debug for PerHostMiddleware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerHostMiddleware")
            .field("host_count", &lock(&self.hosts).entries.len())
            .finish_non_exhaustive()
    }
}
