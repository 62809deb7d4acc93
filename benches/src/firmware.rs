//! Measures the code size that one retried function adds to a `no_std` program.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::Thresholds;
use crate::builds::MANIFEST_DIRECTORY;

const PRELUDE: &str = "#![no_std]
    #![allow(unused)]
    use core::time::Duration;
    unsafe extern \"C\" { safe fn read_sensor() -> i32; safe fn delay_us(micros: u32); }
    #[panic_handler] fn handle_panic(_: &core::panic::PanicInfo) -> ! { loop {} }
    fn try_read() -> Result<i32, ()> { Some(read_sensor()).filter(|value| *value >= 0).ok_or(()) }
    fn sleep(delay: Duration) { delay_us(delay.as_micros() as u32) }
    #[unsafe(no_mangle)] pub extern \"C\" fn run() -> i32 { read().unwrap_or(-1) }";

const PROGRAMS: [(&str, &str); 3] = [
    ("baseline", "fn read() -> Result<i32, ()> { try_read() }"),
    (
        "attribute",
        "#[retry_with_backoff::retry_with_backoff(retries = 6, backoff = \"10ms\", sleep = sleep)]
        fn read() -> Result<i32, ()> { try_read() }",
    ),
    (
        "backon",
        "fn read() -> Result<i32, ()> {
            let backoff = backon::ExponentialBuilder::new().with_max_times(6).with_min_delay(Duration::from_millis(10));
            backon::BlockingRetryable::retry(try_read, backoff.with_jitter()).sleep(sleep).call()
        }",
    ),
];

/// Returns the total size in bytes of the code and data sections, as reported by `size`.
fn measure_code_size(directory: &Path, program: &str) -> f64 {
    fs::write(directory.join("src/lib.rs"), format!("{PRELUDE}\n{program}")).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo
        .args(["build", "--release", "--offline", "--target-dir=target"])
        .current_dir(directory)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let library =
        format!("target/release/{}firmware{}", env::consts::DLL_PREFIX, env::consts::DLL_SUFFIX);
    let sections = Command::new("size")
        .arg("-A")
        .arg(directory.join(library))
        .output()
        .expect("failed to run `size`: install binutils");
    let parse_section_size = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [".text" | ".rodata" | ".data.rel.ro" | ".data", size, _] => size.parse::<f64>().ok(),
        _ => None,
    };
    String::from_utf8_lossy(&sections.stdout).lines().filter_map(parse_section_size).sum()
}

pub fn run_benchmark(temp_directory: &Path, thresholds: &mut Thresholds) {
    let directory = temp_directory.join("firmware");
    fs::create_dir_all(directory.join("src")).unwrap();
    let manifest = format!(
        "[package]\nname = 'firmware'\nedition = '2024'\n[lib]\ncrate-type = ['cdylib']\n[workspace]\n\
        [profile.release]\nopt-level = 'z'\nlto = true\npanic = 'abort'\ncodegen-units = 1\n[dependencies]\n\
        backon = {{ version = '1', default-features = false }}\n\
        retry-with-backoff = {{ path = '{MANIFEST_DIRECTORY}/..', default-features = false }}"
    );
    fs::write(directory.join("Cargo.toml"), manifest).unwrap();
    fs::copy(format!("{MANIFEST_DIRECTORY}/Cargo.lock"), directory.join("Cargo.lock")).unwrap();
    let [baseline, attribute, backon] =
        PROGRAMS.map(|(_, program)| measure_code_size(&directory, program));
    println!("| one function without `std` | bytes added |\n|---|--:|");
    println!("| attribute | {} |\n| backon | {} |", attribute - baseline, backon - baseline);
    thresholds.check_ratio(
        "`no_std` code size, attribute / backon",
        attribute - baseline,
        backon - baseline,
        5.0,
    );
}
