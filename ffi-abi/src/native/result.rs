//! Result codes, and the message of the last failure.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};

use super::failure::{Failure, Report};
use crate::boundary::guard;
use mdg_result::{MDG_ERROR_PANIC, MDG_OK};

/// How a call or a request ended. Later versions add codes, and never change one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, zerocopy::FromZeros)]
#[repr(u32)]
pub enum mdg_result {
    /// Success.
    MDG_OK = 0,
    /// A pointer is null or misaligned, or its length overflows.
    MDG_ERROR_POINTER = 1,
    /// A handle is null, has ended or is of another kind; or a MAD is not out of this pool.
    MDG_ERROR_HANDLE = 2,
    /// An argument has an impossible value.
    MDG_ERROR_INVALID = 3,
    /// A struct has an impossible size, or uses a field or flag that this library lacks.
    MDG_ERROR_STRUCT = 4,
    /// The output has no room for the result.
    MDG_ERROR_SHORT_BUFFER = 5,
    /// The object is not in a state that allows the call.
    MDG_ERROR_STATE = 6,
    /// There is no such device, port, node, entry or record.
    MDG_ERROR_NOT_FOUND = 7,
    /// A limit was reached: of client ids, of a pool, or of the send queue.
    MDG_ERROR_EXHAUSTED = 8,
    /// A system call failed.
    MDG_ERROR_SYSTEM = 9,
    /// A defect in the library was stopped at its edge.
    MDG_ERROR_PANIC = 10,
    /// A failure that has no code of its own.
    MDG_ERROR_OTHER = 11,
    /// The machine has no device.
    MDG_ERROR_NO_DEVICE = 20,
    /// The device or port cannot be used as it is, or knows no subnet manager.
    MDG_ERROR_UNUSABLE = 21,
    /// The device was removed, or its simulator has ended.
    MDG_ERROR_REMOVED = 22,
    /// Another program or the kernel serves the class on this port.
    MDG_ERROR_CLASS_TAKEN = 23,
    /// A topology cannot be read or simulated.
    MDG_ERROR_TOPOLOGY = 24,
    /// The device lacks this, or a library or kernel module that it needs is missing.
    MDG_ERROR_UNSUPPORTED = 25,
    /// Nothing came in time.
    MDG_ERROR_TIMEOUT = 40,
    /// The request was not sent: its destination has stopped answering, or has no LID of its own.
    MDG_ERROR_UNREACHABLE = 41,
    /// The agent answered with a bad status or refused the command, or the peer the connection.
    MDG_ERROR_REFUSED = 42,
    /// The other end broke the rules: a malformed answer, or redirects that lead nowhere.
    MDG_ERROR_PROTOCOL = 43,
    /// A multi-packet transfer failed.
    MDG_ERROR_RMPP = 44,
    /// The request was cancelled.
    MDG_ERROR_CANCELLED = 45,
    /// A write was sent and not answered, so it may or may not have been made.
    MDG_ERROR_OUTCOME_UNKNOWN = 46,
    /// Notices were not taken in time, or may have been lost while the subnet manager changed.
    MDG_ERROR_MISSED = 47,
    /// More completions came than their queue holds.
    MDG_ERROR_OVERRUN = 48,
    /// The connection has ended.
    MDG_ERROR_DISCONNECTED = 49,
}

macro_rules! named {
    ($($code:ident)*) => {{
        // A code that is left out of the list does not compile.
        let _ = |code| match code { $(mdg_result::$code => (),)* };
        [$((mdg_result::$code, concat!(stringify!($code), "\0"))),*]
    }};
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Runs the body of an exported function.
#[inline(always)]
pub(super) fn call(body: impl FnOnce() -> Result<(), Failure>) -> mdg_result {
    let code = guard(
        None,
        #[inline(always)]
        || Some(body().map_or_else(keep, |()| MDG_OK)),
    );
    code.unwrap_or_else(|| {
        keep(Failure::new(
            MDG_ERROR_PANIC,
            "a defect in libmadrigal; see stderr",
        ))
    })
}

#[cold]
fn keep(failure: Failure) -> mdg_result {
    let Report { code, message } = *failure.0;
    // A thread that is ending has nowhere to keep it.
    let _ = LAST_ERROR.try_with(|last| last.replace(message));
    code
}

/// The library's version, such as "0.1.0".
///
/// Ownership: the string is static. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The name of a result, such as "MDG_ERROR_TIMEOUT"; for any other number, "unknown".
///
/// Ownership: the string is static. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_result_name(result: u32) -> *const c_char {
    let names = named!(
        MDG_OK MDG_ERROR_POINTER MDG_ERROR_HANDLE MDG_ERROR_INVALID MDG_ERROR_STRUCT
        MDG_ERROR_SHORT_BUFFER MDG_ERROR_STATE MDG_ERROR_NOT_FOUND MDG_ERROR_EXHAUSTED
        MDG_ERROR_SYSTEM MDG_ERROR_PANIC MDG_ERROR_OTHER MDG_ERROR_NO_DEVICE MDG_ERROR_UNUSABLE
        MDG_ERROR_REMOVED MDG_ERROR_CLASS_TAKEN MDG_ERROR_TOPOLOGY MDG_ERROR_TIMEOUT
        MDG_ERROR_UNREACHABLE MDG_ERROR_REFUSED MDG_ERROR_PROTOCOL MDG_ERROR_RMPP
        MDG_ERROR_CANCELLED MDG_ERROR_OUTCOME_UNKNOWN MDG_ERROR_MISSED
        MDG_ERROR_UNSUPPORTED MDG_ERROR_OVERRUN MDG_ERROR_DISCONNECTED
    );
    let found = names.iter().find(|(code, _)| *code as u32 == result);
    found.map_or("unknown\0", |(_, name)| name).as_ptr().cast()
}

/// Why this thread's last failed call failed, for a person to read. Empty if none has.
///
/// Ownership: the string lasts until the thread's next failure. Threads: each has its own.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_last_error() -> *const c_char {
    let last = LAST_ERROR.try_with(|last| last.borrow().as_ptr());
    last.unwrap_or(<&CStr>::default().as_ptr())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_a_result_with_a_message() {
        assert_eq!(call(|| panic!("a bug")), mdg_result::MDG_ERROR_PANIC);
        assert!(LAST_ERROR.with_borrow(|last| last.to_string_lossy().contains("defect")));
    }
}
