//! The numbers in the common MAD header. Unknown values are kept as they are.

use derive_more::Display;

/// A management class. IBA 13.4.4.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
#[display("{_0:#04x}")]
pub struct Class(pub u8);

impl Class {
    /// Subnet management, routed by LID.
    pub const SUBNET: Class = Class(0x01);
    /// Subnet management, directed route.
    pub const SUBNET_DIRECTED: Class = Class(0x81);
    /// Subnet administration.
    pub const SUBNET_ADMIN: Class = Class(0x03);
    /// Performance management.
    pub const PERFORMANCE: Class = Class(0x04);
    /// Baseboard management.
    pub const BASEBOARD: Class = Class(0x05);
    /// Device management.
    pub const DEVICE: Class = Class(0x06);
    /// Communication management.
    pub const COMMUNICATION: Class = Class(0x07);
    /// SNMP tunnelling.
    pub const SNMP: Class = Class(0x08);
    /// The vendor class in which ibis reaches CR-space.
    pub const VENDOR_09: Class = Class(0x09);
    /// The vendor class of GeneralInfo, in which mstflint and vendstat reach CR-space.
    pub const VENDOR_0A: Class = Class(0x0a);
    /// Congestion control.
    pub const CONGESTION: Class = Class(0x21);

    /// Whether the class travels on QP 0.
    #[inline]
    pub const fn is_subnet_management(self) -> bool {
        self.0 & 0x7f == 0x01
    }

    /// Whether the class is in vendor range 2, where an OUI is part of its name.
    #[inline]
    pub const fn has_oui(self) -> bool {
        matches!(self.0, 0x30..=0x4f)
    }

    /// Whether the class has an RMPP header.
    #[inline]
    pub const fn has_rmpp(self) -> bool {
        matches!(self.0, 0x03 | 0x06 | 0x10 | 0x12 | 0x30..=0x4f)
    }

    /// Where attribute data starts in a MAD of this class.
    #[inline]
    pub const fn data_offset(self) -> usize {
        match self.0 {
            0x01 | 0x81 | 0x04..=0x06 | 0x08 | 0x10 | 0x12 | 0x21 => 64,
            0x03 => 56,
            0x30..=0x4f => 40,
            _ => 24,
        }
    }

    /// The class version in use on InfiniBand today.
    #[inline]
    pub const fn current_version(self) -> u8 {
        match self.0 {
            0x03 | 0x07 | 0x21 => 2,
            _ => 1,
        }
    }
}

/// A method, with its response bit. IBA 13.4.5.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
#[display("{_0:#04x}")]
pub struct Method(pub u8);

impl Method {
    /// Reads an attribute.
    pub const GET: Method = Method(0x01);
    /// Writes an attribute.
    pub const SET: Method = Method(0x02);
    /// A message that needs no answer, except in baseboard management.
    pub const SEND: Method = Method(0x03);
    /// An agent's unsolicited notice.
    pub const TRAP: Method = Method(0x05);
    /// A notice forwarded to a subscriber.
    pub const REPORT: Method = Method(0x06);
    /// The answer to a trap.
    pub const TRAP_REPRESS: Method = Method(0x07);
    /// Reads all matching records of the subnet administrator.
    pub const GET_TABLE: Method = Method(0x12);
    /// Traces a path through the subnet administrator.
    pub const GET_TRACE_TABLE: Method = Method(0x13);
    /// A query of the subnet administrator that is itself several packets long.
    pub const GET_MULTI: Method = Method(0x14);
    /// Removes a record of the subnet administrator.
    pub const DELETE: Method = Method(0x15);
    /// The answer to a Get or a Set.
    pub const GET_RESP: Method = Method(0x81);
    /// The answer to a report.
    pub const REPORT_RESP: Method = Method(0x86);
    /// The answer to a GetTable.
    pub const GET_TABLE_RESP: Method = Method(0x92);

    /// Whether the response bit is set.
    #[inline]
    pub const fn has_response_bit(self) -> bool {
        self.0 & 0x80 != 0
    }

    /// The method that answers this one.
    #[inline]
    pub const fn answer(self) -> Method {
        match self {
            Method::SET => Method::GET_RESP,
            Method::SEND => Method::SEND,
            Method::TRAP => Method::TRAP_REPRESS,
            Method::GET_TRACE_TABLE => Method::GET_TABLE_RESP,
            Method(other) => Method(other | 0x80),
        }
    }
}

/// The number of an attribute within its class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
#[display("{_0:#06x}")]
pub struct AttributeId(pub u16);

impl AttributeId {
    /// ClassPortInfo, in every general-services class.
    pub const CLASS_PORT_INFO: AttributeId = AttributeId(0x0001);
    /// Notice, in every class.
    pub const NOTICE: AttributeId = AttributeId(0x0002);
    /// InformInfo, in every general-services class.
    pub const INFORM_INFO: AttributeId = AttributeId(0x0003);
}

/// The part that a MAD plays in an exchange, which decides how it is routed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It expects an answer. Traps and reports are requests.
    Request,
    /// It answers a request.
    Response,
    /// A plain Send: routed like a request, and never answered.
    Message,
}
