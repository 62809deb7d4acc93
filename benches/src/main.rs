//! Benchmarks this library against other retry libraries, and fails if a measurement exceeds its threshold.
//! The arguments select the benchmarks to run. By default, all of them run.

#[macro_use]
mod implementations;
mod builds;
mod calls;
mod firmware;
mod jobs;
#[cfg(feature = "load")]
mod load;
mod memory;
mod scale;
mod subjects;

use std::process::ExitCode;

type Benchmark = fn(&std::path::Path, &mut Thresholds);

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("calls", calls::run_benchmark),
    ("scale", scale::run_benchmark),
    ("jobs", jobs::run_benchmark),
    ("firmware", firmware::run_benchmark),
    ("sizes", builds::check_sizes),
    ("builds", builds::run_benchmark),
    #[cfg(feature = "load")]
    ("load", load::run_benchmark),
];

/// Collects the results of comparing measurements with their thresholds.
#[derive(Default)]
struct Thresholds {
    report_lines: Vec<String>,
    has_failure: bool,
}

impl Thresholds {
    fn check_value(&mut self, label: &str, value: f64, max: f64) {
        let has_passed = value <= max;
        let status = if has_passed { "passed" } else { "FAILED" };
        self.report_lines.push(format!("{status}: {label}: {value}, max {max}"));
        self.has_failure |= !has_passed;
    }

    /// Checks `value / reference`, rounded to two decimal places.
    fn check_ratio(&mut self, label: &str, value: f64, reference: f64, max_ratio: f64) {
        self.check_value(label, (value / reference * 100.0).round() / 100.0, max_ratio);
    }
}

fn main() -> ExitCode {
    // Otherwise each `anyhow` error, such as a rejection by the middleware, could capture a backtrace.
    // SAFETY: no other thread is running yet.
    unsafe { std::env::set_var("RUST_LIB_BACKTRACE", "0") };
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    // The `calls` benchmark re-executes this program under Callgrind with these arguments.
    if let [command, group, name, call_count, failure_count] = &arguments[..]
        && command == "run"
    {
        let is_selected =
            |subject: &subjects::Subject| subject.group == group && subject.name == name;
        let subject = subjects::list_subjects().into_iter().find(is_selected).unwrap();
        (subject.run_calls)(call_count.parse().unwrap(), failure_count.parse().unwrap());
        return ExitCode::SUCCESS;
    }
    let is_selected =
        |name: &str| arguments.is_empty() || arguments.iter().any(|argument| argument == name);
    let selected: Vec<_> = BENCHMARKS.iter().filter(|(name, _)| is_selected(name)).collect();
    if selected.len() < arguments.len() {
        eprintln!(
            "usage: benches [calls] [scale] [jobs] [firmware] [sizes] [builds] [load]; `load` requires `--features load`"
        );
        return ExitCode::FAILURE;
    }
    let temp_directory = std::env::current_exe().unwrap().with_file_name("tmp");
    std::fs::create_dir_all(&temp_directory).unwrap();
    let mut thresholds = Thresholds::default();
    for (_, run_benchmark) in selected {
        run_benchmark(&temp_directory, &mut thresholds);
        println!();
    }
    println!("{}", thresholds.report_lines.join("\n"));
    ExitCode::from(u8::from(thresholds.has_failure))
}
