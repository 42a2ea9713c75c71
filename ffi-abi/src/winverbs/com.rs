//! What makes a Rust value a COM object: a vtable pointer, an identity, a count and a parent.

#![forbid(unsafe_code)]

use std::ffi::c_void;
use std::sync::Arc;

use super::overlapped::Overlapped;
use super::requests::Requests;
use super::status::{Status, method};
use crate::boundary::{Context, Handles, In, Out, guard};

/// The pointer that C has. It is looked up, never followed.
pub type This = *mut c_void;

const IID_UNKNOWN: u128 = 0x00000000_0000_0000_c000_000000000046;
pub const IID_OVERLAPPED: u128 = 0x64687592_aa67_4b55_bc4b_e189bdd2fc4f;

#[repr(C)]
pub struct Iid(u32, u16, u16, [u8; 8]);

impl Iid {
    /// Its digits, as they are written, as one number.
    pub fn number(&self) -> u128 {
        let high = u64::from(self.0) << 32 | u64::from(self.1) << 16 | u64::from(self.2);
        u128::from(high) << 64 | u128::from(u64::from_be_bytes(self.3))
    }
}

pub trait Class: Sized + 'static {
    /// The object that it was made from, which it keeps alive.
    type Parent;
    /// The `extern "C"` functions of its vtable.
    const METHODS: &'static [*const ()];
    /// Those beyond `IUnknown`. Each is a prefix of the vtable, so one pointer serves for all.
    const INTERFACES: &'static [u128];

    fn live() -> &'static Handles<Arc<Object<Self>>>;

    #[inline]
    fn of(this: This) -> Result<Arc<Object<Self>>, Status> {
        Self::live().get(this).ok_or(Status::INVALID_HANDLE)
    }

    /// Like [`create_object`], for an object whose parent is `this`.
    fn create_child<T: Class<Parent = Reference<Self>>>(
        this: This,
        out: Out<This>,
        position: u32,
        make: impl FnOnce(&Object<Self>) -> Result<T, Status>,
    ) -> Status {
        create_object(out, position, || {
            let parent = Reference::to(this)?;
            Ok((make(&parent)?, parent.requests.sibling(), parent))
        })
    }

    /// The first method of `IWVOverlapped`.
    extern "C" fn cancel(this: This) -> Status {
        method(|| Self::of(this).map(|object| object.requests.cancel()))
    }

    /// The second method of `IWVOverlapped`.
    extern "C" fn result(this: This, given: In<Overlapped>, bytes: Out<u32>, wait: i32) -> Status {
        method(|| {
            let (overlapped, bytes) = (given.get(1)?, bytes.get(2)?);
            Self::of(this)?.requests.result(overlapped, wait != 0)?;
            bytes.write(overlapped.bytes());
            Ok(())
        })
    }
}

/// Runs a method that gives a new object, with one reference, in the argument at `position`.
pub fn create_object<T: Class>(
    out: Out<This>,
    position: u32,
    make: impl FnOnce() -> Result<(T, Requests, T::Parent), Status>,
) -> Status {
    method(|| {
        let out = out.get(position)?.write(std::ptr::null_mut());
        let (value, requests, parent) = make()?;
        let object = Arc::new(Object {
            vtable: Context::new(T::METHODS.as_ptr().cast_mut().cast()),
            value,
            requests,
            parent,
        });
        *out = object.this();
        T::live().insert_at(*out, object);
        Ok(())
    })
}

/// Implements [`Class`]. `methods` are in the order of `winverbs.h`, after those of `IUnknown`.
macro_rules! class {
    (
        $class:ty,
        parent: $parent:ty,
        interfaces: $interfaces:expr,
        methods: [$($method:expr),* $(,)?],
    ) => {
        const _: () = {
            use $crate::boundary::Handles;
            use $crate::winverbs::com::{self, Class, Object};

            impl Class for $class {
                type Parent = $parent;
                const METHODS: &'static [*const ()] = &[
                    com::query_interface::<Self> as _,
                    com::add_ref::<Self> as _,
                    com::release::<Self> as _,
                    $($method as _,)*
                ];
                const INTERFACES: &'static [u128] = &$interfaces;

                #[inline]
                fn live() -> &'static Handles<std::sync::Arc<Object<Self>>> {
                    static LIVE: Handles<std::sync::Arc<Object<$class>>> = Handles::new();
                    &LIVE
                }
            }
        };
    };
}
pub(super) use class;

/// The fields are dropped in this order, so a value goes before its parent.
#[derive(derive_more::Deref)]
#[repr(C)]
pub struct Object<T: Class> {
    vtable: Context,
    #[deref]
    value: T,
    pub requests: Requests,
    pub parent: T::Parent,
}

impl<T: Class> Object<T> {
    pub fn this(&self) -> This {
        std::ptr::from_ref(self).cast_mut().cast()
    }
}

/// One object's counted reference to another.
#[derive(derive_more::Deref)]
#[deref(forward)]
pub struct Reference<T: Class>(Arc<Object<T>>);

impl<T: Class> Reference<T> {
    pub fn to(this: This) -> Result<Reference<T>, Status> {
        let object = T::of(this)?;
        T::live().retain(this).ok_or(Status::INVALID_HANDLE)?;
        Ok(Reference(object))
    }
}

impl<T: Class> Clone for Reference<T> {
    fn clone(&self) -> Self {
        T::live().retain(self.this());
        Reference(Arc::clone(&self.0))
    }
}

impl<T: Class> Drop for Reference<T> {
    fn drop(&mut self) {
        release::<T>(self.this());
    }
}

pub extern "C" fn query_interface<T: Class>(this: This, iid: In<Iid>, out: Out<This>) -> Status {
    method(|| {
        let out = out.get(2)?.write(std::ptr::null_mut());
        let iid = iid.get(1)?.number();
        if iid != IID_UNKNOWN && !T::INTERFACES.contains(&iid) {
            return Err(Status::NO_INTERFACE);
        }
        T::live().retain(this).ok_or(Status::INVALID_HANDLE)?;
        *out = this;
        Ok(())
    })
}

pub extern "C" fn add_ref<T: Class>(this: This) -> u32 {
    guard(0, || T::live().retain(this).unwrap_or(0) as u32)
}

pub extern "C" fn release<T: Class>(this: This) -> u32 {
    guard(0, || {
        let (object, left) = (T::of(this), T::live().release(this));
        if let (Ok(object), Some(0)) = (object, left) {
            // This also ends the calls that wait on other threads, and keep the object.
            object.requests.close();
        }
        left.unwrap_or(0) as u32
    })
}
