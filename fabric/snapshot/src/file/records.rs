//! The objects in a file.

use std::borrow::Cow;

use madrigal_probes::Cause;
use madrigal_wire::{Guid, LinkSpeed, LinkWidth, NodeType};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::values::{ByName, Word, collect};
use super::version_1;
use crate::{Conditions, Part};

/// The nodes and the gaps are streamed, so the reader and the writer each bring their own lists.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Document<'a, Nodes, Gaps> {
    pub format: Cow<'a, str>,
    pub version: u64,
    pub taken: Option<Cow<'a, str>>,
    pub origin: Option<End>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub plan: bool,
    #[serde(default, skip_serializing_if = "Conditions::are_plain")]
    pub conditions: Conditions,
    /// Version 1 has neither this nor the tables.
    pub probes: Option<Vec<Cow<'static, str>>>,
    pub nodes: Nodes,
    pub tables: Option<Cow<'a, Map<String, Json>>>,
    pub gaps: Gaps,
    pub totals: Totals,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NodeRecord {
    pub guid: Guid,
    pub r#type: Word<NodeType>,
    pub description: Json,
    pub port_count: u8,
    pub system_guid: Guid,
    pub vendor_id: u32,
    pub device_id: u16,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub enhanced_port0: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub facts: ByName,
    #[serde(deserialize_with = "collect")]
    pub ports: Vec<PortRecord>,
    /// Version 1 has these two in place of the facts.
    #[serde(skip_serializing)]
    pub serial: Option<Json>,
    #[serde(skip_serializing)]
    pub firmware: Option<Json>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PortRecord {
    pub port: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<AddressRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer: Option<End>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub width: Option<Word<LinkWidth>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speed: Option<Word<LinkSpeed>>,
    /// Which of the standard counters it has. Those that are not among its facts are 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capabilities: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub facts: ByName,
    /// Version 1 has these two in place of the capabilities and the facts.
    #[serde(skip_serializing)]
    pub link: Option<version_1::LinkRecord>,
    #[serde(skip_serializing)]
    pub counters: Option<version_1::CountersRecord>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AddressRecord {
    pub guid: Guid,
    pub lid: u16,
    pub lmc: u8,
}

/// A port, by the GUID of its node.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct End {
    pub guid: Guid,
    pub port: u8,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct GapRecord {
    pub guid: Guid,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u8>,
    pub part: Part,
    pub cause: CauseRecord,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum CauseRecord {
    DuplicateGuid(End),
    Failed(String),
    #[serde(untagged)]
    Word(Cow<'static, str>),
}

const CAUSES: [(Cause, &str); 15] = [
    (Cause::Silent, "silent"),
    (Cause::Lost, "lost"),
    (Cause::Partition, "partition"),
    (Cause::Key, "key"),
    (Cause::Stopped, "stopped"),
    (Cause::NoLid, "no_lid"),
    (Cause::SharedLid, "shared_lid"),
    (Cause::Inactive, "inactive"),
    (Cause::Moved, "moved"),
    (Cause::NoRoute, "no_route"),
    (Cause::NoPath, "no_path"),
    (Cause::Changing, "changing"),
    (Cause::LinkDown, "link_down"),
    (Cause::Pending, "pending"),
    (Cause::NotAsked, "not_asked"),
];

impl From<&Cause> for CauseRecord {
    fn from(cause: &Cause) -> CauseRecord {
        match (cause, CAUSES.iter().find(|(each, _)| each == cause)) {
            (_, Some((_, word))) => CauseRecord::Word((*word).into()),
            (&Cause::DuplicateGuid(guid, port), _) => {
                CauseRecord::DuplicateGuid(End { guid, port })
            }
            (other, _) => CauseRecord::Failed(other.to_string()),
        }
    }
}

impl From<CauseRecord> for Cause {
    fn from(record: CauseRecord) -> Cause {
        match record {
            CauseRecord::DuplicateGuid(claim) => Cause::DuplicateGuid(claim.guid, claim.port),
            CauseRecord::Failed(why) => Cause::Failed(why.into()),
            // A later version may have more words.
            CauseRecord::Word(word) => {
                let known = CAUSES.into_iter().find(|(_, each)| *each == word);
                known.map_or_else(|| Cause::Failed(word.into()), |(cause, _)| cause)
            }
        }
    }
}

/// How many records the file has, so that a lost line is noticed.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Totals {
    pub nodes: usize,
    pub ports: usize,
    pub gaps: usize,
}
