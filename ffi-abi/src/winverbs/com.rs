//! What makes a Rust value a COM object: a vtable pointer, an identity and a count.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::sync::Arc;

use super::status::{Status, method};
use crate::boundary::{Handles, cast, guard};

/// The pointer that C has. It is looked up, never followed.
pub type This = *mut c_void;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Iid(u32, u16, u16, [u8; 8]);

impl Iid {
    pub const UNKNOWN: Iid = Iid::new(0x00000000_0000_0000_c000_000000000046);
    pub const OVERLAPPED: Iid = Iid::new(0x64687592_aa67_4b55_bc4b_e189bdd2fc4f);
    pub const PROVIDER: Iid = Iid::new(0x75ad0eda_23c9_4687_8fff_d1b34e1ef5be);
    pub const DEVICE: Iid = Iid::new(0x244af78c_b1ac_40e4_9896_271d58d591b8);

    const fn new(id: u128) -> Iid {
        Iid(
            (id >> 96) as u32,
            (id >> 80) as u16,
            (id >> 64) as u16,
            (id as u64).to_be_bytes(),
        )
    }
}

pub trait Class: Sized + 'static {
    type Vtable: 'static;
    const VTABLE: &'static Self::Vtable;
    /// Each is a prefix of the vtable, so one pointer serves for all.
    const INTERFACES: &'static [Iid];

    fn live() -> &'static Handles<Arc<Object<Self>>>;

    /// Runs at the last release, though calls on other threads may still go on.
    fn end(&self) {}

    fn of(this: This) -> Result<Arc<Object<Self>>, Status> {
        Self::live().get(this).ok_or(Status::INVALID_HANDLE)
    }

    /// Makes an object with one reference.
    fn publish(self) -> This {
        let object = Arc::new(Object {
            vtable: Self::VTABLE,
            value: self,
        });
        let this = Arc::as_ptr(&object);
        Self::live().insert_at(this, object);
        this.cast_mut().cast()
    }
}

#[repr(C)]
pub struct Object<T: Class> {
    vtable: &'static T::Vtable,
    value: T,
}

impl<T: Class> Deref for Object<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// The start of every vtable.
#[repr(C)]
pub struct Unknown {
    query_interface: unsafe extern "C" fn(This, *const Iid, *mut This) -> Status,
    add_ref: extern "C" fn(This) -> u32,
    release: extern "C" fn(This) -> u32,
}

impl Unknown {
    pub const fn of<T: Class>() -> Unknown {
        Unknown {
            query_interface: query_interface::<T>,
            add_ref: add_ref::<T>,
            release: release::<T>,
        }
    }
}

/// The output for an object, the argument at `position`. It is null until it is written again.
///
/// # Safety
/// As for [`cast::output`].
pub unsafe fn object_output<'a>(
    out: *mut This,
    position: u32,
) -> Result<&'a mut MaybeUninit<This>, Status> {
    // SAFETY: the caller's promise.
    let out = unsafe { cast::output(out) }.ok_or(Status::parameter(position))?;
    out.write(std::ptr::null_mut());
    Ok(out)
}

/// A method whose one argument would take an object that this library does not make.
pub unsafe extern "C" fn not_supported(_: This, out: *mut This) -> Status {
    // SAFETY: the header's rules.
    let _ = unsafe { object_output(out, 1) };
    Status::NOT_SUPPORTED
}

unsafe extern "C" fn query_interface<T: Class>(
    this: This,
    iid: *const Iid,
    out: *mut This,
) -> Status {
    method(|| {
        // SAFETY: the header's rules.
        let (out, iid) = unsafe { (object_output(out, 2)?, cast::input(iid)) };
        if !T::INTERFACES.contains(iid.ok_or(Status::parameter(1))?) {
            return Err(Status::NO_INTERFACE);
        }
        T::live().retain(this).ok_or(Status::INVALID_HANDLE)?;
        out.write(this);
        Ok(())
    })
}

extern "C" fn add_ref<T: Class>(this: This) -> u32 {
    guard(0, || T::live().retain(this).unwrap_or(0) as u32)
}

pub extern "C" fn release<T: Class>(this: This) -> u32 {
    guard(0, || match (T::of(this), T::live().release(this)) {
        (Ok(object), Some(0)) => {
            object.end();
            0
        }
        (_, left) => left.unwrap_or(0) as u32,
    })
}
