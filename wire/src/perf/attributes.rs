//! PortCounters and PortCountersExtended.

use crate::field::Field;

use super::{Counter, CounterSet};

layout! {
    /// A port's counters, of 4 to 32 bits, each of which stops at its maximum. A Get reads them
    /// all, and a Set clears the selected ones.
    pub struct PortCounters[44]: PERFORMANCE 0x0012 {
        /// The port, or [`ALL_PORTS`](Self::ALL_PORTS).
        port_select: u8 = 8, 8;
        /// The first 16 bits of [`selected`](Self::selected).
        counter_select: u16 = 16, 16;
        /// The rest of [`selected`](Self::selected).
        counter_select2: u8 = 144, 8;
        /// Minor errors on the lanes.
        symbol_errors: u16 = 32, 16;
        /// Times that the link recovered from errors.
        link_error_recoveries: u8 = 48, 8;
        /// Times that recovery failed and the link went down.
        link_downed: u8 = 56, 8;
        /// Packets received with an error.
        rcv_errors: u16 = 64, 16;
        /// Packets received already marked as bad.
        rcv_remote_physical_errors: u16 = 80, 16;
        /// Packets received that could not be forwarded.
        rcv_switch_relay_errors: u16 = 96, 16;
        /// Packets dropped because the port was down or congested.
        xmit_discards: u16 = 112, 16;
        /// Packets not sent because of a partition or raw filter.
        xmit_constraint_errors: u8 = 128, 8;
        /// Packets dropped on receipt by a partition or raw filter.
        rcv_constraint_errors: u8 = 136, 8;
        /// Times that physical errors passed their threshold.
        local_link_integrity_errors: u8 = 152, 4;
        /// Times that buffer overruns passed their threshold.
        excessive_buffer_overruns: u8 = 156, 4;
        /// General services packets dropped for lack of room.
        qp1_dropped: u16 = 160, 16;
        /// Subnet management packets dropped for lack of room.
        vl15_dropped: u16 = 176, 16;
        /// Data sent, in words of 4 bytes.
        xmit_data: u32 = 192, 32;
        /// Data received, in words of 4 bytes.
        rcv_data: u32 = 224, 32;
        /// Packets sent.
        xmit_packets: u32 = 256, 32;
        /// Packets received.
        rcv_packets: u32 = 288, 32;
        /// Ticks in which the port had data but could not send.
        xmit_wait: u32 = 320, 32;
    }
}

impl PortCounters {
    /// The port number that stands for the sum over all ports.
    pub const ALL_PORTS: u8 = 0xff;

    /// The value of `counter`, unless only the extended attribute has it.
    #[inline]
    pub fn get(&self, counter: Counter) -> Option<u64> {
        let (offset, width) = counter.narrow_field()?;
        Some(Field::read(&self.0, offset, width))
    }

    /// Every counter, by [`Counter::index`]; zero for those that it has no room for.
    #[inline]
    pub fn values(&self) -> [u64; Counter::COUNT] {
        let mut values = [0; Counter::COUNT];
        Counter::for_each(
            #[inline(always)]
            |counter| values[counter.index()] = self.get(counter).unwrap_or(0),
        );
        values
    }

    /// Sets each counter that it has room for to `value(counter)`, or to its maximum if that is less.
    #[inline(always)]
    pub fn fill(&mut self, value: impl Fn(Counter) -> u64) {
        Counter::for_each(
            #[inline(always)]
            |counter| {
                if let Some((offset, width)) = counter.narrow_field() {
                    let clamped = value(counter).min((1 << width) - 1);
                    clamped.write(&mut self.0, offset, width);
                }
            },
        );
    }

    /// The counters that a Set clears.
    #[inline]
    pub fn selected(&self) -> CounterSet {
        let bits = u32::from(self.counter_select2()) << 16 | u32::from(self.counter_select());
        CounterSet(bits) & CounterSet::NARROW
    }

    /// Selects those of `counters` that it has room for.
    #[inline]
    pub fn select(&mut self, counters: CounterSet) {
        let bits = (counters & CounterSet::NARROW).0;
        self.set_counter_select(bits as u16);
        self.set_counter_select2((bits >> 16) as u8);
    }
}

layout! {
    /// A port's 64-bit counters. A Get reads them all, and a Set clears the selected ones.
    /// [`PerfCapabilities`](super::PerfCapabilities) tells which of them an agent has.
    pub struct PortCountersExtended[184]: PERFORMANCE 0x001d {
        /// The port, or [`PortCounters::ALL_PORTS`].
        port_select: u8 = 8, 8;
        /// Selects among the first eight counters.
        counter_select: u16 = 16, 16;
        /// Selects among the additional counters.
        counter_select2: u32 = 32, 32;
        /// Data sent, in words of 4 bytes.
        xmit_data: u64 = 64, 64;
        /// Data received, in words of 4 bytes.
        rcv_data: u64 = 128, 64;
        /// Packets sent.
        xmit_packets: u64 = 192, 64;
        /// Packets received.
        rcv_packets: u64 = 256, 64;
        /// Unicast packets sent.
        unicast_xmit_packets: u64 = 320, 64;
        /// Unicast packets received.
        unicast_rcv_packets: u64 = 384, 64;
        /// Multicast packets sent.
        multicast_xmit_packets: u64 = 448, 64;
        /// Multicast packets received.
        multicast_rcv_packets: u64 = 512, 64;
        /// Minor errors on the lanes.
        symbol_errors: u64 = 576, 64;
        /// Times that the link recovered from errors.
        link_error_recoveries: u64 = 640, 64;
        /// Times that recovery failed and the link went down.
        link_downed: u64 = 704, 64;
        /// Packets received with an error.
        rcv_errors: u64 = 768, 64;
        /// Packets received already marked as bad.
        rcv_remote_physical_errors: u64 = 832, 64;
        /// Packets received that could not be forwarded.
        rcv_switch_relay_errors: u64 = 896, 64;
        /// Packets dropped because the port was down or congested.
        xmit_discards: u64 = 960, 64;
        /// Packets not sent because of a partition or raw filter.
        xmit_constraint_errors: u64 = 1024, 64;
        /// Packets dropped on receipt by a partition or raw filter.
        rcv_constraint_errors: u64 = 1088, 64;
        /// Times that physical errors passed their threshold.
        local_link_integrity_errors: u64 = 1152, 64;
        /// Times that buffer overruns passed their threshold.
        excessive_buffer_overruns: u64 = 1216, 64;
        /// Subnet management packets dropped for lack of room.
        vl15_dropped: u64 = 1280, 64;
        /// Ticks in which the port had data but could not send.
        xmit_wait: u64 = 1344, 64;
        /// General services packets dropped for lack of room.
        qp1_dropped: u64 = 1408, 64;
    }
}

/// The counters that come before the additional ones, and that CounterSelect chooses among.
const BASIC_PLACES: usize = 8;

impl PortCountersExtended {
    /// The value of `counter`.
    #[inline]
    pub fn get(&self, counter: Counter) -> u64 {
        Field::read(&self.0, 64 + counter.extended_place() * 64, 64)
    }

    /// Every counter, by [`Counter::index`].
    #[inline]
    pub fn values(&self) -> [u64; Counter::COUNT] {
        let mut values = [0; Counter::COUNT];
        Counter::for_each(
            #[inline(always)]
            |counter| values[counter.index()] = self.get(counter),
        );
        values
    }

    /// Sets each counter to `value(counter)`.
    #[inline(always)]
    pub fn fill(&mut self, value: impl Fn(Counter) -> u64) {
        Counter::for_each(
            #[inline(always)]
            |counter| value(counter).write(&mut self.0, 64 + counter.extended_place() * 64, 64),
        );
    }

    /// The counters that a Set clears.
    pub fn selected(&self) -> CounterSet {
        let places =
            self.counter_select2() << BASIC_PLACES | u32::from(self.counter_select() as u8);
        let chosen = |counter: &Counter| places >> counter.extended_place() & 1 == 1;
        CounterSet::ALL.iter().filter(chosen).collect()
    }

    /// Selects `counters`.
    pub fn select(&mut self, counters: CounterSet) {
        let places: u32 = counters
            .iter()
            .map(|counter| 1 << counter.extended_place())
            .sum();
        self.set_counter_select((places as u8).into());
        self.set_counter_select2(places >> BASIC_PLACES);
    }
}
