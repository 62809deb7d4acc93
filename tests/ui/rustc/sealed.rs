use retry_with_backoff::Throttle;
use retry_with_backoff::hooks::{DetectsThrottling, WrapsError};

struct ExternalType;

impl DetectsThrottling<ExternalType, ExternalType> for &Throttle {}

impl WrapsError<ExternalType, ExternalType> for ExternalType {}

fn main() {}
