//! Link widths and speeds, and how PortInfo spreads them over its fields.

use std::str::FromStr;

use derive_more::Display;

use crate::text::{UnknownName, find_by_name};

use super::{MlnxExtPortInfo, PortCapabilities, PortInfo};

wire_enum! {
    /// The number of lanes in a link. Prints and parses as `4x`.
    pub enum LinkWidth {
        /// One lane.
        X1 = 1, "1x";
        /// Two lanes.
        X2 = 16, "2x";
        /// Four lanes.
        X4 = 2, "4x";
        /// Eight lanes.
        X8 = 4, "8x";
        /// Twelve lanes.
        X12 = 8, "12x";
    } else "??"
}

impl LinkWidth {
    /// What it prints as: `??` if it is unknown.
    #[inline]
    pub fn as_str(self) -> &'static str {
        self.name().unwrap_or("??")
    }

    /// The number of lanes, unless the width is unknown.
    pub const fn lanes(self) -> Option<u8> {
        match self {
            Self::X1 => Some(1),
            Self::X2 => Some(2),
            Self::X4 => Some(4),
            Self::X8 => Some(8),
            Self::X12 => Some(12),
            Self::Unknown(_) => None,
        }
    }

    /// What a port must announce for this width to be believed.
    #[inline]
    pub const fn capabilities(self) -> PortCapabilities {
        match self {
            Self::X2 => PortCapabilities::WIDTH_2X,
            _ => PortCapabilities(0),
        }
    }
}

impl FromStr for LinkWidth {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, UnknownName> {
        use LinkWidth::*;
        let all = [X1, X2, X4, X8, X12, Unknown(0)];
        find_by_name("link width", &all, Self::as_str, text)
    }
}

/// The signalling rate of a lane. Prints and parses as `HDR`; ordered from slowest to fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
#[non_exhaustive]
#[display("{}", self.as_str())]
pub enum LinkSpeed {
    /// The port names no speed known here. Prints as `???`.
    Unknown,
    /// 2.5 Gb/s.
    Sdr,
    /// 5 Gb/s.
    Ddr,
    /// 10 Gb/s.
    Qdr,
    /// 10.3125 Gb/s, Mellanox's own.
    Fdr10,
    /// 14.0625 Gb/s.
    Fdr,
    /// 25.78125 Gb/s.
    Edr,
    /// 53.125 Gb/s.
    Hdr,
    /// 106.25 Gb/s.
    Ndr,
    /// 212.5 Gb/s.
    Xdr,
}

/// In the order of [`LinkSpeed`]: its name; a lane's nominal Mb/s, and its b/s of data after the
/// line coding; and its bit in PortInfo's basic and extended fields, where a field too old for it
/// shows its best.
const SPEEDS: [(LinkSpeed, &str, u32, u64, [u8; 2]); 10] = [
    (LinkSpeed::Unknown, "???", 2_500, 0, [0, 0]),
    (LinkSpeed::Sdr, "SDR", 2_500, 2_000_000_000, [1, 0]),
    (LinkSpeed::Ddr, "DDR", 5_000, 4_000_000_000, [2, 0]),
    (LinkSpeed::Qdr, "QDR", 10_000, 8_000_000_000, [4, 0]),
    (LinkSpeed::Fdr10, "FDR10", 10_000, 10_000_000_000, [4, 0]),
    (LinkSpeed::Fdr, "FDR", 14_000, 13_636_363_636, [4, 1]),
    (LinkSpeed::Edr, "EDR", 25_000, 25_000_000_000, [4, 2]),
    (LinkSpeed::Hdr, "HDR", 50_000, 50_000_000_000, [4, 4]),
    (LinkSpeed::Ndr, "NDR", 100_000, 100_000_000_000, [4, 8]),
    (LinkSpeed::Xdr, "XDR", 200_000, 200_000_000_000, [4, 8]),
];

const FDR10_BIT: u8 = 1;
/// In LinkSpeedExt2, as rdma-core and Linux's mlx5 driver read it.
const XDR_BIT: u8 = 1;

impl LinkSpeed {
    /// What it prints as.
    #[inline]
    pub const fn as_str(self) -> &'static str {
        SPEEDS[self as usize].1
    }

    /// A lane's Mb/s as a path record counts it. An unknown speed counts as the least.
    pub const fn nominal_mbps(self) -> u32 {
        SPEEDS[self as usize].2
    }

    /// The bytes of data that a link of this speed and `width` carries each way in a second,
    /// after its line coding.
    pub fn data_rate(self, width: LinkWidth) -> Option<u64> {
        let (.., lane_bits, _) = SPEEDS[self as usize];
        (self != Self::Unknown).then_some(u64::from(width.lanes()?) * lane_bits / 8)
    }

    /// What a port (on a switch, port 0) must announce for this speed to be believed.
    #[inline]
    pub fn capabilities(self) -> PortCapabilities {
        use PortCapabilities as Can;
        let from = |speed, bits| if self >= speed { bits } else { Can(0) };
        from(Self::Fdr, Can::EXTENDED_SPEEDS)
            | from(Self::Hdr, Can::MASK2 | Can::HDR)
            | from(Self::Ndr, Can::NDR)
            | from(Self::Xdr, Can::EXTENDED_SPEEDS2 | Can::XDR)
    }

    /// This speed, or FDR10 if it is QDR and the port's `extended` attribute says so.
    #[inline]
    pub fn refined(self, extended: &MlnxExtPortInfo) -> LinkSpeed {
        match self {
            Self::Qdr if extended.link_speed_active() & FDR10_BIT != 0 => Self::Fdr10,
            other => other,
        }
    }
}

impl FromStr for LinkSpeed {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, UnknownName> {
        let mut all = SPEEDS.map(|(speed, ..)| speed);
        // A message lists the unknown one last.
        all.rotate_left(1);
        find_by_name("link speed", &all, Self::as_str, text)
    }
}

impl PortInfo {
    /// The speed in use, given the [`capabilities`](Self::capabilities) of this port or, on a
    /// switch, of port 0. FDR10 reads as QDR until it is [`refined`](LinkSpeed::refined).
    #[inline]
    pub fn speed(&self, capabilities: PortCapabilities) -> LinkSpeed {
        let if_valid = |capability, field: u8| field * u8::from(capabilities.contains(capability));
        let (second, extended) = (self.link_speed_ext2_active(), self.link_speed_ext_active());
        let second = if_valid(PortCapabilities::EXTENDED_SPEEDS2, second);
        let extended = if_valid(PortCapabilities::EXTENDED_SPEEDS, extended);
        match (second, extended, self.link_speed_active()) {
            (XDR_BIT, _, _) => LinkSpeed::Xdr,
            (0, 8, _) => LinkSpeed::Ndr,
            (0, 4, _) => LinkSpeed::Hdr,
            (0, 2, _) => LinkSpeed::Edr,
            (0, 1, _) => LinkSpeed::Fdr,
            (0, 0, 4) => LinkSpeed::Qdr,
            (0, 0, 2) => LinkSpeed::Ddr,
            (0, 0, 1) => LinkSpeed::Sdr,
            _ => LinkSpeed::Unknown,
        }
    }

    /// Makes `speed` active, and it and all below it supported and enabled. The caller announces
    /// [`LinkSpeed::capabilities`], since on a switch they belong to another port.
    #[inline]
    pub fn set_speed(&mut self, speed: LinkSpeed) {
        let up_to = |bit: u8| (bit * 2).saturating_sub(1);
        let (.., [basic, extended]) = SPEEDS[speed as usize];
        self.set_link_speed_active(basic);
        self.set_link_speed_supported(up_to(basic) | 1);
        self.set_link_speed_enabled(up_to(basic) | 1);
        self.set_link_speed_ext_active(extended);
        self.set_link_speed_ext_supported(up_to(extended));
        self.set_link_speed_ext_enabled(up_to(extended));
        let second = if speed == LinkSpeed::Xdr { XDR_BIT } else { 0 };
        self.set_link_speed_ext2_active(second);
        self.set_link_speed_ext2_supported(second);
        self.set_link_speed_ext2_enabled(second);
    }

    /// Makes `width` active, and it and the narrower ones that it implies supported and enabled.
    #[inline]
    pub fn set_width(&mut self, width: LinkWidth) {
        let mask = match width {
            LinkWidth::X8 | LinkWidth::X12 => u8::from(width) | 3,
            LinkWidth::Unknown(_) => 1,
            _ => u8::from(width) | 1,
        };
        self.set_link_width_active(width);
        self.set_link_width_supported(mask);
        self.set_link_width_enabled(mask);
    }
}

impl MlnxExtPortInfo {
    /// The attribute of a port that runs at `speed`.
    pub fn for_speed(speed: LinkSpeed) -> MlnxExtPortInfo {
        let bit = FDR10_BIT * u8::from(speed == LinkSpeed::Fdr10);
        let mut info = MlnxExtPortInfo::default();
        info.set_link_speed_supported(bit);
        info.set_link_speed_enabled(bit);
        info.set_link_speed_active(bit);
        info
    }
}
