//! The mock hosts of the crawler job.

use std::io::ErrorKind;
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use reqwest::Request;

use crate::jobs::token_bucket::TokenBucket;
use crate::jobs::transport::{MockResponse, MockServer};

pub const HOST_COUNT: usize = 50;
/// The hosts with a lower index are dead.
pub const DEAD_HOST_COUNT: usize = 6;
const RATE_LIMITED_HOST_COUNT: usize = 10;
const TRANSIENT_ERROR_RATIO: f64 = 0.03;

enum Host {
    Refusing,
    Hanging,
    Unavailable,
    RateLimited { bucket: TokenBucket, limit: u32, sends_hint: bool },
    Healthy,
}

pub struct Hosts {
    hosts: Vec<Host>,
    rng: SmallRng,
    pub dead_host_requests: u32,
    pub throttling_errors: u32,
}

impl Hosts {
    pub fn new(seed: u64) -> Self {
        let mut rng = SmallRng::seed_from_u64(seed);
        let create_host = |index: usize| match index {
            ..DEAD_HOST_COUNT if index.is_multiple_of(3) => Host::Refusing,
            ..DEAD_HOST_COUNT if index % 3 == 1 => Host::Hanging,
            ..DEAD_HOST_COUNT => Host::Unavailable,
            _ if index < DEAD_HOST_COUNT + RATE_LIMITED_HOST_COUNT => Host::RateLimited {
                bucket: TokenBucket::new(Duration::from_secs(1)),
                limit: rng.random_range(1..=4),
                sends_hint: index.is_multiple_of(2),
            },
            _ => Host::Healthy,
        };
        let hosts = (0..HOST_COUNT).map(create_host).collect();
        Self { hosts, rng, dead_host_requests: 0, throttling_errors: 0 }
    }
}

pub fn format_page_url(host_index: usize, page_index: usize) -> String {
    format!("http://host{host_index}.test/{page_index}")
}

fn parse_host_index(request: &Request) -> usize {
    request.url().host_str().unwrap().trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap()
}

impl MockServer for Hosts {
    fn handle_request(&mut self, request: &Request) -> MockResponse {
        let host_index = parse_host_index(request);
        self.dead_host_requests += u32::from(host_index < DEAD_HOST_COUNT);
        let latency = Duration::from_millis(self.rng.random_range(50..300));
        match &mut self.hosts[host_index] {
            Host::Refusing => {
                return MockResponse::from_error(ErrorKind::ConnectionRefused, latency);
            }
            Host::Hanging => return MockResponse::hang_request(),
            Host::Unavailable => return MockResponse::from_status(503, latency),
            Host::RateLimited { bucket, limit, sends_hint } => {
                let delay = bucket.refill_level(*limit, 1);
                if !delay.is_zero() {
                    self.throttling_errors += 1;
                    let response = MockResponse::from_status(429, latency);
                    return if *sends_hint { response.with_retry_after(delay) } else { response };
                }
                bucket.withdraw_cost(1);
            }
            Host::Healthy => {}
        }
        let status = if self.rng.random_bool(TRANSIENT_ERROR_RATIO) { 500 } else { 200 };
        MockResponse::from_status(status, latency)
    }
}
