//! A cancellation signal for both blocking and async calls.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll};

use event_listener::{Event, EventListener};

use super::{BlockingCancel, IntoCancel};
use crate::handle::{Shared, resolve_handle};
use crate::marker::Seal;

/// A shutdown signal that stops blocking and async calls from retrying.
///
/// On cancellation, each call that uses this signal ends its delay and returns its last outcome. A running attempt is
/// not interrupted, and the first attempt is still made unless the call has a throttle. Share it by reference, in a
/// `static` or in an `Arc`. A `&Cancel` can also be awaited.
///
/// ```
/// # use retry_with_backoff::{Cancel, retry_with_backoff};
/// static SHUTDOWN: Cancel = Cancel::new();
///
/// #[retry_with_backoff(backoff = "1h", cancel = &SHUTDOWN)]
/// fn upload() -> Result<(), &'static str> {
///     Err("offline")
/// }
/// let worker = std::thread::spawn(upload);
/// SHUTDOWN.cancel();
/// assert_eq!(worker.join().unwrap(), Err("offline"));
/// assert!(SHUTDOWN.is_cancelled());
/// ```
#[derive(Debug, Default)]
pub struct Cancel {
    is_cancelled: AtomicBool,
    event: Event,
}

impl Cancel {
    /// Creates a signal that is not cancelled.
    #[must_use]
    pub const fn new() -> Self {
        Self { is_cancelled: AtomicBool::new(false), event: Event::new() }
    }

    /// Cancels the signal permanently, and wakes every call that is waiting on it.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, SeqCst);
        self.event.notify(usize::MAX);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(SeqCst)
    }

    /// Returns `None` if already cancelled. The listener is registered before the flag is read, or a
    /// concurrent `cancel` could be missed.
    fn listen(&self) -> Option<EventListener> {
        let listener = self.event.listen();
        (!self.is_cancelled()).then_some(listener)
    }
}

impl IntoFuture for &Cancel {
    type Output = ();
    type IntoFuture = Cancelled<Self>;

    fn into_future(self) -> Cancelled<Self> {
        Cancelled::new(self)
    }
}

/// A future that completes when the [`Cancel`] in the handle `P` is cancelled, or never if that handle is `None`.
///
/// [`Retry::cancel`](crate::Retry::cancel) has an example.
#[derive(Debug)]
pub struct Cancelled<P> {
    handle: P,
    listener: Option<EventListener>,
}

impl<P> Cancelled<P> {
    pub(crate) fn new(handle: P) -> Self {
        Self { handle, listener: None }
    }
}

impl<P: Clone> Clone for Cancelled<P> {
    fn clone(&self) -> Self {
        Self::new(self.handle.clone())
    }
}

impl<P: Shared<Cancel> + Unpin> Future for Cancelled<P> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { handle, listener } = self.get_mut();
        let Some(cancel) = resolve_handle(handle) else { return Poll::Pending };
        if listener.is_none() {
            *listener = cancel.listen();
        }
        if cancel.is_cancelled() {
            *listener = None;
        }
        match listener {
            Some(listener) => Pin::new(listener).poll(cx),
            None => Poll::Ready(()),
        }
    }
}

/// Wraps the handles that, unlike `&Cancel`, do not implement `IntoFuture`.
macro_rules! impl_into_cancel {
    ($([$($generics:tt)*] $handle:ty),*) => {$(
        impl<$($generics)*> IntoCancel<Cancel> for $handle {
            type Cancel = Cancelled<Self>;

            fn into_cancel(self, _: Seal) -> Cancelled<Self> {
                Cancelled::new(self)
            }
        }
    )*};
}
impl_into_cancel!([] Arc<Cancel>, [] &Arc<Cancel>, [P: Shared<Cancel>] Option<P>);

#[doc(hidden)]
impl<P: Shared<Cancel>> Shared<Cancel> for Cancelled<P> {
    fn resolve_handle(&self, _: Seal) -> Option<&Cancel> {
        resolve_handle(&self.handle)
    }
}

#[diagnostic::do_not_recommend]
impl<P: Shared<Cancel>> BlockingCancel for P {
    fn is_cancelled(&self) -> bool {
        resolve_handle(self).is_some_and(Cancel::is_cancelled)
    }

    fn sleep(&self, delay: std::time::Duration) {
        match resolve_handle(self).map(Cancel::listen) {
            // On wasm `event-listener` cannot block, so cancellation is detected only after the delay.
            #[cfg(not(target_family = "wasm"))]
            Some(Some(listener)) => _ = event_listener::Listener::wait_timeout(listener, delay),
            Some(None) => {}
            _ => std::thread::sleep(delay),
        }
    }

    fn to_signal(&self) -> impl Future {
        Cancelled::new(resolve_handle(self))
    }
}

/// A `cancel` that may be `None` at run time. The call then need not retain its outcome during a delay.
#[cfg(feature = "reqwest-middleware")]
pub struct OptionalCancel<'a>(pub Option<&'a Cancel>);

#[cfg(feature = "reqwest-middleware")]
impl IntoCancel<Self> for OptionalCancel<'_> {
    type Cancel = Self;

    fn into_cancel(self, _: Seal) -> Self {
        self
    }
}

#[cfg(feature = "reqwest-middleware")]
#[doc(hidden)]
impl<'a> super::AsyncCancel for OptionalCancel<'a> {
    type Signal = Cancelled<Option<&'a Cancel>>;
    type Retention = crate::retention::Retain;

    fn into_signal(self, _: Seal) -> Self::Signal {
        Cancelled::new(self.0)
    }

    fn can_cancel(signal: &Self::Signal) -> bool {
        signal.handle.is_some()
    }
}
