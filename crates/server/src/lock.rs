//! Locks a mutex, ignoring poisoning.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignoring poisoning is safe: each mutex of this crate guards counts or a table that are changed in one step.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
