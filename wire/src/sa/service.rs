//! The records by which ports advertise their services.

use std::borrow::Cow;

use derive_more::Display;

use super::query::record;
use crate::field::field_via;
use crate::{Gid, NodeDescription};

/// The name of a service: any 64 bytes, usually UTF-8. Prints as [`text`](Self::text).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display)]
pub struct ServiceName(NodeDescription);
field_via!(ServiceName, NodeDescription, 512, ServiceName, |it| it.0);

impl ServiceName {
    /// The name `text`, or `None` if it is longer than 64 bytes.
    pub fn new(text: impl AsRef<[u8]>) -> Option<ServiceName> {
        NodeDescription::new(text).map(ServiceName)
    }

    /// The bytes before the first NUL.
    pub fn raw(&self) -> &[u8] {
        self.0.raw()
    }

    /// The name, made safe for a terminal by [`printable`](crate::printable).
    pub fn text(&self) -> Cow<'_, str> {
        self.0.text()
    }
}

record! {
    /// A service that a port offers, known by its id, GID and P_Key. Get, GetTable, Set and Delete.
    /// IBA 15.2.5.14.
    pub struct ServiceRecord[176]: 0x0031 {
        /// The service's number.
        service_id: u64 = 0, 64, mask 1 << 0;
        /// The port that offers it.
        gid: Gid = 64, 128, mask 1 << 1;
        /// The partition in which it is offered.
        p_key: u16 = 192, 16, mask 1 << 2;
        /// The seconds until the record lapses, or [`FOR_EVER`](Self::FOR_EVER).
        lease: u32 = 224, 32, mask 1 << 4;
        /// The secret that a protected name needs. Untrusted queries see zeros.
        key: [u8; 16] = 256, 128, mask 1 << 5;
        /// The service's name.
        name: ServiceName = 384, 512, mask 1 << 6;
        /// The service's own: 16 bytes, then 8 16-bit, 4 32-bit and 2 64-bit numbers, big-endian.
        data: [u8; 64] = 896, 512, mask ((1 << 30) - 1) << 7;
    }
    components [
        64, 128, 16, 16, 32, 128, 512, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 16, 16, 16,
        16, 16, 16, 16, 16, 32, 32, 32, 32, 64, 64,
    ]
}

impl ServiceRecord {
    /// The lease that never lapses.
    pub const FOR_EVER: u32 = u32::MAX;

    /// The service `id` of the port `gid`, in the default partition, with no end to its lease.
    pub fn new(id: u64, gid: Gid, name: ServiceName) -> ServiceRecord {
        let mut record = ServiceRecord::default();
        record.set_service_id(id);
        record.set_gid(gid);
        record.set_p_key(0xffff);
        record.set_lease(ServiceRecord::FOR_EVER);
        record.set_name(name);
        record
    }
}
