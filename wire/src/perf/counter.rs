//! The port counters by name, and where each lies in the two attributes that hold them.

use std::fmt;
use std::str::FromStr;

use derive_more::{BitAnd, BitOr, Display};

use crate::text::{UnknownName, find_by_name};

/// Declares [`Counter`] and both attributes, from rows in the order of PortCounters' select bits.
/// A row has a variant, its name if that is spelt otherwise, its field, and its place among the
/// counters of PortCountersExtended. If PortCounters has it, its type and bits there follow.
macro_rules! counters {
    ($(
        #[doc = $doc:literal]
        $variant:ident $($name:literal)?, $field:ident: $place:literal
        $(, $type:ty = $offset:literal, $width:literal)?;
    )*) => {
        layout! {
            /// A port's counters, of 4 to 32 bits, each of which stops at its maximum. A Get reads
            /// them all, and a Set clears the selected ones. IBA 16.1.3.
            pub struct PortCounters[44]: PERFORMANCE 0x0012 {
                /// The port, or [`ALL_PORTS`](Self::ALL_PORTS).
                port_select: u8 = 8, 8;
                /// The first 16 bits of [`selected`](Self::selected).
                counter_select: u16 = 16, 16;
                /// The rest of [`selected`](Self::selected).
                counter_select2: u8 = 144, 8;
                $($(#[doc = $doc] $field: $type = $offset, $width;)?)*
            }
        }

        layout! {
            /// A port's 64-bit counters. A Get reads them all, and a Set clears the selected ones.
            /// [`PerfCapabilities`](crate::PerfCapabilities) tells which an agent has. IBA 16.1.4.11.
            pub struct PortCountersExtended[184]: PERFORMANCE 0x001d {
                /// The port, or [`PortCounters::ALL_PORTS`].
                port_select: u8 = 8, 8;
                /// Selects among the first eight counters.
                counter_select: u16 = 16, 16;
                /// Selects among the additional counters.
                counter_select2: u32 = 32, 32;
                $(#[doc = $doc] $field: u64 = 64 * ($place + 1), 64;)*
            }
        }

        /// A port counter. Prints and parses by the name that `perfquery` gives it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
        #[non_exhaustive]
        #[display("{}", self.name())]
        pub enum Counter {
            $(#[doc = $doc] $variant,)*
        }

        impl Counter {
            /// Every counter, in the order of [`index`](Self::index).
            pub const ALL: &[Counter] = &[$(Counter::$variant),*];

            /// Its usual name.
            #[inline]
            pub const fn name(self) -> &'static str {
                match self {
                    $(Counter::$variant => [$($name,)? stringify!($variant)][0],)*
                }
            }

            #[inline(always)]
            pub(super) const fn narrow_field(self) -> Option<(usize, usize)> {
                match self {
                    $(Counter::$variant => [$(Some(($offset, $width)),)? None][0],)*
                }
            }

            #[inline(always)]
            pub(super) const fn extended_place(self) -> usize {
                match self {
                    $(Counter::$variant => $place,)*
                }
            }

            /// Calls `visit` for each counter, unrolled, so that its offsets are constants.
            #[inline(always)]
            pub fn for_each(mut visit: impl FnMut(Counter)) {
                $(visit(Counter::$variant);)*
            }
        }
    };
}

counters! {
    /// Minor errors on the lanes.
    SymbolErrorCounter, symbol_errors: 8, u16 = 32, 16;
    /// Times that the link recovered from errors.
    LinkErrorRecoveryCounter, link_error_recoveries: 9, u8 = 48, 8;
    /// Times that recovery failed and the link went down.
    LinkDownedCounter, link_downed: 10, u8 = 56, 8;
    /// Packets received with an error.
    PortRcvErrors, rcv_errors: 11, u16 = 64, 16;
    /// Packets received already marked as bad.
    PortRcvRemotePhysicalErrors, rcv_remote_physical_errors: 12, u16 = 80, 16;
    /// Packets received that could not be forwarded.
    PortRcvSwitchRelayErrors, rcv_switch_relay_errors: 13, u16 = 96, 16;
    /// Packets dropped because the port was down or congested.
    PortXmitDiscards, xmit_discards: 14, u16 = 112, 16;
    /// Packets not sent because of a partition or raw filter.
    PortXmitConstraintErrors, xmit_constraint_errors: 15, u8 = 128, 8;
    /// Packets dropped on receipt by a partition or raw filter.
    PortRcvConstraintErrors, rcv_constraint_errors: 16, u8 = 136, 8;
    /// Times that physical errors passed their threshold.
    LocalLinkIntegrityErrors, local_link_integrity_errors: 17, u8 = 152, 4;
    /// Times that buffer overruns passed their threshold.
    ExcessiveBufferOverrunErrors, excessive_buffer_overruns: 18, u8 = 156, 4;
    /// Subnet management packets dropped for lack of room.
    Vl15Dropped "VL15Dropped", vl15_dropped: 19, u16 = 176, 16;
    /// Data sent, in words of 4 bytes.
    PortXmitData, xmit_data: 0, u32 = 192, 32;
    /// Data received, in words of 4 bytes.
    PortRcvData, rcv_data: 1, u32 = 224, 32;
    /// Packets sent.
    PortXmitPkts, xmit_packets: 2, u32 = 256, 32;
    /// Packets received.
    PortRcvPkts, rcv_packets: 3, u32 = 288, 32;
    /// Ticks in which the port had data but could not send.
    PortXmitWait, xmit_wait: 20, u32 = 320, 32;
    /// General services packets dropped for lack of room.
    Qp1Dropped "QP1Dropped", qp1_dropped: 21, u16 = 160, 16;
    /// Unicast packets sent.
    PortUnicastXmitPkts, unicast_xmit_packets: 4;
    /// Unicast packets received.
    PortUnicastRcvPkts, unicast_rcv_packets: 5;
    /// Multicast packets sent.
    PortMulticastXmitPkts, multicast_xmit_packets: 6;
    /// Multicast packets received.
    PortMulticastRcvPkts, multicast_rcv_packets: 7;
}

impl Counter {
    /// The number of counters.
    pub const COUNT: usize = Counter::ALL.len();

    /// Its place in [`ALL`](Self::ALL).
    #[inline]
    pub const fn index(self) -> usize {
        self as usize
    }

    /// The value at which it stops in PortCounters, unless only the extended attribute has it.
    #[inline]
    pub const fn narrow_max(self) -> Option<u64> {
        match self.narrow_field() {
            Some((_, width)) => Some((1 << width) - 1),
            None => None,
        }
    }
}

impl FromStr for Counter {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Counter, UnknownName> {
        find_by_name("counter", Counter::ALL, Counter::name, text)
    }
}

/// A set of counters.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, BitOr, BitAnd)]
pub struct CounterSet(pub(super) u32);

impl CounterSet {
    /// No counter.
    pub const EMPTY: CounterSet = CounterSet(0);
    /// Every counter.
    pub const ALL: CounterSet = CounterSet((1 << Counter::COUNT) - 1);
    /// The counters of faults: the first twelve, and QP1Dropped.
    pub const ERRORS: CounterSet = CounterSet(0x2_0fff);
    /// Data and packets, sent and received.
    pub const TRAFFIC: CounterSet = CounterSet(0xf000);
    /// Unicast and multicast packets, sent and received.
    pub const CASTS: CounterSet = CounterSet(0x3c_0000);
    /// The counters that PortCounters has room for.
    pub const NARROW: CounterSet = CounterSet::ALL.without(CounterSet::CASTS);

    /// The set of `counter` alone.
    #[inline]
    pub const fn of(counter: Counter) -> CounterSet {
        CounterSet(1 << counter.index())
    }

    /// Whether `counter` is in the set.
    #[inline]
    pub const fn contains(self, counter: Counter) -> bool {
        self.0 & CounterSet::of(counter).0 != 0
    }

    /// Whether the set has no counter.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The counters that are not in `other`.
    #[inline]
    pub const fn without(self, other: CounterSet) -> CounterSet {
        CounterSet(self.0 & !other.0)
    }

    /// The counters, in the order of [`Counter::ALL`].
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Counter> + Clone {
        let mut left = self.0;
        std::iter::from_fn(move || {
            let counter = *Counter::ALL.get(left.trailing_zeros() as usize)?;
            left &= left - 1;
            Some(counter)
        })
    }
}

impl From<Counter> for CounterSet {
    #[inline]
    fn from(counter: Counter) -> CounterSet {
        CounterSet::of(counter)
    }
}

impl FromIterator<Counter> for CounterSet {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Counter>>(counters: I) -> CounterSet {
        let sets = counters.into_iter().map(CounterSet::of);
        sets.fold(CounterSet::EMPTY, |all, set| all | set)
    }
}

impl fmt::Debug for CounterSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
