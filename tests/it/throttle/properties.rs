//! Properties of the waitlist, checked on generated callers that cancel, time out, drop their
//! futures or stop polling them.

use std::cell::RefCell;
use std::future::pending;
use std::time::Duration;

use futures::future::join_all;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use retry_with_backoff::{Decision, NotSent, Throttle, retry_with_backoff};
use tokio::time::{Instant, sleep, timeout};

use crate::support::*;

/// What a caller does while its call waits for a permit. Durations are relative to its arrival.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Behavior {
    Wait,
    Cancel(Duration),
    Deadline(Duration),
    Drop(Duration),
    /// Stops polling at the first duration and resumes at the second.
    Suspend(Duration, Duration),
}

#[derive(Clone, Copy, Debug)]
struct Caller {
    arrival_time: Duration,
    behavior: Behavior,
}

#[derive(Clone, Copy, Debug)]
struct Quota {
    max_calls: usize,
    period: Duration,
}

#[derive(Clone, Copy, Debug)]
struct Request {
    caller_index: usize,
    sent_at: Duration,
}

struct Simulation {
    throttle: Throttle,
    start: Instant,
    requests: RefCell<Vec<Request>>,
}

impl Simulation {
    #[retry_with_backoff(
        retries = 0,
        throttle = &self.throttle,
        when = |_| Decision::Throttled,
        deadline = deadline,
        cancel = async { if let Some(delay) = cancel_after { sleep(delay).await } else { pending().await } },
    )]
    async fn send_request(
        &self,
        caller_index: usize,
        deadline: Option<Duration>,
        cancel_after: Option<Duration>,
    ) -> Result<(), NotSent> {
        self.requests.borrow_mut().push(Request { caller_index, sent_at: self.start.elapsed() });
        Ok(())
    }

    /// Returns whether the call reports that it sent its request.
    async fn run_caller(&self, index: usize, caller: Caller) -> bool {
        sleep(caller.arrival_time).await;
        let mut call = Box::pin(self.send_request(index, None, None));
        match caller.behavior {
            Behavior::Wait => call.await.is_ok(),
            Behavior::Cancel(limit) => self.send_request(index, None, Some(limit)).await.is_ok(),
            Behavior::Deadline(limit) => self.send_request(index, Some(limit), None).await.is_ok(),
            Behavior::Drop(limit) => timeout(limit, call).await.is_ok(),
            Behavior::Suspend(start, end) => {
                if timeout(start, &mut call).await.is_ok() {
                    return true;
                }
                sleep(end - start).await;
                call.await.is_ok()
            }
        }
    }
}

/// Runs `callers` on a paused runtime, asserts the invariants that hold for every `Behavior`, and
/// returns the requests in the order in which they were sent.
#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn run_simulation(quota: Quota, callers: &[Caller]) -> Vec<Request> {
    let throttle = Throttle::at_most(quota.max_calls as u32, quota.period);
    let simulation = Simulation { throttle, start: Instant::now(), requests: RefCell::default() };
    let calls =
        callers.iter().enumerate().map(|(index, caller)| simulation.run_caller(index, *caller));
    let results = timeout(secs(100_000), join_all(calls)).await.expect("a call never completed");
    assert_eq!(simulation.throttle.waiting(), 0);

    let requests = simulation.requests.into_inner();
    for window in requests.windows(quota.max_calls + 1) {
        let interval = window[quota.max_calls].sent_at - window[0].sent_at;
        assert!(interval >= quota.period, "quota exceeded: {window:?}");
    }
    let mut send_times = vec![Vec::new(); callers.len()];
    for request in &requests {
        send_times[request.caller_index].push(request.sent_at);
    }
    for ((caller, was_sent), times) in callers.iter().zip(results).zip(send_times) {
        assert_eq!(times.len(), usize::from(was_sent), "{caller:?}");
        match caller.behavior {
            Behavior::Wait | Behavior::Suspend(..) => assert!(was_sent, "{caller:?}"),
            Behavior::Cancel(limit) | Behavior::Deadline(limit) | Behavior::Drop(limit) => {
                assert!(
                    times.iter().all(|time| *time <= caller.arrival_time + limit),
                    "{caller:?}"
                );
            }
        }
    }
    requests
}

/// Asserts that no permit stays unused for longer than `tolerance` while a polled call waits.
fn assert_no_stall(quota: Quota, callers: &[Caller], requests: &[Request], tolerance: Duration) {
    for (index, request) in requests.iter().enumerate() {
        let caller = callers[request.caller_index];
        if caller.behavior != Behavior::Wait {
            continue;
        }
        let previous_send_time = |offset| Some(requests[index.checked_sub(offset)?].sent_at);
        let permit_at = previous_send_time(quota.max_calls).map(|time| time + quota.period);
        let ready_at =
            permit_at.max(previous_send_time(1)).unwrap_or_default().max(caller.arrival_time);
        assert!(request.sent_at <= ready_at + tolerance, "{request:?} was ready at {ready_at:?}");
    }
}

fn arb_quota() -> impl Strategy<Value = Quota> {
    (1..6_usize, 100..2_000_u64)
        .prop_map(|(max_calls, millis)| Quota { max_calls, period: ms(millis) })
}

/// Generates 80 callers. Each one applies a random element of `constructors` to a random duration.
fn arb_callers(constructors: Vec<fn(Duration) -> Behavior>) -> impl Strategy<Value = Vec<Caller>> {
    let behavior = (select(constructors), 1..5_000_u64)
        .prop_map(|(constructor, millis)| constructor(ms(millis)));
    let arrivals = (2..300_u64)
        .prop_flat_map(move |max_interval| vec((1..max_interval, behavior.clone()), 80));
    arrivals.prop_map(|arrivals| {
        let mut arrival_time = Duration::ZERO;
        let mut callers = Vec::new();
        for (interval_millis, behavior) in arrivals {
            arrival_time += ms(interval_millis);
            callers.push(Caller { arrival_time, behavior });
        }
        callers
    })
}

const WAIT: fn(Duration) -> Behavior = |_| Behavior::Wait;
const SUSPEND: fn(Duration) -> Behavior = |start| Behavior::Suspend(start, start * 9);

#[test]
fn polled_calls_are_fifo_without_abandonment() {
    // The number of callers in every six that suspend polling.
    for suspended_count in 0..4 {
        let mut constructors = vec![WAIT; 6];
        constructors[..suspended_count].fill(SUSPEND);
        let tolerance = if suspended_count == 0 { ms(5) } else { secs(1) };
        check_property(25, (arb_quota(), arb_callers(constructors)), |(quota, callers)| {
            let requests = run_simulation(quota, &callers);
            let indices = requests.iter().map(|request| request.caller_index);
            let polled_indices = indices.filter(|index| callers[*index].behavior == Behavior::Wait);
            assert!(polled_indices.is_sorted(), "{requests:?}");
            assert_no_stall(quota, &callers, &requests, tolerance);
        });
    }
}

#[test]
fn invariants_hold_for_every_caller_behavior() {
    let constructors =
        vec![WAIT, WAIT, SUSPEND, Behavior::Cancel, Behavior::Deadline, Behavior::Drop];
    check_property(200, (arb_quota(), arb_callers(constructors)), |(quota, callers)| {
        assert_no_stall(quota, &callers, &run_simulation(quota, &callers), secs(1));
    });
}

#[test]
fn sustained_overload_starves_no_call() {
    // The only caller that has no time limit.
    const WAITER_INDEX: usize = 107;
    let constructor = select(&[Behavior::Deadline, Behavior::Drop, Behavior::Cancel]);
    let inputs = ((25..150_u64).prop_map(ms), (100..2_000_u64).prop_map(ms), constructor);
    check_property(20, inputs, |(arrival_interval, limit, constructor)| {
        let period = 20 * arrival_interval;
        let mut callers: Vec<_> = (0..1_000)
            .map(|index| Caller {
                arrival_time: arrival_interval * index,
                behavior: constructor(limit),
            })
            .collect();
        callers[WAITER_INDEX].behavior = Behavior::Wait;
        let requests = run_simulation(Quota { max_calls: 1, period }, &callers);
        let request = requests.iter().find(|request| request.caller_index == WAITER_INDEX).unwrap();
        // The earlier waiters expire, an overload may start meanwhile, and the first permit after
        // the overload is assigned in FIFO order.
        let max_send_time = callers[WAITER_INDEX].arrival_time + 5 * limit + 3 * period;
        assert!(request.sent_at <= max_send_time, "{request:?}");
    });
}

/// The bound is twice the queue time without the batch, plus one second.
#[test]
fn unpolled_batch_causes_bounded_delay() {
    let create_caller = |millis, behavior| Caller { arrival_time: ms(millis), behavior };
    let batch =
        (0..500).map(|index| create_caller(index / 100, Behavior::Suspend(ms(10), secs(5_000))));
    let callers: Vec<_> = batch.chain([create_caller(9, Behavior::Wait)]).collect();
    let request = run_simulation(Quota { max_calls: 1, period: secs(1) }, &callers)[1];
    assert!(request.caller_index == 500 && request.sent_at < secs(3), "{request:?}");
}
