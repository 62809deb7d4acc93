//! Locking without poisoning.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No mutex in this crate guards data that a panic could leave inconsistent.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
