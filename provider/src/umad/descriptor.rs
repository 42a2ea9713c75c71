//! The system calls on an open umad node.
//!
//! They go through the plain libc functions, as libibumad's do, so that whatever interposes on
//! that library works here too. Such a descriptor may be unknown to the kernel, which is why
//! it is not an `OwnedFd`.

#![allow(unsafe_code)]

use std::os::fd::{AsRawFd, RawFd};
use std::path::Path;
use std::sync::Arc;

use nix::errno::Errno;
use nix::sys::epoll::Epoll;
use nix::{NixPath, Result};

use super::abi::{self, OldRegistration, Registration};

/// The most records that one call moves.
pub const BATCH: usize = 64;

/// An open, non-blocking umad node. Each method is one system call.
pub trait Descriptor: Send + Sync {
    /// Registers an agent and gives its id.
    fn register(&self, request: Registration) -> Result<u32>;
    /// The same by the older call.
    fn register_old(&self, request: OldRegistration) -> Result<u32>;
    fn unregister(&self, id: u32) -> Result<()>;
    /// Reads one record.
    fn read(&self, record: &mut [u8]) -> Result<usize>;
    /// Writes one record.
    fn write(&self, record: &[u8]) -> Result<usize>;
    /// Reads a record into each `size` bytes, up to and including the first that is shorter.
    fn read_batch(&self, records: &mut [u8], size: usize) -> Result<usize>;
    /// Writes each `size` bytes as a record. It fails only if the first is refused.
    fn write_batch(&self, records: &[u8], size: usize) -> Result<usize>;
    /// Makes `epoll` readable whenever this is.
    fn join(&self, epoll: &Epoll) -> Result<()>;
    /// Waits until this is readable or in error. False if the time ran out.
    fn wait(&self, timeout_ms: u16) -> bool;
}

/// The real thing.
pub struct KernelNode(RawFd);

impl KernelNode {
    pub fn open(path: &Path) -> Result<Arc<dyn Descriptor>> {
        let flags = libc::O_RDWR | libc::O_NONBLOCK | libc::O_CLOEXEC;
        // SAFETY: the path ends in a NUL and outlives the call.
        let fd = path.with_nix_path(|path| unsafe { libc::open(path.as_ptr(), flags) })?;
        Ok(Arc::new(KernelNode(Errno::result(fd)?)))
    }
}

/// The result of a read or write. An interposer may return the negated error number itself.
fn transferred(result: isize) -> Result<usize> {
    let result = Errno::result(result)?;
    usize::try_from(result).map_err(|_| Errno::from_raw(result.unsigned_abs() as i32))
}

/// One element for each whole record of the `length` bytes at `start`, and how many that makes.
fn elements(start: *mut u8, length: usize, size: usize) -> ([libc::iovec; BATCH], i32) {
    let element = |index| libc::iovec {
        iov_base: start.wrapping_add(index * size).cast(),
        iov_len: size,
    };
    (
        std::array::from_fn(element),
        (length / size).min(BATCH) as i32,
    )
}

impl Descriptor for KernelNode {
    fn register(&self, mut request: Registration) -> Result<u32> {
        // SAFETY: this request reads and writes one `Registration`.
        Errno::result(unsafe { libc::ioctl(self.0, abi::REGISTER_AGENT2 as _, &raw mut request) })?;
        Ok(request.id)
    }

    fn register_old(&self, mut request: OldRegistration) -> Result<u32> {
        // SAFETY: this request reads and writes one `OldRegistration`.
        Errno::result(unsafe { libc::ioctl(self.0, abi::REGISTER_AGENT as _, &raw mut request) })?;
        Ok(request.id)
    }

    fn unregister(&self, id: u32) -> Result<()> {
        // SAFETY: this request reads one `u32`.
        Errno::result(unsafe { libc::ioctl(self.0, abi::UNREGISTER_AGENT as _, &raw const id) })
            .map(drop)
    }

    fn read(&self, record: &mut [u8]) -> Result<usize> {
        // SAFETY: the pointer and length are those of a slice that may be written.
        transferred(unsafe { libc::read(self.0, record.as_mut_ptr().cast(), record.len()) })
    }

    fn write(&self, record: &[u8]) -> Result<usize> {
        // SAFETY: the pointer and length are those of a slice.
        transferred(unsafe { libc::write(self.0, record.as_ptr().cast(), record.len()) })
    }

    fn read_batch(&self, records: &mut [u8], size: usize) -> Result<usize> {
        let (elements, count) = elements(records.as_mut_ptr(), records.len(), size);
        // SAFETY: the first `count` elements lie within `records`, which may be written.
        transferred(unsafe { libc::readv(self.0, elements.as_ptr(), count) })
    }

    fn write_batch(&self, records: &[u8], size: usize) -> Result<usize> {
        let (elements, count) = elements(records.as_ptr().cast_mut(), records.len(), size);
        // SAFETY: the first `count` elements lie within `records`, and `writev` only reads them.
        transferred(unsafe { libc::writev(self.0, elements.as_ptr(), count) })
    }

    fn join(&self, epoll: &Epoll) -> Result<()> {
        let mut event = libc::epoll_event {
            events: libc::EPOLLIN as u32,
            u64: 0,
        };
        let epoll = epoll.0.as_raw_fd();
        // SAFETY: the call only reads `event`, and fails on a descriptor that the kernel does not know.
        Errno::result(unsafe {
            libc::epoll_ctl(epoll, libc::EPOLL_CTL_ADD, self.0, &raw mut event)
        })
        .map(drop)
    }

    fn wait(&self, timeout_ms: u16) -> bool {
        let mut wanted = libc::pollfd {
            fd: self.0,
            events: libc::POLLIN,
            revents: 0,
        };
        // SAFETY: `wanted` is one `pollfd`, and outlives the call.
        unsafe { libc::poll(&raw mut wanted, 1, timeout_ms.into()) > 0 }
    }
}

impl Drop for KernelNode {
    fn drop(&mut self) {
        // SAFETY: this owns the descriptor, and nothing uses it afterwards.
        unsafe { libc::close(self.0) };
    }
}
