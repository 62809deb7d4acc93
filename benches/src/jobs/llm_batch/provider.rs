//! The mock provider of the LLM batch job. It limits requests and tokens with token buckets.

use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use reqwest::Request;
use reqwest::header::HeaderMap;
use tokio::time::Instant;

use crate::jobs::token_bucket::TokenBucket;
use crate::jobs::transport::{MockResponse, MockServer};

pub const MINUTE: Duration = Duration::from_mins(1);
pub const INITIAL_LIMITS: Limits = Limits { requests: 500, tokens: 400_000 };
pub const TOKEN_COUNT_HEADER: &str = "x-token-count";
const REQUEST_LIMIT_HEADER: &str = "x-ratelimit-limit-requests";
const TOKEN_LIMIT_HEADER: &str = "x-ratelimit-limit-tokens";
const TRANSIENT_ERROR_RATIO: f64 = 0.03;

/// Per minute.
#[derive(Clone, Copy, PartialEq)]
pub struct Limits {
    pub requests: u32,
    pub tokens: u32,
}

impl Limits {
    pub fn from_headers(headers: &HeaderMap) -> Self {
        Self {
            requests: parse_header(headers, REQUEST_LIMIT_HEADER),
            tokens: parse_header(headers, TOKEN_LIMIT_HEADER),
        }
    }
}

fn parse_header(headers: &HeaderMap, name: &str) -> u32 {
    headers[name].to_str().unwrap().parse().unwrap()
}

pub struct Provider {
    final_limits: Limits,
    start: Instant,
    request_bucket: TokenBucket,
    token_bucket: TokenBucket,
    rng: SmallRng,
    pub throttling_errors: u32,
}

impl Provider {
    pub fn new(final_limits: Limits, seed: u64) -> Self {
        Self {
            final_limits,
            start: Instant::now(),
            request_bucket: TokenBucket::new(MINUTE),
            token_bucket: TokenBucket::new(MINUTE),
            rng: SmallRng::seed_from_u64(seed),
            throttling_errors: 0,
        }
    }

    fn get_limits(&self, elapsed: Duration) -> Limits {
        match elapsed.as_secs() {
            ..120 => INITIAL_LIMITS,
            120..300 => Limits { requests: 250, tokens: 150_000 },
            _ => self.final_limits,
        }
    }
}

impl MockServer for Provider {
    fn handle_request(&mut self, request: &Request) -> MockResponse {
        let token_count = parse_header(request.headers(), TOKEN_COUNT_HEADER);
        let limits = self.get_limits(self.start.elapsed());
        let request_delay = self.request_bucket.refill_level(limits.requests, 1);
        let delay = request_delay.max(self.token_bucket.refill_level(limits.tokens, token_count));
        let (response, latency);
        if delay.is_zero() {
            self.request_bucket.withdraw_cost(1);
            self.token_bucket.withdraw_cost(token_count);
            let status = if self.rng.random_bool(TRANSIENT_ERROR_RATIO) { 500 } else { 200 };
            latency = Duration::from_millis(self.rng.random_range(500..3_000));
            response = MockResponse::from_status(status, latency);
        } else {
            self.throttling_errors += 1;
            latency = Duration::from_millis(self.rng.random_range(30..80));
            response = MockResponse::from_status(429, latency).with_retry_after(delay);
        }
        // The headers report the limits at the time of the response.
        let limits = self.get_limits(self.start.elapsed() + latency);
        response
            .with_header(REQUEST_LIMIT_HEADER, limits.requests)
            .with_header(TOKEN_LIMIT_HEADER, limits.tokens)
    }
}
