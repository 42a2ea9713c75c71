//! What a port line says of its link's width and speed, and what two such lines come to.

use madrigal_wire::{LinkSpeed, LinkWidth};

use super::report::excerpt;

/// The widths, the best first. Their numbers are their bits in a `w=` mask.
const WIDTHS: [LinkWidth; 5] = {
    use LinkWidth::*;
    [X12, X8, X4, X2, X1]
};

/// The speeds, the best first, with their bits in an `s=` mask or, 8 bits up, an `e=` mask.
const SPEEDS: [(LinkSpeed, u16); 7] = [
    (LinkSpeed::Ndr, 8 << 8),
    (LinkSpeed::Hdr, 4 << 8),
    (LinkSpeed::Edr, 2 << 8),
    (LinkSpeed::Fdr, 1 << 8),
    (LinkSpeed::Qdr, 4),
    (LinkSpeed::Ddr, 2),
    (LinkSpeed::Sdr, 1),
];

pub(super) type Rate = (LinkWidth, LinkSpeed);

/// Whether `word` starts as `4xHDR` does.
pub(super) fn looks_like_rate(word: &[u8]) -> bool {
    matches!(
        word,
        [b'1'..=b'9', b'x' | b'X', ..]
            | [b'1'..=b'9', b'0'..=b'9', b'x' | b'X', ..]
            | [b'?', b'?', ..]
    )
}

/// Reads a word such as `4xHDR`, in which either half may be question marks.
pub(super) fn parse_rate(word: &[u8]) -> Result<Rate, String> {
    let split = 2 + usize::from(word.get(1).is_some_and(u8::is_ascii_digit));
    let text = str::from_utf8(word).unwrap_or_default();
    let (width, speed) = text.split_at_checked(split).unwrap_or_default();
    let rate = width.parse().and_then(|width| Ok((width, speed.parse()?)));
    rate.map_err(|error| format!("in {}, {error}", excerpt(word)))
}

/// The widths and speeds that a port allows in ibsim's dialect; 0 where it does not say.
#[derive(Clone, Copy, Default)]
pub(super) struct Masks {
    width: u8,
    speed: u8,
    extended: Option<u8>,
}

impl Masks {
    /// Sets the mask that `option`, which is `w`, `s` or `e`, stands for.
    pub fn set(&mut self, option: u8, value: Option<u64>) -> Result<(), &'static str> {
        match (option, value) {
            (b'w', Some(mask @ 1..=31)) => self.width = mask as u8,
            (b's', Some(0)) => self.speed = 4,
            (b's', Some(mask @ 1..=7)) => self.speed = mask as u8,
            (b'e', Some(mask @ 0..=15)) => self.extended = Some(mask as u8),
            (b'w', _) => {
                Err("a width mask is a sum of 1 (1x), 2 (4x), 4 (8x), 8 (12x) and 16 (2x)")?
            }
            (b's', _) => Err("a speed mask is a sum of 1 (SDR), 2 (DDR) and 4 (QDR)")?,
            _ => Err("an extended speed mask is a sum of 1 (FDR), 2 (EDR), 4 (HDR) and 8 (NDR)")?,
        }
        Ok(())
    }

    /// These masks, with those of `other` where they say nothing.
    pub fn or(self, other: Masks) -> Masks {
        let either = |own, other| if own != 0 { own } else { other };
        Masks {
            width: either(self.width, other.width),
            speed: either(self.speed, other.speed),
            extended: self.extended.or(other.extended),
        }
    }

    /// The best rate that both ends allow. An end that says nothing follows the other, and if neither says
    /// anything the rate is unknown.
    pub fn best_with(self, other: Masks) -> Result<Rate, &'static str> {
        if let Masks {
            width: 0,
            speed: 0,
            extended: None,
        } = self.or(other)
        {
            return Ok((LinkWidth::Unknown(0), LinkSpeed::Unknown));
        }
        let default = Masks {
            width: LinkWidth::X4.into(),
            speed: 1,
            extended: None,
        };
        let (a, b) = (self.or(other).or(default), other.or(self).or(default));
        let extended = a.extended.unwrap_or(0) & b.extended.unwrap_or(0);
        let speeds = u16::from_be_bytes([extended, a.speed & b.speed]);
        let widths = a.width & b.width;
        let width = WIDTHS.into_iter().find(|&it| u8::from(it) & widths != 0);
        let speed = SPEEDS.into_iter().find(|(_, bit)| bit & speeds != 0);
        Ok((width.ok_or("width")?, speed.ok_or("speed")?.0))
    }
}
