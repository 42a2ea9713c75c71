//! How single values stand in the file.

use std::borrow::Cow;
use std::fmt;
use std::io::{Read, Write};
use std::marker::PhantomData;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::bufread::ZlibDecoder;
use flate2::write::ZlibEncoder;
use madrigal_probes::{Fact, Type, Value, by_name_or_number};
use madrigal_wire::{LinkSpeed, LinkWidth, NodeType, printable};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value as Json, json};

/// A value that is a string in the file.
pub(super) trait Spelling: Sized {
    /// What a message calls it.
    const WHAT: &str;
    fn spell(&self) -> String;
    fn read(text: &str) -> Option<Self>;
}

/// Serializes as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

impl Spelling for LinkSpeed {
    const WHAT: &str = "a link speed";

    fn spell(&self) -> String {
        self.to_string()
    }

    fn read(text: &str) -> Option<Self> {
        text.parse().ok()
    }
}

impl Spelling for LinkWidth {
    const WHAT: &str = "a link width";

    fn spell(&self) -> String {
        let number = || u8::from(*self).to_string();
        self.name().map_or_else(number, String::from)
    }

    fn read(text: &str) -> Option<Self> {
        by_name_or_number(text, LinkWidth::name)
    }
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

/// Bytes from the fabric are a string if they are safe to show, and otherwise `{"hex": "..."}`.
pub(super) fn bytes_to_json(bytes: &[u8]) -> Json {
    match str::from_utf8(bytes) {
        Ok(text) if printable(bytes) == text => text.into(),
        _ => json!({ "hex": hex::encode(bytes) }),
    }
}

pub(super) fn bytes_from_json(json: &Json) -> Option<Vec<u8>> {
    match json {
        Json::String(text) => Some(text.clone().into()),
        Json::Object(map) if map.len() == 1 => hex::decode(map.get("hex")?.as_str()?).ok(),
        _ => None,
    }
}

/// The value of a fact. A count is a number while every JSON tool keeps it exact, and from 2^53 a
/// decimal string.
pub(super) fn to_json(value: &Value) -> Json {
    match value {
        Value::Text(bytes) => bytes_to_json(bytes),
        Value::Count(count) if count >> f64::MANTISSA_DIGITS != 0 => count.to_string().into(),
        Value::Table(bytes) => pack(bytes).expect("memory can be written").into(),
        Value::Number(number) if f64::from(*number as i32) == *number => (*number as i32).into(),
        Value::List(items) => items.iter().map(to_json).collect(),
        other => json!(other),
    }
}

/// A table is packed by zlib, in base 64.
fn pack(bytes: &[u8]) -> std::io::Result<String> {
    let mut packer = ZlibEncoder::new(Vec::new(), Compression::default());
    packer.write_all(bytes)?;
    Ok(BASE64_STANDARD.encode(packer.finish()?))
}

fn unpack(text: &str, most: usize) -> Option<Value> {
    let (packed, mut bytes) = (BASE64_STANDARD.decode(text).ok()?, Vec::new());
    ZlibDecoder::new(&packed[..])
        .take(most as u64 + 1)
        .read_to_end(&mut bytes)
        .ok()?;
    (bytes.len() <= most).then(|| Value::Table(bytes.into()))
}

pub(super) fn from_json(value_type: Type, json: &Json) -> Option<Value> {
    match (value_type, json) {
        (Type::Text(most), _) => {
            let bytes = bytes_from_json(json).filter(|bytes| bytes.len() <= most);
            bytes.map(|bytes| Value::text(&bytes))
        }
        (Type::Table(most), Json::String(text)) => unpack(text, most),
        (_, Json::String(text)) => value_type.parse(text),
        (Type::Count, _) => json.as_u64().map(Value::Count),
        (Type::Number, _) => json.as_f64().map(Value::Number),
        (Type::List(item, _, most), Json::Array(items)) if (1..=most).contains(&items.len()) => {
            items.iter().map(|json| from_json(*item, json)).collect()
        }
        _ => None,
    }
}

/// The facts of a node or a port. It is an object in the file, and a list here, since a map of each takes a third of a load.
#[derive(Default, derive_more::Deref, derive_more::DerefMut)]
pub(super) struct ByName(pub Vec<(Name, Json)>);

pub(super) enum Name {
    Known(&'static Fact),
    /// Only a later version knows it.
    Foreign(String),
}

impl Name {
    pub fn as_str(&self) -> &str {
        match self {
            Name::Known(fact) => fact.name,
            Name::Foreign(name) => name,
        }
    }
}

impl From<&str> for Name {
    fn from(name: &str) -> Name {
        Fact::named(name).map_or_else(|| Name::Foreign(name.into()), Name::Known)
    }
}

impl Serialize for ByName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(name, value)| (name.as_str(), value)))
    }
}

impl<'de> Deserialize<'de> for ByName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<ByName, D::Error> {
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

        struct Entries;

        impl<'de> Visitor<'de> for Entries {
            type Value = ByName;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<ByName, A::Error> {
                let mut facts = ByName::default();
                while let Some((Key(name), value)) = map.next_entry()? {
                    facts.push((Name::from(&*name), value));
                }
                Ok(facts)
            }
        }

        deserializer.deserialize_map(Entries)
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
