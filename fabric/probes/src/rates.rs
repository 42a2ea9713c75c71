//! The widths and speeds that a port runs at, or could.

use std::fmt;
use std::str::FromStr;

use madrigal_topology::Port;
use madrigal_wire::{
    LinkSpeed, LinkWidth, MlnxExtPortInfo, PortCapabilities as Can, PortInfo, UnknownName,
};

/// From the narrowest. Their numbers are their bits in PortInfo's masks.
const WIDTHS: [LinkWidth; 5] = {
    use LinkWidth::*;
    [X1, X2, X4, X8, X12]
};

/// From the slowest, with their bits in the four bytes of [`RateSet::speeds`].
const SPEEDS: [(LinkSpeed, u32); 9] = [
    (LinkSpeed::Sdr, 1),
    (LinkSpeed::Ddr, 2),
    (LinkSpeed::Qdr, 4),
    (LinkSpeed::Fdr10, 1 << 8),
    (LinkSpeed::Fdr, 1 << 16),
    (LinkSpeed::Edr, 2 << 16),
    (LinkSpeed::Hdr, 4 << 16),
    (LinkSpeed::Ndr, 8 << 16),
    (LinkSpeed::Xdr, 1 << 24),
];

/// In LinkSpeedExtEnabled this is no mask: it says that the extended speeds are disabled.
const NO_EXTENDED_SPEEDS: u8 = 30;

/// A width and a speed. Prints and parses as `4xHDR`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[display("{}{speed}", width.as_str())]
pub struct Rate {
    /// The lanes.
    pub width: LinkWidth,
    /// The speed of each.
    pub speed: LinkSpeed,
}

impl Rate {
    /// What `port` says that it runs at.
    pub fn of(port: Port) -> Rate {
        Rate {
            width: port.width(),
            speed: port.speed(),
        }
    }

    /// The data that it carries each second, in Gb/s; 0 if that is not known.
    pub fn gigabits(self) -> f64 {
        self.speed.data_rate(self.width).unwrap_or(0) as f64 * 8e-9
    }

    /// Whether it is narrower or slower than `other`. An unknown width or speed never is.
    pub fn falls_short_of(self, other: Rate) -> bool {
        let is_narrower = self.width.lanes().is_some() && self.width.lanes() < other.width.lanes();
        is_narrower || (self.speed != LinkSpeed::Unknown && self.speed < other.speed)
    }
}

impl FromStr for Rate {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Rate, UnknownName> {
        let (width, speed) = text.split_at(text.find(['x', 'X']).map_or(0, |x| x + 1));
        let (width, speed) = (width.parse()?, speed.parse()?);
        Ok(Rate { width, speed })
    }
}

/// A set of widths and a set of speeds. Prints and parses as `1x 4x SDR DDR QDR`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, derive_more::BitAnd)]
pub struct RateSet {
    widths: u8,
    /// From the lowest byte: the basic mask, Mellanox's, the extended and the second extended.
    speeds: u32,
}

impl RateSet {
    /// What a port supports. On a switch, the `capabilities` are those of port 0.
    pub fn supported(info: &PortInfo, capabilities: Can, vendor: &MlnxExtPortInfo) -> RateSet {
        let speeds = [
            info.link_speed_supported(),
            vendor.link_speed_supported(),
            info.link_speed_ext_supported(),
            info.link_speed_ext2_supported(),
        ];
        RateSet::from_masks(info.link_width_supported(), speeds, capabilities)
    }

    /// What a port is allowed, of all that it supports.
    pub fn enabled(info: &PortInfo, capabilities: Can, vendor: &MlnxExtPortInfo) -> RateSet {
        let extended = Some(info.link_speed_ext_enabled()).filter(|&it| it != NO_EXTENDED_SPEEDS);
        let speeds = [
            info.link_speed_enabled(),
            vendor.link_speed_enabled(),
            extended.unwrap_or(0),
            info.link_speed_ext2_enabled(),
        ];
        RateSet::from_masks(info.link_width_enabled(), speeds, capabilities)
            & RateSet::supported(info, capabilities, vendor)
    }

    fn from_masks(widths: u8, [basic, vendor, first, second]: [u8; 4], can: Can) -> RateSet {
        // Without its capability, an extended field is reserved and may hold anything.
        let first = first * u8::from(can.contains(Can::EXTENDED_SPEEDS));
        let second = second & u8::from(can.contains(Can::EXTENDED_SPEEDS2));
        RateSet {
            widths: widths & 31,
            speeds: u32::from_le_bytes([basic & 7, vendor & 1, first & 15, second]),
        }
    }

    /// Announces these as what a port supports.
    pub fn set_supported(self, info: &mut PortInfo, vendor: &mut MlnxExtPortInfo) {
        let [basic, fdr10, first, second] = self.speeds.to_le_bytes();
        info.set_link_width_supported(self.widths);
        info.set_link_speed_supported(basic);
        vendor.set_link_speed_supported(fdr10);
        info.set_link_speed_ext_supported(first);
        info.set_link_speed_ext2_supported(second);
    }

    /// Announces these as what a port is allowed.
    pub fn set_enabled(self, info: &mut PortInfo, vendor: &mut MlnxExtPortInfo) {
        let [basic, fdr10, first, second] = self.speeds.to_le_bytes();
        info.set_link_width_enabled(self.widths);
        info.set_link_speed_enabled(basic);
        vendor.set_link_speed_enabled(fdr10);
        info.set_link_speed_ext_enabled(first);
        info.set_link_speed_ext2_enabled(second);
    }

    /// What a port must announce for these to be believed.
    pub fn capabilities(self) -> Can {
        let widths = self.widths().map(LinkWidth::capabilities);
        let all = widths.chain(self.speeds().map(LinkSpeed::capabilities));
        all.fold(Can(0), |all, more| all | more)
    }

    /// These, and the width and speed of `rate`.
    #[must_use]
    pub fn with(mut self, rate: Rate) -> RateSet {
        self.widths |= rate.width.lanes().map_or(0, |_| rate.width.into());
        let speed = SPEEDS.iter().find(|(speed, _)| *speed == rate.speed);
        self.speeds |= speed.map_or(0, |(_, bit)| *bit);
        self
    }

    /// The greatest width and speed; unknown where there is none.
    pub fn best(self) -> Rate {
        Rate {
            width: self.widths().next_back().unwrap_or(LinkWidth::Unknown(0)),
            speed: self.speeds().next_back().unwrap_or(LinkSpeed::Unknown),
        }
    }

    fn widths(self) -> impl DoubleEndedIterator<Item = LinkWidth> {
        let is_in = move |width: &LinkWidth| self.widths & u8::from(*width) != 0;
        WIDTHS.into_iter().filter(is_in)
    }

    fn speeds(self) -> impl DoubleEndedIterator<Item = LinkSpeed> {
        let if_in = move |(speed, bit)| (self.speeds & bit != 0u32).then_some(speed);
        SPEEDS.into_iter().filter_map(if_in)
    }
}

impl fmt::Display for RateSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths = self.widths().map(LinkWidth::as_str);
        let words: Vec<_> = widths.chain(self.speeds().map(LinkSpeed::as_str)).collect();
        f.write_str(&words.join(" "))
    }
}

impl FromStr for RateSet {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<RateSet, UnknownName> {
        let mut rates = RateSet::default();
        for word in text.split_whitespace() {
            let mut rate = RateSet::default().best();
            if word.starts_with(|c: char| c.is_ascii_digit()) {
                rate.width = word.parse()?;
            } else {
                rate.speed = word.parse()?;
            }
            rates = rates.with(rate);
        }
        Ok(rates)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The masks go in at the bytes that the specification gives them, not through our setters.
    fn supported(widths: u8, [basic, vendor, first, second]: [u8; 4], can: Can) -> RateSet {
        let (mut info, mut extra) = ([0; 64], [0; 64]);
        (info[30], info[32], info[62], info[56]) = (widths, basic << 4, first, second << 3);
        extra[7] = vendor;
        let extra = MlnxExtPortInfo::from_bytes(extra);
        RateSet::supported(&PortInfo::from_bytes(info), can, &extra)
    }

    #[test]
    fn extended_speeds_that_are_disabled_are_not_three_speeds() {
        let mut info = PortInfo::default();
        info.set_width(LinkWidth::X4);
        info.set_speed(LinkSpeed::Ndr);
        info.set_link_speed_ext_enabled(30);
        let enabled = RateSet::enabled(&info, Can::EXTENDED_SPEEDS, &MlnxExtPortInfo::default());
        assert_eq!(enabled.to_string(), "1x 4x SDR DDR QDR");
    }

    #[test]
    fn the_best_common_rate_spans_all_four_speed_fields() {
        let (plain, extended) = (Can(0), Can::EXTENDED_SPEEDS);
        let qdr = supported(3, [7, 0, 0, 0], plain);
        let junk = supported(11, [7, 0, 15, 3], plain);
        let fdr10 = supported(3, [7, 1, 0, 0], extended);
        let fdr = supported(3, [7, 1, 1, 0], extended);
        let hdr = supported(19, [7, 0, 7, 0], extended);
        let split_hdr = supported(17, [7, 0, 7, 0], extended);
        let ndr = supported(19, [1, 0, 14, 0], extended);
        let xdr = supported(19, [1, 0, 12, 1], extended | Can::EXTENDED_SPEEDS2);
        for (a, b, best) in [
            (qdr, hdr, "4xQDR"),
            (junk, xdr, "4xSDR"),
            (junk, junk, "12xQDR"),
            (fdr10, fdr, "4xFDR10"),
            (fdr10, hdr, "4xQDR"),
            (fdr, hdr, "4xFDR"),
            (fdr, ndr, "4xSDR"),
            (hdr, hdr, "4xHDR"),
            (split_hdr, ndr, "2xHDR"),
            (ndr, xdr, "4xNDR"),
            (xdr, xdr, "4xXDR"),
        ] {
            assert_eq!((a & b).best().to_string(), best, "{a} with {b}");
            assert_eq!(best.parse(), Ok((a & b).best()));
            assert_eq!(a.to_string().parse(), Ok(a));
        }
    }
}
