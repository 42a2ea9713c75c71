//! The record that says how one port reaches another.

use super::query::record;
use crate::field::field_via;
use crate::{Gid, Lid, LinkSpeed, LinkWidth};

/// The code for a path's rate. The codes are not in the order of the rates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PathRate(pub u8);
field_via!(PathRate, u8, 8, PathRate, |rate| rate.0);

const FIRST_RATE_CODE: u8 = 2;
const RATES_MBPS: [u32; 23] = [
    2_500, 10_000, 30_000, 5_000, 20_000, 40_000, 60_000, 80_000, 120_000, 14_000, 56_000, 112_000,
    168_000, 25_000, 100_000, 200_000, 300_000, 28_000, 50_000, 400_000, 600_000, 800_000,
    1_200_000,
];

impl PathRate {
    /// The nominal rate in Mb/s, unless the code is unknown.
    pub fn mbps(self) -> Option<u32> {
        let index = self.0.checked_sub(FIRST_RATE_CODE)?;
        RATES_MBPS.get(usize::from(index)).copied()
    }

    /// The highest rate that a link can carry. What is unknown counts as the least.
    pub fn of_link(width: LinkWidth, speed: LinkSpeed) -> PathRate {
        let link_mbps = speed.nominal_mbps() * u32::from(width.lanes().unwrap_or(1));
        let rates = RATES_MBPS.into_iter().zip(FIRST_RATE_CODE..);
        let best = rates.filter(|&(mbps, _)| mbps <= link_mbps).max();
        PathRate(best.map_or(FIRST_RATE_CODE, |(_, code)| code))
    }
}

record! {
    /// A way from one port to another. Get and GetTable. IBA 15.2.5.16.
    ///
    /// A selector says how a query's value is meant: 0 more than it, 1 less, 2 exactly, 3 the best.
    pub struct PathRecord[64]: 0x0035 {
        /// The service that the path is for, which may decide its quality.
        service_id: u64 = 0, 64, mask 0b11;
        /// The destination port.
        dgid: Gid = 64, 128, mask 1 << 2;
        /// The source port.
        sgid: Gid = 192, 128, mask 1 << 3;
        /// The destination's LID.
        dlid: Lid = 320, 16, mask 1 << 4;
        /// The source's LID.
        slid: Lid = 336, 16, mask 1 << 5;
        /// Whether the path is for raw packets.
        raw_traffic: bool = 352, 1;
        /// The flow label of a GRH.
        flow_label: u32 = 356, 20, mask 1 << 8;
        /// The hop limit of a GRH; 0 and 1 stay within the subnet.
        hop_limit: u8 = 376, 8, mask 1 << 9;
        /// The traffic class of a GRH.
        traffic_class: u8 = 384, 8, mask 1 << 10;
        /// Whether the same path leads back.
        reversible: bool = 392, 1, mask 1 << 11;
        /// In a query: the most paths wanted for each pair of ports.
        path_count: u8 = 393, 7, mask 1 << 12;
        /// The partition.
        p_key: u16 = 400, 16, mask 1 << 13;
        /// The class of quality of service.
        qos_class: u16 = 416, 12, mask 1 << 14;
        /// The service level.
        sl: u8 = 428, 4, mask 1 << 15;
        /// How the MTU is meant.
        mtu_selector: u8 = 432, 2, mask 1 << 16;
        /// The MTU: 128 × 2^n bytes.
        mtu: u8 = 434, 6, mask 1 << 17;
        /// How the rate is meant.
        rate_selector: u8 = 440, 2, mask 1 << 18;
        /// The rate of the slowest link.
        rate: PathRate = 442, 6, mask 1 << 19;
        /// How the lifetime is meant.
        lifetime_selector: u8 = 448, 2, mask 1 << 20;
        /// The longest that a packet is under way: 4.096 µs × 2^n.
        lifetime: u8 = 450, 6, mask 1 << 21;
        /// Its rank among the paths between the same ports; 0 is the best.
        preference: u8 = 456, 8;
    }
    components [8, 56, 128, 128, 16, 16, 1, 3, 20, 8, 8, 1, 7, 16, 12, 4, 2, 6, 2, 6, 2, 6, 8]
}

impl PathRecord {
    /// The MTU in bytes, unless its code is unknown.
    pub fn mtu_bytes(&self) -> Option<u16> {
        matches!(self.mtu(), 1..=5).then(|| 128 << self.mtu())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_links_rate_is_its_lanes_times_their_speed_or_the_next_below() {
        let mbps = |width, speed| PathRate::of_link(width, speed).mbps();
        assert_eq!(mbps(LinkWidth::X4, LinkSpeed::Hdr), Some(200_000));
        assert_eq!(mbps(LinkWidth::X2, LinkSpeed::Fdr), Some(28_000));
        assert_eq!(mbps(LinkWidth::X12, LinkSpeed::Xdr), Some(1_200_000));
        assert_eq!(mbps(LinkWidth::Unknown(0), LinkSpeed::Unknown), Some(2_500));
    }
}
