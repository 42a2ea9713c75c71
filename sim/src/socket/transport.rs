//! Messages with descriptors over a SEQPACKET socket. Nothing here blocks.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};

use nix::errno::Errno;
use rustix::cmsg_space;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

/// Room for the most descriptors that Linux passes in one message.
const CONTROL_BYTES: usize = cmsg_space!(ScmRights(253));

pub fn send(socket: &OwnedFd, message: &[u8], descriptors: &[BorrowedFd]) -> Result<(), Errno> {
    let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(descriptors));
    let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
    sendmsg(socket, &[IoSlice::new(message)], &mut control, flags).map_err(errno)?;
    Ok(())
}

/// Takes one message into `buffer`, and gives its length and descriptors.
///
/// The end of the connection is `ECONNRESET`, a message that does not fit is `EMSGSIZE`, and
/// descriptors that this process had no room for are `EMFILE`.
pub fn receive(socket: &OwnedFd, buffer: &mut [u8]) -> Result<(usize, Vec<OwnedFd>), Errno> {
    let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let (parts, flags) = (
        &mut [IoSliceMut::new(buffer)],
        RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC,
    );
    let received = recvmsg(socket, parts, &mut control, flags).map_err(errno)?;
    let descriptors = match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(descriptors)) => descriptors.collect(),
        _ => Vec::new(),
    };
    match received.bytes {
        0 => Err(Errno::ECONNRESET),
        _ if received.flags.contains(ReturnFlags::CTRUNC) => Err(Errno::EMFILE),
        _ if received.flags.contains(ReturnFlags::TRUNC) => Err(Errno::EMSGSIZE),
        length => Ok((length, descriptors)),
    }
}

fn errno(error: rustix::io::Errno) -> Errno {
    Errno::from_raw(error.raw_os_error())
}
