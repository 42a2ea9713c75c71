//! What a performance agent says of itself in its ClassPortInfo.

use derive_more::BitOr;

use crate::ClassPortInfo;

use super::{Counter, CounterSet};

/// What a performance agent offers: CapabilityMask in bits 0 to 15, and CapabilityMask2 from bit 16.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, BitOr)]
pub struct PerfCapabilities(pub u64);

impl PerfCapabilities {
    /// It sums over all ports when asked for port 0xFF.
    pub const ALL_PORT_SELECT: Self = Self(1 << 8);
    /// It has PortCountersExtended.
    pub const EXTENDED: Self = Self(1 << 9);
    /// It has PortCountersExtended, without the unicast and multicast counters.
    pub const EXTENDED_NO_CASTS: Self = Self(1 << 10);
    /// It counts PortXmitWait.
    pub const XMIT_WAIT: Self = Self(1 << 12);
    /// Its PortExtendedSpeedsCounters has the counters of Reed-Solomon codes.
    pub const RS_FEC_COUNTERS: Self = Self(1 << 14);
    /// It counts QP1Dropped.
    pub const QP1_DROPPED: Self = Self(1 << 15);
    /// Its PortCountersExtended has the error counters too.
    pub const ADDITIONAL_EXTENDED: Self = Self(1 << (16 + 1));
    /// Every counter at 64 bits, and the sum over all ports.
    pub const FULL: Self = Self(
        Self::ALL_PORT_SELECT.0
            | Self::EXTENDED.0
            | Self::XMIT_WAIT.0
            | Self::QP1_DROPPED.0
            | Self::ADDITIONAL_EXTENDED.0,
    );

    /// What `info` announces.
    #[inline]
    pub fn of(info: &ClassPortInfo) -> Self {
        Self(u64::from(info.capability_mask2()) << 16 | u64::from(info.capability_mask()))
    }

    /// Announces these capabilities in `info`.
    #[inline]
    pub fn announce(self, info: &mut ClassPortInfo) {
        info.set_capability_mask(self.0 as u16);
        info.set_capability_mask2((self.0 >> 16) as u32);
    }

    /// Whether every bit of `other` is set.
    #[inline]
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    #[inline]
    const fn offers(self, capability: Self, counters: CounterSet) -> CounterSet {
        if self.contains(capability) {
            counters
        } else {
            CounterSet::EMPTY
        }
    }

    /// The counters that mean something in the agent's PortCounters.
    #[inline]
    pub fn narrow_counters(self) -> CounterSet {
        let (wait, dropped) = (Counter::PortXmitWait.into(), Counter::Qp1Dropped.into());
        CounterSet::NARROW.without(wait).without(dropped)
            | self.offers(Self::XMIT_WAIT, wait)
            | self.offers(Self::QP1_DROPPED, dropped)
    }

    /// The counters that mean something in its PortCountersExtended; none if it lacks that.
    #[inline]
    pub fn extended_counters(self) -> CounterSet {
        let basic = self.offers(Self::EXTENDED, CounterSet::TRAFFIC | CounterSet::CASTS)
            | self.offers(Self::EXTENDED_NO_CASTS, CounterSet::TRAFFIC);
        if basic.is_empty() {
            return basic;
        }
        basic | self.offers(Self::ADDITIONAL_EXTENDED, self.narrow_counters())
    }
}
