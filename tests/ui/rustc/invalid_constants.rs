use retry_with_backoff::{Budget, Policy, retry_with_backoff};

const INVALID_POLICY: Policy = Policy::new().factor(0.5);
static INVALID_BUDGET: Budget = Budget::new(-0.1, 10);
const INVALID_FACTOR: f64 = 0.5;

#[retry_with_backoff(factor = INVALID_FACTOR)]
fn factor_below_one() -> Option<()> {
    None
}

fn main() {
    let _ = (INVALID_POLICY, &INVALID_BUDGET, factor_below_one());
}
