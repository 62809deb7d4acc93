use retry_with_backoff::{Policy, Retry};

fn main() {
    Retry::new(Policy::new()).cost(2).run(|| Some(()));
}
