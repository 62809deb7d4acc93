//! The distribution and seeding of each `Jitter` variant.

use std::collections::HashSet;
use std::time::Duration;

use retry_with_backoff::{Decision, Jitter, Policy, Retry, testing};

use crate::support::*;

const SAMPLE_COUNT: u64 = 10_000;

fn sample_delays(policy: Policy, retry_index: usize) -> Vec<Duration> {
    (0..SAMPLE_COUNT)
        .map(|seed| policy.unlimited_retries().delays().seed(seed).nth(retry_index).unwrap())
        .collect()
}

/// Applies a Kolmogorov–Smirnov test at a significance level of about 0.0001.
#[track_caller]
fn assert_uniform(mut delays: Vec<Duration>, low: Duration, high: Duration) {
    delays.sort();
    assert!(low <= delays[0] && delays[delays.len() - 1] <= high);
    let count = delays.len() as f64;
    for (rank, delay) in delays.into_iter().enumerate() {
        let distance = (delay - low).div_duration_f64(high - low) - rank as f64 / count;
        assert!(distance.abs() < 2.2 / count.sqrt(), "{delay:?} has rank {rank}");
    }
}

#[test]
fn additive_adds_at_most_delay_or_one_second() {
    assert_uniform(sample_delays(Policy::new(), 3), secs(8), secs(9));
    assert_uniform(sample_delays(Policy::new().backoff(ms(100)), 2), ms(400), ms(800));
    assert_uniform(sample_delays(Policy::new().backoff(secs(10)), 0), secs(10), secs(11));
}

#[test]
fn additive_range_ends_at_max_delay() {
    assert_uniform(sample_delays(Policy::new(), 9), secs(63), secs(64));
    assert_uniform(sample_delays(Policy::new().max_delay(ms(4500)), 2), ms(3500), ms(4500));
}

#[test]
fn full_spans_zero_to_delay() {
    assert_uniform(sample_delays(Policy::new().jitter(Jitter::Full), 3), Duration::ZERO, secs(8));
    assert_uniform(sample_delays(Policy::new().jitter(Jitter::Full), 9), Duration::ZERO, secs(64));
}

#[test]
fn equal_spans_upper_half() {
    assert_uniform(sample_delays(Policy::new().jitter(Jitter::Equal), 3), secs(4), secs(8));
    assert_uniform(sample_delays(Policy::new().jitter(Jitter::Equal), 9), secs(32), secs(64));
}

#[test]
fn decorrelated_spans_up_to_triple_previous_delay() {
    let policy = Policy::new().jitter(Jitter::Decorrelated);
    assert_uniform(sample_delays(policy, 0), secs(1), secs(3));
    let normalize = |(previous, delay): (Duration, Duration)| {
        Duration::from_secs_f64((delay - secs(1)).div_duration_f64(previous * 3 - secs(1)))
    };
    let normalized =
        sample_delays(policy, 1).into_iter().zip(sample_delays(policy, 2)).map(normalize);
    assert_uniform(normalized.collect(), Duration::ZERO, secs(1));
}

#[test]
fn decorrelated_stays_uniform_at_max_delay() {
    let policy = Policy::new().jitter(Jitter::Decorrelated);
    assert_uniform(sample_delays(policy.max_delay(secs(2)), 9), secs(1), secs(2));
    assert_uniform(sample_delays(policy.backoff(secs(9)).max_delay(secs(5)), 9), secs(4), secs(5));
}

#[test]
fn delay_by_index_matches_decorrelated_mean() {
    // The means are 2 s, 3.5 s and 5.75 s. The margin is over 10 standard errors.
    for (retry_index, expected) in [(0, 2.0), (1, 3.5), (2, 5.75)] {
        let policy = Policy::new().jitter(Jitter::Decorrelated);
        let total: Duration = (0..SAMPLE_COUNT).map(|_| policy.delay(retry_index)).sum();
        assert!((total.as_secs_f64() / SAMPLE_COUNT as f64 / expected - 1.0).abs() < 0.1);
    }
}

#[test]
fn hint_jitter_only_increases_delay() {
    for (hint, max_delay) in [(secs(60), secs(66)), (secs(3), secs(4))] {
        let call = || {
            let retry = Retry::new(Policy::new().retries(1));
            retry.when(|()| Decision::RetryAfter(hint)).run(|| None::<()>)
        };
        let (_, delays) =
            testing::record_seeded(1, || (0..SAMPLE_COUNT).filter_map(|_| call()).count());
        assert_uniform(delays, hint, max_delay);
    }
}

fn record_jittered_delays() -> Vec<Duration> {
    testing::record(|| Policy::new().run(|| None::<()>)).1
}

#[test]
fn calls_and_threads_use_distinct_seeds() {
    let threads = [(); 8]
        .map(|()| std::thread::spawn(|| [record_jittered_delays(), record_jittered_delays()]));
    let sequences: HashSet<_> =
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect();
    assert_eq!(sequences.len(), 16);
}

#[test]
fn seed_makes_delays_deterministic() {
    let run = |seed| testing::record_seeded(seed, || Policy::new().run(|| None::<()>)).1;
    let call = Policy::new().run_async(async || None::<()>);
    assert_eq!(run(1), block_on(testing::record_async_seeded(1, call)).1);
    assert_ne!(run(1), run(2));
}

#[cfg(unix)]
#[test]
fn forked_processes_use_distinct_seeds() {
    use std::io::{Read, Write};
    let sample_delay = || Policy::new().jitter(Jitter::Full).delay(6).as_nanos().to_le_bytes();
    sample_delay();
    let (mut parent, mut child) = std::os::unix::net::UnixStream::pair().unwrap();
    let samples = [(); 2].map(|()| {
        // SAFETY: the child takes no lock and allocates nothing before it exits.
        let pid = unsafe { libc::fork() };
        if pid == 0 {
            unsafe { libc::_exit(child.write_all(&sample_delay()).is_err().into()) };
        }
        assert_eq!(unsafe { libc::waitpid(pid, std::ptr::null_mut(), 0) }, pid);
        let mut bytes = [0; 16];
        parent.read_exact(&mut bytes).unwrap();
        bytes
    });
    assert_ne!(samples[0], samples[1]);
}

#[test]
fn hint_jitter_respects_time_limits() {
    let (hint, limit) = (ms(1200), ms(1500));
    for (policy, hook_latency) in [
        (Policy::new().deadline(limit), ms(0)),
        (Policy::new().retry_for(limit), ms(0)),
        (Policy::new().deadline(limit + ms(500)), ms(500)),
    ] {
        let retry = Retry::new(policy.retries(1)).when(|()| Decision::RetryAfter(hint));
        let retry = retry.delay(|event| event.wait).on_retry(|_| testing::advance(hook_latency));
        let delays =
            (0..200).flat_map(|seed| testing::record_seeded(seed, || retry.run(|| None::<()>)).1);
        let delays: std::collections::BTreeSet<_> = delays.collect();
        assert_eq!(delays.range(hint..=limit).count(), 200, "{policy:?}");
    }
}
