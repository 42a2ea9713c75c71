//! The arguments of a method, which errors name by their position.

#![allow(unsafe_code)]

use std::net::SocketAddr;

use nix::sys::socket::{SockaddrLike, SockaddrStorage};

use super::status::Status;
use crate::boundary::{Argument, In};
use crate::verbs::MAX_DATA;

impl Argument for u32 {
    type Error = Status;

    #[inline]
    fn refusal(self) -> Status {
        Status::parameter(self)
    }
}

/// Private data, which the next argument measures.
pub fn private_data(data: &In<u8>, length: usize, position: u32) -> Result<&[u8], Status> {
    if length > MAX_DATA {
        return Err(Status::parameter(position + 1));
    }
    data.array(length, position)
}

/// A `SOCKADDR`, of which only the family is sure to be there.
pub type SocketAddress = In<libc::sa_family_t>;

impl SocketAddress {
    pub fn socket_address(&self, position: u32) -> Result<SocketAddr, Status> {
        let length = match (*self.get(position)?).into() {
            libc::AF_INET => size_of::<libc::sockaddr_in>(),
            libc::AF_INET6 => size_of::<libc::sockaddr_in6>(),
            _ => return Err(Status::INVALID_ADDRESS),
        };
        // SAFETY: a socket address from C is as long as its family makes it. It is copied.
        let whole = unsafe { SockaddrStorage::from_raw(self.as_ptr().cast(), Some(length as _)) };
        let whole = whole.ok_or(Status::INVALID_ADDRESS)?;
        let v4 = whole.as_sockaddr_in().map(|address| (*address).into());
        let v6 = whole.as_sockaddr_in6().map(|address| (*address).into());
        v4.or(v6).ok_or(Status::INVALID_ADDRESS)
    }
}
