//! Load test against a rate-limited server on loopback. Every strategy uses the AWS SDK's client, with up to six
//! attempts per call. Regenerates `docs/throttle.svg`.

use std::cell::Cell;
use std::convert::Infallible;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use aws_sdk_sqs::Client;
use aws_sdk_sqs::config::retry::{ClientRateLimiter, RetryConfig, RetryPartition, TokenBucket};
use aws_sdk_sqs::config::{BehaviorVersion, Credentials, Region};
use aws_sdk_sqs::error::ProvideErrorMetadata;
use backon::{ExponentialBuilder, Retryable};
use futures::future::join_all;
use hyper::{server::conn::http1, service::service_fn};
use plotters::prelude::*;
use retry_with_backoff::{Decision, Policy, Retry, Throttle, transient};

use crate::Thresholds;
use crate::builds::MANIFEST_DIRECTORY;

const WORKER_COUNT: usize = 200;
const MAX_ATTEMPTS: u32 = 6;
const LATENCY: Duration = Duration::from_millis(30);
/// Without a rate limit, responses must be slow enough that the benchmark is not CPU-bound.
const LATENCY_WITHOUT_LIMIT: Duration = Duration::from_millis(500);
/// A run that exceeds this duration is reported as unfinished.
const RUN_TIMEOUT: Duration = Duration::from_secs(280);

#[derive(Clone, Copy)]
enum Limit {
    /// Maps the elapsed seconds to requests per second. The capacity is one second of the initial rate.
    TokenBucket(fn(f64) -> f64),
    /// The number of requests per window, and the window length in seconds.
    FixedWindow(f64, f64),
    /// No rate limit, but this fraction of requests is throttled at random.
    SpuriousErrors(f64),
    /// No rate limit, but every nth call is throttled on all attempts.
    PermanentErrors(u32),
}

impl Limit {
    fn is_rate_limit(self) -> bool {
        matches!(self, Self::TokenBucket(_) | Self::FixedWindow(..))
    }

    /// Returns three times the expected number of calls in which every attempt gets a spurious error, rounded down.
    fn compute_max_failed_calls(self, call_count: u32) -> f64 {
        let Self::SpuriousErrors(error_ratio) = self else { return 0.0 };
        (3.0 * f64::from(call_count) * error_ratio.powi(MAX_ATTEMPTS as i32)).floor()
    }
}

/// The header that marks a request as permanently throttled.
const PERMANENT_ERROR_HEADER: &str = "x-permanently-throttled";

const SCENARIOS: [(&str, Limit, u32); 6] = [
    ("a bucket of 50 per second", Limit::TokenBucket(|_| 50.0), 3_000),
    ("a window of 500 in 10 s", Limit::FixedWindow(500.0, 10.0), 3_250),
    (
        "25 per second, then 200 from 30 s",
        Limit::TokenBucket(|now| if now < 30.0 { 25.0 } else { 200.0 }),
        6_750,
    ),
    ("3% spurious errors", Limit::SpuriousErrors(0.03), 20_000),
    ("25% spurious errors", Limit::SpuriousErrors(0.25), 10_000),
    ("1% permanently throttled requests", Limit::PermanentErrors(100), 20_000),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Strategy {
    Throttle,
    BackoffOnly,
    Backon,
    AwsAdaptive,
}

const STRATEGIES: [(Strategy, &str, RGBColor); 4] = [
    (Strategy::Throttle, "with a throttle", RGBColor(0, 114, 178)),
    (Strategy::BackoffOnly, "backoff alone", RGBColor(213, 94, 0)),
    (Strategy::Backon, "backon", RGBColor(204, 121, 167)),
    (Strategy::AwsAdaptive, "AWS SDK, adaptive", RGBColor(0, 158, 115)),
];

#[derive(Default)]
struct ServerState {
    used_tokens: f64,
    /// The arrival time of each request, in seconds.
    request_times: Vec<f64>,
    throttling_errors: u32,
}

impl ServerState {
    fn try_accept(&mut self, limit: Limit, is_permanently_throttled: bool, now: f64) -> bool {
        let previous_time = self.request_times.last().copied().unwrap_or(0.0);
        let (refilled_tokens, capacity) = match limit {
            Limit::TokenBucket(rate) => ((now - previous_time) * rate(now), rate(0.0)),
            Limit::FixedWindow(quota, seconds) => {
                (quota * ((now / seconds).floor() - (previous_time / seconds).floor()), quota)
            }
            Limit::SpuriousErrors(error_ratio) if rand::random_bool(error_ratio) => (0.0, 0.0),
            Limit::PermanentErrors(_) if is_permanently_throttled => (0.0, 0.0),
            Limit::SpuriousErrors(_) | Limit::PermanentErrors(_) => (0.0, f64::MAX),
        };
        self.used_tokens = (self.used_tokens - refilled_tokens).max(0.0);
        let is_accepted = self.used_tokens + 1.0 <= capacity;
        self.request_times.push(now);
        if is_accepted {
            self.used_tokens += 1.0;
        } else {
            self.throttling_errors += 1;
        }
        is_accepted
    }
}

/// Serves responses in the format of SQS.
async fn serve_requests(
    listener: tokio::net::TcpListener,
    limit: Limit,
    start: Instant,
    state: Arc<Mutex<ServerState>>,
) {
    while let Ok((socket, _)) = listener.accept().await {
        let state = Arc::clone(&state);
        let service = service_fn(move |request: http::Request<_>| {
            let is_permanently_throttled = request.headers().contains_key(PERMANENT_ERROR_HEADER);
            let mut state = state.lock().unwrap();
            let now = start.elapsed().as_secs_f64();
            let (status, body) = if state.try_accept(limit, is_permanently_throttled, now) {
                (200, r#"{"QueueUrl":"jobs"}"#)
            } else {
                (400, r#"{"__type":"ThrottlingException"}"#)
            };
            let latency = if limit.is_rate_limit() { LATENCY } else { LATENCY_WITHOUT_LIMIT };
            async move {
                tokio::time::sleep(latency).await;
                Ok::<_, Infallible>(
                    http::Response::builder().status(status).body(body.to_owned()).unwrap(),
                )
            }
        });
        tokio::spawn(
            http1::Builder::new().serve_connection(hyper_util::rt::TokioIo::new(socket), service),
        );
    }
}

/// Creates a client with static credentials and a static region, so that it connects only to `url`.
fn create_client(url: String, strategy: Strategy) -> Client {
    let retry_config = match strategy {
        Strategy::AwsAdaptive => RetryConfig::adaptive().with_max_attempts(MAX_ATTEMPTS),
        _ => RetryConfig::disabled(),
    };
    // A new partition discards the previous scenario's rate limiter state. The retry quota is unlimited, because the
    // default would allow the SDK fewer attempts than the other strategies.
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    let partition = RetryPartition::custom("job")
        .client_rate_limiter(ClientRateLimiter::new(now))
        .token_bucket(TokenBucket::unlimited());
    let config = aws_sdk_sqs::Config::builder()
        .behavior_version(BehaviorVersion::latest())
        .http_client(aws_smithy_http_client::Builder::new().build_http())
        .credentials_provider(Credentials::new("id", "secret", None, None, "benchmark"))
        .region(Region::new("us-east-1"))
        .retry_config(retry_config)
        .retry_partition(partition.build())
        .endpoint_url(url);
    Client::from_conf(config.build())
}

async fn try_call(
    strategy: Strategy,
    client: &Client,
    throttle: &Throttle,
    is_permanently_throttled: bool,
) -> bool {
    let add_header = move |request: &mut aws_sdk_sqs::config::http::HttpRequest| {
        if is_permanently_throttled {
            request.headers_mut().insert(PERMANENT_ERROR_HEADER, "true");
        }
    };
    let send_request =
        || client.get_queue_url().queue_name("jobs").customize().mutate_request(add_header).send();
    let is_throttling = |error: &aws_sdk_sqs::error::SdkError<_>| {
        transient::aws_error_code(error.code().unwrap_or_default())
    };
    let retry = Retry::new(Policy::new().retries(MAX_ATTEMPTS - 1))
        .when(|error| if is_throttling(error) { Decision::Throttled } else { Decision::Retry });
    let backon = ExponentialBuilder::new().with_max_times(MAX_ATTEMPTS as usize - 1).with_jitter();
    match strategy {
        Strategy::Throttle => retry
            .throttle(throttle)
            .wrap_error(aws_sdk_sqs::error::SdkError::construction_failure)
            .run_async(send_request)
            .await
            .is_ok(),
        Strategy::BackoffOnly => retry.run_async(send_request).await.is_ok(),
        Strategy::Backon => send_request.retry(backon).await.is_ok(),
        Strategy::AwsAdaptive => send_request().await.is_ok(),
    }
}

struct Metrics {
    failed_calls: u32,
    /// The time of the last success.
    completion_seconds: f64,
    /// Whether all calls other than permanently throttled requests ended before `RUN_TIMEOUT`.
    is_finished: bool,
    state: ServerState,
}

impl Metrics {
    fn format_cell(&self) -> String {
        if self.is_finished {
            format!(
                "{} / {} / {:.1}",
                self.failed_calls, self.state.throttling_errors, self.completion_seconds
            )
        } else {
            format!("unfinished at {} s", RUN_TIMEOUT.as_secs())
        }
    }
}

async fn run_scenario(strategy: Strategy, limit: Limit, call_count: u32) -> Metrics {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = create_client(format!("http://{}", listener.local_addr().unwrap()), strategy);
    let (start, state, throttle) = (Instant::now(), Arc::default(), Throttle::new());
    let server = tokio::spawn(serve_requests(listener, limit, start, Arc::clone(&state)));
    let (next_index, failed_calls, completion_seconds) =
        (Cell::new(0), Cell::new(0), Cell::new(0.0));
    let is_permanently_throttled = |index: u32| matches!(limit, Limit::PermanentErrors(period) if index % period == period / 2);
    let pending_calls =
        Cell::new((0..call_count).filter(|index| !is_permanently_throttled(*index)).count());
    let run_worker = async || {
        while next_index.get() < call_count {
            let is_permanently_throttled = is_permanently_throttled(next_index.get());
            next_index.update(|index| index + 1);
            if try_call(strategy, &client, &throttle, is_permanently_throttled).await {
                completion_seconds.set(start.elapsed().as_secs_f64());
            } else if !is_permanently_throttled {
                failed_calls.update(|count| count + 1);
            }
            if !is_permanently_throttled {
                pending_calls.update(|count| count - 1);
            }
        }
    };
    let workers = join_all((0..WORKER_COUNT).map(|_| run_worker()));
    let _ = tokio::time::timeout(RUN_TIMEOUT, workers).await;
    let is_finished = pending_calls.get() == 0;
    server.abort();
    let state = std::mem::take(&mut *state.lock().unwrap());
    Metrics {
        failed_calls: failed_calls.get(),
        completion_seconds: completion_seconds.get(),
        is_finished,
        state,
    }
}

pub fn run_benchmark(_: &Path, thresholds: &mut Thresholds) {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let chart_path = format!("{MANIFEST_DIRECTORY}/../docs/throttle.svg");
    let canvas = SVGBackend::new(&chart_path, (800, 720)).into_drawing_area();
    canvas.fill(&WHITE).unwrap();
    println!(
        "| failed calls / throttling errors / seconds | {} |",
        STRATEGIES.map(|(_, name, _)| name).join(" | ")
    );
    println!("|---|--:|--:|--:|--:|");
    let mut panels = canvas.split_evenly((3, 1)).into_iter();
    for (name, limit, call_count) in SCENARIOS {
        let results = runtime.block_on(join_all(
            STRATEGIES.map(|(strategy, ..)| run_scenario(strategy, limit, call_count)),
        ));
        let cells: Vec<_> = results.iter().map(Metrics::format_cell).collect();
        println!("| {call_count} calls, {name} | {} |", cells.join(" | "));
        let (with_throttle, aws_adaptive) = (&results[0], &results[3]);
        thresholds.check_value(
            &format!("{name}: failed calls with a throttle"),
            with_throttle.failed_calls.into(),
            limit.compute_max_failed_calls(call_count),
        );
        thresholds.check_ratio(
            &format!("{name}: completion time, throttle / AWS SDK"),
            with_throttle.completion_seconds,
            aws_adaptive.completion_seconds,
            if limit.is_rate_limit() { 1.0 } else { 0.5 },
        );
        if let Some(panel) = panels.next() {
            draw_chart(&panel, name, &results);
        }
    }
    canvas.present().unwrap();
}

fn draw_chart(
    panel: &DrawingArea<SVGBackend<'_>, plotters::coord::Shift>,
    title: &str,
    results: &[Metrics],
) {
    let count_requests_per_second = |metrics: &Metrics| {
        let count_requests = |second: u32| {
            metrics.state.request_times.iter().filter(|time| **time as u32 == second).count()
        };
        (0..=metrics.completion_seconds as u32)
            .map(|second| (second, count_requests(second)))
            .collect::<Vec<_>>()
    };
    let series: Vec<_> = results.iter().map(count_requests_per_second).collect();
    let (max_seconds, max_rate) =
        series.iter().flatten().fold((0, 0), |(x, y), point| (point.0.max(x), point.1.max(y)));
    let mut chart = ChartBuilder::on(panel);
    chart.caption(title, ("sans-serif", 18)).margin(8).x_label_area_size(36).y_label_area_size(52);
    let mut chart = chart.build_cartesian_2d(0..max_seconds, 0..max_rate).unwrap();
    chart
        .configure_mesh()
        .disable_mesh()
        .x_desc("seconds")
        .y_desc("requests per second")
        .y_labels(5)
        .draw()
        .unwrap();
    for (points, (_, name, color)) in series.into_iter().zip(STRATEGIES).rev() {
        let line = chart.draw_series(LineSeries::new(points, color.stroke_width(2))).unwrap();
        line.label(name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 16, y)], color.stroke_width(2)));
    }
    chart.configure_series_labels().position(SeriesLabelPosition::UpperRight).draw().unwrap();
}
