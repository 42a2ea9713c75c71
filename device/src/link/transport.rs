//! Messages with descriptors over a SEQPACKET socket. Nothing here blocks.

#![allow(unsafe_code)]

use std::io::{IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use nix::errno::Errno;
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};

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
    let mut descriptors = Vec::new();
    for message in received.cmsgs().map_err(|_| Errno::EMFILE)? {
        if let ControlMessageOwned::ScmRights(rights) = message {
            // SAFETY: the kernel has just installed these for this call, so nothing else
            // owns them.
            descriptors.extend(
                rights
                    .into_iter()
                    .map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }),
            );
        }
    }
    match received.bytes {
        0 => Err(Errno::ECONNRESET),
        _ if received.flags.contains(MsgFlags::MSG_TRUNC) => Err(Errno::EMSGSIZE),
        length => Ok((length, descriptors)),
    }
}
