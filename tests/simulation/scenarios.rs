//! The scenarios from which jobs are generated.

use crate::job::{Job, TimeLimit};
use crate::service::{Hint, Limit, Outage, RateChange};

/// Samples a log-uniform distribution between a minimum and a maximum.
pub type Sampler<'a> = &'a mut dyn FnMut(f64, f64) -> f64;

/// A name, and a function that modifies the default job, whose service has a token bucket.
pub type Scenario = (&'static str, fn(&mut Job, Sampler));

pub const TOKEN_BUCKET: Scenario = ("a token bucket", |_, _| {});

/// Services against which every call can succeed at a suitable send rate.
pub const RATE_LIMITED_SCENARIOS: [Scenario; 19] = [
    TOKEN_BUCKET,
    ("a deep bucket", |job, sample| job.service.limit = Limit::TokenBucket(sample(20.0, 60.0))),
    ("a window of 1 s", |job, _| job.service.limit = Limit::FixedWindow(1.0)),
    ("a window of 10 to 60 s", |job, sample| {
        job.service.limit = Limit::FixedWindow(sample(10.0, 60.0));
    }),
    ("a sliding window", |job, sample| {
        job.service.limit = Limit::SlidingWindow(sample(10.0, 60.0));
    }),
    ("throttled requests count too", |job, sample| {
        job.service.limit = Limit::StrictSlidingWindow(sample(1.0, 10.0));
    }),
    ("a limit that changes", |job, sample| {
        let start_seconds = job.nominal_seconds / 2.0;
        job.service.rate_change = Some(RateChange { start_seconds, factor: sample(0.125, 8.0) });
    }),
    ("two to five processes", |job, sample| job.process_count = sample(2.0, 6.0) as usize),
    ("under one call per second", |job, sample| {
        job.service.rate = sample(0.05, 1.0);
        job.nominal_seconds *= 15.0;
    }),
    ("a hint that is always long", |job, sample| {
        job.service.hint = Hint::Fixed(sample(5.0, 60.0));
        job.nominal_seconds *= 2.0;
    }),
    ("responses of 1 to 10 s", |job, sample| job.configure_slow_service(sample(1.0, 10.0), sample)),
    ("responses of 20 to 60 s", |job, sample| {
        job.configure_slow_service(sample(20.0, 60.0), sample);
        job.nominal_seconds *= 5.0;
    }),
    ("a limit on tokens", |job, sample| {
        job.configure_slow_service(sample(0.5, 5.0), sample);
        job.service.limit = Limit::TokenBucket(sample(20.0, 60.0));
        job.has_variable_cost = true;
    }),
    ("a concurrency limit", |job, sample| {
        let max_concurrency = sample(2.0, 50.0).round();
        job.mean_processing_seconds = sample(0.2, 5.0);
        job.service.limit = Limit::Concurrency(max_concurrency as usize);
        job.service.rate = max_concurrency / job.mean_processing_seconds;
    }),
    ("spurious errors, up to 10%", |job, sample| {
        job.replace_limit_with_spurious_errors(sample(0.005, 0.1));
    }),
    ("spurious errors and a bucket", |job, sample| {
        job.service.spurious_error_ratio = sample(0.005, 0.1);
    }),
    ("permanently throttled requests", |job, sample| {
        job.service.limit = Limit::None;
        job.permanently_throttled_ratio = sample(0.002, 0.02);
    }),
    ("permanently throttled requests and a bucket", |job, sample| {
        job.permanently_throttled_ratio = sample(0.002, 0.02);
    }),
    ("an outage", |job, sample| {
        job.service.limit = Limit::None;
        job.service.outage = Some(create_single_outage(sample(2.0, 25.0), 1.0));
    }),
];

/// Services that throttle so many requests, regardless of the load, that calls can fail at any send rate.
pub const UNRELIABLE_SCENARIOS: [Scenario; 7] = [
    ("spurious errors, 10 to 50%", |job, sample| {
        job.replace_limit_with_spurious_errors(sample(0.1, 0.5));
    }),
    ("one bad backend", |job, sample| {
        job.service.limit = Limit::None;
        job.service.outage = Some(create_single_outage(sample(30.0, 300.0), sample(0.15, 0.5)));
    }),
    ("one bad backend and a bucket", |job, sample| {
        job.service.outage = Some(create_single_outage(sample(30.0, 300.0), sample(0.15, 0.5)));
    }),
    ("brief outages", |job, sample| {
        job.service.limit = Limit::None;
        job.service.outage = Some(sample_periodic_outage(sample));
    }),
    ("brief outages and a bucket", |job, sample| {
        job.service.outage = Some(sample_periodic_outage(sample));
    }),
    ("permanently throttled requests, 2 to 20%", |job, sample| {
        job.service.limit = Limit::None;
        job.permanently_throttled_ratio = sample(0.02, 0.2);
    }),
    ("permanently throttled requests in a row", |job, sample| {
        job.service.limit = Limit::None;
        job.permanently_throttled_ratio = sample(0.005, 0.03);
        job.permanently_throttled_group_size = sample(4.0, 40.0) as usize;
    }),
];

/// Calls with a deadline or an external timeout, against a token bucket.
pub const TIME_LIMITED_SCENARIOS: [Scenario; 5] = [
    ("too many calls, with a deadline", |job, sample| {
        job.load_factor = Some(sample(1.1, 3.0));
        job.time_limit = Some(TimeLimit::Deadline(sample(1.0, 30.0)));
    }),
    ("too many calls, under a timeout", |job, sample| {
        job.load_factor = Some(sample(1.1, 3.0));
        job.time_limit = Some(TimeLimit::ExternalTimeout(sample(1.0, 30.0)));
    }),
    ("workers with a deadline", |job, sample| {
        job.time_limit = Some(TimeLimit::Deadline(sample(5.0, 60.0)));
    }),
    ("a deadline and an outage", |job, sample| {
        job.load_factor = Some(sample(0.3, 0.9));
        job.time_limit = Some(TimeLimit::Deadline(sample(5.0, 30.0)));
        job.service.outage = Some(create_single_outage(sample(1.0, 10.0), 1.0));
    }),
    ("periodic bursts, with a deadline", |job, sample| {
        let (burst_seconds, period_seconds) = (sample(1.1, 3.0), sample(10.0, 30.0));
        job.service.limit = Limit::TokenBucket(1.0);
        job.burst_size = (job.service.rate * burst_seconds) as usize;
        job.load_factor = Some(burst_seconds / period_seconds);
        job.time_limit = Some(TimeLimit::Deadline(sample(5.0, 30.0)));
    }),
];

/// A service that throttles 30 to 100% of requests for 5 to 120 s, regardless of the load.
pub const ERROR_SPIKE: Scenario = ("an error spike, with a deadline", |job, sample| {
    job.service.limit = Limit::None;
    job.service.outage = Some(create_single_outage(sample(5.0, 120.0), sample(0.3, 1.0)));
    job.load_factor = Some(1.0);
    job.time_limit = Some(TimeLimit::Deadline(sample(2.0, 120.0)));
});

fn create_single_outage(seconds: f64, error_ratio: f64) -> Outage {
    Outage { interval_seconds: 30.0..30.0 + seconds, error_ratio, period_seconds: f64::MAX }
}

/// Samples an outage that throttles every request for up to 2 s and recurs every 5 to 30 s.
fn sample_periodic_outage(sample: Sampler) -> Outage {
    Outage {
        interval_seconds: 2.0..2.0 + sample(0.1, 2.0),
        error_ratio: 1.0,
        period_seconds: sample(5.0, 30.0),
    }
}
