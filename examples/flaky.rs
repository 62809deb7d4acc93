//! Retries a counter that fails while its value is less than 4 or odd, with the closure API and with the attribute.

use std::time::Duration;

use retry_with_backoff::{Policy, Retry, RetryEvent, retry_with_backoff};

const POLICY: Policy = Policy::new().backoff(Duration::from_millis(50));

type CountResult = Result<u32, String>;

#[derive(Default)]
struct Counter(u32);

impl Counter {
    fn increment(&mut self) -> CountResult {
        self.0 += 1;
        match self.0 {
            count @ ..4 => Err(format!("{count} is less than 4")),
            count if count % 2 == 1 => Err(format!("{count} is odd")),
            count => Ok(count),
        }
    }

    fn increment_with_closure(&mut self, policy: Policy) -> CountResult {
        Retry::new(policy).on_retry(log_retry).run(|| self.increment())
    }

    #[retry_with_backoff(policy = policy, on_retry = log_retry)]
    fn increment_with_attribute(&mut self, policy: Policy) -> CountResult {
        self.increment()
    }
}

fn log_retry(event: &RetryEvent<'_, CountResult>) {
    println!("  {:?}, retrying in {:.0?}", event.outcome, event.wait);
}

fn run_demo(title: &str, increment: fn(&mut Counter, Policy) -> CountResult) {
    let mut counter = Counter::default();
    println!("{title}, from 0:");
    println!("  {:?}", increment(&mut counter, POLICY));
    println!("{title}, from 4:");
    println!("  {:?}", increment(&mut counter, POLICY));
    println!("{title}, from 0 with retries = 2:");
    println!("  {:?}", increment(&mut Counter::default(), POLICY.retries(2)));
}

fn main() {
    run_demo("closure", Counter::increment_with_closure);
    run_demo("attribute", Counter::increment_with_attribute);

    // The shorthand function uses the default policy and no hooks, so its retry is not logged.
    let mut counter = Counter(4);
    println!("retry_with_backoff(…), from 4:");
    println!("  {:?}", retry_with_backoff(|| counter.increment()));
}
