//! No quota is exceeded and no call starves, with generated costs, deadlines, drops, pauses and
//! replacements of the quotas.

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;

const MAX_COST: u32 = 20;
/// Calls without a time limit must complete within this time, although other calls keep arriving.
const STARVATION_TIMEOUT: Duration = Duration::from_mins(10);

#[derive(Clone, Copy, Debug)]
struct QuotaSpec {
    limit: u32,
    period: Duration,
    counts_cost: bool,
    is_token_bucket: bool,
}

impl QuotaSpec {
    fn build_quota(&self) -> Quota {
        let create_quota = if self.counts_cost { Quota::cost } else { Quota::calls };
        let quota = create_quota(self.limit, self.period);
        if self.is_token_bucket { quota.token_bucket() } else { quota }
    }

    fn count_units(&self, cost: u32) -> u32 {
        if self.counts_cost { cost } else { 1 }
    }
}

#[derive(Clone, Debug)]
enum Action {
    Call { cost: u32, deadline: Option<Duration> },
    DroppedCall { cost: u32, drop_after: Duration },
    Pause(Duration),
    SetQuotas(Vec<QuotaSpec>),
}

/// A reference model, which checks each attempt against every earlier one.
#[derive(Default)]
struct Model {
    quotas: Vec<QuotaSpec>,
    paused_until: Duration,
    /// The send time and cost of each attempt that still counts.
    attempts: Vec<(Duration, u32)>,
    /// The index in `attempts` of the first attempt under the current quotas.
    first_current_index: usize,
}

impl Model {
    fn replace_quotas(&mut self, now: Duration, quotas: &[QuotaSpec]) {
        let max_period = self.quotas.iter().map(|quota| quota.period).max().unwrap_or_default();
        self.attempts.retain(|(sent_at, _)| now - *sent_at < max_period);
        (self.quotas, self.first_current_index) = (quotas.to_vec(), self.attempts.len());
    }

    fn check_attempt(&mut self, now: Duration, cost: u32) {
        assert!(now >= self.paused_until, "sent at {now:?}, during a pause");
        self.attempts.push((now, cost));
        for quota in &self.quotas {
            let first_index = if quota.is_token_bucket { self.first_current_index } else { 0 };
            let mut unit_count = 0;
            for (sent_at, cost) in self.attempts[first_index..].iter().rev() {
                let period_count = (now - *sent_at).div_duration_f64(quota.period);
                if !quota.is_token_bucket && period_count >= 1.0 {
                    break;
                }
                unit_count += quota.count_units(*cost);
                let refill_ratio = if quota.is_token_bucket { period_count + 1e-6 } else { 0.0 };
                assert!(
                    f64::from(unit_count) <= f64::from(quota.limit) * (1.0 + refill_ratio),
                    "{unit_count} units from {sent_at:?} to {now:?} exceed {quota:?}"
                );
            }
        }
    }
}

struct Simulation {
    throttle: Throttle,
    model: RefCell<Model>,
    start: Instant,
}

impl Simulation {
    /// The first attempt of a call with an odd `cost` fails, so that retries are checked too.
    #[retry_with_backoff(
        policy = NO_JITTER.backoff(ms(10)),
        when = Failure::classify,
        throttle = &self.throttle,
        cost = cost,
        deadline = deadline,
        attempt = attempt,
    )]
    async fn send_request(&self, cost: u32, deadline: Option<Duration>) -> CallResult {
        self.model.borrow_mut().check_attempt(self.start.elapsed(), cost);
        if attempt.number() <= cost % 2 { Err(Failure::RETRYABLE) } else { Ok(()) }
    }

    async fn run_action(&self, action: &Action) {
        let now = self.start.elapsed();
        match *action {
            Action::Call { cost, deadline } => {
                let result = self.send_request(cost, deadline).await;
                let quotas = &self.model.borrow().quotas;
                let exceeds_quota =
                    quotas.iter().any(|quota| quota.count_units(cost) > quota.limit);
                let has_deadline_error = deadline.is_some() && result != Err(COST_EXCEEDS_QUOTA);
                assert!(
                    result.is_ok() || exceeds_quota || has_deadline_error,
                    "{action:?}: {result:?}"
                );
            }
            Action::DroppedCall { cost, drop_after } => {
                _ = timeout(drop_after, self.send_request(cost, None)).await;
            }
            Action::Pause(duration) => {
                self.throttle.pause_for(duration);
                let paused_until = &mut self.model.borrow_mut().paused_until;
                *paused_until = (now + duration).max(*paused_until);
            }
            Action::SetQuotas(ref quotas) => {
                self.throttle
                    .set_quotas(&Vec::from_iter(quotas.iter().map(QuotaSpec::build_quota)));
                self.model.borrow_mut().replace_quotas(now, quotas);
            }
        }
    }
}

/// Runs each of `actions` at its start time, together with an endless stream of calls of cost 1.
#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn run_simulation(quotas: Vec<QuotaSpec>, actions: &[(Duration, Action)]) {
    let simulation =
        Simulation { throttle: Throttle::new(), model: RefCell::default(), start: Instant::now() };
    simulation.run_action(&Action::SetQuotas(quotas)).await;
    let scheduled_actions = join_all(actions.iter().map(async |(start_time, action)| {
        sleep(*start_time).await;
        simulation.run_action(action).await;
    }));
    let small_call = Action::Call { cost: 1, deadline: Some(ms(500)) };
    let small_calls = futures::stream::repeat(ms(150))
        .then(sleep)
        .for_each_concurrent(None, |()| simulation.run_action(&small_call));
    tokio::select! {
        biased;
        result = timeout(STARVATION_TIMEOUT, scheduled_actions) => assert!(result.is_ok(), "a call starved"),
        () = small_calls => unreachable!("the stream of small calls is endless"),
    }
    assert_eq!(simulation.throttle.waiting(), 0);
}

fn arb_duration(max_millis: u64) -> impl Strategy<Value = Duration> {
    (1..max_millis).prop_map(ms)
}

fn arb_quotas() -> impl Strategy<Value = Vec<QuotaSpec>> {
    let quota = (1..=15_u32, arb_duration(2_000), any::<[bool; 2]>()).prop_map(
        |(size, period, [counts_cost, is_token_bucket])| {
            let limit = if counts_cost { MAX_COST / 2 + 2 * size } else { size };
            QuotaSpec { limit, period, counts_cost, is_token_bucket }
        },
    );
    vec(quota, 1..=4)
}

#[test]
fn no_quota_is_exceeded_and_no_call_starves() {
    let action = prop_oneof![
        8 => (0..=MAX_COST, proptest::option::of(arb_duration(3_000)))
            .prop_map(|(cost, deadline)| Action::Call { cost, deadline }),
        3 => (0..=MAX_COST, arb_duration(3_000))
            .prop_map(|(cost, drop_after)| Action::DroppedCall { cost, drop_after }),
        1 => arb_duration(1_500).prop_map(Action::Pause),
        1 => arb_quotas().prop_map(Action::SetQuotas),
    ];
    let inputs = (arb_quotas(), vec((arb_duration(10_000), action), 1..40));
    check_property(100, inputs, |(quotas, actions)| run_simulation(quotas, &actions));
}
