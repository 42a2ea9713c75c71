//! Arguments that are checked, and named when they are refused.

#![forbid(unsafe_code)]

use std::ffi::{CStr, CString, OsStr, c_char};
use std::fmt::Display;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::failure::Failure;
use super::result::call;
use super::result::mdg_result::{self, *};
use crate::boundary::Handles;

/// What a cast gave for the argument `name`.
pub trait Required<T> {
    fn required(self, name: &str) -> Result<T, Failure>;
}

impl<T> Required<T> for Option<T> {
    #[inline]
    fn required(self, name: &str) -> Result<T, Failure> {
        self.ok_or_else(|| {
            let message = format!("`{name}` is null or misaligned, or its length overflows");
            Failure::new(MDG_ERROR_POINTER, message)
        })
    }
}

#[cold]
pub fn invalid(message: impl Display) -> Failure {
    Failure::new(MDG_ERROR_INVALID, message)
}

/// Refuses flags beyond `known`, and reserved fields in use, as a later version's.
#[inline]
pub fn check_known(name: &str, flags: u32, known: u32, reserved: &[u8]) -> Result<(), Failure> {
    if flags & !known == 0 && reserved.iter().all(|byte| *byte == 0) {
        return Ok(());
    }
    let message = format!("`{name}` has an unknown flag, or a reserved field that is not zero");
    Err(Failure::new(MDG_ERROR_STRUCT, message))
}

pub fn text<'a>(string: &'a CStr, name: &str) -> Result<&'a str, Failure> {
    string
        .to_str()
        .map_err(|_| invalid(format!("`{name}` is not UTF-8")))
}

pub fn path(string: &CStr) -> &Path {
    OsStr::from_bytes(string.to_bytes()).as_ref()
}

pub fn file_failure(path: &Path) -> impl Fn(std::io::Error) -> Failure {
    move |error| {
        Failure::new(
            MDG_ERROR_SYSTEM,
            format!("cannot write {}: {error}", path.display()),
        )
    }
}

pub fn c_string(text: impl Display) -> CString {
    CString::new(text.to_string().replace('\0', "\\x00")).unwrap_or_default()
}

/// `text` and a zero byte. Each array is longer than its source can be.
pub fn c_array<const N: usize>(text: &str) -> [c_char; N] {
    let text = &text.as_bytes()[..text.floor_char_boundary(N - 1)];
    std::array::from_fn(|index| text.get(index).map_or(0, |byte| *byte as c_char))
}

/// An opaque type of the header, and the table of what its handles stand for.
pub trait Handle: Sized {
    type Object: Clone + 'static;
    const NAME: &'static str;

    fn table() -> &'static Handles<Self::Object>;

    #[inline]
    fn object(handle: *const Self) -> Result<Self::Object, Failure> {
        Self::table().get(handle).ok_or_else(Self::refusal)
    }

    /// Gives the caller a new handle.
    fn publish(object: Self::Object, out: &mut MaybeUninit<*mut Self>) -> Result<(), Failure> {
        crate::boundary::keep_last_thread_reachable();
        out.write(Self::table().insert(object));
        Ok(())
    }

    fn retain(handle: *const Self) -> mdg_result {
        call(|| {
            Self::table()
                .retain(handle)
                .map(drop)
                .ok_or_else(Self::refusal)
        })
    }

    fn release(handle: *const Self) -> mdg_result {
        Self::release_then(handle, drop)
    }

    /// Runs `last` if that ended the handle, though calls on other threads may still go on.
    fn release_then(handle: *const Self, last: impl FnOnce(Self::Object)) -> mdg_result {
        call(|| {
            if handle.is_null() {
                return Ok(());
            }
            let object = Self::object(handle)?;
            if Self::table().release(handle).ok_or_else(Self::refusal)? == 0 {
                last(object);
            }
            Ok(())
        })
    }

    fn refusal() -> Failure {
        Failure::new(
            MDG_ERROR_HANDLE,
            format!("the handle is not a live {} of this process", Self::NAME),
        )
    }
}

macro_rules! handle {
    ($name:ident => $object:ty) => {
        impl $crate::native::arguments::Handle for $name {
            type Object = $object;
            const NAME: &'static str = stringify!($name);

            #[inline]
            fn table() -> &'static $crate::boundary::Handles<$object> {
                static TABLE: $crate::boundary::Handles<$object> = $crate::boundary::Handles::new();
                &TABLE
            }
        }
    };
}
pub(super) use handle;
