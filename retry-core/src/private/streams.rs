//! Detects whether an argument is a stream, whose position a failed attempt advances.
//!
//! This is autoref specialization with a `Deref` chain. Each `StreamProbe<T, INDEX>` has the same method under a
//! different bound, and derefs to the next index and finally to [`StreamFallback`]. Method resolution selects the first
//! bound that holds, through aliases, supertraits and generics. The method name is prefixed so that it cannot collide
//! with a method of a user's trait.

use core::marker::PhantomData;
use core::ops::Deref;
use core::pin::Pin;

pub struct StreamProbe<T, const INDEX: u8>(PhantomData<fn() -> T>);

#[inline(always)]
pub fn probe_stream<T>(_: &T) -> StreamProbe<T, 0> {
    StreamProbe(PhantomData)
}

pub struct StreamKind;
pub struct NonStreamKind;

#[diagnostic::on_unimplemented(
    message = "a retry would continue from the position where the failed attempt left this stream",
    label = "the retry could lose or repeat data",
    note = "list it in `reuse_args(…)` if the body rewinds it or if it should resume; otherwise open it inside the function",
    note = "if the body also consumes it, take a closure that opens a new one, such as `impl Fn() -> io::Result<File>`"
)]
pub trait SafeToRetry {}

#[diagnostic::do_not_recommend]
impl SafeToRetry for NonStreamKind {}

pub fn require_non_stream(_: impl SafeToRetry) {}

/// A type that holds a `&mut` to one `Target`, or to any number of them if `IS_COLLECTION`.
pub trait BorrowsMut<const IS_COLLECTION: bool = false> {
    type Target: ?Sized;
}

macro_rules! impl_borrows_mut {
    ($(impl[$($generics:tt)*] $is_collection:literal for $borrower:ty;)*) => {$(
        impl<$($generics)*> BorrowsMut<$is_collection> for $borrower {
            type Target = T;
        }
    )*};
}
impl_borrows_mut! {
    impl[T: ?Sized] false for &mut T;
    impl[T: ?Sized] false for Pin<&mut T>;
    impl[T: ?Sized] false for Option<&mut T>;
    impl[T] true for &mut [T];
    impl[T] true for &mut Option<T>;
}
#[cfg(feature = "std")]
impl_borrows_mut! {
    impl[T] true for &mut Vec<T>;
    impl[T: ?Sized] true for Vec<&mut T>;
}

macro_rules! impl_stream_probes {
    ($($(#[$cfg:meta])? $index:literal: [$($bound:tt)*] => $kind:ident,)*) => {$(
        $(#[$cfg])?
        impl<T: $($bound)*> StreamProbe<T, $index> {
            pub fn __retry_with_backoff_stream_kind(&self) -> $kind {
                $kind
            }
        }

        impl<T> Deref for StreamProbe<T, $index> {
            type Target = StreamProbe<T, { $index + 1 }>;

            fn deref(&self) -> &Self::Target {
                &StreamProbe(PhantomData)
            }
        }
    )*};
}

#[cfg(feature = "std")]
use std::io::{Read, Seek, Write};

#[cfg(all(feature = "tokio", not(target_os = "unknown")))]
use tokio::io::{AsyncRead, AsyncSeek, AsyncWrite};

// A type that both reads and writes is a connection, unless it can seek. Byte buffers and strings are the caller's own
// data, and not streams.
impl_stream_probes! {
    #[cfg(feature = "std")] 0: [BorrowsMut<Target = Vec<u8>>] => NonStreamKind,
    #[cfg(feature = "std")] 1: [BorrowsMut<Target: Seek>] => StreamKind,
    #[cfg(feature = "std")] 2: [BorrowsMut<Target: Read + Write>] => NonStreamKind,
    #[cfg(feature = "std")] 3: [BorrowsMut<Target: Read>] => StreamKind,
    #[cfg(feature = "std")] 4: [BorrowsMut<Target: Write>] => StreamKind,
    #[cfg(all(feature = "tokio", not(target_os = "unknown")))] 5: [BorrowsMut<Target: AsyncSeek>] => StreamKind,
    #[cfg(all(feature = "tokio", not(target_os = "unknown")))] 6: [BorrowsMut<Target: AsyncRead + AsyncWrite>] => NonStreamKind,
    #[cfg(all(feature = "tokio", not(target_os = "unknown")))] 7: [BorrowsMut<Target: AsyncRead>] => StreamKind,
    #[cfg(all(feature = "tokio", not(target_os = "unknown")))] 8: [BorrowsMut<Target: AsyncWrite>] => StreamKind,
    9: [BorrowsMut<Target: Iterator>] => StreamKind,
    #[cfg(feature = "std")] 10: [shared_position::HasSharedPosition<0>] => StreamKind,
    #[cfg(feature = "std")] 11: [shared_position::HasSharedPosition<1>] => StreamKind,
    12: [BorrowsMut<Target: IsCursor>] => StreamKind,
    13: [BorrowsMut<Target: AsRef<[u8]>>] => NonStreamKind,
    14: [BorrowsMut<Target: IsFormatter>] => NonStreamKind,
    15: [BorrowsMut<Target: core::fmt::Write>] => StreamKind,
    16: [BorrowsMut<true, Target: AsRef<[u8]>>] => NonStreamKind,
    #[cfg(feature = "std")] 17: [BorrowsMut<true, Target: Seek>] => StreamKind,
    #[cfg(feature = "std")] 18: [BorrowsMut<true, Target: Read + Write>] => NonStreamKind,
    #[cfg(feature = "std")] 19: [BorrowsMut<true, Target: Read>] => StreamKind,
}

/// The end of the `Deref` chain, which is reached if no bound holds.
pub struct StreamFallback;

impl StreamFallback {
    pub fn __retry_with_backoff_stream_kind(&self) -> NonStreamKind {
        NonStreamKind
    }
}

impl<T> Deref for StreamProbe<T, 20> {
    type Target = StreamFallback;

    fn deref(&self) -> &StreamFallback {
        &StreamFallback
    }
}

/// Reading or writing a slice behind a `&mut` advances its start. Without `std`, there is no `Read` or `Write` to
/// detect that.
pub trait IsCursor {}

impl IsCursor for &[u8] {}
impl IsCursor for &mut [u8] {}

/// Exempts `Formatter`, which implements `fmt::Write` but is not an I/O stream.
pub trait IsFormatter {}

impl IsFormatter for core::fmt::Formatter<'_> {}

#[cfg(feature = "std")]
mod shared_position {
    use std::collections::{BTreeMap, HashMap, VecDeque};
    use std::io::{BufReader, BufWriter, Lines, Take};
    use std::sync::{Arc, Mutex, RwLock, mpsc};

    /// A stream under any kind of ownership, since even a `&File` can read. `TUPLE_INDEX` selects the element of a pair
    /// to inspect, because impls for both elements would overlap.
    pub trait HasSharedPosition<const TUPLE_INDEX: u8> {}

    impl<const TUPLE_INDEX: u8> HasSharedPosition<TUPLE_INDEX> for std::fs::File {}
    impl<const TUPLE_INDEX: u8> HasSharedPosition<TUPLE_INDEX> for std::io::Stdin {}
    impl<const TUPLE_INDEX: u8, T> HasSharedPosition<TUPLE_INDEX> for mpsc::Receiver<T> {}
    impl<T: HasSharedPosition<0>, U> HasSharedPosition<0> for (T, U) {}
    impl<T, U: HasSharedPosition<1>> HasSharedPosition<1> for (T, U) {}

    macro_rules! impl_for_containers {
        ($([$($generics:tt)*] $container:ty),*) => {$(
            impl<const TUPLE_INDEX: u8, $($generics)*> HasSharedPosition<TUPLE_INDEX> for $container where T: HasSharedPosition<TUPLE_INDEX> {}
        )*};
    }
    impl_for_containers!([T: ?Sized] &T, [T: ?Sized] &mut T, [T: ?Sized] Box<T>, [T: ?Sized] std::rc::Rc<T>, [T: ?Sized] Arc<T>);
    impl_for_containers!([T] Option<T>, [T] Mutex<T>, [T] RwLock<T>, [T] std::cell::RefCell<T>, [T] std::pin::Pin<T>);
    impl_for_containers!([T] [T], [T, const N: usize] [T; N], [T] Vec<T>, [T] VecDeque<T>, [K, T, S] HashMap<K, T, S>, [K, T] BTreeMap<K, T>);
    impl_for_containers!([T] BufReader<T>, [T: std::io::Write] BufWriter<T>, [T] Lines<T>, [T] Take<T>);
}
