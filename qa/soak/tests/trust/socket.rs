//! The simulator's socket with none of madrigal's manners.

use std::io::{IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::sys::socket::{self, *};

/// A request for a connection's default node.
pub const ATTACH: &[u8] = b"madrigal\x02\0\0\0\x01\0\0\0\0\0";

fn new_socket() -> OwnedFd {
    let (family, kind) = (AddressFamily::Unix, SockType::SeqPacket);
    socket::socket(family, kind, SockFlag::SOCK_CLOEXEC, None).unwrap()
}

pub fn dial(path: &Path) -> OwnedFd {
    let connection = new_socket();
    connect(connection.as_raw_fd(), &UnixAddr::new(path).unwrap()).unwrap();
    connection
}

pub fn say(connection: &impl AsRawFd, message: &[u8], descriptors: &[RawFd]) -> nix::Result<usize> {
    let (parts, rights) = (
        [IoSlice::new(message)],
        [ControlMessage::ScmRights(descriptors)],
    );
    sendmsg::<()>(
        connection.as_raw_fd(),
        &parts,
        &rights,
        MsgFlags::MSG_NOSIGNAL,
        None,
    )
}

/// The next message, with descriptors that the caller must close. `None` at the end.
pub fn hear(connection: &impl AsRawFd) -> Option<(Vec<u8>, Vec<RawFd>)> {
    let (mut message, mut control) = (vec![0; 4096], nix::cmsg_space!([RawFd; 4]));
    let (mut parts, flags) = ([IoSliceMut::new(&mut message)], MsgFlags::MSG_CMSG_CLOEXEC);
    let received = recvmsg::<()>(
        connection.as_raw_fd(),
        &mut parts,
        Some(&mut control),
        flags,
    );
    let received = received.ok().filter(|received| received.bytes > 0)?;
    let descriptors = match received.cmsgs().unwrap().next() {
        Some(ControlMessageOwned::ScmRights(descriptors)) => descriptors,
        _ => Vec::new(),
    };
    let length = received.bytes;
    Some((message[..length].to_vec(), descriptors))
}

/// A socket that stands for the simulator at `real`. It hands a client what `swap` makes of the
/// rings' memory and doorbell.
pub fn proxy(
    real: &Path,
    swap: impl Fn([RawFd; 2]) -> Vec<RawFd> + Send + Sync + 'static,
) -> PathBuf {
    let (path, listener) = (real.with_extension("proxy"), new_socket());
    bind(listener.as_raw_fd(), &UnixAddr::new(&path).unwrap()).unwrap();
    listen(&listener, Backlog::MAXCONN).unwrap();
    let (real, swap) = (real.to_owned(), Arc::new(swap));
    std::thread::spawn(move || {
        for client in UnixListener::from(listener).incoming() {
            let (client, fabric, swap) = (client.unwrap(), dial(&real), Arc::clone(&swap));
            std::thread::spawn(move || while pass_one(&client, &fabric, &*swap).is_some() {});
        }
    });
    path
}

fn pass_one(
    client: &impl AsRawFd,
    fabric: &OwnedFd,
    swap: &impl Fn([RawFd; 2]) -> Vec<RawFd>,
) -> Option<()> {
    say(fabric, &hear(client)?.0, &[]).ok()?;
    let (reply, descriptors) = hear(fabric)?;
    let handed = descriptors[..].try_into().map(swap).unwrap_or_default();
    let said = say(client, &reply, &handed);
    for descriptor in descriptors {
        nix::unistd::close(descriptor).unwrap();
    }
    said.ok().map(drop)
}
