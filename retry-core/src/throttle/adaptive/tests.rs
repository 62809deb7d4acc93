//! Unit tests of the adaptive limiter, with times passed as arguments.

use std::time::Duration;

use super::call_stats::ThrottlingError;
use super::congestion::CongestionDetector;
use super::estimate::RateEstimate;
use super::prober::Prober;
use super::sample::RateSample;
use super::suspension::{IneffectiveDecreaseDetector, Suspension};
use super::{AdaptiveLimiter, CallStats};

fn secs(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

#[track_caller]
fn assert_near(actual: f64, expected: f64) {
    assert!(
        (actual - expected).abs() < 1e-3 * expected,
        "actual = {actual}, expected = {expected}"
    );
}

/// A sample that starts at time zero, with `attempt_count` attempts of cost 1.
fn create_sample(attempt_count: u32) -> RateSample {
    let mut sample = RateSample::new(Duration::ZERO);
    for _ in 0..attempt_count {
        sample.add_attempt(1.0);
    }
    sample
}

fn create_error(seconds: f64, is_first_for_call: bool) -> ThrottlingError {
    ThrottlingError {
        received_at: secs(seconds),
        sent_at: Some(secs(seconds)),
        hint: None,
        is_first_for_call,
    }
}

fn create_throttled_stats(throttled_count: u32) -> CallStats {
    let mut stats = CallStats::default();
    for _ in 0..throttled_count {
        stats.record_throttled(Duration::ZERO, None);
    }
    stats
}

fn create_stats_sent_at(sent_at: Option<Duration>) -> CallStats {
    let mut stats = CallStats::default();
    if let Some(sent_at) = sent_at {
        stats.record_sent(sent_at);
    }
    stats
}

/// Drives an `AdaptiveLimiter` as one sequential client.
struct TestClient {
    adaptive: AdaptiveLimiter,
    now: Duration,
}

impl TestClient {
    fn new() -> Self {
        Self { adaptive: AdaptiveLimiter::new(Duration::ZERO), now: Duration::ZERO }
    }

    /// The state after 10 accepted attempts and 4 throttled ones.
    fn after_congestion_event() -> Self {
        let mut client = Self::new();
        for _ in 0..10 {
            client.adaptive.record_accepted(Duration::ZERO, &CallStats::default());
        }
        let decreases = [(); 4].map(|()| client.report_throttled(CallStats::default()));
        assert_eq!(decreases, [false, false, false, true]);
        client
    }

    /// The state after the first probe has succeeded too, with a send rate of 10 per second.
    fn after_successful_probe() -> Self {
        let mut client = Self::after_congestion_event();
        client.send_accepted(1);
        client
    }

    fn next_permit_secs(&self) -> f64 {
        self.adaptive.next_permit_at(&CallStats::default()).as_secs_f64()
    }

    fn send_attempt(&mut self, mut stats: CallStats) -> CallStats {
        let enqueued_at = self.now;
        self.now = self.adaptive.next_permit_at(&stats).max(enqueued_at);
        self.adaptive.consume_permit(self.now, &mut stats, self.now > enqueued_at);
        stats
    }

    fn send_accepted(&mut self, call_count: u32) {
        for _ in 0..call_count {
            let stats = self.send_attempt(CallStats::default());
            self.adaptive.record_accepted(self.now, &stats);
        }
    }

    fn report_throttled(&mut self, mut stats: CallStats) -> bool {
        self.adaptive.record_throttled(self.now, &mut stats, None)
    }

    /// Returns whether the error decreased the send rate.
    fn send_throttled(&mut self) -> bool {
        let stats = self.send_attempt(CallStats::default());
        self.report_throttled(stats)
    }

    /// The number of consecutive throttling errors that cause a decrease.
    fn count_errors_until_decrease(&mut self) -> usize {
        (1..99).find(|_| self.send_throttled()).unwrap()
    }
}

#[test]
fn one_error_in_eight_attempts_is_not_congestion_and_tolerance_scales_that_ratio() {
    let detects_congestion = |attempts_per_error: u32, error_ratio_multiplier| {
        let mut congestion_detector = CongestionDetector::default();
        (0..40).any(|_| {
            for _ in 0..attempts_per_error {
                congestion_detector.decay_score(error_ratio_multiplier);
            }
            congestion_detector.record_throttled()
        })
    };
    assert_eq!(
        [(8, 1.0), (7, 1.0), (3, 3.0), (2, 3.0)].map(
            |(attempts_per_error, error_ratio_multiplier)| {
                detects_congestion(attempts_per_error, error_ratio_multiplier)
            }
        ),
        [false, true, false, true]
    );
}

#[test]
fn permit_cost_grows_from_the_third_attempt_to_the_sixth() {
    let permit_costs = [0, 1, 2, 3, 4, 5, 9]
        .map(|throttled_count| create_throttled_stats(throttled_count).permit_cost());
    assert_eq!(permit_costs, [1.0, 1.0, 2.0, 3.5, 7.25, 16.625, 16.625]);
    assert_near(
        TestClient::after_successful_probe()
            .adaptive
            .next_permit_at(&create_throttled_stats(3))
            .as_secs_f64(),
        0.15 + 0.35,
    );
    assert_near(
        TestClient::after_congestion_event()
            .adaptive
            .next_permit_at(&create_throttled_stats(3))
            .as_secs_f64(),
        0.15,
    );
}

#[test]
fn removing_an_attempt_decrements_the_sample_cost_and_attempt_count() {
    let mut sample = create_sample(3);
    sample.set_start_time(secs(7.0));
    sample.add_attempt(6.0);
    sample.remove_attempt();
    let compute_rates = |now| [sample.rate(now), sample.burst_rate(now), sample.throughput(now)];
    assert_eq!(
        [compute_rates(secs(7.5)), compute_rates(secs(9.0))],
        [[16.0, 8.0, 6.0], [4.0, 4.0, 1.5]]
    );
}

#[test]
fn decrease_clamps_the_accepted_rate_between_the_min_limit_and_the_send_rate() {
    let create_estimate = |attempt_count| {
        RateEstimate::from_initial_sample(&create_sample(attempt_count), secs(0.1), Duration::ZERO)
    };
    assert_eq!([create_estimate(0).server_limit, create_estimate(100).server_limit], [4.0, 100.0]);
    for (accepted_count, probe_rate, expected) in
        [(80, 100.0, 80.0), (200, 100.0, 100.0), (5, 100.0, 70.0), (5, 10.0, 7.0)]
    {
        assert_near(
            create_estimate(100)
                .decrease_limit(
                    &create_sample(accepted_count),
                    secs(1.0),
                    probe_rate,
                    Duration::ZERO,
                )
                .server_limit,
            expected,
        );
    }
}

#[test]
fn doubling_time_grows_with_the_sample_size_up_to_a_maximum() {
    // `attempt_count` and `seconds` describe the sample. `expected` is the number of permits until the rate doubles.
    for (attempt_count, seconds, rtt, expected) in
        [(10, 1.0, 0.0, 27), (1_000, 50.0, 0.0, 120), (1_000, 50.0, 1.0, 183)]
    {
        let mut estimate = RateEstimate::from_initial_sample(
            &create_sample(attempt_count),
            secs(seconds),
            secs(rtt),
        );
        for _ in 0..expected {
            estimate.record_permit(true, Duration::ZERO);
        }
        assert_near(estimate.send_rate, 2.0 * estimate.server_limit);
        for _ in 0..expected {
            estimate.record_permit(true, Duration::ZERO);
        }
        assert_near(estimate.send_rate, 9.0 * estimate.server_limit);
    }
}

#[test]
fn send_rate_grows_by_bounded_steps_and_only_when_a_call_waited() {
    for (rtt, expected) in [(0.0, 6.0), (0.2, 4.0 + 1.0 / 1.35)] {
        let mut estimate =
            RateEstimate::from_initial_sample(&create_sample(0), secs(1.0), secs(rtt));
        for _ in 0..100 {
            estimate.record_permit(false, secs(rtt));
        }
        assert_eq!(estimate.send_rate, 4.0);
        estimate.record_permit(true, secs(rtt));
        assert_near(estimate.send_rate, expected);
    }
}

#[test]
fn probe_interval_grows_to_ten_seconds_and_is_clamped_by_the_retry_after_hint() {
    for (interval, hint, expected) in [
        (2.0, None, 3.0),
        (9.0, None, 10.0),
        (0.1, Some(8.0), 2.0),
        (2.0, Some(1.0), 1.0),
        (2.0, Some(99.0), 10.0),
    ] {
        let mut prober = Prober::after_congestion_event(&create_error(0.0, true), secs(interval));
        assert!(!prober.record_throttled(&ThrottlingError {
            hint: hint.map(secs),
            ..create_error(20.0, true)
        }));
        assert_eq!(prober.next_probe_at(), Some(secs(20.0 + expected)));
    }
}

#[test]
fn probing_times_out_300s_after_the_hint_or_125s_after_the_latest_first_attempt() {
    let check_timeouts = |errors: &[(f64, bool)]| {
        let mut prober = Prober::after_congestion_event(
            &ThrottlingError { hint: Some(secs(10.0)), ..create_error(0.0, true) },
            secs(1.0),
        );
        errors
            .iter()
            .map(|(time, is_first_for_call)| {
                prober.record_throttled(&create_error(*time, *is_first_for_call))
            })
            .collect::<Vec<_>>()
    };
    assert_eq!(check_timeouts(&[(309.0, true), (310.0, true)]), [false, true]);
    assert_eq!(check_timeouts(&[(134.0, false), (135.0, false)]), [false, true]);
    assert_eq!(
        check_timeouts(&[(100.0, true), (224.0, false), (225.0, false)]),
        [false, false, true]
    );
}

#[test]
fn spurious_error_triggers_one_probe_and_sets_no_rate() {
    let mut client = TestClient::new();
    client.report_throttled(CallStats::default());
    let probe = client.send_attempt(CallStats::default());
    assert_eq!(
        (
            client.next_permit_secs(),
            client.adaptive.count_available_permits(secs(9.0)),
            client.adaptive.rate()
        ),
        (1.0, 0, None)
    );
    client.adaptive.record_accepted(secs(0.1), &probe);
    assert_eq!(
        (client.next_permit_secs(), client.adaptive.count_available_permits(secs(9.0))),
        (0.0, usize::MAX)
    );
}

#[test]
fn probe_succeeds_when_accepted_or_after_two_rtts_without_an_error() {
    let mut client = TestClient::after_congestion_event();
    let mut throttled_stats = client.send_attempt(CallStats::default());
    client.adaptive.record_throttled(secs(0.25), &mut throttled_stats, None);
    assert_near(client.adaptive.rate().unwrap(), 1.0 / 0.15);
    let create_stats = |sent_at| create_stats_sent_at(Some(secs(sent_at)));
    client.adaptive.record_accepted(secs(0.3), &create_stats(0.15));
    client.send_attempt(CallStats::default());
    client.adaptive.record_accepted(secs(0.45), &create_stats(0.0));
    assert!(client.adaptive.is_congested());
    assert_near(client.next_permit_secs(), 0.4 + 2.0 * 0.1);
    client.send_attempt(CallStats::default());
    assert!(!client.adaptive.is_congested());
}

#[test]
fn unused_permits_accumulate_up_to_the_burst_tolerance_except_while_probing() {
    let measure_burst = |mut client: TestClient, now| {
        client.now = secs(now);
        let mut burst_size = 0;
        for _ in 0..99 {
            client.send_accepted(1);
            if client.now > secs(now + 0.01) {
                break;
            }
            burst_size += 1;
        }
        burst_size
    };
    assert_eq!(measure_burst(TestClient::after_successful_probe(), 9.0), 5);
    assert_eq!(measure_burst(TestClient::after_congestion_event(), 9.0), 1);
    let mut client = TestClient::after_congestion_event();
    let probe = client.send_attempt(CallStats::default());
    client.adaptive.record_accepted(secs(0.9), &probe);
    assert_eq!(measure_burst(client, 0.9), 1);
}

#[test]
fn attempts_in_flight_at_a_decrease_raise_the_rate_if_accepted_and_are_ignored_if_throttled() {
    let mut client = TestClient::after_congestion_event();
    for _ in 0..25 {
        client.adaptive.record_accepted(secs(0.1), &CallStats::default());
    }
    for sent_at in [None, Some(Duration::ZERO)] {
        client.report_throttled(create_stats_sent_at(sent_at));
    }
    assert_near(client.next_permit_secs(), 0.15);
    client.send_accepted(1);
    assert_eq!(client.adaptive.rate(), Some(25.0));
}

#[test]
fn single_error_from_a_healthy_service_is_a_congestion_event() {
    let count_errors_after = |success_count| {
        let mut client = TestClient::after_successful_probe();
        client.send_accepted(success_count);
        client.count_errors_until_decrease()
    };
    assert_eq!([count_errors_after(19), count_errors_after(20)], [4, 1]);

    let mut client = TestClient::after_successful_probe();
    client.send_throttled();
    client.send_accepted(30);
    assert_eq!(client.count_errors_until_decrease(), 4);

    // Attempts sent within the last RTT are excluded: about five here.
    for (success_count, is_decrease) in [(22, false), (30, true)] {
        let mut client = TestClient::after_successful_probe();
        client.send_accepted(success_count);
        let stats = client.send_attempt(CallStats::default());
        client.now += secs(0.25);
        assert_eq!(client.report_throttled(stats), is_decrease, "{success_count}");
    }
}

#[test]
fn idle_time_does_not_lower_the_rate_after_the_next_congestion_event() {
    let measure_rate = |idle_seconds| {
        let mut client = TestClient::after_successful_probe();
        client.send_accepted(15);
        client.now += secs(idle_seconds);
        client.send_accepted(15);
        client.count_errors_until_decrease();
        client.send_accepted(1);
        client.adaptive.rate().unwrap()
    };
    assert!(measure_rate(30.0) > 9.0);
    assert_near(measure_rate(30.0), measure_rate(1.0));
}

#[test]
fn adaptive_rate_expires_one_minute_after_it_last_delayed_a_call() {
    let mut client = TestClient::after_successful_probe();
    assert!(client.adaptive.has_expired(secs(60.0)));
    client.send_accepted(1);
    client.now = secs(30.0);
    client.send_accepted(1);
    assert_eq!([60.2, 60.3].map(|now| client.adaptive.has_expired(secs(now))), [false, true]);
}

/// Records a change between each pair of adjacent `server_limits`, with a one-second sample from `accepted_counts`.
/// Returns whether each one found the decreases ineffective.
fn record_decreases(
    decrease_detector: &mut IneffectiveDecreaseDetector,
    server_limits: &[f64],
    accepted_counts: &[u32],
) -> Vec<bool> {
    let record_decrease = |(&[old_limit, new_limit], accepted_count): (&[f64; 2], &u32)| {
        decrease_detector.record_decrease(
            old_limit,
            new_limit,
            &create_sample(*accepted_count),
            secs(1.0),
        )
    };
    server_limits.array_windows().zip(accepted_counts).map(record_decrease).collect()
}

#[test]
fn small_decreases_are_ineffective_once_they_divide_the_estimate_and_the_throughput_by_four() {
    let decreasing_limits = [160.0, 80.0, 40.0, 20.0, 10.0];
    let mut decrease_detector = IneffectiveDecreaseDetector::INITIAL;
    assert_eq!(
        record_decreases(&mut decrease_detector, &decreasing_limits, &[80, 40, 20, 10]),
        [false, false, false, true]
    );
    assert_eq!(decrease_detector.error_ratio_multiplier(), 4.0);
    decrease_detector.reset_tolerance();
    assert_eq!(decrease_detector.error_ratio_multiplier(), 1.0);
    assert_eq!(
        record_decreases(
            &mut { IneffectiveDecreaseDetector::INITIAL },
            &decreasing_limits,
            &[80, 70, 60, 50]
        ),
        [false; 4]
    );

    // An increase reverts `cumulative_decrease`, but not `tolerance`.
    let mut decrease_detector = IneffectiveDecreaseDetector::INITIAL;
    let recovering_limits = [900.0, 600.0, 1_200.0, 160.0, 80.0, 40.0, 20.0];
    assert_eq!(
        record_decreases(&mut decrease_detector, &recovering_limits[..3], &[600, 1_200]),
        [false; 2]
    );
    assert_eq!(decrease_detector.error_ratio_multiplier(), 1.5);
    assert_eq!(
        record_decreases(&mut decrease_detector, &recovering_limits[3..], &[80, 40, 20]),
        [false; 3]
    );
}

#[test]
fn decrease_is_large_only_if_most_attempts_and_most_first_attempts_were_throttled() {
    for (accepted_count, first_attempt_count, throttled_count, error_ratio_multiplier) in
        [(46, 0, 0, 2.0), (44, 0, 0, 1.0), (9, 4, 2, 2.0), (9, 4, 3, 1.0)]
    {
        let mut decrease_detector = IneffectiveDecreaseDetector::INITIAL;
        for _ in 0..first_attempt_count {
            decrease_detector.record_sent(&CallStats::default());
            decrease_detector.record_sent(&create_throttled_stats(1));
            decrease_detector.record_throttled(&create_error(0.0, false));
        }
        for _ in 0..throttled_count {
            decrease_detector.record_throttled(&create_error(0.0, true));
        }
        record_decreases(&mut decrease_detector, &[100.0, 50.0], &[accepted_count]);
        assert_eq!(
            decrease_detector.error_ratio_multiplier(),
            error_ratio_multiplier,
            "{accepted_count}, {throttled_count} of {first_attempt_count}"
        );
    }
}

#[test]
fn suspension_ends_after_ten_minutes_or_when_most_first_attempts_sent_during_it_are_throttled() {
    for (first_attempt_count, expected) in [(0, 4), (10, 9), (1_000, 101)] {
        let mut suspension = Suspension::after_ineffective_decreases(secs(5.0));
        for _ in 0..first_attempt_count {
            suspension.record_sent(&CallStats::default());
        }
        assert!((0..200).all(|_| !suspension.record_throttled(&create_error(4.0, true))));
        assert_eq!(
            (1..999).find(|_| suspension.record_throttled(&create_error(5.0, true))),
            Some(expected)
        );
    }
    let mut suspension = Suspension::after_ineffective_decreases(secs(5.0));
    assert_eq!(
        [604.0, 605.0].map(|now| suspension.record_throttled(&create_error(now, false))),
        [false, true]
    );

    let mut suspension = Suspension::from_probe_timeout(secs(5.0));
    assert!(!suspension.record_throttled(&create_error(9_999.0, true)));
    suspension.record_accepted();
    assert!(suspension.record_throttled(&create_error(9_999.0, true)));
}

#[test]
fn spurious_errors_suspend_adaptive_limiting_and_a_real_limit_resumes_it() {
    let mut client = TestClient::after_successful_probe();
    let mut run_cycle = || {
        client.send_accepted(7);
        for _ in 0..7 {
            if !client.adaptive.is_congested() {
                client.send_throttled();
            }
        }
        client.adaptive.rate()
    };
    assert!((0..20).any(|_| run_cycle().is_none()));
    assert!((0..20).all(|_| run_cycle().is_none()));
    assert!((30..99).contains(&client.count_errors_until_decrease()));
}
