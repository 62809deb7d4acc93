//! The output of the `tracing` and `metrics` features, which must not contain secrets.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use metrics::{
    Counter, CounterFn, Gauge, Histogram, HistogramFn, Key, KeyName, Metadata, Recorder,
    SharedString, Unit,
};
use retry_with_backoff::retry_with_backoff;

use crate::support::*;

#[retry_with_backoff(retries = 1, backoff = 2, jitter = none, when = |_| is_transient)]
fn login(token: &str, is_transient: bool) -> Result<(), String> {
    Err(format!("bad token {token}"))
}

fn fail_transient_then_permanent() {
    assert_eq!(count_retries(|| login("s3cret", true).and(login("s3cret", false))).1, 1);
}

#[test]
fn log_records_retries_and_give_ups_without_secrets() {
    let log = capture_logs(fail_transient_then_permanent);
    assert_eq!(
        log.lines().map(str::trim).collect::<Vec<_>>(),
        [
            r#"INFO retry_with_backoff: retrying function="login" attempt=1 wait=2s"#,
            r#"WARN retry_with_backoff: giving up function="login" attempt=2 reason=retries_exhausted"#,
            r#"DEBUG retry_with_backoff: giving up function="login" attempt=1 reason=not_retryable"#,
        ]
    );
}

#[derive(Default)]
struct MockRecorder {
    samples: Arc<Mutex<Vec<String>>>,
    descriptions: Mutex<BTreeSet<String>>,
}

struct Series {
    key: Key,
    samples: Arc<Mutex<Vec<String>>>,
}

impl HistogramFn for Series {
    fn record(&self, value: f64) {
        let labels: Vec<_> =
            self.key.labels().map(|label| format!("{}={}", label.key(), label.value())).collect();
        self.samples.lock().unwrap().push(format!(
            "{} {} {value}",
            self.key.name(),
            labels.join(" ")
        ));
    }
}

impl CounterFn for Series {
    fn increment(&self, value: u64) {
        self.record(value as f64);
    }
    fn absolute(&self, _: u64) {}
}

impl Recorder for MockRecorder {
    fn describe_counter(&self, name: KeyName, unit: Option<Unit>, description: SharedString) {
        assert!(!description.is_empty());
        self.descriptions.lock().unwrap().insert(format!("{} {:?}", name.as_str(), unit.unwrap()));
    }
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, name: KeyName, unit: Option<Unit>, description: SharedString) {
        self.describe_counter(name, unit, description);
    }
    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::noop()
    }
    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(Arc::new(Series { key: key.clone(), samples: Arc::clone(&self.samples) }))
    }
    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::from_arc(Arc::new(Series {
            key: key.clone(),
            samples: Arc::clone(&self.samples),
        }))
    }
}

#[test]
fn metrics_record_retries_and_give_ups_without_secrets() {
    let recorder = MockRecorder::default();
    metrics::with_local_recorder(&recorder, fail_transient_then_permanent);
    let expected_descriptions = [
        "give_up_attempts Count",
        "give_ups_total Count",
        "retries_total Count",
        "wait_seconds Seconds",
    ];
    assert_eq!(
        *recorder.descriptions.lock().unwrap(),
        expected_descriptions.map(|suffix| format!("retry_with_backoff_{suffix}")).into()
    );
    assert_eq!(
        *recorder.samples.lock().unwrap(),
        [
            "retry_with_backoff_retries_total function=login 1",
            "retry_with_backoff_wait_seconds function=login 2",
            "retry_with_backoff_give_ups_total function=login reason=retries_exhausted 1",
            "retry_with_backoff_give_up_attempts function=login reason=retries_exhausted 2",
            "retry_with_backoff_give_ups_total function=login reason=not_retryable 1",
            "retry_with_backoff_give_up_attempts function=login reason=not_retryable 1",
        ]
    );
}

#[test]
fn backoff_logs_its_name() {
    let mut backoff = NO_JITTER.retries(1).start().name("publish");
    let log = capture_logs(|| while backoff.next_wait(true).is_ok() {});
    assert_eq!(log.matches(r#"function="publish""#).count(), 2, "{log}");
}

#[test]
fn cancellation_logs_at_debug_level() {
    let call =
        retry_with_backoff::Retry::new(NO_JITTER).cancel(async {}).run_async(async || None::<()>);
    let log = capture_logs(|| _ = block_on(call));
    assert!(log.starts_with("DEBUG") && log.ends_with("reason=cancelled\n"), "{log}");
}

#[test]
fn rate_decrease_and_queue_time_are_reported() {
    use retry_with_backoff::{Decision, Retry, Throttle};
    let (throttle, recorder) = (Throttle::new(), MockRecorder::default());
    let retry = Retry::new(NO_JITTER.retries(0))
        .name("put")
        .when(|()| Decision::Throttled)
        .throttle(&throttle);
    let log = metrics::with_local_recorder(&recorder, || {
        capture_logs(|| {
            while throttle.rate().is_none() {
                retry.run(|| None::<()>);
            }
        })
    });
    assert!(log.contains(r#"INFO retry_with_backoff: slowing down function="put" rate="#), "{log}");
    assert!(
        log.contains(r#"DEBUG retry_with_backoff: left the queue function="put" wait="#),
        "{log}"
    );
    for (name, expected_count) in [("throttle_rate", 1), ("queue_seconds", 3)] {
        let prefix = format!("retry_with_backoff_{name} function=put ");
        let samples = recorder.samples.lock().unwrap();
        assert_eq!(
            samples.iter().filter(|sample| sample.starts_with(&prefix)).count(),
            expected_count
        );
    }
}

#[cfg(feature = "tokio")]
#[test]
fn circuit_transitions_and_rejections_are_reported() {
    use retry_with_backoff::CircuitBreaker;

    #[retry_with_backoff(retries = 0, circuit_breaker = breaker)]
    fn load(breaker: &CircuitBreaker, outcome: Option<()>) -> Option<()> {
        outcome
    }
    #[tokio::main(flavor = "current_thread", start_paused = true)]
    async fn run_outage() {
        let breaker = CircuitBreaker::new(1, secs(10));
        // A failure that a success resets, two that open the breaker, a rejection, and two probes.
        let calls = [
            (0, None),
            (0, Some(())),
            (0, None),
            (10, None),
            (0, Some(())),
            (10, None),
            (10, Some(())),
        ];
        for (delay_seconds, outcome) in calls {
            tokio::time::sleep(secs(delay_seconds)).await;
            load(&breaker, outcome);
        }
    }
    let recorder = MockRecorder::default();
    let log = metrics::with_local_recorder(&recorder, || capture_logs(run_outage));
    assert_eq!(
        log.lines().skip(2).map(str::trim).collect::<Vec<_>>(),
        [
            r#"WARN retry_with_backoff: giving up function="load" attempt=1 reason=retries_exhausted"#,
            r#"WARN retry_with_backoff: circuit opened function="load""#,
            r#"WARN retry_with_backoff: giving up function="load" attempt=0 reason=circuit_open"#,
            r#"WARN retry_with_backoff: giving up function="load" attempt=1 reason=circuit_open"#,
            r#"INFO retry_with_backoff: circuit closed function="load""#,
        ]
    );
    let samples = recorder.samples.lock().unwrap();
    assert_eq!(
        samples.iter().filter(|sample| sample.contains("circuit")).collect::<Vec<_>>(),
        [
            "retry_with_backoff_circuit_transitions_total function=load state=open 1",
            "retry_with_backoff_give_ups_total function=load reason=circuit_open 1",
            "retry_with_backoff_give_up_attempts function=load reason=circuit_open 0",
            "retry_with_backoff_give_ups_total function=load reason=circuit_open 1",
            "retry_with_backoff_give_up_attempts function=load reason=circuit_open 1",
            "retry_with_backoff_circuit_transitions_total function=load state=closed 1",
        ]
    );
}
