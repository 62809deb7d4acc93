//! Uses the attribute without other macros. Its expansion must compile without an `allow`.
#![forbid(warnings)]

use std::fmt::Write;
use std::future::{ready, Future};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use retry_with_backoff::{retry_with_backoff, Budget, Cancel, Policy};

const POLICY: Policy = Policy::new();
const FACTOR: u8 = 3;
static BUDGET: Budget = Budget::new(0.1, 10);

#[derive(Clone)]
pub struct Client {
    pub sent_bodies: Vec<String>,
    pub policy: Policy,
}

#[retry_with_backoff(retries = 6, backoff = 1)]
pub fn parse_with_offset(input: &str) -> Result<u8, std::num::ParseIntError> {
    const OFFSET: u8 = 1;
    Ok(input.parse::<u8>()? + OFFSET)
}

#[retry_with_backoff(reuse_args(writer), clone_args(sum), policy = POLICY, factor = FACTOR, backoff = delay, retries = retries, sleep = std::thread::sleep)]
pub fn destructure_arguments(
    (mut sum, addend): (u32, u32),
    writer: &mut impl Write,
    total: Option<&mut u32>,
    delay: Duration,
    retries: usize,
) -> Option<()> {
    sum += addend;
    *total? += sum;
    write!(writer, "{sum}").ok()
}

#[retry_with_backoff(reuse_args, attempt = attempt, cancel = shutdown, when_ok = |value| *value > 1)]
pub fn reuse_arguments(
    mut next_value: impl FnMut() -> Option<u32>,
    shutdown: &Cancel,
) -> Option<u32> {
    Some(next_value()? + attempt.number())
}

#[retry_with_backoff]
pub fn call_recursively(depth: u32) -> Option<u32> {
    call_recursively(depth.checked_sub(1)?).or(Some(0))
}

#[retry_with_backoff(retries = 3)]
impl Client {
    #[retry_with_backoff(clone_args(self))]
    pub fn consume_self(mut self, body: String) -> Option<Self> {
        self.sent_bodies.push(body);
        Some(self)
    }

    #[retry_with_backoff(
        policy = self.policy, timeout = 1, deadline = "1min", total_retries = 3, budget = &BUDGET,
        cancel = shutdown, when = |error| *error != body, on_retry = |_| self.sent_bodies.clear(),
        on_give_up = |event| println!("{body}: {}", event.reason),
    )]
    pub async fn use_limits_and_hooks(
        &mut self,
        body: String,
        shutdown: &Cancel,
    ) -> Result<(), Failure> {
        self.sent_bodies.push(ready(body).await);
        Ok(())
    }

    #[retry_with_backoff(
        reuse_args(pending), progress = pending.len(), reset_after = 60, retry_for = 600,
        attempt = attempt, timeout = 1, cancel = &*shutdown,
        when = async |()| ready(self.sent_bodies.contains(&table)).await, on_retry = |_| self.sent_bodies.push(table),
        delay = |event| event.hint, fallback = |last, _| last.or(Some(table.len())),
    )]
    pub async fn use_worker_options(
        &mut self,
        table: String,
        mut pending: Vec<u8>,
        shutdown: Arc<Cancel>,
    ) -> Option<usize> {
        self.sent_bodies.push(ready(table).await);
        let _byte = pending.pop().filter(|_| !attempt.is_last() && !shutdown.is_cancelled())?;
        Some(Arc::strong_count(&shutdown))
    }

    #[retry_with_backoff]
    pub async fn pop_pinned(self: Pin<&mut Self>) -> Option<String> {
        ready(self.get_mut().sent_bodies.pop()).await
    }

    #[retry_with_backoff(clone_args(input))]
    pub fn return_future(&self, mut input: String) -> impl Future<Output = Option<char>> + Send {
        input.push_str(&self.sent_bodies.concat());
        async move { input.chars().next() }
    }
}

/// A type that does not implement `Clone`.
pub struct Request {
    pub body: Vec<u8>,
    pub lock: std::sync::Mutex<()>,
}

#[retry_with_backoff]
pub fn move_field(request: Request) -> Option<Vec<u8>> {
    (!request.lock.is_poisoned()).then_some(request.body)
}

#[retry_with_backoff]
pub async fn move_field_async(request: Request) -> Option<Vec<u8>> {
    ready(Some(request.body)).await
}

pub struct Failure(String);

impl PartialEq<String> for Failure {
    fn eq(&self, other: &String) -> bool {
        self.0 == *other
    }
}

impl From<retry_with_backoff::TimedOut> for Failure {
    fn from(error: retry_with_backoff::TimedOut) -> Self {
        Self(error.to_string())
    }
}
