//! A mock server that returns scripted responses and records hook events.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use retry_with_backoff::{Budget, Decision, GiveUpEvent, Policy, RetryEvent, StopReason, testing};

use self::Status::*;
use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Success,
    Pending,
    Unavailable,
    Throttled,
    NonRetryable,
    RetryAfter(Duration),
}

#[derive(Clone, Debug)]
pub struct Script {
    pub policy: Policy,
    /// The status and latency of each response. The last entry repeats.
    pub responses: Vec<(Status, Duration)>,
    pub burst: u32,
    /// The value that the `delay` hook returns for each attempt.
    pub custom_delays: Option<Vec<Duration>>,
    pub seed: u64,
}

/// The status and the 1-based number of the request.
pub type ServerResult = Result<(Status, usize), (Status, usize)>;

pub struct Server {
    pub script: Script,
    pub budget: Arc<Budget>,
    pub calls: CallCounter,
    pub retry_events: Mutex<Vec<(u32, Duration)>>,
    pub give_up_events: Mutex<Vec<(u32, StopReason)>>,
}

impl Server {
    pub fn new(script: &Script) -> Arc<Self> {
        Arc::new(Self {
            script: script.clone(),
            budget: Arc::new(Budget::new(0.0, script.burst)),
            calls: CallCounter::default(),
            retry_events: Mutex::default(),
            give_up_events: Mutex::default(),
        })
    }

    pub fn get_response(&self, number: usize) -> (ServerResult, Duration) {
        let responses = &self.script.responses;
        let (status, latency) = responses[number.min(responses.len()) - 1];
        let result = match status {
            Success | Pending => Ok((status, number)),
            _ => Err((status, number)),
        };
        (result, latency)
    }

    pub fn handle_request(&self) -> ServerResult {
        let (result, latency) = self.get_response(self.calls.increment() as usize);
        testing::advance(latency);
        result
    }

    pub fn delay<O>(&self, event: &RetryEvent<'_, O>) -> Option<Duration> {
        let Some(delays) = &self.script.custom_delays else { return Some(event.wait) };
        delays.get(event.attempt as usize - 1).copied()
    }

    pub fn on_retry(&self, event: &RetryEvent<'_, ServerResult>) {
        assert_eq!(event.error(), event.outcome.as_ref().err());
        self.record_retry(*event.outcome, event.attempt, event.wait);
    }

    pub fn on_give_up(&self, event: &GiveUpEvent<'_, ServerResult>) {
        assert_eq!(event.error(), event.outcome.as_ref().err());
        self.record_give_up(*event.outcome, event.attempt, event.reason);
    }

    pub fn record_retry(&self, result: ServerResult, attempt: u32, delay: Duration) {
        assert_eq!(result, self.get_response(self.calls.count() as usize).0);
        self.retry_events.lock().unwrap().push((attempt, delay));
    }

    pub fn record_give_up(&self, result: ServerResult, attempt: u32, reason: StopReason) {
        assert_eq!(result, self.get_response(self.calls.count() as usize).0);
        self.give_up_events.lock().unwrap().push((attempt, reason));
    }
}

pub fn classify((status, _): &(Status, usize)) -> Decision {
    match *status {
        Success | NonRetryable => Decision::Stop,
        Pending | Unavailable => Decision::Retry,
        Throttled => Decision::Throttled,
        RetryAfter(delay) => Decision::RetryAfter(delay),
    }
}
