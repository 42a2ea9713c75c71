//! Packets of any length, over rings whose slots hold 256 bytes.
//!
//! A packet of just that length is one slot, so that it can be a MAD to any agent. Any other
//! is cut into fragments, each of which says where it belongs: they are routed, lost and
//! delayed one by one.

use std::collections::BTreeMap;

use madrigal_device::verbs::GRH_BYTES;
use madrigal_device::{Address, Datagram, Grh};
use madrigal_wire::{Gid, Lid, Mad};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Set in the service level of a slot that holds a fragment.
pub const FRAGMENT: u8 = 0x80;
/// Set in the service level of a packet that asks for a notification.
pub const SOLICITED: u8 = 0x40;

/// The longest packet.
pub(super) const MTU: usize = 4096;

const PIECE: usize = Mad::SIZE - size_of::<Label>();
/// Past this many senders with an unfinished packet, those packets are dropped.
const MAX_UNFINISHED: usize = 256;
/// BTH, DETH and ICRC.
const TRANSPORT_BYTES: usize = 24;
const NEXT_HEADER_BTH: u8 = 0x1b;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Label {
    serial: u32,
    length: u16,
    offset: u16,
    immediate: u32,
    has_immediate: u32,
}

pub(super) struct Packet {
    pub address: Address,
    pub bytes: Vec<u8>,
    pub immediate: Option<u32>,
}

impl Packet {
    /// The slots that carry it. `serial` tells it from its sender's other packets.
    pub fn slots(&self, serial: u32) -> Vec<Datagram> {
        if let (Ok(bytes), None) = (self.bytes[..].try_into(), self.immediate) {
            return vec![Datagram::new(self.address, Mad::from_bytes(bytes))];
        }
        let fragment = |offset: usize| {
            let label = Label {
                serial,
                length: self.bytes.len() as u16,
                offset: offset as u16,
                immediate: self.immediate.unwrap_or(0),
                has_immediate: self.immediate.is_some().into(),
            };
            let mut slot = Datagram::new(self.address, Mad::ZERO);
            slot.address.sl |= FRAGMENT;
            let piece = &self.bytes[offset..self.bytes.len().min(offset + PIECE)];
            let (front, back) = slot.mad.bytes_mut().split_at_mut(size_of::<Label>());
            front.copy_from_slice(label.as_bytes());
            back[..piece.len()].copy_from_slice(piece);
            slot
        };
        let offsets = (0..self.bytes.len().max(1)).step_by(PIECE);
        offsets.map(fragment).collect()
    }

    /// Its GRH as it arrives at a port that has `gids`.
    pub fn grh(&self, gids: &[Gid]) -> Option<[u8; GRH_BYTES]> {
        let grh = self.address.grh?;
        let first = 6 << 28 | u32::from(grh.traffic_class) << 20 | grh.flow_label & 0xf_ffff;
        let length = (TRANSPORT_BYTES + self.bytes.len().next_multiple_of(4)) as u16;
        let own = gids.get(usize::from(grh.gid_index)).copied();
        let mut bytes = [0; GRH_BYTES];
        bytes[..4].copy_from_slice(&first.to_be_bytes());
        bytes[4..6].copy_from_slice(&length.to_be_bytes());
        bytes[6..8].copy_from_slice(&[NEXT_HEADER_BTH, grh.hop_limit]);
        bytes[8..24].copy_from_slice(&grh.gid.0);
        bytes[24..].copy_from_slice(&own.unwrap_or_default().0);
        Some(bytes)
    }
}

/// The way back along a GRH that arrived at a port that has `gids`.
pub(super) fn reply_route(grh: &[u8; GRH_BYTES], gids: &[Gid]) -> Option<Grh> {
    let first = u32::from_be_bytes(*grh.first_chunk()?);
    let own = gids.iter().position(|gid| gid.0 == grh[24..])?;
    let mut back = Grh::new(Gid(grh[8..24].try_into().ok()?));
    back.flow_label = first & 0xf_ffff;
    back.traffic_class = (first >> 20) as u8;
    back.gid_index = own.try_into().ok()?;
    Some(back)
}

/// Puts packets together. One whose fragments do not come in order is lost.
#[derive(Default)]
pub(super) struct Assembler(BTreeMap<(Lid, u32), (u32, Vec<u8>)>);

impl Assembler {
    /// The packet that `slot` completes.
    pub fn take(&mut self, slot: &Datagram) -> Option<Packet> {
        let address = slot.address;
        if address.sl & FRAGMENT == 0 {
            return Some(Packet {
                address,
                bytes: slot.mad.bytes().into(),
                immediate: None,
            });
        }
        let (label, piece) = Label::read_from_prefix(slot.mad.bytes()).ok()?;
        let (sender, length) = ((address.lid, address.qp), usize::from(label.length));
        let begun = self.0.remove(&sender);
        let begun = begun.filter(|(serial, _)| *serial == label.serial && label.offset != 0);
        let mut bytes = begun.unwrap_or_default().1;
        if bytes.len() != usize::from(label.offset) || bytes.len() > length || length > MTU {
            return None;
        }
        bytes.extend(&piece[..PIECE.min(length - bytes.len())]);
        if bytes.len() == length {
            return Some(Packet {
                address,
                bytes,
                immediate: (label.has_immediate != 0).then_some(label.immediate),
            });
        }
        if self.0.len() >= MAX_UNFINISHED {
            self.0.clear();
        }
        self.0.insert(sender, (label.serial, bytes));
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packet(length: usize, fill: u8) -> Packet {
        Packet {
            address: Address::gsi(Lid(3)),
            bytes: (0..length).map(|at| at as u8 ^ fill).collect(),
            immediate: None,
        }
    }

    #[test]
    fn packets_of_every_length_come_back_whole() {
        let mut assembler = Assembler::default();
        for length in [0, 1, PIECE, PIECE + 1, 255, 256, 257, MTU] {
            let (sent, serial) = (packet(length, 7), length as u32);
            let slots = sent.slots(serial);
            let whole: Vec<_> = slots.iter().filter_map(|it| assembler.take(it)).collect();
            assert_eq!(whole.len(), 1);
            assert_eq!(whole[0].bytes, sent.bytes);
        }
    }

    #[test]
    fn the_fragments_of_two_packets_are_never_joined() {
        let (first, second) = (packet(400, 1).slots(1), packet(400, 2).slots(2));
        let mut assembler = Assembler::default();
        assert!(assembler.take(&first[0]).is_none() && assembler.take(&second[1]).is_none());
    }
}
