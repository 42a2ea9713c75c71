//! What every MAD of subnet administration has before its data.

use super::ComponentMask;
use crate::{Mad, RmppHeader, Status};

layout! {
    /// The class header of subnet administration, which follows the RMPP header. IBA 15.2.1.1.
    pub struct SaHeader[20] {
        /// The key that makes a request trusted, or zero.
        sm_key: u64 = 0, 64;
        /// The distance from one record of a table to the next, in 8 bytes.
        attribute_offset: u16 = 64, 16;
        /// The fields of the request's record that count.
        component_mask: ComponentMask = 96, 64;
    }
}

impl Mad {
    /// The class header of subnet administration. The MAD's class is not consulted.
    #[inline]
    pub fn sa_header(&self) -> &SaHeader {
        self.view(RmppHeader::PAYLOAD_OFFSET)
    }

    /// The class header of subnet administration, to change.
    #[inline]
    pub fn sa_header_mut(&mut self) -> &mut SaHeader {
        self.view_mut(RmppHeader::PAYLOAD_OFFSET)
    }
}

wire_enum! {
    /// Why the subnet administrator refused a request: the upper byte of the [`Status`].
    pub enum SaStatus {
        /// It has no room for the request or its answer.
        NoResources = 1, "out of resources";
        /// The request makes no sense.
        InvalidRequest = 2, "invalid request";
        /// No record matches.
        NoRecords = 3, "no record matches";
        /// More than one record matches a Get.
        TooManyRecords = 4, "more than one record matches";
        /// No port has the GID.
        InvalidGid = 5, "invalid GID";
        /// The component mask lacks a field that is needed.
        InsufficientComponents = 6, "too few fields given";
        /// The requester may not do this.
        Denied = 7, "denied";
    } else "subnet administration status {}"
}

impl SaStatus {
    /// The class-specific part of `status`, if it has one.
    pub fn of(status: Status) -> Option<SaStatus> {
        let code = status.class_specific();
        (code != 0).then(|| code.into())
    }
}

impl From<SaStatus> for Status {
    fn from(status: SaStatus) -> Status {
        Status(u16::from(u8::from(status)) << 8)
    }
}
