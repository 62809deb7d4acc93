use retry_with_backoff::{Budget, Policy, Retry, retry_with_backoff};

async fn refresh_token() {}

#[retry_with_backoff(on_retry = |_| refresh_token())]
async fn sync_hook_returns_future() -> Option<()> {
    None
}

const RETRY: Retry = Retry::new(Policy::new());

#[retry_with_backoff(policy = RETRY)]
fn retry_as_policy() -> Option<()> {
    None
}

const CONST_BUDGET: Budget = Budget::new(0.1, 10);

fn create_budget() -> Budget {
    CONST_BUDGET
}

#[retry_with_backoff(budget = &CONST_BUDGET)]
fn const_budget() -> Option<()> {
    None
}

#[retry_with_backoff(budget = &create_budget())]
fn temporary_budget() -> Option<()> {
    None
}

#[retry_with_backoff]
fn return_mutable_borrow(rows: &mut Vec<u8>) -> Option<&mut u8> {
    rows.last_mut()
}

fn run_async_closure_as_blocking() {
    Policy::new().run(async || Some(()));
}

fn capture_by_mut_reference(mut queue: Vec<u8>) {
    Policy::new().run_async(async || queue.pop());
}

fn main() {}
