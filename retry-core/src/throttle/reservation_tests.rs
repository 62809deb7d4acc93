//! Unit tests of `Reservation`, which reads the real clock. Permits are an hour apart, so elapsed real time is
//! negligible.

use std::task::Waker;
use std::time::Duration;

use super::limiter::RateLimiter;
use super::{Acquisition, CallStats, Feedback, PermitRequest, Reservation, Throttle, WaitMode};

const HOUR: Duration = Duration::from_hours(1);

fn try_acquire(reservation: &mut Reservation, consumes_permit: bool) -> bool {
    reservation.poll_acquire(
        &mut CallStats::default(),
        None,
        consumes_permit,
        WaitMode::Async,
        Waker::noop(),
    ) == Acquisition::Ready
}

fn advance_time(throttle: &Throttle, duration: Duration) {
    throttle.update_limiter(|limiter| limiter.set_now(limiter.now() + duration));
}

#[test]
fn reservation_waits_until_acquired_and_propagates_queue_time_within_its_throttle() {
    let throttle = Throttle::at_most(1, HOUR);
    advance_time(&throttle, 9 * HOUR);
    let mut first = throttle.reserve(PermitRequest::DEFAULT, None);
    assert!(try_acquire(&mut first, false) && first.is_waiting() && throttle.waiting() == 1);
    assert!(try_acquire(&mut first, true) && !first.is_waiting() && throttle.waiting() == 0);
    assert!(first.compute_nested_queue_time(None).is_none());

    let mut second = throttle.reserve(PermitRequest::DEFAULT, None);
    assert!(!try_acquire(&mut second, true));
    advance_time(&throttle, HOUR);
    assert_eq!(second.waited(WaitMode::Async).as_secs() / 3_600, 1);
    assert!(try_acquire(&mut second, true));
    let queue_time = second.compute_nested_queue_time(None);
    let get_nested_queue_hours = |reservation: &Reservation| {
        reservation.compute_nested_queue_time(queue_time).unwrap().duration.as_secs() / 3_600
    };
    assert_eq!(get_nested_queue_hours(&second), 2);

    let other_throttle = Throttle::at_most(1, HOUR);
    let [mut first, mut second] =
        [(); 2].map(|()| other_throttle.reserve(PermitRequest::DEFAULT, queue_time));
    assert!(try_acquire(&mut first, true) && !try_acquire(&mut second, true));
    advance_time(&other_throttle, HOUR);
    assert!(try_acquire(&mut second, true) && get_nested_queue_hours(&second) == 1);
}

#[test]
fn dropped_reservations_count_as_abandoned_and_released_ones_do_not() {
    for (end_reservation, expect_lifo) in
        [(drop as fn(Reservation), true), (Reservation::release, false)]
    {
        let throttle = Throttle::at_most(1, HOUR);
        let mut reservations = [(); 10].map(|()| throttle.reserve(PermitRequest::DEFAULT, None));
        let acquired = reservations.each_mut().map(|reservation| try_acquire(reservation, true));
        assert_eq!(acquired.into_iter().filter(|is_acquired| *is_acquired).count(), 1);
        let [_acquired, mut next, _older, mut newest, ended_reservations @ ..] = reservations;
        advance_time(&throttle, HOUR);
        for reservation in ended_reservations {
            end_reservation(reservation);
        }
        assert!(throttle.waiting() == 3 && try_acquire(&mut next, true));
        // Otherwise advancing the clock would make the head count as stalled.
        throttle.update_limiter(RateLimiter::disable_head_eviction);
        advance_time(&throttle, HOUR);
        assert_eq!(try_acquire(&mut newest, true), expect_lifo);
    }
}

#[test]
fn feedback_is_recorded_by_the_throttle_that_granted_the_permit() {
    let (with_quota, inactive) = (Throttle::at_most(30, Duration::from_secs(2)), Throttle::new());
    let record_throttling_errors = |reservation| {
        for _ in 0..4 {
            inactive.record_feedback(
                reservation,
                &mut CallStats::default(),
                Feedback::Throttled(None),
            );
        }
    };
    assert_eq!(format!("{with_quota:?}"), "Throttle { rate: Some(15.0), waiting: 0 }");
    let (foreign_reservation, local_reservation) = (
        with_quota.reserve(PermitRequest::DEFAULT, None),
        inactive.reserve(PermitRequest::DEFAULT, None),
    );
    record_throttling_errors(Some(&foreign_reservation));
    assert_eq!(
        (with_quota.rate(), inactive.rate(), inactive.is_active()),
        (Some(4.0), None, false)
    );
    record_throttling_errors(Some(&local_reservation));
    assert_eq!((inactive.rate(), inactive.is_active()), (Some(4.0), true));
}
