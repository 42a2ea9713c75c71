//! The pointers that C passes, as types that safe code can follow.
//!
//! Rust cannot make an [`In`], [`Out`] or [`InOut`] that is not null, so each one came from C, as
//! an argument or as a field of one. Every header asks the same of such a pointer: unless it is
//! null, it leads to live memory of its type and stated length, which nothing else changes during
//! the call. Null, misalignment and lengths that overflow are checked here.
//!
//! That leaves two duties to an exported function: it keeps none of these after it returns, and
//! the `count` that it gives for an array is the one that the header ties to that pointer.
//!
//! C may leave a field, padding or the rest of a union unset. So every type that is read here
//! admits any bits, and the library must not be optimised together with its caller (LTO across
//! languages), which alone could tell such bytes from set ones.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use zerocopy::{FromBytes, FromZeros};

/// How an interface names an argument, such as by its name or its position.
pub trait Argument: Copy {
    type Error;

    /// The error for when that argument is an impossible pointer.
    fn refusal(self) -> Self::Error;
}

/// `const T *`: an input.
#[derive(FromZeros)]
#[repr(transparent)]
pub struct In<T>(*const T);

impl<T> In<T> {
    #[inline]
    pub fn as_ptr(&self) -> *const T {
        self.0
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    #[inline]
    pub fn optional(&self) -> Option<&T> {
        // SAFETY: it came from C, so it leads to one `T` for as long as `self` is kept.
        unsafe { slice(self.0, 1) }?.first()
    }

    #[inline]
    pub fn get<A: Argument>(&self, argument: A) -> Result<&T, A::Error> {
        self.optional().ok_or_else(|| argument.refusal())
    }

    /// An empty array may be null.
    #[inline]
    pub fn array<A: Argument>(&self, count: usize, argument: A) -> Result<&[T], A::Error> {
        // SAFETY: it came from C, which gave `count` as its length.
        unsafe { slice(self.0, count) }.ok_or_else(|| argument.refusal())
    }
}

impl In<c_void> {
    pub fn bytes<A: Argument>(&self, length: usize, argument: A) -> Result<&[u8], A::Error> {
        // SAFETY: it came from C, which gave `length` as its size in bytes.
        unsafe { slice(self.0.cast(), length) }.ok_or_else(|| argument.refusal())
    }
}

impl In<c_char> {
    pub fn string(&self) -> Option<&CStr> {
        // SAFETY: it is not null, and every `const char *` in the headers ends in a zero byte.
        (!self.is_null()).then(|| unsafe { CStr::from_ptr(self.0) })
    }
}

/// `T *`: an output, which may be uninitialised.
#[repr(transparent)]
pub struct Out<'a, T>(*mut T, PhantomData<&'a mut T>);

impl<'a, T> Out<'a, T> {
    pub const NULL: Self = Out(std::ptr::null_mut(), PhantomData);

    #[inline]
    pub fn as_ptr(&self) -> *mut T {
        self.0
    }

    #[inline]
    pub fn optional(self) -> Option<&'a mut MaybeUninit<T>> {
        // SAFETY: it came from C, so it leads to room for one `T` that no other output overlaps.
        unsafe { slice_mut(self.0, 1) }?.first_mut()
    }

    #[inline]
    pub fn get<A: Argument>(self, argument: A) -> Result<&'a mut MaybeUninit<T>, A::Error> {
        self.optional().ok_or_else(|| argument.refusal())
    }

    #[inline]
    pub fn set<A: Argument>(self, value: T, argument: A) -> Result<(), A::Error> {
        self.get(argument)?.write(value);
        Ok(())
    }

    /// Refuses a bad pointer before `make` runs, and borrows the output only after it. So the
    /// output may overlap an input of `make`.
    #[inline]
    pub fn set_with<A: Argument>(
        self,
        argument: A,
        make: impl FnOnce() -> Result<T, A::Error>,
    ) -> Result<(), A::Error> {
        if !is_usable(self.0, 1) {
            return Err(argument.refusal());
        }
        self.set(make()?, argument)
    }

    /// An empty array may be null.
    #[inline]
    pub fn array<A: Argument>(
        self,
        count: usize,
        argument: A,
    ) -> Result<&'a mut [MaybeUninit<T>], A::Error> {
        // SAFETY: it came from C, which gave `count` as its length, and no other output overlaps it.
        unsafe { slice_mut(self.0, count) }.ok_or_else(|| argument.refusal())
    }
}

/// `T *`: an input that is also written.
#[repr(transparent)]
pub struct InOut<'a, T>(*mut T, PhantomData<&'a mut T>);

impl<'a, T> InOut<'a, T> {
    #[inline]
    pub fn get<A: Argument>(self, argument: A) -> Result<&'a mut T, A::Error> {
        // SAFETY: it is aligned and not null, and C passed an initialised `T` that it leaves alone.
        let value = is_usable(self.0, 1).then(|| unsafe { &mut *self.0 });
        value.ok_or_else(|| argument.refusal())
    }

    /// An empty array may be null.
    #[inline]
    pub fn array<A: Argument>(self, count: usize, argument: A) -> Result<&'a mut [T], A::Error>
    where
        T: FromBytes,
    {
        // SAFETY: it came from C, which gave `count` as its length and leaves it alone, and whatever
        // bits C has left there are values of `T`.
        let values = unsafe { slice_mut(self.0, count).map(|it| it.assume_init_mut()) };
        values.ok_or_else(|| argument.refusal())
    }

    pub fn into_input(self) -> In<T> {
        In(self.0)
    }
}

/// `None` if the pointer is null or misaligned, or the length overflows. An empty one may be null.
///
/// # Safety
/// Otherwise it leads to `count` initialised values, which nothing changes during `'a`.
#[inline]
pub unsafe fn slice<'a, T>(pointer: *const T, count: usize) -> Option<&'a [T]> {
    if count == 0 {
        return Some(&[]);
    }
    // SAFETY: it is aligned, not null and of a possible size, so the values are live.
    is_usable(pointer, count).then(|| unsafe { std::slice::from_raw_parts(pointer, count) })
}

/// Like [`slice`], for an output.
///
/// # Safety
/// If it is not refused, it leads to room for `count` values, which nothing else uses during `'a`.
#[inline]
pub unsafe fn slice_mut<'a, T>(pointer: *mut T, count: usize) -> Option<&'a mut [MaybeUninit<T>]> {
    if count == 0 {
        return Some(&mut []);
    }
    // SAFETY: it is aligned, not null and of a possible size, and any bytes are a `MaybeUninit`.
    is_usable(pointer, count)
        .then(|| unsafe { std::slice::from_raw_parts_mut(pointer.cast(), count) })
}

#[inline]
fn is_usable<T>(pointer: *const T, count: usize) -> bool {
    // What is left of the address space from a null pointer on counts as nothing.
    count <= isize::MAX as usize / size_of::<T>().max(1)
        && pointer.is_aligned()
        && count * size_of::<T>() < pointer.addr().wrapping_neg()
}

/// A caller's context pointer, which is handed back on any thread and never followed.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Context(usize);

impl Context {
    #[inline]
    pub fn new(pointer: *mut c_void) -> Context {
        Context(pointer.expose_provenance())
    }

    #[inline]
    pub fn pointer(self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn impossible_pointers_and_lengths_are_refused() {
        let words = [1u32, 2];
        let first = words.as_ptr();
        // SAFETY: the arrays that are not refused lie inside `words`.
        unsafe {
            assert_eq!(slice(first, 2), Some(&words[..]));
            assert_eq!(slice(std::ptr::null::<u32>(), 0), Some(&[][..]));
            assert_eq!(slice(std::ptr::null::<u32>(), 1), None);
            assert_eq!(slice(first.byte_add(1), 1), None);
            assert_eq!(slice(first, usize::MAX / 4 + 2), None);
            assert_eq!(slice(first, usize::MAX / 8 + 1), None);
        }
    }
}
