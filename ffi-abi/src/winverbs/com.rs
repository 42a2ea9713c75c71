//! What makes a Rust value a COM object: a vtable pointer, an identity and a count.

#![forbid(unsafe_code)]

use std::ffi::c_void;
use std::ops::Deref;
use std::sync::Arc;

use super::overlapped::Overlapped;
use super::requests::Requests;
use super::status::{Status, method};
use crate::boundary::{Context, Handles, In, Out, guard};

/// The pointer that C has. It is looked up, never followed.
pub type This = *mut c_void;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Iid(u32, u16, u16, [u8; 8]);

impl Iid {
    pub const UNKNOWN: Iid = Iid::new(0x00000000_0000_0000_c000_000000000046);
    pub const OVERLAPPED: Iid = Iid::new(0x64687592_aa67_4b55_bc4b_e189bdd2fc4f);

    pub const fn new(id: u128) -> Iid {
        Iid(
            (id >> 96) as u32,
            (id >> 80) as u16,
            (id >> 64) as u16,
            (id as u64).to_be_bytes(),
        )
    }
}

pub trait Class: Sized + 'static {
    /// The `extern "C"` functions of its vtable.
    const METHODS: &'static [*const ()];
    /// Those beyond `IUnknown` and `IWVOverlapped`. Each is a prefix of the vtable, so one
    /// pointer serves for all.
    const INTERFACES: &'static [Iid];

    fn live() -> &'static Live<Self>;

    /// An object that has them is an `IWVOverlapped`.
    fn requests(&self) -> Option<&Requests> {
        None
    }

    #[inline]
    fn of(this: This) -> Result<Arc<Object<Self>>, Status> {
        Self::live().get(this).ok_or(Status::INVALID_HANDLE)
    }
}

/// Runs a method that gives a new object, with one reference, in the argument at `position`.
pub fn create_object<T: Class>(
    out: Out<This>,
    position: u32,
    make: impl FnOnce() -> Result<T, Status>,
) -> Status {
    method(|| {
        let out = out.get(position)?.write(std::ptr::null_mut());
        let object = Arc::new(Object {
            vtable: Context::new(T::METHODS.as_ptr().cast_mut().cast()),
            value: make()?,
        });
        let this = Arc::as_ptr(&object);
        T::live().insert_at(this, object);
        *out = this.cast_mut().cast();
        Ok(())
    })
}

/// Implements [`Class`]. `methods` are in the order of `winverbs.h`, after those of `IUnknown`
/// and, for a class with `requests`, of `IWVOverlapped`.
macro_rules! class {
    (
        $class:ty,
        $(requests: $requests:ident,)?
        interfaces: [$($iid:expr),*],
        methods: [$($method:expr),* $(,)?],
    ) => {
        const _: () = {
            use $crate::winverbs::com::{self, Class, Iid, Live};

            impl Class for $class {
                const METHODS: &'static [*const ()] = &[
                    com::query_interface::<Self> as _,
                    com::add_ref::<Self> as _,
                    com::release::<Self> as _,
                    $(
                        class!(@given $requests, com::cancel::<Self> as _),
                        com::result::<Self> as _,
                    )?
                    $($method as _,)*
                ];
                const INTERFACES: &'static [Iid] = &[$(Iid::new($iid)),*];

                #[inline]
                fn live() -> &'static Live<Self> {
                    static LIVE: Live<$class> = Live::new();
                    &LIVE
                }

                $(fn requests(&self) -> Option<&$crate::winverbs::requests::Requests> {
                    Some(&self.$requests)
                })?
            }
        };
    };
    (@given $_requests:ident, $method:expr) => { $method };
}
pub(super) use class;

pub type Live<T> = Handles<Arc<Object<T>>>;

#[repr(C)]
pub struct Object<T: Class> {
    vtable: Context,
    value: T,
}

impl<T: Class> Deref for Object<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.value
    }
}

/// One object's counted reference to another.
pub struct Reference<T: Class> {
    this: Context,
    object: Arc<Object<T>>,
}

impl<T: Class> Reference<T> {
    pub fn to(this: This) -> Result<Reference<T>, Status> {
        let object = T::of(this)?;
        T::live().retain(this).ok_or(Status::INVALID_HANDLE)?;
        let this = Context::new(this);
        Ok(Reference { this, object })
    }

    pub fn this(&self) -> This {
        self.this.pointer()
    }
}

impl<T: Class> Clone for Reference<T> {
    fn clone(&self) -> Self {
        T::live().retain(self.this());
        let (this, object) = (self.this, Arc::clone(&self.object));
        Reference { this, object }
    }
}

impl<T: Class> Deref for Reference<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.object
    }
}

impl<T: Class> Drop for Reference<T> {
    fn drop(&mut self) {
        release::<T>(self.this());
    }
}

pub extern "C" fn query_interface<T: Class>(this: This, iid: In<Iid>, out: Out<This>) -> Status {
    method(|| {
        let (out, iid) = (out.get(2)?.write(std::ptr::null_mut()), iid.get(1)?);
        let is_overlapped = *iid == Iid::OVERLAPPED && T::of(this)?.requests().is_some();
        if !(*iid == Iid::UNKNOWN || is_overlapped || T::INTERFACES.contains(iid)) {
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
    guard(0, || match (T::of(this), T::live().release(this)) {
        (Ok(object), Some(0)) => {
            // This also ends the calls that wait on other threads, and keep the object.
            object.requests().map(Requests::close);
            0
        }
        (_, left) => left.unwrap_or(0) as u32,
    })
}

pub extern "C" fn cancel<T: Class>(this: This) -> Status {
    method(|| {
        let object = T::of(this)?;
        object.requests().ok_or(Status::NO_INTERFACE)?.cancel();
        Ok(())
    })
}

pub extern "C" fn result<T: Class>(
    this: This,
    overlapped: In<Overlapped>,
    bytes: Out<u32>,
    wait: i32,
) -> Status {
    method(|| {
        let (overlapped, bytes, object) = (overlapped.get(1)?, bytes.get(2)?, T::of(this)?);
        let requests = object.requests().ok_or(Status::NO_INTERFACE)?;
        requests.result(overlapped, wait != 0)?;
        bytes.write(overlapped.bytes());
        Ok(())
    })
}
