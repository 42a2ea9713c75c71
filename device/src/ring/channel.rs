//! A pair of rings and their doorbell, shared between two processes.

#![forbid(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use memmap2::{MmapOptions, MmapRaw};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::socket::{MsgFlags, recv, send};

use super::mapping::{Mapped, RING_BYTES};
use super::{Consumer, Producer};
use crate::DeviceError;

/// How many datagrams a ring holds.
pub const SLOTS: usize = 1024;

const CHANNEL_BYTES: usize = 2 * RING_BYTES;

/// A ring within this process, for a driver that moves datagrams itself.
pub fn local() -> Result<(Producer, Consumer), DeviceError> {
    let mapping = MmapOptions::new().len(RING_BYTES).map_anon();
    let mapping = mapping.map_err(DeviceError::os("map a ring"))?;
    let ring = Mapped::new(&Arc::new(mapping.into()), 0);
    Ok((Producer::new(ring.clone()), Consumer::new(ring)))
}

/// One end of a link between two processes.
pub struct Channel {
    /// The ring towards the other end.
    pub send: Producer,
    /// The ring from the other end.
    pub receive: Consumer,
    /// Wakes the other end, and is readable when that wakes this one or is gone.
    pub doorbell: Arc<Doorbell>,
}

/// The descriptors from which the other end of a [`Channel`] is made.
pub struct Handoff {
    /// The sealed memfd that holds both rings.
    pub memory: OwnedFd,
    /// The other end of the doorbell.
    pub doorbell: OwnedFd,
}

impl Channel {
    /// Makes a channel: this end, and what to hand to the other.
    pub fn create() -> Result<(Channel, Handoff), DeviceError> {
        let memory =
            sealed_memory(CHANNEL_BYTES).map_err(DeviceError::os("make the shared rings"))?;
        let (ours, theirs) = UnixStream::pair().map_err(DeviceError::os("make a doorbell"))?;
        let channel = Channel::map(&memory, ours.into(), [0, 1])?;
        let doorbell = theirs.into();
        Ok((channel, Handoff { memory, doorbell }))
    }

    /// Joins a channel that another process made.
    pub fn join(handoff: Handoff) -> Result<Channel, DeviceError> {
        Channel::map(&handoff.memory, handoff.doorbell, [1, 0])
    }

    fn map(memory: &OwnedFd, doorbell: OwnedFd, rings: [usize; 2]) -> Result<Channel, DeviceError> {
        let mapping = Arc::new(map_sealed(memory, CHANNEL_BYTES)?);
        let [send, receive] = rings.map(|index| Mapped::new(&mapping, index));
        Ok(Channel {
            send: Producer::new(send),
            receive: Consumer::new(receive),
            doorbell: Arc::new(Doorbell(doorbell)),
        })
    }
}

/// Maps shared memory of this size. Memory that could be taken away under the mapping is refused.
pub fn map_sealed(memory: &OwnedFd, bytes: usize) -> Result<MmapRaw, DeviceError> {
    let seals = fcntl(memory, FcntlArg::F_GET_SEALS).map(SealFlag::from_bits_retain);
    let size = nix::sys::stat::fstat(memory).map(|stat| stat.st_size);
    if !seals.is_ok_and(|seals| seals.contains(SealFlag::F_SEAL_SHRINK)) || size != Ok(bytes as _) {
        let cause = "the shared rings are not a sealed memfd of the right size";
        return Err(DeviceError::Protocol(cause.into()));
    }
    let mapping = MmapOptions::new().len(bytes).map_raw(memory);
    mapping.map_err(DeviceError::os("map the rings"))
}

/// Shared memory whose size cannot change.
pub fn sealed_memory(bytes: usize) -> io::Result<OwnedFd> {
    let flags = MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING;
    let memory = memfd_create(c"madrigal-rings", flags)?;
    nix::unistd::ftruncate(&memory, bytes as _)?;
    let seals = SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW | SealFlag::F_SEAL_SEAL;
    fcntl(&memory, FcntlArg::F_ADD_SEALS(seals))?;
    Ok(memory)
}

/// Wakes a sleeping consumer. It is a socket, not an eventfd: the peer cannot make it
/// block, and it reports the peer's death.
#[derive(derive_more::From)]
pub struct Doorbell(OwnedFd);

impl Doorbell {
    /// Wakes the other end. If that is gone, [`Doorbell::clear`] will say so.
    pub fn ring(&self) {
        // A full socket already has a wake-up in it.
        let flags = MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_NOSIGNAL;
        let _ = send(self.0.as_raw_fd(), &[1], flags);
    }

    /// Takes the wake-ups that made the descriptor readable. False if the other end is gone.
    #[must_use]
    pub fn clear(&self) -> bool {
        match recv(self.0.as_raw_fd(), &mut [0; 256], MsgFlags::MSG_DONTWAIT) {
            Ok(length) => length != 0,
            Err(errno) => matches!(errno, Errno::EAGAIN | Errno::EINTR),
        }
    }

    /// [`Doorbell::clear`] for a port, whose device is gone once the other end is.
    pub fn acknowledge(&self) -> Result<(), DeviceError> {
        self.clear().then_some(()).ok_or(DeviceError::Removed)
    }
}

impl AsFd for Doorbell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::os::unix::fs::FileExt;

    use madrigal_wire::{Gid, Lid, Mad};

    use super::*;
    use crate::{Address, Datagram, Grh};

    fn numbered(number: usize) -> Datagram {
        let mut datagram = Datagram::new(Address::gsi(Lid(number as u16)), Mad::ZERO);
        datagram.mad.bytes_mut()[number % Mad::SIZE] = 0xff;
        datagram.address.grh = number
            .is_multiple_of(7)
            .then(|| Grh::new(Gid([number as u8; 16])));
        datagram
    }

    #[test]
    fn datagrams_cross_whole_and_in_order_lap_after_lap() {
        let (mut near, handoff) = Channel::create().unwrap();
        let mut far = Channel::join(handoff).unwrap();
        let mut received = Datagram::default();
        for number in (0..5 * SLOTS + 3).map(|number| number * 3 + number / SLOTS * 128) {
            assert!(near.send.push(&numbered(number)));
            assert_eq!(far.receive.refresh().unwrap(), 0, "not published yet");
            assert!(!near.send.publish());
            assert_eq!(far.receive.refresh().unwrap(), 1);
            assert!(far.receive.pop(&mut received));
            assert_eq!(received, numbered(number));
            far.receive.release();
        }
    }

    #[test]
    fn a_full_ring_refuses_until_slots_are_released() {
        let (mut producer, mut consumer) = local().unwrap();
        assert!((0..SLOTS).all(|number| producer.push(&numbered(number))));
        assert!(!producer.push(&numbered(7)) && !producer.publish());
        let mut received = Datagram::default();
        assert_eq!(consumer.refresh().unwrap(), SLOTS);
        assert!(consumer.pop(&mut received) && !producer.has_room());
        assert_eq!(received, numbered(0));
        consumer.release();
        assert_eq!(producer.room(), 1);
    }

    #[test]
    fn a_short_mad_is_counted_and_dropped() {
        let (mut producer, mut consumer) = local().unwrap();
        assert!(producer.push_short() && producer.push(&numbered(1)) && !producer.publish());
        let mut received = Datagram::default();
        consumer.refresh().unwrap();
        assert!(consumer.pop(&mut received));
        assert_eq!((received, consumer.malformed()), (numbered(1), 1));
    }

    #[test]
    fn scribbled_indices_are_an_error_and_free_no_slot() {
        let (mut near, handoff) = Channel::create().unwrap();
        assert!((0..SLOTS).all(|number| near.send.push(&numbered(number))));
        File::from(handoff.memory)
            .write_all_at(&vec![0x55; CHANNEL_BYTES], 0)
            .unwrap();
        assert!(matches!(
            near.receive.refresh(),
            Err(DeviceError::CorruptRing)
        ));
        assert_eq!(near.send.room(), 0);
    }

    #[test]
    fn the_memory_cannot_be_truncated_and_other_files_are_refused() {
        let (_near, handoff) = Channel::create().unwrap();
        assert!(File::from(handoff.memory).set_len(0).is_err());
        let impostor = tempfile::tempfile().unwrap();
        impostor.set_len(CHANNEL_BYTES as u64).unwrap();
        let handoff = Handoff {
            memory: impostor.into(),
            doorbell: handoff.doorbell,
        };
        assert!(matches!(
            Channel::join(handoff),
            Err(DeviceError::Protocol(_))
        ));
    }

    #[test]
    fn the_doorbell_reports_the_death_of_the_other_end() {
        let (near, handoff) = Channel::create().unwrap();
        let far = Channel::join(handoff).unwrap();
        far.doorbell.ring();
        assert!(near.doorbell.clear() && near.doorbell.clear());
        drop(far);
        near.doorbell.ring();
        assert!(!near.doorbell.clear());
    }
}
