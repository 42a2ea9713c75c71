//! The objects that were last posted to or polled, each under a lock of its own.
//!
//! A table of handles has one lock, and lends by counting references. Threads that use queues of
//! their own would share its cache line at every verb.

#![forbid(unsafe_code)]

use madrigal_device::BiasedMutex;
use madrigal_device::fork::Process;

use super::Handles;
use super::handles::STEP;

/// Two handles share a place only if so many others were made between them. One that is unused
/// takes no memory.
const PLACES: usize = 4096;

/// A handle and its object.
#[repr(align(64))]
struct Place<T>(BiasedMutex<Option<(usize, T)>>);

/// A cache in front of one table of handles.
pub struct Recent<T>([Place<T>; PLACES]);

impl<T: Clone> Recent<T> {
    pub const fn new() -> Recent<T> {
        Recent([const { Place(BiasedMutex::new(None)) }; PLACES])
    }

    /// A forked child has none: it must not find its parent's handles, nor wait for its locks.
    #[inline(always)]
    fn place(&self, handle: usize) -> Option<&Place<T>> {
        (!Process::FIRST.is_ancestor()).then(|| &self.0[handle / STEP % PLACES])
    }

    /// Lends the object of a handle that is live in `table`. `body` must not block, or call C.
    #[inline(always)]
    pub fn with<H, R>(
        &self,
        table: &Handles<T>,
        handle: *const H,
        body: impl FnOnce(Option<&T>) -> R,
    ) -> R {
        let mut place = self.place(handle.addr()).map(|place| place.0.lock());
        let uncached;
        body(match place.as_deref_mut() {
            Some(Some((known, object))) if *known == handle.addr() => Some(object),
            Some(place) => fill(place, table, handle),
            None => {
                uncached = table.get(handle);
                uncached.as_ref()
            }
        })
    }

    /// Lets go of a handle that has left its table, once no thread is using it here.
    pub fn forget<H>(&self, handle: *const H) {
        if let Some(place) = self.place(handle.addr()) {
            let ended = place.0.lock().take_if(|(known, _)| *known == handle.addr());
            drop(ended);
        }
    }
}

#[cold]
fn fill<'a, H, T: Clone>(
    place: &'a mut Option<(usize, T)>,
    table: &Handles<T>,
    handle: *const H,
) -> Option<&'a T> {
    Some(&place.insert((handle.addr(), table.get(handle)?)).1)
}

#[test]
fn the_cache_finds_what_the_table_does_and_keeps_nothing_that_has_ended() {
    use std::sync::Arc;

    static RECENT: Recent<Arc<usize>> = Recent::new();
    let (table, recent) = (Handles::new(), &RECENT);
    let objects = Vec::from_iter((0..3 * PLACES).map(Arc::new));
    let handles = Vec::from_iter(objects.iter().map(|it| table.insert::<()>(Arc::clone(it))));
    let agree = || {
        for &handle in handles.iter().chain(&[std::ptr::null_mut()]) {
            let found = [(); 2].map(|()| recent.with(&table, handle, |it| it.cloned()));
            assert_eq!(found, [table.get(handle), table.get(handle)]);
        }
    };
    agree();
    for (&handle, object) in handles.iter().zip(&objects).step_by(2) {
        table.remove(handle);
        recent.forget(handle);
        assert_eq!(Arc::strong_count(object), 1);
    }
    agree();
}
