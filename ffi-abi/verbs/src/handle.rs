//! The objects that C holds, and the pointers that it passes.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::ptr;
use std::sync::Arc;

use nix::errno::Errno;

use crate::call::Result;

/// Our part of an object.
pub trait Kind: Sized + Send + Sync {
    /// The struct that programs read, and whose fields inline functions follow.
    type Public;
    /// How far into that the pointers of programs point.
    const OFFSET: usize = 0;
}

#[repr(C)]
pub struct Object<T: Kind> {
    public: UnsafeCell<T::Public>,
    own: T,
}

// SAFETY: the public part is numbers and pointers, which only `Object::public` reaches, and that
// gives a raw pointer.
unsafe impl<T: Kind> Send for Object<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Kind> Sync for Object<T> {}

impl<T: Kind> Object<T> {
    pub fn new(public: T::Public, own: T) -> Arc<Object<T>> {
        let public = UnsafeCell::new(public);
        Arc::new(Object { public, own })
    }

    pub fn public(&self) -> *mut T::Public {
        self.public.get()
    }

    /// What C calls it.
    pub fn pointer<C>(self: &Arc<Self>) -> *mut C {
        let start = Arc::as_ptr(self).cast_mut();
        start.wrapping_byte_add(T::OFFSET).cast()
    }

    /// Gives C a share of it, which [`Handle::destroy`] takes back.
    pub fn hand_out(self: Arc<Self>) -> Handle<T> {
        let handle = Handle(self.pointer());
        std::mem::forget(self);
        handle
    }
}

impl<T: Kind> Deref for Object<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.own
    }
}

/// An object as C passes it: null, or one that was handed out and has not been destroyed.
#[repr(transparent)]
pub struct Handle<T: Kind>(*mut T::Public);

impl<T: Kind> Default for Handle<T> {
    fn default() -> Handle<T> {
        Handle(ptr::null_mut())
    }
}

impl<T: Kind> Handle<T> {
    /// # Safety
    /// The pointer is from a field in which C passes an object of this kind.
    pub unsafe fn from_field<C>(pointer: *mut C) -> Handle<T> {
        Handle(pointer.cast())
    }

    fn start(&self) -> Result<*const Object<T>> {
        match self.0.is_null() {
            true => Err(Errno::EINVAL),
            false => Ok(self.0.wrapping_byte_sub(T::OFFSET).cast_const().cast()),
        }
    }

    pub fn get(&self) -> Result<&Object<T>> {
        // SAFETY: C's share keeps the object alive, at least until the call returns.
        self.start().map(|start| unsafe { &*start })
    }

    /// A share for a child, which keeps the object from being destroyed.
    pub fn share(&self) -> Result<Arc<Object<T>>> {
        let start = self.start()?;
        // SAFETY: the pointer is that of an `Arc` of which C has a share.
        unsafe {
            Arc::increment_strong_count(start);
            Ok(Arc::from_raw(start))
        }
    }

    /// Takes back C's share, unless a child has one too.
    pub fn destroy(self) -> Result<Arc<Object<T>>> {
        match Arc::strong_count(&self.share()?) {
            2 => self.release(),
            _ => Err(Errno::EBUSY),
        }
    }

    /// Takes back C's share.
    pub fn release(self) -> Result<Arc<Object<T>>> {
        // SAFETY: `hand_out` forgot this share, and C does not use the pointer again.
        self.start().map(|start| unsafe { Arc::from_raw(start) })
    }
}

/// Where C wants a result: null, or room for one that need not be initialised.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

pub fn store<T>(place: Out<'_, T>, value: T) -> Result<()> {
    place.ok_or(Errno::EINVAL)?.write(value);
    Ok(())
}

/// A function as an entry of a table of operations, whose types have plain pointers.
macro_rules! operation {
    ($function:expr) => {
        // SAFETY: the function has the entry's parameters, but for handles and optional
        // references in place of pointers, which are passed alike.
        Some(unsafe { std::mem::transmute::<*const (), _>($function as *const ()) })
    };
}

pub(crate) use operation;
