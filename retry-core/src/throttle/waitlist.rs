//! The ordered set of calls that are waiting for a permit.
//!
//! The head sleeps until its permit is available and then consumes it, which wakes the next head. A head whose future
//! is no longer polled would stall the waitlist, so the other waiters poll periodically and evict an overdue head.

use std::collections::BTreeMap;
use std::task::Waker;
use std::time::Duration;

use rand::SeedableRng;

use super::quota::Usage;
use crate::random::{Rng, sample_duration};

/// How long a woken waiter has to poll before it counts as stalled. A healthy executor needs far less, and a spurious
/// eviction is harmless, since the waiter is reinserted with the same key.
const WAKE_TIMEOUT: Duration = Duration::from_millis(25);

/// A waiter's sort key. The smallest key has waited longest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct WaiterKey {
    /// The enqueue time minus the inherited queue time. A `u64` is half the size of a `Duration`.
    pub arrival_micros: u64,
    /// Breaks ties between equal arrival times.
    pub sequence_number: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum QueueOrder {
    Fifo,
    /// Applies to waiters that have not been throttled. If there are none, the order is FIFO.
    Lifo,
}

struct Entry {
    waker: Waker,
    cost: u32,
}

pub(super) struct Waitlist {
    /// An evicted waiter is in neither map until it is polled again.
    unthrottled: BTreeMap<WaiterKey, Entry>,
    throttled: BTreeMap<WaiterKey, Entry>,
    /// The total usage of both maps.
    backlog: Usage,
    head: Option<WaiterKey>,
    /// When the head is expected to poll for its permit.
    head_due_at: Duration,
    /// The number of waiters that the latest stall recovery evicted. Consuming a permit resets it.
    eviction_count: usize,
    /// The head gets no permit before this time, so that evicted waiters that poll again keep their order.
    recovery_ends_at: Duration,
    /// The last waiter of the latest batch. Up to this one, a waiter may take a free permit without being the head.
    batch_end: Option<WaiterKey>,
    /// Woken by the caller after it has unlocked the limiter.
    pending_wakers: Vec<Waker>,
    rng: Rng,
}

impl Waitlist {
    pub fn new() -> Self {
        Self {
            unthrottled: BTreeMap::new(),
            throttled: BTreeMap::new(),
            backlog: Usage::default(),
            head: None,
            head_due_at: Duration::ZERO,
            eviction_count: 0,
            recovery_ends_at: Duration::ZERO,
            batch_end: None,
            pending_wakers: Vec::new(),
            rng: Rng::seed_from_u64(0),
        }
    }

    pub fn len(&self) -> usize {
        self.unthrottled.len() + self.throttled.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_head(&self, key: WaiterKey) -> bool {
        self.head == Some(key)
    }

    pub fn backlog(&self) -> Usage {
        self.backlog
    }

    /// The usage of the head, or `None` if `key` is the head.
    pub fn get_usage_ahead_of(&self, key: WaiterKey) -> Option<Usage> {
        let head = self.get(self.head.filter(|head| *head != key)?)?;
        Some(Usage::from_attempt(head.cost))
    }

    /// Inserts or updates the waiter at `key`, and returns the replaced waker.
    pub fn insert(
        &mut self,
        key: WaiterKey,
        cost: u32,
        was_throttled: bool,
        waker: &Waker,
    ) -> Option<Waker> {
        let waiters = if was_throttled { &mut self.throttled } else { &mut self.unthrottled };
        let replaced = waiters.insert(key, Entry { waker: waker.clone(), cost });
        if replaced.is_none() {
            self.backlog = self.backlog + Usage::from_attempt(cost);
        }
        replaced.map(|entry| entry.waker)
    }

    /// Removes the waiter at `key`, and returns its waker.
    pub fn remove(&mut self, key: WaiterKey) -> Option<Waker> {
        let Entry { waker, cost } =
            self.unthrottled.remove(&key).or_else(|| self.throttled.remove(&key))?;
        self.backlog = self.backlog - Usage::from_attempt(cost);
        Some(waker)
    }

    /// Selects the head for `order`. Wakes a new head, unless it is `polled_key`, which is already being polled.
    pub fn update_head(&mut self, now: Duration, order: QueueOrder, polled_key: Option<WaiterKey>) {
        let new_head = self.select_head(order);
        if std::mem::replace(&mut self.head, new_head) != new_head && new_head != polled_key {
            self.wake_head(now);
        }
    }

    /// Records and returns when the head is due: at `permit_at`, but not before the end of a stall recovery.
    pub fn schedule_head(&mut self, permit_at: Duration) -> Duration {
        self.head_due_at = permit_at.max(self.recovery_ends_at);
        self.head_due_at
    }

    pub fn has_pending_wakers(&self) -> bool {
        !self.pending_wakers.is_empty()
    }

    pub fn take_pending_wakers(&mut self) -> Vec<Waker> {
        std::mem::take(&mut self.pending_wakers)
    }

    pub fn wake_head(&mut self, now: Duration) {
        self.head_due_at = now;
        if let Some(head) = self.head.and_then(|key| self.get(key)) {
            self.pending_wakers.push(head.waker.clone());
        }
    }

    pub fn wake_all(&mut self, now: Duration) {
        self.head_due_at = now;
        let entries = self.unthrottled.values().chain(self.throttled.values());
        self.pending_wakers.extend(entries.map(|entry| entry.waker.clone()));
    }

    /// Stall recovery: if the head is overdue and is not `polled_key`, evicts and wakes the first waiters in `order`.
    /// Those that are still being polled reinsert themselves. Returns whether it evicted any.
    pub fn evict_stalled_waiters(
        &mut self,
        now: Duration,
        order: QueueOrder,
        polled_key: WaiterKey,
    ) -> bool {
        if self.head.is_none_or(|head| head == polled_key) || now < self.head_stalls_at() {
            return false;
        }
        // The counts are 1, 4, 25, 676 and so on, so one stalled waiter disturbs no other, and five rounds clear any
        // realistic backlog.
        self.eviction_count = (self.eviction_count + 1).saturating_pow(2).min(self.len());
        for _ in 0..self.eviction_count {
            if let Some(key) = self.select_head(order)
                && let Some(waker) = self.remove(key)
            {
                self.pending_wakers.push(waker);
            }
        }
        self.head = None;
        self.recovery_ends_at = now + WAKE_TIMEOUT;
        true
    }

    /// Wakes the longest prefix of the FIFO order that has at most `max_count` waiters and whose total usage `fits`,
    /// unless an earlier batch is still pending. If each permit only woke the next head, a busy executor would grant one
    /// permit per scheduling cycle.
    pub fn wake_batch(&mut self, max_count: usize, fits: impl Fn(Usage) -> bool) {
        if self.batch_end >= self.head {
            return;
        }
        let (mut unthrottled, mut throttled) =
            (self.unthrottled.iter().peekable(), self.throttled.iter().peekable());
        let fifo_order = std::iter::from_fn(|| {
            let is_older = |(key, _): &(&WaiterKey, _)| {
                unthrottled.peek().is_none_or(|(other, _)| key < other)
            };
            throttled.next_if(is_older).or_else(|| unthrottled.next())
        });
        let mut usage = Usage::default();
        for (key, entry) in fifo_order.take(max_count) {
            usage = usage + Usage::from_attempt(entry.cost);
            if !fits(usage) {
                break;
            }
            // The head was woken when it became the head.
            if self.head != Some(*key) {
                self.batch_end = Some(*key);
                self.pending_wakers.push(entry.waker.clone());
            }
        }
    }

    pub fn is_in_batch(&self, now: Duration, key: WaiterKey) -> bool {
        Some(key) <= self.batch_end && self.recovery_ends_at <= now
    }

    pub fn reset_eviction_count(&mut self) {
        self.eviction_count = 0;
    }

    pub fn head_stalls_at(&self) -> Duration {
        self.head_due_at.saturating_add(WAKE_TIMEOUT)
    }

    /// When a waiter other than the head should next check for a stall. The times are jittered so that about one waiter
    /// polls per `WAKE_TIMEOUT`. Most waiters may be stalled too, so none sleeps much longer than it has already
    /// waited.
    pub fn compute_next_poll_time(&mut self, enqueued_at: Duration) -> Duration {
        let (stalls_at, waiter_count) = (self.head_stalls_at(), self.len() as u32);
        let age_based_jitter = stalls_at
            .saturating_sub(enqueued_at)
            .saturating_add(WAKE_TIMEOUT * waiter_count.isqrt());
        let max_jitter = age_based_jitter.min(2 * WAKE_TIMEOUT * waiter_count);
        sample_duration(stalls_at, stalls_at.saturating_add(max_jitter), &mut self.rng)
    }

    fn get(&self, key: WaiterKey) -> Option<&Entry> {
        self.unthrottled.get(&key).or_else(|| self.throttled.get(&key))
    }

    fn select_head(&self, order: QueueOrder) -> Option<WaiterKey> {
        if order == QueueOrder::Lifo
            && let Some((newest_key, _)) = self.unthrottled.last_key_value()
        {
            return Some(*newest_key);
        }
        let first_entries = [&self.unthrottled, &self.throttled].map(BTreeMap::first_key_value);
        first_entries.into_iter().flatten().map(|(key, _)| *key).min()
    }
}
