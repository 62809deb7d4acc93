//! The mock hosts. Each has its own port on loopback.

use std::io;
use std::time::Instant;

use http::Response;

use crate::mock_server::{create_response, start_server};

pub struct Host {
    pub name: &'static str,
    pub url: String,
    pub is_live: bool,
}

pub async fn start_hosts() -> io::Result<Vec<Host>> {
    let hosts = [
        ("healthy", true, start_server(|_| Some(create_response(200, &[]))).await?),
        ("flaky", true, start_server(create_flaky_handler()).await?),
        ("rate limited", true, start_server(create_rate_limited_handler()).await?),
        ("always 503", false, start_server(|_| Some(create_response(503, &[]))).await?),
        ("always 502", false, start_server(|_| Some(create_response(502, &[]))).await?),
        ("hanging", false, start_server(|_| None).await?),
    ];
    Ok(hosts.map(|(name, is_live, url)| Host { name, url, is_live }).into())
}

/// Fails every tenth request.
fn create_flaky_handler() -> impl FnMut(&str) -> Option<Response<()>> {
    let mut request_count = 0_u32;
    move |_| {
        request_count += 1;
        Some(create_response(if request_count.is_multiple_of(10) { 500 } else { 200 }, &[]))
    }
}

/// Accepts 10 requests in each fixed window of one second.
fn create_rate_limited_handler() -> impl FnMut(&str) -> Option<Response<()>> {
    let start = Instant::now();
    let (mut window_index, mut request_count) = (0, 0);
    move |_| {
        let elapsed_seconds = start.elapsed().as_secs();
        if elapsed_seconds != window_index {
            (window_index, request_count) = (elapsed_seconds, 0);
        }
        request_count += 1;
        Some(match request_count {
            ..=10 => create_response(200, &[]),
            _ => create_response(429, &[("retry-after", 1)]),
        })
    }
}
