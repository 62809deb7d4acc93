//! Sends one prompt with each strategy.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use reqwest_middleware::ClientWithMiddleware;
use retry_with_backoff::{Quota, Throttle, retry_with_backoff, transient};

use super::provider::{INITIAL_LIMITS, Limits, MINUTE, TOKEN_COUNT_HEADER};
use crate::jobs::MAX_RETRIES;
use crate::jobs::peers::{GovernorLimiter, retry_with_backon, wait_for_permit};
use crate::jobs::transport::check_response;

pub const BACKOFF: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Strategy {
    NoLibrary,
    ReqwestRetry,
    Backon,
    /// governor cannot change a quota, so a new limiter replaces the old one.
    Governor,
    /// Also empties the new limiter, which would otherwise allow a burst of its whole limit.
    GovernorWithoutBurst,
    /// Also waits behind a fair mutex. governor has no queue, so small prompts otherwise overtake large ones.
    GovernorFifo,
    Quotas,
}

struct GovernorLimiters {
    requests: GovernorLimiter,
    tokens: GovernorLimiter,
}

impl GovernorLimiters {
    fn new(limits: Limits) -> Self {
        Self {
            requests: GovernorLimiter::new(limits.requests, MINUTE),
            tokens: GovernorLimiter::new(limits.tokens, MINUTE),
        }
    }
}

fn create_quotas(limits: Limits) -> [Quota; 2] {
    [Quota::calls(limits.requests, MINUTE), Quota::cost(limits.tokens, MINUTE)]
        .map(Quota::token_bucket)
}

pub struct Client {
    strategy: Strategy,
    http_client: ClientWithMiddleware,
    limits: Cell<Limits>,
    throttle: Throttle,
    governor: RefCell<GovernorLimiters>,
    governor_queue: tokio::sync::Mutex<()>,
}

impl Client {
    pub fn new(strategy: Strategy, http_client: ClientWithMiddleware) -> Self {
        Self {
            strategy,
            http_client,
            limits: Cell::new(INITIAL_LIMITS),
            throttle: Throttle::with_quotas(&create_quotas(INITIAL_LIMITS)),
            governor: RefCell::new(GovernorLimiters::new(INITIAL_LIMITS)),
            governor_queue: tokio::sync::Mutex::new(()),
        }
    }

    pub async fn complete_prompt(&self, token_count: u32) -> anyhow::Result<()> {
        match self.strategy {
            Strategy::NoLibrary | Strategy::ReqwestRetry => self.send_request(token_count).await,
            Strategy::Backon => {
                retry_with_backon(MAX_RETRIES, BACKOFF, || self.send_request(token_count)).await
            }
            Strategy::Governor | Strategy::GovernorWithoutBurst | Strategy::GovernorFifo => {
                retry_with_backon(MAX_RETRIES, BACKOFF, || self.send_with_governor(token_count))
                    .await
            }
            Strategy::Quotas => self.send_with_quotas(token_count).await,
        }
    }

    #[retry_with_backoff(
        retries = MAX_RETRIES, backoff = BACKOFF, when = transient::any, throttle = &self.throttle, cost = token_count
    )]
    async fn send_with_quotas(&self, token_count: u32) -> anyhow::Result<()> {
        self.send_request(token_count).await
    }

    async fn send_with_governor(&self, token_count: u32) -> anyhow::Result<()> {
        let queue_guard = match self.strategy {
            Strategy::GovernorFifo => Some(self.governor_queue.lock().await),
            _ => None,
        };
        wait_for_permit(|| self.governor.borrow().requests.try_acquire(1)).await;
        wait_for_permit(|| self.governor.borrow().tokens.try_acquire(token_count)).await;
        drop(queue_guard);
        self.send_request(token_count).await
    }

    async fn send_request(&self, token_count: u32) -> anyhow::Result<()> {
        let request =
            self.http_client.post("http://provider.test/").header(TOKEN_COUNT_HEADER, token_count);
        let response = request.send().await?;
        let limits = Limits::from_headers(response.headers());
        if self.limits.replace(limits) != limits {
            self.apply_limits(limits);
        }
        check_response(Ok(response))
    }

    fn apply_limits(&self, limits: Limits) {
        self.throttle.set_quotas(&create_quotas(limits));
        let limiters = GovernorLimiters::new(limits);
        if matches!(self.strategy, Strategy::GovernorWithoutBurst | Strategy::GovernorFifo) {
            limiters.requests.try_acquire(limits.requests).unwrap();
            limiters.tokens.try_acquire(limits.tokens).unwrap();
        }
        self.governor.replace(limiters);
    }
}
