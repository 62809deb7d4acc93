//! A call's handle to the rate limiter, and the lock that all handles share.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::Duration;

use super::adaptive::CallStats;
use super::limiter::{Acquisition, PermitRequest, RateLimiter, Waiter};
use crate::context::QueueTime;
use crate::sync::lock;
use crate::time::{self, Instant};

/// A `RateLimiter` that is shared between threads.
pub(super) struct SharedLimiter {
    limiter: Mutex<RateLimiter>,
    waiter_count: AtomicUsize,
    /// [`RateLimiter::ignores_success`] at the latest unlock.
    ignores_success: AtomicBool,
}

impl SharedLimiter {
    pub fn new(limiter: RateLimiter) -> Arc<Self> {
        let ignores_success = limiter.ignores_success().into();
        Arc::new(Self {
            limiter: Mutex::new(limiter),
            waiter_count: AtomicUsize::new(0),
            ignores_success,
        })
    }

    #[inline]
    pub fn ignores_success(&self) -> bool {
        self.ignores_success.load(Relaxed)
    }

    pub fn waiter_count(&self) -> usize {
        self.waiter_count.load(Relaxed)
    }

    fn increment_waiter_count(&self) {
        self.waiter_count.fetch_add(1, Relaxed);
    }

    fn decrement_waiter_count(&self) {
        self.waiter_count.fetch_sub(1, Relaxed);
    }

    /// Returns `inherited` if it was measured on this limiter, and otherwise zero. Time spent in another limiter would
    /// only starve this one's other callers.
    fn resolve_queue_time(&self, inherited: Option<QueueTime>) -> QueueTime {
        let address = std::ptr::from_ref(self).addr();
        match inherited {
            Some(inherited) if inherited.limiter_address == address => inherited,
            _ => QueueTime { limiter_address: address, duration: Duration::ZERO },
        }
    }

    /// Locks the limiter, advances its clock and runs `operation`. Wakers are woken only after unlocking, since waking
    /// or dropping one can drop a `Reservation`, which takes the lock.
    pub fn with_lock<T>(&self, mode: WaitMode, operation: impl FnOnce(&mut RateLimiter) -> T) -> T {
        let mut limiter = lock(&self.limiter);
        limiter.advance_clock(if mode == WaitMode::Async { time::now() } else { Instant::now() });
        let result = operation(&mut limiter);
        self.ignores_success.store(limiter.ignores_success(), Relaxed);
        if limiter.has_pending_wakers() {
            let pending_wakers = limiter.take_pending_wakers();
            drop(limiter);
            for waker in pending_wakers {
                waker.wake();
            }
        }
        result
    }
}

/// Selects the clock. A blocking call sleeps in real time, even if Tokio's clock is paused.
#[derive(Clone, Copy, PartialEq)]
pub enum WaitMode {
    /// Tokio's clock, inside a runtime.
    Async,
    /// The system's monotonic clock.
    Blocking,
}

/// A permit that was acquired without waiting, by a call that has no state. Before anything but an ignored success
/// is recorded, it is converted to a [`Reservation`].
pub(crate) struct FreePermit(Arc<SharedLimiter>);

impl FreePermit {
    /// Fails with an adaptive rate, which needs the call's `CallStats`.
    #[inline]
    pub(super) fn try_acquire(
        shared: &Arc<SharedLimiter>,
        cost: u32,
        mode: WaitMode,
    ) -> Option<Self> {
        let try_acquire = |limiter: &mut RateLimiter| {
            let stats = &mut CallStats::default();
            let is_free = limiter.ignores_success() && limiter.has_free_permit(cost, stats);
            if is_free {
                limiter.consume_free_permit(cost, stats);
            }
            is_free
        };
        (shared.ignores_success() && shared.with_lock(mode, try_acquire))
            .then(|| Self(Arc::clone(shared)))
    }

    #[inline]
    pub fn ignores_success(&self) -> bool {
        self.0.ignores_success()
    }

    pub fn into_reservation(self) -> Reservation {
        Reservation {
            shared: self.0,
            state: ReservationState::Acquired { waited: Duration::ZERO },
            has_blocked: false,
        }
    }
}

/// A call's claim to one permit, from when it starts waiting until its attempt completes.
///
/// Dropping it in that interval counts as an abandonment, which includes a call that acquired its permit too late to
/// use it.
pub(crate) struct Reservation {
    pub(super) shared: Arc<SharedLimiter>,
    state: ReservationState,
    /// Whether any poll has returned `NotReady`.
    pub has_blocked: bool,
}

#[derive(Clone, Copy)]
enum ReservationState {
    /// Not yet in the waitlist.
    Unpolled {
        request: PermitRequest,
        queue_time: Duration,
    },
    Queued(Waiter),
    Acquired {
        waited: Duration,
    },
    /// Ended without an abandonment.
    Released,
}

impl Reservation {
    pub(super) fn new(
        shared: &Arc<SharedLimiter>,
        request: PermitRequest,
        inherited: Option<QueueTime>,
    ) -> Self {
        shared.increment_waiter_count();
        let queue_time = shared.resolve_queue_time(inherited).duration;
        Self {
            shared: Arc::clone(shared),
            state: ReservationState::Unpolled { request, queue_time },
            has_blocked: false,
        }
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.state, ReservationState::Unpolled { .. } | ReservationState::Queued(_))
    }

    /// The time spent in the waitlist: so far, or until the permit was acquired.
    pub fn waited(&self, mode: WaitMode) -> Duration {
        match self.state {
            ReservationState::Queued(waiter) => {
                self.shared.with_lock(mode, |limiter| limiter.now() - waiter.enqueued_at)
            }
            ReservationState::Acquired { waited } => waited,
            ReservationState::Unpolled { .. } | ReservationState::Released => Duration::ZERO,
        }
    }

    /// The queue time that nested calls inherit, if this call had to wait for its permit. Without it they would wait
    /// through the whole waitlist again, within this attempt's `timeout`.
    pub fn compute_nested_queue_time(&self, inherited: Option<QueueTime>) -> Option<QueueTime> {
        let ReservationState::Acquired { waited } = self.state else { return None };
        let queue_time = self.shared.resolve_queue_time(inherited);
        self.has_blocked
            .then_some(QueueTime { duration: queue_time.duration + waited, ..queue_time })
    }

    /// Polls for the permit. If it is ready and `consumes_permit` is set, the call leaves the waitlist and may send its
    /// attempt.
    pub fn poll_acquire(
        &mut self,
        stats: &mut CallStats,
        time_left: Option<Duration>,
        consumes_permit: bool,
        mode: WaitMode,
        waker: &Waker,
    ) -> Acquisition {
        // The wakers are returned so that they are dropped after the limiter is unlocked.
        let (acquisition, _wakers) = self.shared.with_lock(mode, |limiter| {
            let waiter = match self.state {
                ReservationState::Unpolled { request, .. }
                    if limiter.has_free_permit(request.cost, stats) =>
                {
                    if consumes_permit {
                        limiter.consume_free_permit(request.cost, stats);
                        self.state = ReservationState::Acquired { waited: Duration::ZERO };
                        self.shared.decrement_waiter_count();
                    }
                    return (Acquisition::Ready, [None, None]);
                }
                ReservationState::Unpolled { request, queue_time } => {
                    limiter.create_waiter(request, queue_time)
                }
                ReservationState::Queued(waiter) => waiter,
                ReservationState::Acquired { .. } | ReservationState::Released => {
                    unreachable!(
                        "`poll_acquire` requires a reservation for which `is_waiting` is true"
                    )
                }
            };
            self.state = ReservationState::Queued(waiter);
            let (acquisition, old_waker) = limiter.poll_acquire(waiter, stats, time_left, waker);
            self.has_blocked |= acquisition != Acquisition::Ready;
            if acquisition != Acquisition::Ready || !consumes_permit {
                return (acquisition, [old_waker, None]);
            }
            self.state = ReservationState::Acquired { waited: limiter.now() - waiter.enqueued_at };
            self.shared.decrement_waiter_count();
            (acquisition, [old_waker, limiter.consume_permit(waiter, stats)])
        });
        acquisition
    }

    /// Ends the reservation without recording an abandonment.
    pub fn release(mut self) {
        self.dequeue();
    }

    /// Ends the reservation and records an abandonment. Dropping it has the same effect.
    pub fn abandon(self) {
        drop(self);
    }

    fn dequeue(&mut self) {
        if self.is_waiting() {
            self.shared.decrement_waiter_count();
        }
        if let ReservationState::Queued(waiter) =
            std::mem::replace(&mut self.state, ReservationState::Released)
        {
            let _waker =
                self.shared.with_lock(WaitMode::Async, |limiter| limiter.remove_waiter(waiter));
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if matches!(self.state, ReservationState::Queued(_) | ReservationState::Acquired { .. }) {
            let waited = self.waited(WaitMode::Async);
            self.shared.with_lock(WaitMode::Async, |limiter| limiter.record_abandonment(waited));
        }
        self.dequeue();
    }
}
