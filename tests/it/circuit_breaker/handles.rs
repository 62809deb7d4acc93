//! The ways to pass a breaker, and to receive its `NotSent`.

use std::io;

use retry_with_backoff::NotSent;

use super::*;

struct Service {
    breaker: Arc<CircuitBreaker>,
}

#[retry_with_backoff(circuit_breaker = &self.breaker)]
impl Service {
    #[retry_with_backoff]
    fn send_with_default(&self) -> CallResult {
        SUCCESS
    }

    #[retry_with_backoff]
    async fn send_with_mutable_receiver(&mut self) -> CallResult {
        SUCCESS
    }

    #[retry_with_backoff]
    fn get_optional_value(&self) -> Option<()> {
        Some(())
    }

    #[retry_with_backoff(circuit_breaker = breaker)]
    fn send_with_override(&self, breaker: Option<&CircuitBreaker>) -> CallResult {
        SUCCESS
    }

    #[retry_with_backoff(wrap_error = |error| error.to_string())]
    fn send_with_wrapped_error(&self) -> Result<(), String> {
        Ok(())
    }

    #[retry_with_backoff(fallback = |_, report| Ok(report.reason))]
    fn send_with_fallback(&self) -> io::Result<StopReason> {
        Ok(StopReason::Succeeded)
    }
}

#[tokio::test(start_paused = true)]
async fn default_of_impl_rejects_calls_unless_overridden() {
    let mut service = Service { breaker: create_open_client(Api::Run).await.1 };
    assert_eq!(service.send_with_default(), REJECTED);
    assert_eq!(service.send_with_mutable_receiver().await, REJECTED);
    assert_eq!(service.send_with_override(Some(&service.breaker)), REJECTED);
    assert_eq!(service.send_with_override(None), SUCCESS);
}

#[tokio::test(start_paused = true)]
async fn rejection_is_converted_to_return_type() {
    let service = Service { breaker: create_open_client(Api::Run).await.1 };
    assert_eq!(service.get_optional_value(), None);
    assert_eq!(service.send_with_fallback().unwrap(), StopReason::CircuitOpen);
    let message = service.send_with_wrapped_error().unwrap_err();
    assert_eq!(message, "request not sent: the circuit breaker is open");
    let retry = Retry::new(NO_RETRIES).circuit_breaker(&service.breaker);
    assert_eq!(retry.wrap_error(|error| error.to_string()).run(|| Ok(())), Err(message));
    let error = retry.run(|| anyhow::Ok(())).unwrap_err();
    assert_eq!(error.downcast::<NotSent>().unwrap().reason(), StopReason::CircuitOpen);
}

#[tokio::test(start_paused = true)]
async fn retry_accepts_reference_arc_and_option() {
    let ((_, breaker), retry) = (create_open_client(Api::Run).await, Retry::new(NO_RETRIES));
    let results = [
        retry.circuit_breaker(&*breaker).run(|| SUCCESS),
        retry.circuit_breaker(breaker.clone()).run(|| SUCCESS),
        retry.circuit_breaker(Some(&*breaker)).run(|| SUCCESS),
        retry.circuit_breaker(None::<&CircuitBreaker>).run(|| SUCCESS),
    ];
    assert_eq!(results, [REJECTED, REJECTED, REJECTED, SUCCESS]);
}
