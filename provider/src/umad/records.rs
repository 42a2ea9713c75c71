//! Moving records, each a header and a MAD, to and from a descriptor in batches.

#![forbid(unsafe_code)]

use madrigal_device::{Datagram, DeviceError};
use madrigal_wire::Mad;
use nix::errno::Errno;
use zerocopy::IntoBytes;

use super::abi::{Abi, Header};
use super::agents::{Agents, File};
use super::descriptor::{BATCH, Descriptor};
use super::held::Outgoing;

/// Room for the largest single packet that the kernel knows, which is Omni-Path's.
const JUMBO_RECORD: usize = size_of::<Header>() + 2048;

/// The largest record that is read just to get it out of the way.
const MAX_RECORD: usize = 1 << 28;

/// What a record that was read holds.
pub enum Incoming<'a> {
    Datagram(&'a Datagram),
    /// The common header of a request whose response the kernel no longer waits for.
    TimedOut(&'a Mad),
    /// Something too short or too long to be a MAD.
    Malformed,
}

/// The buffer that system calls work on.
pub struct Records(Vec<u8>);

impl Records {
    pub fn new() -> Records {
        Records(vec![0; BATCH * (size_of::<Header>() + Mad::SIZE)])
    }

    /// Sends up to [`BATCH`] datagrams, and names those that may succeed later.
    pub fn write(
        &mut self,
        agents: &mut Agents,
        batch: &[Outgoing],
        mut refused: impl FnMut(&Outgoing),
    ) -> Result<(), DeviceError> {
        let abi = agents.files[0].abi;
        let size = abi.header_size() + Mad::SIZE;
        for (record, outgoing) in self.0.chunks_exact_mut(size).zip(batch) {
            let Datagram { mad, address, .. } = &outgoing.datagram;
            let header = Header::new(agents.sender(mad), address, outgoing.remaining_ms());
            let (front, back) = record.split_at_mut(abi.header_size());
            front.copy_from_slice(&header.as_bytes()[..front.len()]);
            back.copy_from_slice(mad.bytes());
        }
        let mut next = 0;
        while let Some(outgoing) = batch.get(next) {
            let records = &self.0[next * size..batch.len() * size];
            let file = &mut agents.files[0];
            let written = batched(file, records.len() > size, |it| {
                it.write_batch(records, size)
            });
            next += match written.unwrap_or_else(|| file.descriptor.write(&records[..size])) {
                Ok(bytes) => (bytes / size).max(1),
                Err(Errno::EINTR) => 0,
                Err(Errno::EINVAL | Errno::ENOMEM | Errno::EAGAIN) => {
                    refused(outgoing);
                    1
                }
                Err(errno) if means_removal(errno) => return Err(DeviceError::Removed),
                Err(errno) => {
                    tracing::warn!(%errno, mad = ?outgoing.datagram.mad, "the kernel refused a MAD");
                    1
                }
            };
        }
        Ok(())
    }

    /// Reads until the descriptor is empty, or `limit` records have been read.
    pub fn read(
        &mut self,
        file: &mut File,
        mut limit: usize,
        mut each: impl FnMut(Incoming<'_>),
    ) -> Result<(), DeviceError> {
        let size = file.abi.header_size() + Mad::SIZE;
        while limit > 0 {
            let room = &mut self.0[..limit.min(BATCH) * size];
            let read = batched(file, limit > 1, |it| it.read_batch(room, size));
            let bytes = match read.unwrap_or_else(|| file.descriptor.read(&mut room[..size])) {
                Ok(0) => return Err(DeviceError::Removed),
                Ok(bytes) => bytes.min(room.len()),
                Err(Errno::EAGAIN) => break,
                Err(Errno::EINTR) => continue,
                Err(errno @ (Errno::ENOSPC | Errno::EINVAL)) => {
                    let announced = if errno == Errno::ENOSPC {
                        Header::parse(room).length
                    } else {
                        0
                    };
                    discard(file, announced as usize).map_err(read_failure)?;
                    each(Incoming::Malformed);
                    limit -= 1;
                    continue;
                }
                Err(errno) => return Err(read_failure(errno)),
            };
            for record in room[..bytes].chunks(size) {
                decode(record, file.abi, &mut each);
                limit -= 1;
            }
            // A batch also ends at a short record, and then more may be waiting.
            if file.is_vectored && bytes < room.len() && bytes.is_multiple_of(size) {
                break;
            }
        }
        Ok(())
    }
}

/// Makes a call on a batch, unless the descriptor has shown that only `read` and `write` will do.
/// For one record they are cheaper.
fn batched(
    file: &mut File,
    are_several: bool,
    call: impl FnOnce(&dyn Descriptor) -> nix::Result<usize>,
) -> Option<nix::Result<usize>> {
    let result = (file.is_vectored && are_several).then(|| call(&*file.descriptor))?;
    file.is_vectored = !matches!(
        result,
        Err(Errno::EBADF | Errno::ENOSYS | Errno::EOPNOTSUPP)
    );
    file.is_vectored.then_some(result)
}

/// Reads a record that is too large for a slot, since it would block the queue for ever.
#[cold]
fn discard(file: &File, announced: usize) -> nix::Result<usize> {
    file.descriptor
        .read(&mut vec![0; announced.clamp(JUMBO_RECORD, MAX_RECORD)])
}

fn decode(record: &[u8], abi: Abi, each: &mut impl FnMut(Incoming<'_>)) {
    let Some((header, bytes)) = record.split_at_checked(abi.header_size()) else {
        return each(Incoming::Malformed);
    };
    let header = Header::parse(header);
    // A sender may leave out trailing zeros, but none of its class's headers.
    let mut datagram = Datagram::new(header.address(), Mad::ZERO);
    datagram.mad.bytes_mut()[..bytes.len()].copy_from_slice(bytes);
    each(if header.status != 0 {
        Incoming::TimedOut(&datagram.mad)
    } else if bytes.len() < datagram.mad.class().data_offset() {
        Incoming::Malformed
    } else {
        Incoming::Datagram(&datagram)
    });
}

fn means_removal(errno: Errno) -> bool {
    matches!(
        errno,
        Errno::EIO | Errno::EPIPE | Errno::EBADF | Errno::ECONNREFUSED | Errno::ENOTCONN
    )
}

fn read_failure(errno: Errno) -> DeviceError {
    if means_removal(errno) {
        DeviceError::Removed
    } else {
        DeviceError::os("read from the umad node")(errno)
    }
}
