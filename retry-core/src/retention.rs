//! Selects whether a future has storage to retain a failed outcome during a delay.
//!
//! The choice is made at the type level: an `Option` that is always `None` would still enlarge the future, and would
//! make it `!Send` if the outcome is.

pub trait Retention {
    type Slot<O>;

    fn store<O>(outcome: Option<O>) -> Self::Slot<O>;
    fn load<O>(slot: Self::Slot<O>) -> Option<O>;
}

pub struct Retain;

impl Retention for Retain {
    type Slot<O> = Option<O>;

    fn store<O>(outcome: Option<O>) -> Option<O> {
        outcome
    }

    fn load<O>(slot: Option<O>) -> Option<O> {
        slot
    }
}

pub struct Discard;

impl Retention for Discard {
    type Slot<O> = ();

    fn store<O>(_: Option<O>) {}

    fn load<O>((): ()) -> Option<O> {
        None
    }
}
