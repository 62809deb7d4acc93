//! Prometheus's exporter, on each version of `metrics`.

use retry_with_backoff::{retry_with_backoff, testing};

#[retry_with_backoff]
fn load_config() -> Option<()> {
    None
}

macro_rules! test_exporter {
    ($metrics:ident, $prometheus:ident) => {
        #[test]
        fn $metrics() {
            let recorder = $prometheus::PrometheusBuilder::new().build_recorder();
            $metrics::with_local_recorder(&recorder, || testing::record(load_config));
            let exposition = recorder.handle().render();
            assert!(
                exposition
                    .contains("retry_with_backoff_retries_total{function=\"load_config\"} 5\n"),
                "{exposition}"
            );
            assert!(
                exposition.contains(
                    "retry_with_backoff_wait_seconds_count{function=\"load_config\"} 5\n"
                ),
                "{exposition}"
            );
        }
    };
}

test_exporter!(metrics_0_24, prometheus_0_24);
test_exporter!(metrics_0_25, prometheus_0_25);
