//! The descriptors that threads sleep on.

use std::os::fd::BorrowedFd;

use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};
use nix::sys::eventfd::{EfdFlags, EventFd};

/// An eventfd that never blocks.
///
/// # Errors
/// If the process has no descriptor left.
pub fn event() -> nix::Result<EventFd> {
    EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)
}

/// An epoll set that is readable while any of `descriptors` is. Their token is 0.
///
/// # Errors
/// If the process has no descriptor left.
pub fn any_of<'a>(descriptors: impl IntoIterator<Item = BorrowedFd<'a>>) -> nix::Result<Epoll> {
    let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
    for descriptor in descriptors {
        epoll.add(descriptor, readable(0))?;
    }
    Ok(epoll)
}

/// Asks an epoll set for `token` while a descriptor is readable.
pub fn readable(token: u64) -> EpollEvent {
    EpollEvent::new(EpollFlags::EPOLLIN, token)
}
