use std::time::Duration;

use retry_with_backoff::{CircuitBreaker, Quota, Throttle};

const SECOND: Duration = Duration::from_secs(1);

static ZERO_LIMIT: Throttle = Throttle::with_quotas(&[Quota::cost(0, SECOND)]);
static ZERO_PERIOD: Throttle = Throttle::with_quotas(&[Quota::calls(1, Duration::ZERO)]);
static FIVE_QUOTAS: Throttle = Throttle::with_quotas(&[Quota::calls(1, SECOND); 5]);
static ZERO_FAILURE_THRESHOLD: CircuitBreaker = CircuitBreaker::new(0, SECOND);
static ZERO_PROBE_INTERVAL: CircuitBreaker = CircuitBreaker::new(1, Duration::ZERO);

fn main() {}
