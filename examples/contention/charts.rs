//! Draws the contention chart and the delay chart.

use std::path::Path;

use plotters::coord::Shift;
use plotters::prelude::*;
use retry_with_backoff::{Jitter, Policy};

use crate::simulation::{Cost, STRATEGIES};

/// The colorblind-safe Okabe–Ito palette, in the order of `STRATEGIES`.
const COLORS: [RGBColor; 6] = [
    RGBColor(0, 0, 0),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(0, 114, 178),
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
];
const TITLE_FONT: (&str, u32) = ("sans-serif", 20);
const LABEL_FONT: (&str, u32) = ("sans-serif", 16);

type Panel<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// The `(client_count, cost)` points of each strategy.
pub type Curves = [Vec<(usize, Cost)>];

pub fn draw_contention_chart(path: &Path, curves: &Curves) -> anyhow::Result<()> {
    let canvas = SVGBackend::new(path, (960, 400)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let (left, right) = canvas.split_horizontally(480);
    draw_line_chart(&left, "Calls", curves, |cost| cost.write_count)?;
    draw_line_chart(&right, "Completion time in seconds", curves, |cost| {
        cost.completion_millis / 1000.0
    })?;
    Ok(canvas.present()?)
}

fn draw_line_chart(
    panel: &Panel,
    title: &str,
    curves: &Curves,
    metric: fn(Cost) -> f64,
) -> anyhow::Result<()> {
    let max_value = curves.iter().flatten().map(|(_, cost)| metric(*cost)).fold(0.0, f64::max);
    let mut chart = create_chart_builder(panel, title)
        .build_cartesian_2d(0..200_usize, 0.0..max_value * 1.05)?;
    let format_integer = |value: &f64| format!("{value:.0}");
    chart
        .configure_mesh()
        .x_desc("clients")
        .x_labels(5)
        .y_label_formatter(&format_integer)
        .label_style(LABEL_FONT)
        .light_line_style(TRANSPARENT)
        .draw()?;
    for ((strategy, curve), color) in STRATEGIES.iter().zip(curves).zip(COLORS) {
        // The other series overlap `equal`, so its stroke is wider.
        let style = color.stroke_width(if strategy.name == "equal" { 6 } else { 2 });
        let points = curve.iter().map(|(client_count, cost)| (*client_count, metric(*cost)));
        chart
            .draw_series(LineSeries::new(points, style))?
            .label(strategy.name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    let mut legend = chart.configure_series_labels();
    Ok(legend
        .position(SeriesLabelPosition::UpperLeft)
        .label_font(LABEL_FONT)
        .background_style(WHITE)
        .draw()?)
}

/// Plots the first eight delays of the default policy for 40 calls with each jitter.
pub fn draw_delay_chart(path: &Path) -> anyhow::Result<()> {
    const CALL_COUNT: u32 = 40;
    let jitters = [Jitter::Additive, Jitter::Full, Jitter::Equal, Jitter::Decorrelated];
    let canvas = SVGBackend::new(path, (960, 320)).into_drawing_area();
    canvas.fill(&WHITE)?;
    for (panel, jitter) in canvas.split_evenly((1, 4)).iter().zip(jitters) {
        let name = format!("{jitter:?}").to_lowercase();
        let index = STRATEGIES.iter().position(|strategy| strategy.name == name);
        let color =
            COLORS[index.expect("`STRATEGIES` should contain every jitter")].mix(0.6).filled();
        let mut chart =
            create_chart_builder(panel, &name).build_cartesian_2d(0.5..8.5, 0.0..66.0)?;
        let format_integer = |value: &f64| format!("{value:.0}");
        let mut mesh = chart.configure_mesh();
        mesh.x_desc("retry")
            .y_desc("delay in seconds")
            .x_label_formatter(&format_integer)
            .y_label_formatter(&format_integer);
        mesh.label_style(LABEL_FONT).light_line_style(TRANSPARENT).disable_x_mesh().draw()?;
        for call_index in 0..CALL_COUNT {
            let x_offset = 0.6 * (f64::from(call_index) / f64::from(CALL_COUNT) - 0.5);
            let delays = Policy::new().retries(8).jitter(jitter).delays().seed(call_index.into());
            let points = (1..).zip(delays).map(|(retry_number, delay)| {
                (f64::from(retry_number) + x_offset, delay.as_secs_f64())
            });
            chart.draw_series(points.map(|point| Circle::new(point, 2, color)))?;
        }
    }
    Ok(canvas.present()?)
}

fn create_chart_builder<'a, 'b>(
    panel: &'a Panel<'b>,
    title: &str,
) -> ChartBuilder<'a, 'static, SVGBackend<'b>> {
    let mut builder = ChartBuilder::on(panel);
    builder.caption(title, TITLE_FONT).margin(12).x_label_area_size(42).y_label_area_size(50);
    builder
}
