//! The port counters by name.

use std::fmt;
use std::str::FromStr;

use crate::text::{UnknownName, find_by_name};

/// Declares each counter: its name, then its bit offset and width in PortCounters, then its place
/// among the counters of PortCountersExtended. They are in the order of PortCounters' select bits.
macro_rules! counters {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $narrow:expr, $place:literal;)*) => {
        /// A port counter. Prints and parses by the name that `perfquery` gives it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Counter {
            $($(#[$doc])* $variant,)*
        }

        impl Counter {
            /// Every counter, in the order of [`index`](Self::index).
            pub const ALL: &[Counter] = &[$(Counter::$variant),*];

            /// Its usual name.
            #[inline]
            pub const fn name(self) -> &'static str {
                match self {
                    $(Counter::$variant => $name,)*
                }
            }

            #[inline(always)]
            pub(super) const fn narrow_field(self) -> Option<(usize, usize)> {
                match self {
                    $(Counter::$variant => $narrow,)*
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
            pub(super) fn for_each(mut visit: impl FnMut(Counter)) {
                $(visit(Counter::$variant);)*
            }
        }
    };
}

counters! {
    /// Minor errors on the lanes.
    SymbolErrorCounter = "SymbolErrorCounter", Some((32, 16)), 8;
    /// Times that the link recovered from errors.
    LinkErrorRecoveryCounter = "LinkErrorRecoveryCounter", Some((48, 8)), 9;
    /// Times that recovery failed and the link went down.
    LinkDownedCounter = "LinkDownedCounter", Some((56, 8)), 10;
    /// Packets received with an error.
    PortRcvErrors = "PortRcvErrors", Some((64, 16)), 11;
    /// Packets received already marked as bad.
    PortRcvRemotePhysicalErrors = "PortRcvRemotePhysicalErrors", Some((80, 16)), 12;
    /// Packets received that could not be forwarded.
    PortRcvSwitchRelayErrors = "PortRcvSwitchRelayErrors", Some((96, 16)), 13;
    /// Packets dropped because the port was down or congested.
    PortXmitDiscards = "PortXmitDiscards", Some((112, 16)), 14;
    /// Packets not sent because of a partition or raw filter.
    PortXmitConstraintErrors = "PortXmitConstraintErrors", Some((128, 8)), 15;
    /// Packets dropped on receipt by a partition or raw filter.
    PortRcvConstraintErrors = "PortRcvConstraintErrors", Some((136, 8)), 16;
    /// Times that physical errors passed their threshold.
    LocalLinkIntegrityErrors = "LocalLinkIntegrityErrors", Some((152, 4)), 17;
    /// Times that buffer overruns passed their threshold.
    ExcessiveBufferOverrunErrors = "ExcessiveBufferOverrunErrors", Some((156, 4)), 18;
    /// Subnet management packets dropped for lack of room.
    Vl15Dropped = "VL15Dropped", Some((176, 16)), 19;
    /// Data sent, in words of 4 bytes.
    PortXmitData = "PortXmitData", Some((192, 32)), 0;
    /// Data received, in words of 4 bytes.
    PortRcvData = "PortRcvData", Some((224, 32)), 1;
    /// Packets sent.
    PortXmitPkts = "PortXmitPkts", Some((256, 32)), 2;
    /// Packets received.
    PortRcvPkts = "PortRcvPkts", Some((288, 32)), 3;
    /// Ticks in which the port had data but could not send.
    PortXmitWait = "PortXmitWait", Some((320, 32)), 20;
    /// General services packets dropped for lack of room.
    Qp1Dropped = "QP1Dropped", Some((160, 16)), 21;
    /// Unicast packets sent.
    PortUnicastXmitPkts = "PortUnicastXmitPkts", None, 4;
    /// Unicast packets received.
    PortUnicastRcvPkts = "PortUnicastRcvPkts", None, 5;
    /// Multicast packets sent.
    PortMulticastXmitPkts = "PortMulticastXmitPkts", None, 6;
    /// Multicast packets received.
    PortMulticastRcvPkts = "PortMulticastRcvPkts", None, 7;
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

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Counter {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Counter, UnknownName> {
        find_by_name("counter", Counter::ALL, Counter::name, text)
    }
}

/// A set of counters.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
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
        Counter::ALL
            .iter()
            .copied()
            .filter(move |&counter| self.contains(counter))
    }
}

impl std::ops::BitOr for CounterSet {
    type Output = CounterSet;

    #[inline]
    fn bitor(self, other: CounterSet) -> CounterSet {
        CounterSet(self.0 | other.0)
    }
}

impl std::ops::BitAnd for CounterSet {
    type Output = CounterSet;

    #[inline]
    fn bitand(self, other: CounterSet) -> CounterSet {
        CounterSet(self.0 & other.0)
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
        counters
            .into_iter()
            .fold(CounterSet::EMPTY, |set, counter| set | counter.into())
    }
}

impl fmt::Debug for CounterSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
