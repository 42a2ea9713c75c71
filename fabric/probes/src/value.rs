//! The values of facts.

use std::fmt;
use std::sync::Arc;

use madrigal_wire::{FirmwareVersion, PhysicalState, PortState, printable};
use serde::{Serialize, Serializer};

use crate::RateSet;

/// The value of a fact. It prints as text that is safe on a terminal, and serializes as a number
/// or as that text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// A whole number.
    Count(u64),
    /// A measurement, which is finite.
    Number(f64),
    /// Text as the device gave it. It prints without its padding.
    Text(Arc<[u8]>),
    /// A version of firmware.
    Firmware(FirmwareVersion),
    /// A port's logical state.
    State(PortState),
    /// A port's physical state.
    PhysicalState(PhysicalState),
    /// Widths and speeds.
    Rates(RateSet),
    /// A device's number for something, such as a FEC mode. It prints as its name, or as `unknown (N)`.
    Code(u16, &'static Codes),
    /// A value for each lane, fan or the like. It prints with commas, and serializes as a list.
    List(Arc<[Value]>),
    /// A partition key. It prints in hex.
    PKey(u16),
    /// One of a switch's or a manager's tables, a byte for each entry. It prints as its length.
    Table(Arc<[u8]>),
    /// Anything else that a later version has put in a snapshot.
    Json(Arc<serde_json::Value>),
}

/// Which variant of [`Value`] a fact has. It prints as what a value must look like, for a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[non_exhaustive]
pub enum Type {
    /// [`Value::Count`].
    #[display("a whole number of at most 64 bits")]
    Count,
    /// [`Value::Number`].
    #[display("a number")]
    Number,
    /// [`Value::Text`], of at most so many bytes.
    #[display("text of at most {_0} bytes")]
    Text(usize),
    /// [`Value::Firmware`].
    #[display("a version such as 20.31.1014")]
    Firmware,
    /// [`Value::State`].
    #[display("a port state")]
    State,
    /// [`Value::PhysicalState`].
    #[display("a physical state")]
    PhysicalState,
    /// [`Value::Rates`].
    #[display("a list of widths and speeds")]
    Rates,
    /// [`Value::Code`].
    #[display("a number or one of: {_0}")]
    Code(&'static Codes),
    /// [`Value::List`]: the type of its items, what each is about, and how many there may be.
    #[display("{_0} for each {_1}, up to {_2} of them with commas between")]
    List(&'static Type, &'static str, usize),
    /// [`Value::PKey`].
    #[display("a P_Key such as 0xffff")]
    PKey,
    /// [`Value::Table`], of at most so many bytes.
    #[display("a table of at most {_0} bytes, as a snapshot holds it")]
    Table(usize),
}

/// The names of a fact's codes. It prints as a list of them.
#[derive(Debug, PartialEq, Eq)]
pub struct Codes(pub &'static [(u16, &'static str)]);

impl Codes {
    /// The value that has this `code`, with a name or without.
    pub fn value(&'static self, code: u16) -> Value {
        Value::Code(code, self)
    }

    fn parse(&'static self, text: &str) -> Option<Value> {
        let named = self.0.iter().find(|it| it.1.eq_ignore_ascii_case(text));
        let number = text
            .strip_prefix("unknown (")
            .and_then(|it| it.strip_suffix(')'));
        let code = named
            .map(|it| it.0)
            .or_else(|| number.unwrap_or(text).parse().ok());
        code.map(|code| self.value(code))
    }
}

impl fmt::Display for Codes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(|it| it.1)).join("; "))
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Value {
        Value::List(items.into_iter().collect())
    }
}

impl Value {
    /// The bytes of a field of text, without the zeros that fill it.
    pub fn text(field: &[u8]) -> Value {
        let last = field.iter().rposition(|&byte| byte != 0);
        Value::Text(field[..last.map_or(0, |last| last + 1)].into())
    }

    /// The value, if it is a count.
    pub fn as_count(&self) -> Option<u64> {
        match *self {
            Value::Count(count) => Some(count),
            _ => None,
        }
    }

    /// The items of a list, or else the value alone.
    pub fn items(&self) -> &[Value] {
        match self {
            Value::List(items) => items,
            one => std::slice::from_ref(one),
        }
    }

    /// The value, if it is a count, a measurement, a code or a key.
    pub fn as_number(&self) -> Option<f64> {
        match *self {
            Value::Count(count) => Some(count as f64),
            Value::Number(number) => Some(number),
            Value::Code(code, _) | Value::PKey(code) => Some(code.into()),
            _ => None,
        }
    }
}

impl Type {
    /// Reads a value as it prints. A count may be in hex after `0x`, and a state may be a number.
    pub fn parse(self, text: &str) -> Option<Value> {
        match self {
            Type::Count => match text.strip_prefix("0x") {
                Some(digits) => u64::from_str_radix(digits, 16).ok().map(Value::Count),
                None => text.parse().ok().map(Value::Count),
            },
            Type::Number => {
                let number = text.parse().ok().filter(|it: &f64| it.is_finite());
                number.map(Value::Number)
            }
            Type::Text(most) => (text.len() <= most).then(|| Value::text(text.as_bytes())),
            Type::Firmware => {
                let mut numbers = text.splitn(3, '.').map(|number| number.parse().ok());
                let mut next = || numbers.next().flatten();
                let version = FirmwareVersion::new(next()?, next()?, next()?);
                Some(Value::Firmware(version))
            }
            Type::State => by_name_or_number(text, PortState::name).map(Value::State),
            Type::PhysicalState => {
                by_name_or_number(text, PhysicalState::name).map(Value::PhysicalState)
            }
            Type::Rates => text.parse().ok().map(Value::Rates),
            Type::Code(codes) => codes.parse(text),
            Type::PKey => Type::Count
                .parse(text)?
                .as_count()?
                .try_into()
                .ok()
                .map(Value::PKey),
            Type::Table(_) => None,
            Type::List(_, _, most) if text.split(',').count() > most => None,
            Type::List(item, ..) => text.split(',').map(|it| item.parse(it.trim())).collect(),
        }
    }
}

/// Reads a one-byte enum of the wire.
pub fn by_name_or_number<T: From<u8> + Copy>(
    text: &str,
    name: fn(T) -> Option<&'static str>,
) -> Option<T> {
    let is_meant = |&each: &T| name(each).is_some_and(|name| name.eq_ignore_ascii_case(text));
    let named = (0..=u8::MAX).map(T::from).find(is_meant);
    named.or_else(|| text.parse::<u8>().ok().map(T::from))
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Count(count) => count.fmt(f),
            Value::Number(number) => write!(f, "{number:?}"),
            Value::Text(bytes) => {
                let mut bytes = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
                // Devices pad with spaces, or leave the memory erased.
                while let [rest @ .., b' ' | 0xff] = bytes {
                    bytes = rest;
                }
                f.pad(&printable(bytes))
            }
            Value::Firmware(version) => version.fmt(f),
            Value::State(state) if state.name().is_none() => u8::from(*state).fmt(f),
            Value::State(state) => state.fmt(f),
            Value::PhysicalState(state) if state.name().is_none() => u8::from(*state).fmt(f),
            Value::PhysicalState(state) => state.fmt(f),
            Value::Rates(rates) => rates.fmt(f),
            Value::Code(code, codes) => match codes.0.iter().find(|it| it.0 == *code) {
                Some((_, name)) => f.pad(name),
                None => write!(f, "unknown ({code})"),
            },
            Value::List(items) => {
                f.pad(&Vec::from_iter(items.iter().map(Value::to_string)).join(","))
            }
            Value::PKey(key) => write!(f, "{key:#06x}"),
            Value::Table(bytes) => write!(f, "{} entries", bytes.len()),
            Value::Json(json) => f.pad(&printable(json.to_string().as_bytes())),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Value::Count(count) => serializer.serialize_u64(*count),
            Value::Number(number) => serializer.serialize_f64(*number),
            Value::Json(json) => json.serialize(serializer),
            Value::List(items) => serializer.collect_seq(items.iter()),
            other => serializer.collect_str(other),
        }
    }
}
