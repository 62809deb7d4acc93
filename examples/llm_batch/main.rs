//! Sends a batch of prompts to a provider that limits both requests and tokens, and that lowers its limits while the
//! batch runs. One throttle enforces both quotas, and the response headers keep them current.

#[path = "../support/mock_server.rs"]
mod mock_server;
mod provider;

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use reqwest::header::HeaderMap;
use retry_with_backoff::{
    HttpError, NotSent, Quota, StopReason, Throttle, retry_with_backoff, transient,
};

const PROMPT_COUNT: usize = 300;
const WORKER_COUNT: usize = 16;
/// Real providers have limits per minute. These are per second, so that the example ends quickly.
const PERIOD: Duration = Duration::from_secs(1);

/// The provider refills its limits continuously, so the quotas are token buckets.
fn create_quotas(request_limit: u32, token_limit: u32) -> Option<[Quota; 2]> {
    // A limit from a header may be zero, for which `Quota::calls` and `Quota::cost` panic.
    let quotas =
        [Quota::try_calls(request_limit, PERIOD).ok()?, Quota::try_cost(token_limit, PERIOD).ok()?];
    Some(quotas.map(Quota::token_bucket))
}

fn parse_quotas(headers: &HeaderMap) -> Option<[Quota; 2]> {
    let parse_limit = |name| headers.get(name)?.to_str().ok()?.parse().ok();
    create_quotas(
        parse_limit("x-ratelimit-limit-requests")?,
        parse_limit("x-ratelimit-limit-tokens")?,
    )
}

/// Assumes four bytes per token. Use the provider's tokenizer, and add the maximum number of output tokens.
fn estimate_token_count(prompt: &str) -> u32 {
    u32::try_from(prompt.len().div_ceil(4)).unwrap_or(u32::MAX)
}

struct ModelClient {
    http_client: reqwest::Client,
    url: String,
    throttle: Throttle,
}

impl ModelClient {
    /// Every attempt waits for both quotas in FIFO order, so small prompts cannot starve a large one.
    #[retry_with_backoff(
        backoff = "100ms",
        timeout = "5s",
        when = transient::any,
        throttle = &self.throttle,
        cost = estimate_token_count(prompt)
    )]
    async fn complete_prompt(&self, prompt: &str) -> anyhow::Result<String> {
        let response = self.http_client.post(&self.url).body(prompt.to_owned()).send().await?;
        if let Some(quotas) = parse_quotas(response.headers()) {
            self.throttle.set_quotas(&quotas);
        }
        if let Err(error) = HttpError::check(response.status(), response.headers()) {
            // A Retry-After hint delays only this call. The pause applies it to every worker.
            if let Some(hint) = error.hint() {
                println!("        {error}: pausing for {hint:?}");
                self.throttle.pause_for(hint);
            }
            return Err(error.into());
        }
        Ok(response.text().await?)
    }
}

/// Most prompts have 50 to 250 tokens, and every 50th has 3,000.
fn create_prompt(index: usize) -> String {
    let token_count = if index % 50 == 25 { 3_000 } else { 50 + index * 37 % 200 };
    "text".repeat(token_count)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let initial_quotas = create_quotas(50, 10_000).expect("the initial limits are not zero");
    let client = ModelClient {
        http_client: mock_server::create_client()?,
        url: provider::start_provider().await?,
        throttle: Throttle::with_quotas(&initial_quotas),
    };

    println!("{WORKER_COUNT} workers send {PROMPT_COUNT} prompts.");
    let start = Instant::now();
    let mut results = stream::iter(0..PROMPT_COUNT)
        .map(async |index| client.complete_prompt(&create_prompt(index)).await)
        .buffer_unordered(WORKER_COUNT);
    let mut completed_count = 0_usize;
    while let Some(result) = results.next().await {
        result?;
        completed_count += 1;
        if completed_count.is_multiple_of(30) {
            println!(
                "{:>4.1} s  {completed_count:>3} completed, {:>2} waiting, at most {:.0} requests per second",
                start.elapsed().as_secs_f64(),
                client.throttle.waiting(),
                client.throttle.rate().unwrap_or(f64::INFINITY)
            );
        }
    }
    assert_eq!(completed_count, PROMPT_COUNT);

    // A prompt that exceeds the token limit can never be sent, so it fails without waiting.
    let error = client.complete_prompt(&"text".repeat(20_000)).await.unwrap_err();
    println!("A prompt of 20,000 tokens: {error}");
    assert_eq!(error.downcast::<NotSent>()?.reason(), StopReason::CostExceedsQuota);
    Ok(())
}
