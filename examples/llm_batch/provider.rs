//! The mock provider. It limits requests and tokens with token buckets, and fails every 40th accepted request.

use std::io;
use std::time::{Duration, Instant};

use http::Response;

use crate::estimate_token_count;
use crate::mock_server::{create_response, start_server};

const LIMIT_CHANGE_TIME: Duration = Duration::from_secs(3);

struct Provider {
    start: Instant,
    refilled_at: Instant,
    available_requests: f64,
    available_tokens: f64,
    accepted_count: u32,
}

impl Provider {
    fn handle_request(&mut self, prompt: &str) -> Response<()> {
        let (request_limit, token_limit) =
            if self.start.elapsed() < LIMIT_CHANGE_TIME { (50, 10_000) } else { (25, 6_000) };
        let elapsed = std::mem::replace(&mut self.refilled_at, Instant::now()).elapsed();
        let refill_bucket =
            |level: f64, limit: f64| (level + limit * elapsed.as_secs_f64()).min(limit);
        self.available_requests = refill_bucket(self.available_requests, request_limit.into());
        self.available_tokens = refill_bucket(self.available_tokens, token_limit.into());

        let mut headers = vec![
            ("x-ratelimit-limit-requests", request_limit),
            ("x-ratelimit-limit-tokens", token_limit),
        ];
        let token_count = f64::from(estimate_token_count(prompt));
        if self.available_requests < 1.0 || self.available_tokens < token_count {
            headers.push(("retry-after-ms", 250));
            return create_response(429, &headers);
        }
        self.available_requests -= 1.0;
        self.available_tokens -= token_count;
        self.accepted_count += 1;
        create_response(if self.accepted_count.is_multiple_of(40) { 500 } else { 200 }, &headers)
    }
}

/// Returns the provider's URL.
pub async fn start_provider() -> io::Result<String> {
    let start = Instant::now();
    let mut provider = Provider {
        start,
        refilled_at: start,
        available_requests: f64::INFINITY,
        available_tokens: f64::INFINITY,
        accepted_count: 0,
    };
    start_server(move |prompt| Some(provider.handle_request(prompt))).await
}
