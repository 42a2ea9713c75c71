//! Reading sysfs for programs.

#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;

use nix::errno::Errno;

use crate::call::number;

#[unsafe(no_mangle)]
extern "C" fn ibv_get_sysfs_path() -> *const c_char {
    c"/sys".as_ptr()
}

/// Gives the length of the text, which loses its line break and gains a NUL.
#[unsafe(no_mangle)]
unsafe extern "C" fn ibv_read_sysfs_file(
    folder: *const c_char,
    file: *const c_char,
    out: *mut u8,
    size: usize,
) -> c_int {
    number(|| {
        if folder.is_null() || file.is_null() || out.is_null() {
            return Err(Errno::EINVAL);
        }
        // SAFETY: the program passes two strings.
        let parts = [folder, file].map(|part| unsafe { CStr::from_ptr(part) }.to_bytes());
        let (path, mut text) = (parts.join(&b'/'), Vec::new());
        let read = File::open(OsStr::from_bytes(&path))
            .and_then(|it| it.take(size as u64).read_to_end(&mut text));
        read.map_err(|error| Errno::try_from(error).unwrap_or(Errno::EIO))?;
        text.pop_if(|last| *last == b'\n');
        text.push(0);
        if text.len() > size {
            return Err(Errno::EOVERFLOW);
        }
        // SAFETY: the program's buffer holds `size` bytes.
        unsafe { out.copy_from(text.as_ptr(), text.len()) };
        Ok(text.len() as c_int - 1)
    })
}
