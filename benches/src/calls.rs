//! Measures the overhead of a call: instructions, time, allocations and future size.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use crate::Thresholds;
use crate::memory::ALLOCATION_COUNT;
use crate::subjects::{self, FAILURES_PER_CALL, Subject};

#[derive(Clone, Copy, Default)]
struct Cost {
    instructions: f64,
    nanoseconds: f64,
    allocations: f64,
}

impl Cost {
    /// Returns the excess over `baseline`, divided by `count`.
    fn compute_overhead(self, baseline: Self, count: u32) -> Self {
        let count = f64::from(count);
        Self {
            instructions: (self.instructions - baseline.instructions) / count,
            nanoseconds: (self.nanoseconds - baseline.nanoseconds) / count,
            allocations: (self.allocations - baseline.allocations) / count,
        }
    }

    fn format_columns(self) -> String {
        format!(
            "{:.0} | {:.0} | {:.1}",
            self.instructions,
            self.nanoseconds,
            self.allocations.abs()
        )
    }
}

#[derive(Clone, Copy)]
struct Overhead {
    first_attempt: Cost,
    per_failure: Cost,
    future_sizes: [usize; 2],
}

fn measure_call_cost(subject: &Subject, failure_count: u32, temp_directory: &Path) -> Cost {
    let is_slow = failure_count > 0 || subject.group == subjects::CLASSIFIER_GROUP;
    let call_count = if is_slow { 800 } else { 8_000 };
    // The difference between two runs excludes the startup cost.
    let measure_per_call = |measure_total: &dyn Fn(u32) -> f64| {
        (measure_total(2 * call_count) - measure_total(call_count)) / f64::from(call_count)
    };
    let count_allocations = |call_count| {
        let initial_count = ALLOCATION_COUNT.get();
        (subject.run_calls)(call_count, failure_count);
        (ALLOCATION_COUNT.get() - initial_count) as f64
    };
    let measure_nanoseconds = |_| {
        let start = Instant::now();
        (subject.run_calls)(10 * call_count, failure_count);
        start.elapsed().as_nanos() as f64 / f64::from(10 * call_count)
    };
    Cost {
        instructions: measure_per_call(&|call_count| {
            count_instructions(subject, call_count, failure_count, temp_directory)
        }),
        nanoseconds: (0..9).map(measure_nanoseconds).fold(f64::MAX, f64::min),
        allocations: measure_per_call(&count_allocations),
    }
}

fn count_instructions(
    subject: &Subject,
    call_count: u32,
    failure_count: u32,
    temp_directory: &Path,
) -> f64 {
    let output = Command::new("valgrind")
        .args(["--tool=callgrind", "--toggle-collect=*create_governor*", "--collect-atstart=yes"])
        .arg(format!("--callgrind-out-file={}", temp_directory.join("callgrind.out").display()))
        .arg(std::env::current_exe().unwrap())
        .args(["run", subject.group, subject.name])
        .args([call_count.to_string(), failure_count.to_string()])
        .output()
        .expect("failed to run `valgrind`: install it to count instructions");
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{log}");
    let (_, suffix) = log.split_once("Collected :").expect("Callgrind should report a total");
    suffix.split_whitespace().next().unwrap().parse().unwrap()
}

/// `(group, subject, reference subject, max instruction ratios)`. The ratios apply to a first attempt and to a
/// failure. `docs/performance.md` explains those that exceed 1.
const MAX_INSTRUCTION_RATIOS: [(&str, &str, &str, [f64; 2]); 10] = [
    ("blocking", "attribute", "backon", [0.5, 3.0]),
    ("blocking", "closure", "backon", [0.6, 3.05]),
    ("blocking", "attribute_without_when", "attribute", [1.0, 1.0]),
    ("async", "attribute", "tokio_retry", [1.4, 1.25]),
    ("async", "closure", "tokio_retry", [2.3, 1.25]),
    ("async", "attribute_without_when", "attribute", [1.1, 1.01]),
    ("limits", "attribute", "backon", [1.0, 1.15]),
    ("limits", "closure", "backon", [1.05, 1.15]),
    ("layer", "retry_with_backoff", "tower_retry", [2.6, 1.3]),
    ("middleware", "retry_with_backoff", "reqwest_retry", [1.21, 1.25]),
];

/// `(group, subject, reference subject, max instruction ratio)` for subjects that make only first attempts.
const MAX_FIRST_ATTEMPT_RATIOS: [(&str, &str, &str, f64); 10] = [
    ("async permit", "attribute", "backon_with_governor", 2.2),
    ("async permit", "closure", "backon_with_governor", 2.2),
    ("blocking permit", "attribute", "backon_with_governor", 3.5),
    ("blocking permit", "closure", "backon_with_governor", 3.5),
    // The cost may grow no faster than the number of causes or scopes.
    ("transient::any", "by_message_40", "by_message_10", 4.0),
    ("transient::any", "lookalike_40", "lookalike_10", 4.0),
    ("features, attribute", "ten_scopes", "one_scope", 10.0),
    ("features, closure", "ten_scopes", "one_scope", 10.0),
    ("features, layer", "ten_scopes", "one_scope", 10.0),
    ("features, middleware", "ten_scopes", "one_scope", 10.0),
];

/// `(group, subject, max instructions)` for subjects that have no peer.
const MAX_INSTRUCTIONS: [(&str, &str, f64); 6] = [
    ("transient::any", "by_type_10", 25_000.0),
    ("transient::any", "by_message_10", 25_000.0),
    ("features, attribute", "closed_breaker", 30.0),
    ("features, closure", "closed_breaker", 30.0),
    ("features, layer", "closed_breaker", 30.0),
    ("features, middleware", "closed_breaker", 30.0),
];

pub fn run_benchmark(temp_directory: &Path, thresholds: &mut Thresholds) {
    println!(
        "| overhead | first attempt: instructions | ns | allocations | per failure: instructions | ns | allocations | future size with a body of 8 B, 1 KiB |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    let (mut baseline_cost, mut overheads) = (Cost::default(), HashMap::new());
    for subject in &subjects::list_subjects() {
        let Subject { group, name, future_sizes, .. } = *subject;
        let success_cost = measure_call_cost(subject, 0, temp_directory);
        if name == "baseline" {
            baseline_cost = success_cost;
            continue;
        }
        let first_attempt = success_cost.compute_overhead(baseline_cost, 1);
        let per_failure = subject.has_failures.then(|| {
            measure_call_cost(subject, FAILURES_PER_CALL, temp_directory)
                .compute_overhead(success_cost, FAILURES_PER_CALL)
        });
        let size_column =
            future_sizes.map_or(String::new(), |[small, large]| format!("{small}, {large}"));
        println!(
            "| {group}: {name} | {} | {} | {size_column} |",
            first_attempt.format_columns(),
            per_failure.map_or("| |".to_owned(), Cost::format_columns)
        );
        let (per_failure, future_sizes) =
            (per_failure.unwrap_or_default(), future_sizes.unwrap_or_default());
        overheads.insert((group, name), Overhead { first_attempt, per_failure, future_sizes });
    }
    for (group, name, reference_name, [max_first_attempt, max_per_failure]) in
        MAX_INSTRUCTION_RATIOS
    {
        let [overhead, reference] = [name, reference_name].map(|name| overheads[&(group, name)]);
        thresholds.check_ratio(
            &format!("{group} {name} / {reference_name}, first attempt"),
            overhead.first_attempt.instructions,
            reference.first_attempt.instructions,
            max_first_attempt,
        );
        thresholds.check_ratio(
            &format!("{group} {name} / {reference_name}, per failure"),
            overhead.per_failure.instructions,
            reference.per_failure.instructions,
            max_per_failure,
        );
    }
    let get_instructions = |group, name| overheads[&(group, name)].first_attempt.instructions;
    for (group, name, reference_name, max_ratio) in MAX_FIRST_ATTEMPT_RATIOS {
        let [instructions, reference] =
            [name, reference_name].map(|name| get_instructions(group, name));
        thresholds.check_ratio(
            &format!("{group} {name} / {reference_name}"),
            instructions,
            reference,
            max_ratio,
        );
    }
    for (group, name, max) in MAX_INSTRUCTIONS {
        thresholds.check_value(
            &format!("{group} {name}, instructions"),
            get_instructions(group, name).round(),
            max,
        );
    }
    for group in ["blocking", "16 threads", "async"] {
        let [with_throttle, without_throttle] = ["attribute_with_throttle", "attribute"]
            .map(|name| overheads[&(group, name)].first_attempt);
        thresholds.check_value(
            &format!("{group}: instructions added by an idle throttle"),
            (with_throttle.instructions - without_throttle.instructions).round(),
            30.0,
        );
        thresholds.check_value(
            &format!("{group}: allocations in a first attempt"),
            with_throttle.allocations.abs().round(),
            0.0,
        );
    }
    // The closure API's future stores its policy, so with a 1 KiB body it is slightly larger than backon's.
    for (name, size_index) in [("attribute", 0), ("attribute", 1), ("closure", 0)] {
        let [size, backon_size] = [name, "backon"]
            .map(|name| overheads[&("async", name)].future_sizes[size_index] as f64);
        thresholds.check_value(
            &format!("{name} future size, compared with backon"),
            size,
            backon_size,
        );
    }
}
