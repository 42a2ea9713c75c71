//! Messages with descriptors over a SEQPACKET socket. Nothing here blocks.

#![allow(unsafe_code)]

use std::io::{IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use nix::errno::Errno;
use nix::libc::{SCM_RIGHTS, SOL_SOCKET};
use nix::sys::socket::{ControlMessage, MsgFlags, recvmsg, sendmsg};
use zerocopy::FromBytes;

/// The most descriptors that Linux passes in one message. With room for all of them, none
/// is installed without being owned.
const SCM_MAX_FD: usize = 253;

pub fn send(socket: &OwnedFd, message: &[u8], descriptors: &[RawFd]) -> Result<(), Errno> {
    let rights = [ControlMessage::ScmRights(descriptors)];
    let control = if descriptors.is_empty() {
        &[][..]
    } else {
        &rights
    };
    let flags = MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_NOSIGNAL;
    sendmsg::<()>(
        socket.as_raw_fd(),
        &[IoSlice::new(message)],
        control,
        flags,
        None,
    )
    .map(drop)
}

/// Takes one message into `buffer`, and gives its length and descriptors.
///
/// The end of the connection is `ECONNRESET`, a message that does not fit is `EMSGSIZE`, and
/// descriptors that this process had no room for are `EMFILE`.
pub fn receive(socket: &OwnedFd, buffer: &mut [u8]) -> Result<(usize, Vec<OwnedFd>), Errno> {
    let mut control = nix::cmsg_space!([RawFd; SCM_MAX_FD]);
    let mut parts = [IoSliceMut::new(buffer)];
    let flags = MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_CMSG_CLOEXEC;
    let received = recvmsg::<()>(socket.as_raw_fd(), &mut parts, Some(&mut control), flags)?;
    let (length, flags) = (received.bytes, received.flags);
    // SAFETY: the kernel has just installed these for this call, so nothing else owns them.
    let descriptors = rights(&control).map(|fd| unsafe { OwnedFd::from_raw_fd(fd) });
    let descriptors = descriptors.collect();
    match length {
        0 => Err(Errno::ECONNRESET),
        _ if flags.contains(MsgFlags::MSG_CTRUNC) => Err(Errno::EMFILE),
        _ if flags.contains(MsgFlags::MSG_TRUNC) => Err(Errno::EMSGSIZE),
        length => Ok((length, descriptors)),
    }
}

/// The descriptors in a control buffer that was all zeros before the kernel filled it.
///
/// nix shows none if the process had room for only some, and those would stay open for ever.
/// These sockets ask for no other kind of control message, so the rights come first.
fn rights(control: &[u8]) -> impl Iterator<Item = RawFd> {
    let (list, _) = match ControlHeader::read_from_prefix(control) {
        Ok((header, _)) if (header.level, header.kind) == (SOL_SOCKET, SCM_RIGHTS) => {
            control[size_of::<ControlHeader>()..header.length].as_chunks()
        }
        _ => Default::default(),
    };
    list.iter().copied().map(RawFd::from_ne_bytes)
}

/// The kernel's `struct cmsghdr`.
#[derive(FromBytes)]
#[repr(C)]
struct ControlHeader {
    length: usize,
    level: i32,
    kind: i32,
}
