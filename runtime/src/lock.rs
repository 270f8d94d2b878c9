//! A lock that costs nothing while the process has one thread, and that a signal handler can inspect.
//!
//! An atomic instruction waits for all earlier stores, so a mutex took a tenth of the time of a program that reads and
//! writes records.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering, compiler_fence};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

unsafe extern "C" {
    /// glibc clears it before it starts a second thread.
    safe static __libc_single_threaded: AtomicU8;
}

const NO_THREAD: usize = 0;
const ONLY_THREAD: usize = 1;

pub struct Lock<T> {
    between_threads: Mutex<()>,
    holder: AtomicUsize,
    value: UnsafeCell<T>,
}

// SAFETY: a guard is the only safe way to the value. With several threads it holds the mutex. With one, no other can
// use the lock before the guard is dropped, since the runtime never calls back into the program.
unsafe impl<T: Send> Sync for Lock<T> {}

pub struct Guard<'a, T> {
    lock: &'a Lock<T>,
    _exclusion: Option<MutexGuard<'a, ()>>,
}

fn get_thread_id() -> usize {
    // SAFETY: `pthread_self` has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self { between_threads: Mutex::new(()), holder: AtomicUsize::new(NO_THREAD), value: UnsafeCell::new(value) }
    }

    pub fn is_held_by_this_thread(&self) -> bool {
        [ONLY_THREAD, get_thread_id()].contains(&self.holder.load(Ordering::Relaxed))
    }

    pub fn is_held(&self) -> bool {
        self.holder.load(Ordering::Relaxed) != NO_THREAD
    }

    #[inline]
    pub fn hold(&self) -> Guard<'_, T> {
        let (holder, _exclusion) = match __libc_single_threaded.load(Ordering::Relaxed) {
            0 => {
                // The mutex may have been seized.
                crate::signals::act_on_pending_signal();
                (get_thread_id(), Some(self.between_threads.lock().unwrap_or_else(PoisonError::into_inner)))
            }
            _ => (ONLY_THREAD, None),
        };
        assert!(!self.is_held(), "a signal handler has called COBOL in the middle of a COBOL statement");
        self.holder.store(holder, Ordering::Relaxed);
        compiler_fence(Ordering::SeqCst);
        Guard { lock: self, _exclusion }
    }

    /// Keeps other threads out for ever. Returns false if one has the lock.
    pub fn seize(&self) -> bool {
        match self.between_threads.try_lock() {
            Err(TryLockError::WouldBlock) => return self.is_held_by_this_thread(),
            guard => std::mem::forget(guard),
        }
        true
    }

    /// For a signal handler or the child of a `fork`, which cannot wait for a guard.
    pub fn as_ptr(&self) -> *mut T {
        self.value.get()
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        compiler_fence(Ordering::SeqCst);
        crate::signals::act_on_pending_signal();
        self.lock.holder.store(NO_THREAD, Ordering::Release);
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this is the only guard.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard.
        unsafe { &mut *self.lock.value.get() }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn threads_take_turns() {
        let total = super::Lock::new(0);
        let count = || (0..100_000).for_each(|_| *total.hold() += 1);
        std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(count)));
        assert_eq!(*total.hold(), 400_000);
    }
}
