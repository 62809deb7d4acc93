//! Downcasts one error in a chain of causes, and lists the transient I/O errors.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::ops::Deref;
use std::sync::Arc;

pub(super) type DynError = dyn Error + 'static;

pub(super) const TRANSIENT_KINDS: [ErrorKind; 16] = [
    // Ephemeral ports are exhausted.
    ErrorKind::AddrNotAvailable,
    ErrorKind::NotConnected,
    ErrorKind::ConnectionRefused,
    ErrorKind::HostUnreachable,
    ErrorKind::NetworkUnreachable,
    ErrorKind::NetworkDown,
    ErrorKind::ConnectionReset,
    ErrorKind::ConnectionAborted,
    ErrorKind::BrokenPipe,
    ErrorKind::UnexpectedEof,
    ErrorKind::TimedOut,
    // A socket timeout on Unix.
    ErrorKind::WouldBlock,
    ErrorKind::Interrupted,
    // `ETXTBSY`: an executable is still open for writing, often in a child process between fork and exec.
    ErrorKind::ExecutableFileBusy,
    ErrorKind::ResourceBusy,
    // `ESTALE`: reopening the path gets a new NFS file handle.
    ErrorKind::StaleNetworkFileHandle,
];

/// Transient OS error codes that have no `ErrorKind`.
#[cfg(unix)]
const TRANSIENT_OS_CODES: &[i32] = &[libc::EHOSTDOWN, libc::ENETRESET, libc::ENOBUFS];
/// On Windows: a sharing or lock violation (32, 33), a deleted network name (64), port exhaustion (10048, 10055),
/// `WSAENETRESET`, `WSAEHOSTDOWN`, and a failed DNS lookup (11001, 11002).
#[cfg(not(unix))]
const TRANSIENT_OS_CODES: &[i32] =
    if cfg!(windows) { &[32, 33, 64, 10048, 10055, 10052, 10064, 11001, 11002] } else { &[] };

pub(super) fn downcast<T: Error + 'static>(error: &DynError) -> Option<&T> {
    let downcast_box = || error.downcast_ref::<Box<T>>().map(Deref::deref);
    let downcast_arc = || error.downcast_ref::<Arc<T>>().map(Deref::deref);
    error.downcast_ref().or_else(downcast_box).or_else(downcast_arc)
}

pub(super) fn is_transient(error: &io::Error) -> bool {
    TRANSIENT_KINDS.contains(&error.kind())
        || error.raw_os_error().is_some_and(|code| TRANSIENT_OS_CODES.contains(&code))
}
