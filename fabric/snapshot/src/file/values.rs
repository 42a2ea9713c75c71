//! How single values stand in the file.

use std::fmt;
use std::marker::PhantomData;

use madrigal_wire::{
    Counter, FirmwareVersion, Guid, LinkSpeed, LinkWidth, NodeType, PhysicalState, PortState,
    printable,
};
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Rates;

/// A value that is a string in the file.
pub(super) trait Spelling: Sized {
    /// What a message calls it.
    const WHAT: &str;
    fn spell(&self) -> String;
    fn read(text: &str) -> Option<Self>;
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Word<T>(pub T);

impl<T: Spelling> Serialize for Word<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.spell())
    }
}

impl<'de, T: Spelling> Deserialize<'de> for Word<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let value = T::read(&text).map(Word);
        value.ok_or_else(|| de::Error::custom(format_args!("{text:?} is not {}", T::WHAT)))
    }
}

/// Spells a type as it prints and parses.
macro_rules! as_printed {
    ($($type:ty, $what:literal;)*) => {$(
        impl Spelling for $type {
            const WHAT: &str = $what;
            fn spell(&self) -> String {
                self.to_string()
            }
            fn read(text: &str) -> Option<Self> {
                text.parse().ok()
            }
        }
    )*};
}

as_printed! {
    Counter, "a counter";
    LinkSpeed, "a link speed";
    Rates, "a list of widths and speeds";
}

/// Spells a one-byte enum by its name, or by its number if it has none.
macro_rules! by_name_or_number {
    ($($type:ty, $what:literal;)*) => {$(
        impl Spelling for $type {
            const WHAT: &str = $what;
            fn spell(&self) -> String {
                self.name().map_or_else(|| u8::from(*self).to_string(), String::from)
            }
            fn read(text: &str) -> Option<Self> {
                let named = (0..=u8::MAX).map(Self::from).find(|each| each.name() == Some(text));
                named.or_else(|| text.parse::<u8>().ok().map(Self::from))
            }
        }
    )*};
}

by_name_or_number! {
    LinkWidth, "a link width";
    PortState, "a port state";
    PhysicalState, "a physical state";
}

impl Spelling for NodeType {
    const WHAT: &str = "switch, ca or router";

    fn spell(&self) -> String {
        self.to_string().to_lowercase()
    }

    fn read(text: &str) -> Option<Self> {
        let all = [NodeType::Ca, NodeType::Switch, NodeType::Router];
        all.into_iter().find(|each| each.spell() == text)
    }
}

impl Spelling for Guid {
    const WHAT: &str = "a GUID: 0x and 16 hex digits";

    fn spell(&self) -> String {
        self.to_string()
    }

    fn read(text: &str) -> Option<Self> {
        let bytes = from_hex(text.strip_prefix("0x")?)?;
        Some(Guid(u64::from_be_bytes(bytes.try_into().ok()?)))
    }
}

impl Spelling for FirmwareVersion {
    const WHAT: &str = "a firmware version of three numbers";

    fn spell(&self) -> String {
        self.to_string()
    }

    fn read(text: &str) -> Option<Self> {
        let mut numbers = text.splitn(3, '.').map(|number| number.parse().ok());
        let mut next = || numbers.next().flatten();
        Some(FirmwareVersion::new(next()?, next()?, next()?))
    }
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let (pairs, []) = text.as_bytes().as_chunks() else {
        return None;
    };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let byte = |&[high, low]: &[u8; 2]| Some((digit(high)? << 4 | digit(low)?) as u8);
    pairs.iter().map(byte).collect()
}

/// Bytes from the fabric: a string if they are safe to show, and otherwise `{"hex": "..."}`.
pub(super) struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(&self.0) {
            Ok(text) if printable(&self.0) == text => serializer.serialize_str(text),
            _ => {
                let hex: String = self.0.iter().map(|byte| format!("{byte:02x}")).collect();
                serializer.collect_map([("hex", hex)])
            }
        }
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = Bytes;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string, or pairs of digits in {\"hex\": \"...\"}")
            }

            fn visit_str<E>(self, text: &str) -> Result<Bytes, E> {
                Ok(Bytes(text.into()))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Bytes, A::Error> {
                let entry = map.next_entry::<String, String>()?;
                let digits = entry.filter(|(key, _)| key == "hex");
                let bytes = digits.and_then(|(_, digits)| from_hex(&digits)).map(Bytes);
                bytes.ok_or_else(|| de::Error::invalid_value(de::Unexpected::Map, &self))
            }
        }

        deserializer.deserialize_any(Either)
    }
}

/// A count: a number while every JSON tool keeps it exact, and from 2^53 a decimal string.
pub(super) struct Count(pub u64);

impl Serialize for Count {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 >> f64::MANTISSA_DIGITS {
            0 => serializer.serialize_u64(self.0),
            _ => serializer.collect_str(&self.0),
        }
    }
}

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;

        impl Visitor<'_> for Either {
            type Value = Count;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a whole number of at most 64 bits")
            }

            fn visit_u64<E>(self, value: u64) -> Result<Count, E> {
                Ok(Count(value))
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Count, E> {
                let value = text.parse().map(Count);
                value.map_err(|_| E::invalid_value(de::Unexpected::Str(text), &self))
            }
        }

        deserializer.deserialize_any(Either)
    }
}

/// Takes the items of a list one by one, so that a limit holds before they are all in memory.
pub(super) trait Collect: Default {
    type Item: de::DeserializeOwned;
    fn add(&mut self, item: Self::Item) -> Result<(), String>;
}

pub(super) fn collect<'de, D: Deserializer<'de>, C: Collect>(list: D) -> Result<C, D::Error> {
    struct Items<C>(PhantomData<C>);

    impl<'de, C: Collect> Visitor<'de> for Items<C> {
        type Value = C;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<C, A::Error> {
            let mut collected = C::default();
            while let Some(item) = items.next_element()? {
                collected.add(item).map_err(de::Error::custom)?;
            }
            Ok(collected)
        }
    }

    list.deserialize_seq(Items(PhantomData))
}
