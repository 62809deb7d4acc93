//! Measures the build time and binary size of each implementation in generated crates.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

// Only the generated crates use this dependency. Declaring it pins and fetches it for their offline builds.
use backon_macros as _;

use crate::Thresholds;

pub const MANIFEST_DIRECTORY: &str = env!("CARGO_MANIFEST_DIR");

struct BuildSubject {
    mode: &'static str,
    name: &'static str,
}

/// `baseline` must be first, because its cost is subtracted from the others.
const IMPLEMENTATIONS: [&str; 5] = ["baseline", "attribute", "closure", "backon", "backon_macros"];

/// Returns the `[dependencies]` entries, with default features. The closure API requires only the core package.
fn format_dependencies(name: &str) -> String {
    match name {
        "attribute" => format!("retry-with-backoff = {{ path = '{MANIFEST_DIRECTORY}/..' }}"),
        "closure" => format!(
            "retry-with-backoff = {{ package = 'retry-with-backoff-core', path = '{MANIFEST_DIRECTORY}/../retry-core' }}"
        ),
        "backon" => "backon = '1'".into(),
        "backon_macros" => "backon = '1'\nbackon-macros = '1'".into(),
        _ => String::new(),
    }
}

/// Generates `function_count` distinct functions, so that the linker cannot merge them.
fn generate_source(BuildSubject { mode, name }: &BuildSubject, function_count: usize) -> String {
    let mut source = format!(
        "#![allow(unused)]
        use std::{{hint::black_box, pin::Pin}};
        include!({:?});
        #[inline(never)] fn run_blocking_operation(n: u64) -> Result<u64, u32> {{ black_box(Ok(n)) }}
        async fn run_async_operation(n: u64) -> Result<u64, u32> {{ run_blocking_operation(n) }}
        fn retain_blocking(f: fn() -> Result<u64, u32>) {{ black_box(f); }}
        fn retain_async<F: Future<Output = Result<u64, u32>>>(f: fn() -> F) {{
            black_box(Box::pin(f()) as Pin<Box<dyn Future<Output = _>>>);
        }}\n",
        format!("{MANIFEST_DIRECTORY}/src/implementations.rs")
    );
    if name.starts_with("backon") {
        source.push_str("define_function!(create_backon_builder);\n");
    }
    for index in 0..function_count {
        writeln!(
            source,
            "define_function!({mode} {name}, f{index}, 1, run_{mode}_operation({index}));"
        )
        .unwrap();
        writeln!(source, "#[inline(never)] fn retain{index}() {{ retain_{mode}(f{index}) }}")
            .unwrap();
    }
    let calls: String = (0..function_count).map(|index| format!("retain{index}(); ")).collect();
    source + &format!("fn main() {{ {calls} }}")
}

struct Project<'a> {
    directory: PathBuf,
    subject: &'a BuildSubject,
}

impl<'a> Project<'a> {
    fn new(subject: &'a BuildSubject, temp_directory: &Path) -> Self {
        let directory = temp_directory.join("generated");
        if directory.exists() {
            fs::remove_dir_all(&directory).unwrap();
        }
        fs::create_dir_all(directory.join("src")).unwrap();
        let manifest = format!(
            "[package]\nname = 'generated'\nedition = '2024'\n[workspace]\n\
            [profile.release]\nstrip = true\n[dependencies]\n{}",
            format_dependencies(subject.name)
        );
        fs::write(directory.join("Cargo.toml"), manifest).unwrap();
        fs::copy(format!("{MANIFEST_DIRECTORY}/Cargo.lock"), directory.join("Cargo.lock")).unwrap();
        Self { directory, subject }
    }

    /// Returns the build time in seconds and the number of compiled crates.
    fn run_build(&self, function_count: usize, profile: &str) -> (f64, usize) {
        fs::write(
            self.directory.join("src/main.rs"),
            generate_source(self.subject, function_count),
        )
        .unwrap();
        let start = Instant::now();
        let output = Command::new(env!("CARGO"))
            .args([
                "build",
                "--offline",
                "--color=never",
                "--target-dir=target",
                "--profile",
                profile,
            ])
            .env("CARGO_INCREMENTAL", "0")
            .current_dir(&self.directory)
            .output()
            .unwrap();
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{log}");
        (start.elapsed().as_secs_f64(), log.matches("Compiling").count())
    }

    /// Returns the debug build time in milliseconds and the release binary size in bytes.
    fn measure_cost(&self, function_count: usize) -> [f64; 2] {
        let seconds =
            (0..3).map(|_| self.run_build(function_count, "dev").0).fold(f64::MAX, f64::min);
        [seconds * 1000.0, self.measure_size(function_count)]
    }

    fn measure_size(&self, function_count: usize) -> f64 {
        self.run_build(function_count, "release");
        let binary = format!("target/release/generated{}", env::consts::EXE_SUFFIX);
        fs::metadata(self.directory.join(binary)).unwrap().len() as f64
    }
}

/// Checks the bytes that each of 100 functions adds. Unlike build times, they are deterministic.
pub fn check_sizes(temp_directory: &Path, thresholds: &mut Thresholds) {
    let [baseline, attribute, backon] = ["baseline", "attribute", "backon"].map(|name| {
        ["blocking", "async"].map(|mode| {
            let subject = BuildSubject { mode, name };
            let project = Project::new(&subject, temp_directory);
            (project.measure_size(100) - project.measure_size(1)) / 99.0
        })
    });
    let compute_added = |bytes: [f64; 2], index: usize| (bytes[index] - baseline[index]).round();
    thresholds.check_value("bytes per blocking function", compute_added(attribute, 0), 750.0);
    thresholds.check_value(
        "bytes per async function, compared with backon",
        compute_added(attribute, 1),
        compute_added(backon, 1),
    );
}

pub fn run_benchmark(temp_directory: &Path, thresholds: &mut Thresholds) {
    println!(
        "| build overhead | crates | cold build, s | ms per function, at 100 | at 1,000 | bytes per function, at 100 | at 1,000 |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let mut baseline_costs = [[0.0; 2]; 2];
    let mut millis_per_function = HashMap::new();
    for (mode, name) in
        ["blocking", "async"].into_iter().flat_map(|mode| IMPLEMENTATIONS.map(|name| (mode, name)))
    {
        let subject = BuildSubject { mode, name };
        let project = Project::new(&subject, temp_directory);
        let (cold_build_seconds, compiled_count) = project.run_build(1, "dev");
        let fixed_cost = project.measure_cost(1);
        // Exclude the first function, whose cost includes the code that all functions share.
        let per_function = [100, 1000].map(|function_count| {
            let total_cost = project.measure_cost(function_count);
            [0, 1].map(|column| {
                (total_cost[column] - fixed_cost[column]) / (function_count - 1) as f64
            })
        });
        if name == "baseline" {
            baseline_costs = per_function;
            continue;
        }
        let [[millis_100, bytes_100], [millis_1000, bytes_1000]] = [0, 1].map(|row| {
            [0, 1].map(|column| per_function[row][column] - baseline_costs[row][column])
        });
        let crate_count = compiled_count - 1;
        println!(
            "| {mode} {name} | {crate_count} | {cold_build_seconds:.1} | {millis_100:.1} | {millis_1000:.1} | {bytes_100:.0} | {bytes_1000:.0} |"
        );

        millis_per_function.insert((mode, name), millis_1000);
        if name == "attribute" {
            thresholds.check_value(&format!("{mode} crates"), crate_count as f64, 13.0);
            thresholds.check_ratio(
                &format!("{mode} build time per function, at 1,000 / at 100"),
                millis_1000,
                millis_100,
                1.5,
            );
        }
    }
    for mode in ["blocking", "async"] {
        let [attribute_millis, backon_millis] =
            ["attribute", "backon_macros"].map(|name| millis_per_function[&(mode, name)]);
        thresholds.check_ratio(
            &format!("{mode} build time per function, attribute / backon_macros"),
            attribute_millis,
            backon_millis,
            1.5,
        );
    }
}
