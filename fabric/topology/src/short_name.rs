//! What people call a node.

use std::borrow::Cow;
use std::fmt;

use memchr::memmem;

use crate::read::hex_digits;
use crate::{Node, name_and_chip};

const AGGREGATION_NODE: u16 = 0xcf09;

/// Words of the descriptions with which nodes leave their factories.
const MAKERS: [&str; 8] = [
    "Mellanox",
    "ConnectX",
    "Infiniscale",
    "InfiniHost",
    "NVIDIA ",
    "QLogic ",
    "SilverStorm ",
    "Voltaire ",
];

/// The name of a host or a switch, and which of its adapters or chips a node is. It prints as
/// `gpu07 mlx5_0` or `core/L03/U2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShortName<'a> {
    /// `gpu07` of `gpu07 mlx5_0`, and `core` of `MF0;core:CS7500/L03/U2`.
    pub system: &'a str,
    /// `mlx5_0` and `L03/U2` of those. It is empty for a switch's first or only chip.
    pub part: &'a str,
    separator: char,
}

impl<'a> ShortName<'a> {
    pub(crate) fn of_switch(description: &'a str) -> Self {
        let (system, part) = match name_and_chip(description) {
            (name, Some(chip)) => (name, chip),
            (name, None) if ends_in_chip(name) => name.split_once('/').unwrap_or((name, "")),
            (name, None) => (name, ""),
        };
        ShortName {
            system,
            part: if part == "U1" { "" } else { part },
            separator: '/',
        }
    }

    pub(crate) fn of_adapter(description: &'a str) -> Self {
        let description = description.trim();
        let (system, part) = description.split_once(' ').unwrap_or((description, ""));
        ShortName {
            system,
            part: part.trim_start(),
            separator: ' ',
        }
    }

    /// An adapter's place in its host, from 0. `HCA-1` and `mlx5_0` are two names of the first.
    pub fn adapter_index(self) -> Option<u32> {
        let after = |prefix: &str| {
            let (start, digits) = self.part.split_at_checked(prefix.len())?;
            let digits = start.eq_ignore_ascii_case(prefix).then_some(digits)?;
            digits.parse::<u32>().ok()
        };
        let from_one = after("HCA-").and_then(|number| number.checked_sub(1));
        from_one.or_else(|| after("mlx5_").or_else(|| after("mlx4_")))
    }

    /// The name without its domain.
    pub fn host(self) -> &'a str {
        self.system.split('.').next().unwrap_or(self.system)
    }

    /// Whether this is a chip on one of a director's blades.
    pub fn is_on_blade(self) -> bool {
        self.separator == '/' && self.part.contains('/')
    }
}

impl fmt::Display for ShortName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.part {
            "" => f.write_str(self.system),
            part => write!(f, "{}{}{part}", self.system, self.separator),
        }
    }
}

fn ends_in_chip(name: &str) -> bool {
    let chip = name.rsplit_once('/').and_then(|it| it.1.strip_prefix('U'));
    chip.is_some_and(|number| number.parse::<u8>().is_ok())
}

pub(crate) fn names_aggregation_node(description: &[u8]) -> bool {
    description.trim_ascii_end().ends_with(b"Aggregation Node")
}

impl<'a> Node<'a> {
    /// What people call it. There is none while it has its maker's description or `localhost`, or
    /// one that is not printable.
    pub fn short_name(self) -> Option<ShortName<'a>> {
        let Cow::Borrowed(description) = self.description() else {
            return None;
        };
        let name = if self.is_switch() {
            ShortName::of_switch(description)
        } else {
            ShortName::of_adapter(description)
        };
        (!self.is_nameless()).then_some(name)
    }

    /// Whether nobody has given it a name.
    pub fn is_nameless(self) -> bool {
        let description = self.shown_bytes().trim_ascii();
        let has = |word: &&str| memmem::find(description, word.as_bytes()).is_some();
        // A maker's description has several words, which saves the search in nearly every name.
        let is_makers = || description.iter().filter(|&&byte| byte == b' ').count() > 1;
        let first_word = description.split(|byte| b" .".contains(byte)).next();
        // ibdm calls a switch by `S` and its GUID.
        let is_guid = description.len() == 17
            && description[0] == b'S'
            && hex_digits(&description[1..]).is_some();
        description.is_empty()
            || is_guid
            || first_word == Some(b"localhost")
            || (is_makers() && MAKERS.iter().any(has))
    }

    /// Whether it is the reduction engine inside a SHARP switch, which shows as an adapter.
    pub fn is_aggregation_node(self) -> bool {
        !self.is_switch()
            && (self.device_id() == AGGREGATION_NODE
                || names_aggregation_node(self.description_bytes()))
    }

    /// Whether it is an adapter or a router with a cable of its own, and no part of a switch.
    pub fn is_host(self) -> bool {
        !self.is_switch() && !self.is_aggregation_node()
    }
}

/// Orders `leaf9` before `leaf10`: of two runs of digits, the shorter comes first.
pub fn natural_order(name: &str) -> Vec<(usize, &[u8])> {
    let is_same_kind = |a: &u8, b: &u8| a.is_ascii_digit() == b.is_ascii_digit();
    let digits = |run: &[u8]| run.iter().filter(|byte| byte.is_ascii_digit()).count();
    let runs = name.as_bytes().chunk_by(is_same_kind);
    runs.map(|run| (digits(run), run)).collect()
}
