//! A batch of prompts, under limits on requests and on tokens that change while it runs.

mod client;
mod provider;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::{StreamExt, stream};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tokio::time::Instant;

use self::client::{BACKOFF, Client, Strategy};
use self::provider::{Limits, Provider};
use super::peers::create_reqwest_retry;
use super::transport::create_client;
use super::{MAX_RETRIES, Runs, compute_ratio};
use crate::Thresholds;

const PROMPT_COUNT: usize = 3_000;
const WORKER_COUNT: usize = 64;
const LARGE_PROMPT_RATIO: f64 = 0.01;

const STRATEGIES: [(Strategy, &str); 7] = [
    (Strategy::NoLibrary, "no library"),
    (Strategy::ReqwestRetry, "reqwest-retry"),
    (Strategy::Backon, "backon"),
    (Strategy::Governor, "backon and governor"),
    (Strategy::GovernorWithoutBurst, "backon and governor, new limiters emptied"),
    (Strategy::GovernorFifo, "backon and governor, emptied and FIFO"),
    (Strategy::Quotas, "`Throttle::with_quotas` and `set_quotas`"),
];

/// The limits after the second change, until which the token limit is the bottleneck, and the reference for our time.
const SCENARIOS: [(Limits, &str, Strategy); 2] = [
    (Limits { requests: 750, tokens: 600_000 }, "limited by tokens", Strategy::Governor),
    // The worst case for FIFO order. Governor alone is faster here, because it starves the large prompts until tokens
    // are no longer scarce.
    (
        Limits { requests: 300, tokens: 600_000 },
        "limited by tokens, then by requests",
        Strategy::GovernorFifo,
    ),
];

struct Metrics {
    lost_prompts: usize,
    total_time: Duration,
    throttling_errors: u32,
    max_latency: Duration,
}

fn sample_token_count(rng: &mut SmallRng) -> u32 {
    let is_large = rng.random_bool(LARGE_PROMPT_RATIO);
    rng.random_range(if is_large { 20_000..60_000 } else { 100..1_500 })
}

async fn run_job(strategy: Strategy, final_limits: Limits, seed: u64) -> Metrics {
    let mut rng = SmallRng::seed_from_u64(seed);
    let provider = Arc::new(Mutex::new(Provider::new(final_limits, rng.random())));
    let middleware =
        (strategy == Strategy::ReqwestRetry).then(|| create_reqwest_retry(MAX_RETRIES, BACKOFF));
    let client = Client::new(strategy, create_client(&provider, middleware));
    let measure_call = async |token_count| {
        let start = Instant::now();
        (client.complete_prompt(token_count).await.is_ok(), start.elapsed())
    };
    let start = Instant::now();
    let token_counts = stream::repeat_with(|| sample_token_count(&mut rng)).take(PROMPT_COUNT);
    let calls: Vec<_> =
        token_counts.map(measure_call).buffer_unordered(WORKER_COUNT).collect().await;
    Metrics {
        lost_prompts: calls.iter().filter(|(has_succeeded, _)| !has_succeeded).count(),
        total_time: start.elapsed(),
        throttling_errors: provider.lock().unwrap().throttling_errors,
        max_latency: calls.iter().map(|&(_, latency)| latency).max().unwrap(),
    }
}

pub fn compare_strategies(thresholds: &mut Thresholds) {
    for (final_limits, scenario_name, reference) in SCENARIOS {
        run_scenario(thresholds, final_limits, reference, &format!("LLM batch, {scenario_name}"));
    }
}

fn run_scenario(
    thresholds: &mut Thresholds,
    final_limits: Limits,
    reference: Strategy,
    title: &str,
) {
    println!(
        "\n| {title} | lost prompts, of {PROMPT_COUNT} | total time, s | 429s | slowest prompt, s |"
    );
    println!("|---|--:|--:|--:|--:|");
    let mut governor_seconds = f64::NAN;
    for (strategy, name) in STRATEGIES {
        let runs = Runs::measure_job(async |seed| run_job(strategy, final_limits, seed).await);
        let seconds = runs.compute_mean(|run| run.total_time.as_secs_f64());
        println!(
            "| {name} | {:.1} | {seconds:.0} | {:.0} | {:.0} |",
            runs.compute_mean(|run| run.lost_prompts as f64),
            runs.compute_mean(|run| run.throttling_errors.into()),
            runs.compute_mean(|run| run.max_latency.as_secs_f64()),
        );
        match strategy {
            _ if strategy == reference => governor_seconds = seconds,
            Strategy::Quotas => {
                let lost_prompts = runs.compute_sum(|run| run.lost_prompts as f64);
                thresholds.check_value(&format!("{title}, lost prompts"), lost_prompts, 0.0);
                let time_ratio = compute_ratio(seconds, governor_seconds);
                thresholds.check_value(
                    &format!("{title}, time ratio to governor"),
                    time_ratio,
                    1.05,
                );
            }
            _ => {}
        }
    }
}
