//! Compares jitter strategies under contention. Prints a table and writes two charts to the directory given as the
//! first argument, which defaults to `target`.
//!
//! The clients start simultaneously, and each updates the same row once with optimistic concurrency control: it
//! reads, writes, and backs off and restarts on a conflict. Each of an attempt's four network hops takes
//! |Normal(10, 2)| ms. The server's processing time is zero, so "no backoff" finishes first. The base delay is 5 ms and
//! `max_delay` is 2 s; exponential delays start at twice the base. Only writes count as calls. Each cell is the mean
//! of 100 seeded trials in simulated time.

mod charts;
mod simulation;

use std::path::PathBuf;

use simulation::STRATEGIES;

const CLIENT_COUNTS: [usize; 8] = [10, 25, 50, 75, 100, 130, 160, 190];
const TABLE_CLIENT_COUNTS: [usize; 4] = [10, 50, 100, 190];

fn main() -> anyhow::Result<()> {
    let output_directory = PathBuf::from(std::env::args_os().nth(1).unwrap_or("target".into()));
    std::fs::create_dir_all(&output_directory)?;

    let header = TABLE_CLIENT_COUNTS.map(|count| format!("{count} clients")).join(" | ");
    println!("| calls / ms | {header} |\n|---|--:|--:|--:|--:|");
    let curves = STRATEGIES.map(|strategy| {
        let curve = CLIENT_COUNTS.map(|count| (count, strategy.compute_mean_cost(count)));
        let points = curve.iter().filter(|(count, _)| TABLE_CLIENT_COUNTS.contains(count));
        let cells: Vec<_> = points
            .map(|(_, cost)| format!("{:.0} / {:.0}", cost.write_count, cost.completion_millis))
            .collect();
        println!("| {} | {} |", strategy.name, cells.join(" | "));
        curve.to_vec()
    });

    charts::draw_contention_chart(&output_directory.join("contention.svg"), &curves)?;
    charts::draw_delay_chart(&output_directory.join("waits.svg"))?;
    println!("\nWrote contention.svg and waits.svg to {}", output_directory.display());
    Ok(())
}
