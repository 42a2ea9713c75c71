//! `WV_ADDRESS_VECTOR`, and the access flags.

#![forbid(unsafe_code)]

use madrigal::verbs::{Access, AddressVector};
use madrigal::{Device, Gid, Grh, Lid};

use super::status::Status;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Vector {
    has_route: u8,
    reserved: u8,
    hop_limit: u8,
    traffic_class: u8,
    flow_label: u32,
    source_gid: [u8; 16],
    gid: [u8; 16],
    reserved_too: u16,
    lid: u16,
    sl: u8,
    path_bits: u8,
    static_rate: u8,
    pub port: u8,
}

impl Vector {
    pub fn of(vector: &AddressVector, device: &Device) -> Vector {
        let mut ours = Vector {
            lid: vector.lid.0.to_be(),
            sl: vector.sl,
            path_bits: vector.path_bits,
            static_rate: vector.static_rate,
            port: vector.port,
            ..Vector::default()
        };
        if let Some(grh) = vector.grh {
            let port = device.port(vector.port);
            let source = port.and_then(|port| port.gid(grh.gid_index.into()));
            ours.has_route = 1;
            ours.source_gid = source.unwrap_or_default().0;
            ours.gid = grh.gid.0;
            ours.hop_limit = grh.hop_limit;
            ours.traffic_class = grh.traffic_class;
            ours.flow_label = grh.flow_label.to_be();
        }
        ours
    }

    pub fn on(&self, device: &Device) -> Result<AddressVector, Status> {
        let mut vector = AddressVector::default();
        vector.port = self.port;
        vector.lid = Lid(u16::from_be(self.lid));
        vector.sl = self.sl;
        vector.path_bits = self.path_bits;
        vector.static_rate = self.static_rate;
        if self.has_route != 0 {
            let grh = vector.grh.insert(Grh::new(Gid(self.gid)));
            grh.hop_limit = self.hop_limit;
            grh.traffic_class = self.traffic_class;
            grh.flow_label = u32::from_be(self.flow_label);
            grh.gid_index = self.gid_index(device)?;
        }
        Ok(vector)
    }

    /// A source GID of zeros stands for the port's first.
    fn gid_index(&self, device: &Device) -> Result<u8, Status> {
        if self.source_gid == [0; 16] {
            return Ok(0);
        }
        let port = device.port(self.port).or(Err(Status::INVALID_PARAMETER))?;
        let index = port.find_gid(Gid(self.source_gid))?;
        let index = index.and_then(|index| index.try_into().ok());
        index.ok_or(Status::INVALID_ADDRESS)
    }
}

/// `WV_ACCESS_REMOTE_WRITE` is its own bit and that of local writes.
const ACCESS: [(u32, Access); 5] = [
    (0x01, Access::REMOTE_READ),
    (0x02, Access::REMOTE_WRITE),
    (0x04, Access::REMOTE_ATOMIC),
    (0x08, Access::LOCAL_WRITE),
    (0x10, Access::BIND_WINDOW),
];

/// It tells Windows not to cache a registration, and none is cached here.
const NON_CACHABLE: u32 = 1 << 31;

/// From the argument at `position`.
pub fn access_from(flags: u32, position: u32) -> Result<Access, Status> {
    let given = ACCESS.iter().filter(|(bit, _)| flags & bit != 0);
    let access = given.fold(Access::NONE, |all, (_, access)| all | *access);
    let known = (flags & !NON_CACHABLE < 0x20).then_some(access);
    known.ok_or(Status::parameter(position))
}

pub fn access_flags(mut access: Access) -> u32 {
    if access.contains(Access::REMOTE_WRITE) {
        access = access | Access::LOCAL_WRITE;
    }
    let given = ACCESS.iter().filter(|(_, one)| access.contains(*one));
    given.map(|(bit, _)| bit).sum()
}
