//! Sending and receiving. `umad_recv` and `umad_poll` themselves are in wait.c.

use std::ffi::c_int;

use madrigal_device::umad::Header;
use madrigal_wire::Mad;
use nix::errno::Errno;

use super::buffers::trace;
use super::{fail, guard};
use crate::cancellation;
use crate::port::{self, Awaited, Message, Sleeper, await_message};
use crate::system::Nanos;

/// Tells wait.c to sleep as its [`Wait`] says, and then to ask again.
const MUST_SLEEP: c_int = c_int::MIN;

/// `struct wait` in wait.c, where it starts as zeros.
#[repr(C)]
struct Wait {
    sleeper: Option<Box<Sleeper>>,
    deadline: Nanos,
    sleep_ns: i64,
    descriptors: [libc::pollfd; 2],
}

impl Wait {
    fn sleep(&mut self, sleeper: Sleeper) -> c_int {
        let readable = |fd| libc::pollfd {
            fd,
            events: libc::POLLIN,
            revents: 0,
        };
        self.descriptors = sleeper.descriptors().map(readable);
        // A year at a time, since a `time_t` may have 32 bits.
        self.sleep_ns = sleeper.limit.min(1 << 55) as i64;
        self.sleeper = Some(Box::new(sleeper));
        MUST_SLEEP
    }
}

/// Fails with -EIO, and leaves the reason in errno.
#[unsafe(no_mangle)]
unsafe extern "C" fn umad_send(
    id: c_int,
    agent: c_int,
    umad: *mut Header,
    length: c_int,
    timeout_ms: c_int,
    retries: c_int,
) -> c_int {
    // SAFETY: `umad` is null or starts with a header, which needs no alignment.
    let (Some(header), Ok(length)) = (unsafe { umad.as_mut() }, usize::try_from(length)) else {
        return fail(Errno::EINVAL);
    };
    // SAFETY: umad_send(3) requires `length` bytes after the header, which `header` does not cover.
    let message = unsafe { std::slice::from_raw_parts(umad.add(1).cast(), length) };
    header.id = agent as u32;
    header.timeout_ms = timeout_ms as u32;
    header.retries = retries as u32;
    trace("send", header);
    let sent = guard(|| port::find(id)?.send(header, message)).inspect_err(|errno| errno.set());
    sent.map_or(-(Errno::EIO as c_int), |()| 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn madrigal_umad_try_recv(
    id: c_int,
    umad: *mut Header,
    length: Option<&mut c_int>,
    timeout_ms: c_int,
    wait: &mut Wait,
) -> c_int {
    let Some(length) = length.filter(|length| **length >= 0 && !umad.is_null()) else {
        return fail(Errno::EINVAL);
    };
    let received = guard(|| match await_message(id, timeout_ms, &mut wait.deadline) {
        // SAFETY: `umad` is not null, and has room for a header and `length` bytes, checked above.
        Ok(Awaited::Message(mut port)) => port.read(|next| unsafe { copy_out(next, umad, length) }),
        Ok(Awaited::Sleep(sleeper)) => Ok(wait.sleep(sleeper)),
        Err(Errno::ETIMEDOUT) if timeout_ms == 0 => Err(Errno::EWOULDBLOCK),
        Err(errno) => Err(errno),
    });
    received.unwrap_or_else(fail)
}

/// Gives the agent. A long message that does not fit gives `ENOSPC`, its length and its start.
///
/// # Safety
/// `umad` has room for a header and `length` bytes, which is not negative.
#[inline]
unsafe fn copy_out(
    message: &Message,
    umad: *mut Header,
    length: &mut c_int,
) -> Result<c_int, Errno> {
    let (room, needed) = (*length as usize, message.length());
    *length = needed as c_int;
    if room < needed.min(Mad::SIZE) {
        return Err(Errno::EINVAL);
    }
    let first = message.mad.bytes();
    // SAFETY: the room holds `used` bytes, which are at most a MAD, and the rest is cut to fit.
    unsafe {
        umad.write(message.header);
        let data = umad.add(1).cast::<u8>();
        if message.used == Mad::SIZE {
            data.cast::<[u8; Mad::SIZE]>().write(*first);
        } else {
            data.copy_from_nonoverlapping(first.as_ptr(), message.used);
            let fitting = if room < needed { Mad::SIZE } else { needed } - message.used;
            data.add(message.used)
                .copy_from_nonoverlapping(message.rest.as_ptr(), fitting);
        }
    }
    if room < needed {
        return Err(Errno::ENOSPC);
    }
    trace("recv", &message.header);
    Ok(message.header.id as c_int)
}

#[unsafe(no_mangle)]
extern "C" fn madrigal_umad_try_poll(id: c_int, timeout_ms: c_int, wait: &mut Wait) -> c_int {
    let poll = || match await_message(id, timeout_ms, &mut wait.deadline)? {
        Awaited::Message(_) => Ok(0),
        Awaited::Sleep(sleeper) => Ok(wait.sleep(sleeper)),
    };
    guard(poll).unwrap_or_else(fail)
}

/// Also runs when the sleeping thread is cancelled.
#[unsafe(no_mangle)]
extern "C" fn madrigal_umad_woke(wait: &mut Wait) {
    if let Some(sleeper) = wait.sleeper.take() {
        let woke = || {
            sleeper.woke(wait.descriptors[0].revents != 0);
            Ok(())
        };
        // A panic leaves the port failed, which the next round of the wait reports.
        let _ = cancellation::deferred(|| guard(woke));
    }
}
