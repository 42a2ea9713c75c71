//! The structures that the library owns and C reads and writes: `IbisObj`, and the clients.
//!
//! The headers forbid any other use of one while a thread constructs, initialises, binds or
//! destroys it, or sets one of its fields. Between those, any number of threads read it.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicI32, Ordering};

use super::abi::{Bbm, Cr, Ctrl, Ibis, IbisOptions, Madw};

struct Global(UnsafeCell<Ibis>);

// SAFETY: what changes during concurrent calls is atomic; the rest has one writer at a time,
// and no reader meanwhile.
unsafe impl Sync for Global {}

static OBJECT: Global = Global(UnsafeCell::new(constructed()));

const fn constructed() -> Ibis {
    // SAFETY: it is made of numbers and raw pointers, for which zeros are valid.
    let mut ibis: Ibis = unsafe { std::mem::zeroed() };
    ibis.tid = AtomicI32::new(1);
    ibis
}

pub fn pointer() -> *mut Ibis {
    OBJECT.0.get()
}

pub fn ctrl() -> *mut Ctrl {
    // SAFETY: the pointer leads to a static, so its field is in bounds, and nothing is read.
    unsafe { &raw mut (*pointer()).ctrl }
}

/// Clears all but the count of MADs, which the program may put later.
pub fn construct() {
    // SAFETY: the object is static, and nothing else uses it during a construction.
    let ibis = unsafe { &mut *pointer() };
    let out = *ibis.pool.out.get_mut();
    *ibis = constructed();
    *ibis.pool.out.get_mut() = out;
}

pub fn set_log_level(level: u8) {
    // SAFETY: the object is static, and nothing else uses it during `ibis_init`.
    unsafe { (*pointer()).log_level = level };
}

/// # Safety
/// `options` stays live until [`construct`].
pub unsafe fn initialize(options: *const IbisOptions) {
    let ibis = pointer();
    // SAFETY: the object is static, and nothing else uses it during `ibis_init`.
    unsafe {
        (*ibis).is_initialized = 1;
        (*ibis).options = options;
        // Nothing follows this pointer, but programs test it.
        (*ibis).vendor = ibis.cast();
        (*ibis).ctrl = Ctrl {
            log: &raw mut (*ibis).log_level,
            pool: &raw mut (*ibis).pool,
            vendor: (*ibis).vendor,
            dispatcher: (&raw mut (*ibis).dispatcher).cast(),
            ibis,
            ..Ctrl::default()
        };
    }
}

pub fn log_level() -> u8 {
    // SAFETY: the object is static, and no thread sets this field during another's call.
    unsafe { (*pointer()).log_level }
}

pub fn port_guid() -> u64 {
    // SAFETY: the object is static, and no thread sets this field during another's call.
    unsafe { (*pointer()).port_guid }
}

pub fn set_port_guid(guid: u64) {
    // SAFETY: the object is static, and nothing else uses it during `ibis_set_port`.
    unsafe { (*pointer()).port_guid = guid };
}

pub fn vendor_key() -> u64 {
    // SAFETY: the options are null, or live until `construct` clears the pointer.
    unsafe { (*pointer()).options.as_ref() }.map_or(0, |options| options.vendor_key)
}

pub fn next_tid() -> u64 {
    // SAFETY: the object is static, and the counter atomic.
    let before = unsafe { &(*pointer()).tid }.fetch_add(1, Ordering::Relaxed);
    before.cast_unsigned().wrapping_add(1).into()
}

/// A structure on the heap that C has a pointer to.
pub struct Shared<T>(NonNull<T>);

// SAFETY: a `Bbm` is numbers, and a handle that is never followed.
unsafe impl Send for Shared<Bbm> {}
// SAFETY: a `Cr` is a number, and a handle that is never followed.
unsafe impl Send for Shared<Cr> {}
// SAFETY: of a `Madw`'s pointers only `mad` is followed, and only inside the call that sends it.
unsafe impl Send for Shared<Madw> {}

impl<T> Shared<T> {
    pub fn new(value: T) -> Shared<T> {
        Shared(NonNull::from(Box::leak(Box::new(value))))
    }

    pub fn pointer(&self) -> *mut T {
        self.0.as_ptr()
    }

    pub fn get(&self) -> &T {
        // SAFETY: `self` owns the box, and C does not write it during a call that takes it.
        unsafe { self.0.as_ref() }
    }

    pub fn get_mut(&mut self) -> &mut T {
        // SAFETY: `self` owns the box, and C does not use it during a call that changes it.
        unsafe { self.0.as_mut() }
    }
}

impl<T> Drop for Shared<T> {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and C has given it up.
        drop(unsafe { Box::from_raw(self.pointer()) });
    }
}
