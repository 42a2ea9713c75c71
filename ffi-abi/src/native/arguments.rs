//! Arguments that are checked, and named when they are refused.

#![forbid(unsafe_code)]

use std::ffi::{CString, OsStr, c_char};
use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::failure::Failure;
use super::result::call;
use super::result::mdg_result::{self, *};
use crate::boundary::{Argument, Handles, In, Out, Recent};

impl Argument for &str {
    type Error = Failure;

    #[cold]
    fn refusal(self) -> Failure {
        let message = format!("`{self}` is null or misaligned, or its length overflows");
        Failure::new(MDG_ERROR_POINTER, message)
    }
}

/// A callback or a string that must not be null.
pub trait Required<T> {
    fn required(self, name: &str) -> Result<T, Failure>;
}

impl<T> Required<T> for Option<T> {
    #[inline]
    fn required(self, name: &str) -> Result<T, Failure> {
        self.ok_or_else(|| name.refusal())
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
    Err(unknown(name))
}

#[cold]
fn unknown(name: &str) -> Failure {
    let message = format!("`{name}` has an unknown flag, or a reserved field that is not zero");
    Failure::new(MDG_ERROR_STRUCT, message)
}

pub fn text<'a>(string: &'a In<c_char>, name: &str) -> Result<&'a str, Failure> {
    let text = string.string().required(name)?.to_str();
    text.map_err(|_| invalid(format!("`{name}` is not UTF-8")))
}

pub fn optional_text<'a>(string: &'a In<c_char>, name: &str) -> Result<Option<&'a str>, Failure> {
    (!string.is_null()).then(|| text(string, name)).transpose()
}

pub fn optional_path(string: &In<c_char>) -> Option<&Path> {
    Some(OsStr::from_bytes(string.string()?.to_bytes()).as_ref())
}

pub fn file_failure(path: &Path) -> impl Fn(std::io::Error) -> Failure {
    let path = path.display();
    move |error| Failure::new(MDG_ERROR_SYSTEM, format!("cannot write {path}: {error}"))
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

    /// Hears that a handle has left the table.
    fn ended(_handle: *const Self) {}

    fn retain(handle: *const Self) -> mdg_result {
        let retain = || Self::table().retain(handle).ok_or_else(Self::refusal);
        call(|| retain().map(drop))
    }

    fn release(handle: *const Self) -> mdg_result {
        Self::release_then(handle, drop)
    }

    /// Runs `last` if that ended the handle, though calls on other threads may still go on.
    fn release_then(handle: *const Self, last: impl FnOnce(Self::Object)) -> mdg_result {
        call(|| {
            if let Some(object) = handle.cast_mut().optional()?
                && Self::table().release(handle).ok_or_else(Self::refusal)? == 0
            {
                Self::ended(handle);
                last(object);
            }
            Ok(())
        })
    }

    #[cold]
    fn refusal() -> Failure {
        let message = format!("the handle is not a live {} of this process", Self::NAME);
        Failure::new(MDG_ERROR_HANDLE, message)
    }
}

/// The handle of something that is posted to or polled.
pub trait Queue: Handle {
    fn recent() -> &'static Recent<Self::Object>;

    /// Runs a verb that does not block on the handle's object.
    #[inline(always)]
    fn with<R>(
        handle: *mut Self,
        verb: impl FnOnce(&Self::Object) -> Result<R, Failure>,
    ) -> Result<R, Failure> {
        Self::recent().with(
            Self::table(),
            handle,
            #[inline(always)]
            |object| verb(object.ok_or_else(Self::refusal)?),
        )
    }
}

/// Finds what a handle stands for.
pub trait Lookup<H: Handle> {
    fn get(self) -> Result<H::Object, Failure>;

    /// For a handle that may be null.
    fn optional(self) -> Result<Option<H::Object>, Failure>;
}

impl<H: Handle> Lookup<H> for *mut H {
    #[inline]
    fn get(self) -> Result<H::Object, Failure> {
        H::table().get(self).ok_or_else(H::refusal)
    }

    fn optional(self) -> Result<Option<H::Object>, Failure> {
        (!self.is_null()).then(|| self.get()).transpose()
    }
}

/// Runs an exported function whose one output is a value.
#[inline(always)]
pub fn give<T>(out: Out<T>, name: &str, body: impl FnOnce() -> Result<T, Failure>) -> mdg_result {
    call(|| out.set_with(name, body))
}

/// Runs an exported function whose one output is a new handle.
pub fn create<H: Handle>(
    out: Out<*mut H>,
    name: &str,
    body: impl FnOnce() -> Result<H::Object, Failure>,
) -> mdg_result {
    give(out, name, || Ok(H::table().insert(body()?)))
}

macro_rules! handle {
    (queue $name:ident => $object:ty) => {
        handle!($name => $object, fn ended(handle: *const Self) {
            <Self as $crate::native::Queue>::recent().forget(handle);
        });

        impl $crate::native::Queue for $name {
            #[inline]
            fn recent() -> &'static $crate::boundary::Recent<$object> {
                static RECENT: $crate::boundary::Recent<$object> = $crate::boundary::Recent::new();
                &RECENT
            }
        }
    };
    ($name:ident => $object:ty $(, $more:item)?) => {
        impl $crate::native::arguments::Handle for $name {
            type Object = $object;
            const NAME: &'static str = stringify!($name);

            #[inline]
            fn table() -> &'static $crate::boundary::Handles<$object> {
                static TABLE: $crate::boundary::Handles<$object> = $crate::boundary::Handles::new();
                &TABLE
            }

            $($more)?
        }
    };
}
pub(super) use handle;
