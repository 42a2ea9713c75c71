//! Handles that C cannot misuse.
//!
//! A handle is a serial number dressed as a pointer, and is never followed. All tables draw
//! from one counter, so a handle that is stale, inherited or another table's is not found.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::ProcessMutex;

/// Starts far from small numbers, and with 64 bits from any address too.
static NEXT: AtomicUsize = AtomicUsize::new(0x6d << (usize::BITS - 8));

/// The difference between one handle and the next, which makes each look aligned.
pub const STEP: usize = align_of::<u128>();

/// A handle that has never been used, for a table of the caller's own.
pub fn new_handle() -> usize {
    NEXT.fetch_add(STEP, Ordering::Relaxed)
}

/// The live handles of one kind, each with a reference count.
///
/// `T` is usually an `Arc`, so that an object outlives a release during a call on it. Values
/// leave the table before they are dropped, so a drop may block or use the table.
pub struct Handles<T>(ProcessMutex<BTreeMap<usize, (T, usize)>>);

impl<T: Clone> Handles<T> {
    pub const fn new() -> Handles<T> {
        Handles(ProcessMutex::new(BTreeMap::new()))
    }

    /// Makes a handle with one reference.
    pub fn insert<H>(&self, value: T) -> *mut H {
        let handle: *mut H = std::ptr::without_provenance_mut(new_handle());
        self.insert_at(handle, value);
        handle
    }

    /// Makes a handle of an address that C does follow, and that `value` keeps valid.
    pub fn insert_at<H>(&self, address: *const H, value: T) {
        super::keep_last_thread_reachable();
        self.0.lock().insert(address.addr(), (value, 1));
    }

    /// What a live handle stands for.
    #[inline]
    pub fn get<H>(&self, handle: *const H) -> Option<T> {
        Some(self.0.lock().get(&handle.addr())?.0.clone())
    }

    /// Adds a reference, and gives the new count.
    pub fn retain<H>(&self, handle: *const H) -> Option<usize> {
        let mut table = self.0.lock();
        let (_, count) = table.get_mut(&handle.addr())?;
        *count = count.checked_add(1)?;
        Some(*count)
    }

    /// Drops a reference, and gives the new count. The last ends the handle.
    pub fn release<H>(&self, handle: *const H) -> Option<usize> {
        let mut table = self.0.lock();
        let (_, count) = table.get_mut(&handle.addr())?;
        *count -= 1;
        let left = *count;
        let ended = (left == 0).then(|| table.remove(&handle.addr()));
        drop(table);
        drop(ended);
        Some(left)
    }

    /// Ends a handle, whatever its count.
    pub fn remove<H>(&self, handle: *const H) -> Option<T> {
        Some(self.0.lock().remove(&handle.addr())?.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stale_and_foreign_handles_are_refused() {
        let (ours, theirs) = (Handles::new(), Handles::new());
        let stale: *mut () = ours.insert(1);
        assert_eq!(ours.remove(stale), Some(1));
        let (live, foreign): (*mut (), *mut ()) = (ours.insert(2), theirs.insert(3));
        for handle in [stale, foreign, std::ptr::null_mut()] {
            assert_eq!((ours.get(handle), ours.release(handle)), (None, None));
        }
        assert_eq!(ours.get(live), Some(2));
    }

    #[test]
    fn the_last_release_ends_a_handle() {
        let table = Handles::new();
        let handle: *mut () = table.insert('a');
        assert_eq!(table.retain(handle), Some(2));
        assert_eq!(table.release(handle), Some(1));
        assert_eq!(table.get(handle), Some('a'));
        assert_eq!(table.release(handle), Some(0));
        assert_eq!(table.retain(handle), None);
    }
}
