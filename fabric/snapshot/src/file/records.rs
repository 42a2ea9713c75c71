//! The objects in a file of version 1.

use std::collections::BTreeMap;

use madrigal_wire::{
    Counter, FirmwareVersion, Guid, LinkSpeed, LinkWidth, NodeType, PhysicalState, PortState,
};
use serde::{Deserialize, Serialize};

use super::values::{Bytes, Count, Word, collect};
use crate::{Part, Rates};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NodeRecord {
    pub guid: Word<Guid>,
    pub r#type: Word<NodeType>,
    pub description: Bytes,
    pub port_count: u8,
    pub system_guid: Word<Guid>,
    pub vendor_id: u32,
    pub device_id: u16,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub enhanced_port0: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serial: Option<Bytes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub firmware: Option<Word<FirmwareVersion>>,
    /// The writer adds these itself, on a line each.
    #[serde(skip_serializing, deserialize_with = "collect")]
    pub ports: Vec<PortRecord>,
}

#[derive(Default, Serialize, Deserialize)]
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<LinkRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counters: Option<CountersRecord>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AddressRecord {
    pub guid: Word<Guid>,
    pub lid: u16,
    pub lmc: u8,
}

/// A port, by the GUID of its node.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct End {
    pub guid: Word<Guid>,
    pub port: u8,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LinkRecord {
    pub state: Word<PortState>,
    pub physical_state: Word<PhysicalState>,
    pub supported: Word<Rates>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<Word<Rates>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CountersRecord {
    pub capabilities: Count,
    pub nonzero: BTreeMap<Word<Counter>, Count>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct GapRecord {
    pub guid: Word<Guid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u8>,
    pub part: Part,
    pub cause: CauseRecord,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum CauseRecord {
    Silent,
    Stopped,
    NoLid,
    SharedLid,
    Inactive,
    DuplicateGuid(End),
    Failed(String),
}

/// How many records the file has, so that a lost line is noticed.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Totals {
    pub nodes: usize,
    pub ports: usize,
    pub gaps: usize,
}
