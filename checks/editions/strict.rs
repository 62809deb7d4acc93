//! Must pass the strictest lints in every edition.
#![forbid(unsafe_code)]
#![deny(warnings, rust_2018_idioms, unused_qualifications, unused_results)]
#![deny(clippy::pedantic, clippy::nursery, clippy::unwrap_used, clippy::expect_used)]
#![deny(clippy::shadow_reuse, clippy::shadow_same, clippy::shadow_unrelated)]
#![allow(clippy::missing_errors_doc, clippy::must_use_candidate)]

pub mod standalone;

use std::future::ready;

use retry_with_backoff::retry_with_backoff;
use standalone::Client;

impl Client {
    #[tracing::instrument(skip(self))]
    #[retry_with_backoff]
    pub async fn instrument_outside_retry(&mut self, body: String) -> Option<()> {
        self.sent_bodies.push(ready(body).await);
        None
    }

    #[retry_with_backoff]
    #[tracing::instrument(skip(self))]
    pub async fn instrument_inside_retry(&mut self, body: String) -> Option<()> {
        self.sent_bodies.push(ready(body).await);
        None
    }
}

/// Each `expect` is unfulfilled, and therefore an error, unless Clippy lints the function body.
pub mod expected_lints {
    use retry_with_backoff::retry_with_backoff;

    #[retry_with_backoff]
    #[expect(clippy::needless_return)]
    pub fn parse_blocking(input: &str) -> Option<u8> {
        return input.parse().ok();
    }

    #[retry_with_backoff(when = |()| !input.is_empty())]
    #[expect(clippy::needless_return)]
    pub async fn parse_async(input: String, attempt_count: &mut u8) -> Option<u8> {
        *attempt_count += std::future::ready(1).await;
        return input.parse().ok();
    }

    #[retry_with_backoff]
    #[expect(clippy::len_zero, clippy::needless_return)]
    pub async fn check_empty(bytes: &[u8]) -> Option<u8> {
        return std::future::ready(bytes.len() == 0).await.then_some(0);
    }
}

#[async_trait::async_trait]
pub trait Sink {
    async fn send_body(&mut self, body: String) -> Option<()>;
}

#[async_trait::async_trait]
impl Sink for Client {
    #[retry_with_backoff(policy = self.policy, clone_args(body))]
    async fn send_body(&mut self, mut body: String) -> Option<()> {
        body.push('!');
        self.sent_bodies.push(body);
        None
    }
}
