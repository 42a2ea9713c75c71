//! The names of nodes and ports.

use std::net::Ipv6Addr;

use derive_more::Display;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The 64-bit name of a node, port or system. Prints and serializes as `0x` and 16 digits.
#[derive(
    Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Display, derive_more::Debug,
)]
#[display("{_0:#018x}")]
#[debug("{self}")]
pub struct Guid(pub u64);

impl Serialize for Guid {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Guid {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Guid, D::Error> {
        let text = String::deserialize(deserializer)?;
        let is_whole = |it: &&str| it.len() == 16 && it.bytes().all(|b| b.is_ascii_hexdigit());
        let digits = text.strip_prefix("0x").filter(is_whole);
        let guid = digits.and_then(|digits| u64::from_str_radix(digits, 16).ok());
        let wrong = || format!("{text:?} is not a GUID: 0x and 16 hex digits");
        guid.map(Guid).ok_or_else(|| de::Error::custom(wrong()))
    }
}

/// A port's address within its subnet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
pub struct Lid(pub u16);

impl Lid {
    /// The highest LID that can name a port.
    pub const MAX_UNICAST: Lid = Lid(0xbfff);
    /// Accepted by any port; the address of directed-route packets.
    pub const PERMISSIVE: Lid = Lid(0xffff);

    /// Whether this LID can name a port.
    #[inline]
    pub const fn is_unicast(self) -> bool {
        self.0 != 0 && self.0 <= Self::MAX_UNICAST.0
    }
}

/// A port's global address, in network byte order. Prints like an IPv6 address.
#[derive(
    Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Display, derive_more::Debug,
)]
#[display("{}", Ipv6Addr::from(*_0))]
#[debug("{self}")]
pub struct Gid(pub [u8; 16]);

impl Gid {
    /// The subnet prefix that ports have until a subnet manager sets another.
    pub const DEFAULT_PREFIX: u64 = 0xfe80 << 48;

    /// The GID of the port `guid` in the subnet `prefix`.
    pub const fn new(prefix: u64, guid: Guid) -> Gid {
        Gid(((prefix as u128) << 64 | guid.0 as u128).to_be_bytes())
    }

    /// The upper half.
    pub const fn prefix(self) -> u64 {
        (u128::from_be_bytes(self.0) >> 64) as u64
    }

    /// The lower half.
    pub const fn guid(self) -> Guid {
        Guid(u128::from_be_bytes(self.0) as u64)
    }
}
