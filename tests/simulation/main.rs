//! Simulates concurrent clients against rate-limited services, with a throttle and with backoff alone (the baseline).
#![cfg(feature = "tokio")]

mod job;
mod runner;
mod scenarios;
mod service;

use job::Job;
use runner::Metrics;
use scenarios::{
    ERROR_SPIKE, RATE_LIMITED_SCENARIOS, Scenario, TIME_LIMITED_SCENARIOS, TOKEN_BUCKET,
    UNRELIABLE_SCENARIOS,
};

struct Comparison {
    call_count: usize,
    with_throttle: Metrics,
    baseline: Metrics,
    optimal_seconds: f64,
}

impl Comparison {
    fn time_ratio_to_optimal(&self) -> f64 {
        self.with_throttle.completion_seconds / self.optimal_seconds
    }

    /// The baseline finishes before the optimal time only if calls fail, so its time is clamped to the optimal time.
    fn time_ratio_to_baseline(&self) -> f64 {
        let baseline_seconds = self.baseline.completion_seconds.max(self.optimal_seconds);
        self.with_throttle.completion_seconds / baseline_seconds
    }
}

fn run_scenario(scenario: Scenario, job_count: usize, max_calls: usize) -> Vec<Comparison> {
    (0..)
        .map(|seed| Job::new(scenario, seed))
        .filter(|job| job.call_count <= max_calls)
        .take(job_count)
        .map(|job| Comparison {
            call_count: job.call_count,
            with_throttle: job.run(true),
            baseline: job.run(false),
            optimal_seconds: job.compute_optimal_seconds(),
        })
        .collect()
}

/// Returns the nearest-rank `percentile` of `metric` over `results`.
fn compute_percentile(
    results: &[Comparison],
    percentile: usize,
    metric: fn(&Comparison) -> f64,
) -> f64 {
    let mut values: Vec<_> = results.iter().map(metric).collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() * percentile).div_ceil(100) - 1]
}

/// Returns the mean percentage of failed calls per job, as `[with_throttle, baseline]`.
fn compute_failure_percentages(results: &[Comparison]) -> [f64; 2] {
    let (mut with_throttle, mut baseline) = (0.0, 0.0);
    for result in results {
        let divisor = (result.call_count * results.len()) as f64;
        with_throttle += 100.0 * result.with_throttle.failed_calls as f64 / divisor;
        baseline += 100.0 * result.baseline.failed_calls as f64 / divisor;
    }
    [with_throttle, baseline]
}

#[test]
fn rate_limited_jobs_rarely_fail_calls_and_take_at_most_twice_the_baseline_time() {
    let (mut failed_with_throttle, mut failed_in_baseline) = (0, 0);
    for scenario @ (name, _) in RATE_LIMITED_SCENARIOS {
        let results = run_scenario(scenario, 3, 2_500);
        let median_ratio = compute_percentile(&results, 50, Comparison::time_ratio_to_optimal);
        let max_ratio = compute_percentile(&results, 100, Comparison::time_ratio_to_baseline);
        assert!(median_ratio <= 1.5, "{name}: median time ratio to optimal is {median_ratio}");
        assert!(max_ratio <= 2.0, "{name}: max time ratio to baseline is {max_ratio}");
        for result in results {
            failed_with_throttle += result.with_throttle.failed_calls;
            failed_in_baseline += result.baseline.failed_calls;
        }
    }
    assert!(failed_with_throttle <= 2, "{failed_with_throttle} calls failed with a throttle");
    assert!(failed_in_baseline > 100, "only {failed_in_baseline} calls failed in the baseline");
}

#[test]
fn unreliable_service_jobs_match_the_baseline_failure_rate_in_at_most_triple_the_time() {
    for scenario @ (name, _) in UNRELIABLE_SCENARIOS {
        let results = run_scenario(scenario, 8, 4_000);
        let max_ratio = compute_percentile(&results, 100, Comparison::time_ratio_to_baseline);
        assert!(max_ratio <= 3.0, "{name}: max time ratio to baseline is {max_ratio}");
        let [with_throttle, baseline] = compute_failure_percentages(&results);
        assert!(
            with_throttle <= baseline + 0.1,
            "{name}: {with_throttle}% of calls failed, baseline {baseline}%"
        );
    }
}

#[test]
fn time_limited_calls_exceed_the_baseline_failure_rate_by_at_most_one_seventh() {
    for scenario @ (name, _) in TIME_LIMITED_SCENARIOS {
        let results = run_scenario(scenario, 8, 2_500);
        let [with_throttle, baseline] = compute_failure_percentages(&results);
        assert!(
            with_throttle <= baseline * 8.0 / 7.0,
            "{name}: {with_throttle}% of calls failed, baseline {baseline}%"
        );
    }
}

#[test]
fn error_spike_failure_rate_exceeds_the_baseline_by_at_most_50_percent() {
    let results = run_scenario(ERROR_SPIKE, 20, 2_500);
    let [with_throttle, baseline] = compute_failure_percentages(&results);
    assert!(
        baseline > 0.0 && with_throttle <= baseline * 1.5,
        "{with_throttle}% of calls failed, baseline {baseline}%"
    );
}

#[test]
fn token_bucket_jobs_finish_in_near_optimal_time_with_fewer_throttling_errors() {
    for result in run_scenario(TOKEN_BUCKET, 10, 2_500) {
        let Comparison { with_throttle, baseline, .. } = &result;
        assert_eq!(with_throttle.failed_calls, 0, "{with_throttle:?}");
        assert!(result.time_ratio_to_optimal() <= 1.1, "{with_throttle:?}");
        assert!(
            with_throttle.throttling_errors < baseline.throttling_errors,
            "{with_throttle:?}, baseline {baseline:?}"
        );
    }
}

#[test]
fn spurious_errors_with_many_attempts_in_flight_are_not_classified_as_congestion() {
    let jobs = [0, 1, 2, 3].map(Job::with_slow_spurious_errors);
    let [with_throttle, baseline] = [true, false].map(|has_throttle| {
        jobs.iter().map(|job| job.run(has_throttle).completion_seconds).sum::<f64>()
    });
    assert!(with_throttle <= 1.3 * baseline, "took {with_throttle} s, baseline {baseline} s");
}

#[test]
#[ignore = "prints the simulation tables of docs/throttle_benchmarks.md"]
fn print_scenario_tables() {
    for scenario @ (name, _) in RATE_LIMITED_SCENARIOS.into_iter().chain(UNRELIABLE_SCENARIOS) {
        let results = run_scenario(scenario, 100, usize::MAX);
        let with_throttle =
            results.iter().filter(|result| result.with_throttle.failed_calls > 0).count();
        let baseline = results.iter().filter(|result| result.baseline.failed_calls > 0).count();
        let [median, p90, max] = [50, 90, 100].map(|percentile| {
            compute_percentile(&results, percentile, Comparison::time_ratio_to_optimal)
        });
        println!("| {name} | {with_throttle} / {baseline} | {median:.2} / {p90:.2} / {max:.1} |");
        assert!(median <= 1.5, "{name}: median time ratio to optimal is {median}");
    }
    for scenario @ (name, _) in TIME_LIMITED_SCENARIOS.into_iter().chain([ERROR_SPIKE]) {
        let results = run_scenario(scenario, 100, usize::MAX);
        let [with_throttle, baseline] = compute_failure_percentages(&results);
        println!("| {name} | {with_throttle:.1}% | {baseline:.1}% |");
    }
}
