//! Structs that begin with their size, so that the caller's may be shorter or longer than ours.

#![allow(unsafe_code)]

use zerocopy::{FromZeros, Immutable, IntoBytes};

use super::result::mdg_result::MDG_ERROR_STRUCT;
use super::{Failure, Required, call, invalid, mdg_result};
use crate::boundary::pointers::{slice, slice_mut};
use crate::boundary::{In, Out};

/// More than any version will need, and less than most uninitialised memory holds.
const MAX_SIZE: usize = 4096;

/// An input whose first field is `size: u32`.
///
/// # Safety
/// It has no padding, and any bytes that C stores in its fields are a value of it.
pub unsafe trait Growable: FromZeros {}

/// Implements [`Growable`], given every field, so that padding does not compile. No field may be
/// an enum or a `bool`.
macro_rules! growable {
    ($name:ident: $($field:ident)*) => {
        const _: () = {
            // SAFETY: `Growable` requires `FromZeros`, so zeros are a value of the type.
            let value: $name = unsafe { std::mem::zeroed() };
            assert!(std::mem::offset_of!($name, size) == 0);
            assert!(size_of::<$name>() == size_of::<u32>() $(+ size_of_val(&value.$field))*);
        };
        // SAFETY: the fields fill it, and all are numbers, raw pointers or optional functions.
        unsafe impl $crate::native::sized::Growable for $name {}
    };
}
pub(super) use growable;

/// The `size` of one of our own structs.
pub const fn size<T>() -> u32 {
    size_of::<T>() as u32
}

/// The size that the caller's struct states.
///
/// # Safety
/// `pointer` came from C as a struct that begins with its size.
#[inline]
unsafe fn stated_size<T>(pointer: *const T, name: &str) -> Result<usize, Failure> {
    // SAFETY: every version of the struct has at least its first field.
    let size = unsafe { slice(pointer.cast::<u32>(), 1) }.filter(|_| pointer.is_aligned());
    let size = size.required(name)?[0] as usize;
    // A multiple of the alignment never ends inside a field of one number or pointer.
    if (1..=MAX_SIZE).contains(&size) && size.is_multiple_of(align_of::<T>()) {
        return Ok(size);
    }
    let message = format!("`{name}` gives its size as {size}; set `size` to the struct's sizeof");
    Err(Failure::new(MDG_ERROR_STRUCT, message))
}

impl<T: Growable> In<T> {
    /// The size that it states.
    pub fn size(&self, name: &str) -> Result<usize, Failure> {
        // SAFETY: an `In` came from C, and a `Growable` begins with its size.
        unsafe { stated_size(self.as_ptr(), name) }
    }

    /// The caller's struct, if it is of exactly our size.
    #[inline(always)]
    pub fn whole(&self) -> Option<&T> {
        // SAFETY: an `In` came from C, and every version of a `Growable` begins with its size.
        let stated = unsafe { slice(self.as_ptr().cast::<u32>(), 1) }?;
        (stated[0] == size::<T>()).then(|| self.optional())?
    }

    /// A copy of the caller's struct. Fields that it lacks are zero, and those that we lack must be.
    pub fn read(&self, name: &str) -> Result<T, Failure> {
        // SAFETY: the header makes the struct as long as it states.
        let bytes =
            unsafe { slice(self.as_ptr().cast::<u8>(), self.size(name)?) }.required(name)?;
        let (known, unknown) = bytes.split_at(bytes.len().min(size_of::<T>()));
        if unknown.iter().any(|byte| *byte != 0) {
            let message = format!("`{name}` sets a field that is newer than this library");
            return Err(Failure::new(MDG_ERROR_STRUCT, message));
        }
        let mut value = T::new_zeroed();
        let start = (&raw mut value).cast::<u8>();
        // SAFETY: `known` is no longer than the value, and a `Growable` admits whatever C stores.
        unsafe { start.copy_from_nonoverlapping(known.as_ptr(), known.len()) };
        Ok(value)
    }

    /// Like [`In::read`], where null means all the defaults.
    pub fn read_options(&self) -> Result<T, Failure> {
        if self.is_null() {
            return Ok(T::new_zeroed());
        }
        self.read("options")
    }

    /// The elements of an array, which lie as far apart as the first says that it is long. One
    /// that states another size is an error.
    pub fn elements(
        &self,
        count: usize,
        name: &str,
    ) -> Result<impl Iterator<Item = Result<In<T>, Failure>> + Clone, Failure> {
        let stride = if count == 0 { 0 } else { self.size(name)? };
        // SAFETY: the header makes the array `count` times as long as its first element.
        let bytes = unsafe { slice(self.as_ptr().cast::<u8>(), stride.saturating_mul(count)) };
        let elements = bytes.required(name)?.chunks(stride.max(1));
        Ok(elements.map(move |bytes| {
            // SAFETY: an `In` is a pointer. This one leads into C's array, and is handed out
            // only if it states the size that it has there.
            let element = unsafe { std::mem::transmute::<*const u8, In<T>>(bytes.as_ptr()) };
            if element.size("request")? != stride {
                return Err(invalid("its size is not that of the first"));
            }
            Ok(element)
        }))
    }
}

/// Runs an exported function whose one output begins with its size. It writes the fields that
/// both sides know, and zero to the rest, but keeps `size`.
pub fn query<T: IntoBytes + Immutable>(
    out: Out<T>,
    name: &str,
    body: impl FnOnce() -> Result<T, Failure>,
) -> mdg_result {
    call(|| {
        // SAFETY: an `Out` came from C, which has set the size of such a struct.
        let size = unsafe { stated_size(out.as_ptr(), name) }?;
        let value = body()?;
        // SAFETY: the header makes the struct as long as it states, and no input is in use now.
        let room = unsafe { slice_mut(out.as_ptr().cast::<u8>(), size) }.required(name)?;
        let bytes = value.as_bytes().iter().chain(std::iter::repeat(&0));
        for (to, from) in room.iter_mut().zip(bytes).skip(size_of::<u32>()) {
            to.write(*from);
        }
        Ok(())
    })
}
