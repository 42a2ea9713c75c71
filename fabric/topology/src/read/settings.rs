//! The `key=value` lines, and the GUID that they give each node.

use foldhash::HashMap;
use madrigal_wire::{Guid, NodeType};

use crate::Topology;

use super::fields::{self, Header};
use super::records::Records;
use super::report::{Place, excerpt};
use super::scan::Scanner;
use super::syntax::Key;

/// A search for a free GUID records where it ended for every 64th GUID that it passed.
const JUMP_SPACING: usize = 64;

/// Where the GUIDs of nodes that have none count up from.
#[derive(Clone, Copy)]
struct GuidCounter {
    base: u64,
    next: u64,
}

pub(super) struct GuidCounters {
    by_type: [GuidCounter; 3],
    /// For a GUID and a step, where an earlier search ended. Without these, a file that sets a
    /// counter back before each node would take quadratic time.
    jumps: HashMap<(u64, u64), u64>,
}

impl Default for GuidCounters {
    fn default() -> Self {
        GuidCounters {
            by_type: [0x10_0000, 0x20_0000, 0x30_0000].map(|base| GuidCounter { base, next: base }),
            jumps: HashMap::default(),
        }
    }
}

impl GuidCounters {
    fn of(&mut self, node_type: NodeType) -> &mut GuidCounter {
        &mut self.by_type[usize::from(u8::from(node_type)) - 1]
    }

    /// The first GUID that no node has, counting from `guid` by `step`.
    fn first_free(&mut self, topology: &Topology, Guid(mut guid): Guid, step: u64) -> Guid {
        let mut passed = Vec::new();
        while topology.node_by_guid(Guid(guid)).is_some() {
            passed.push(guid);
            let jump = self.jumps.get(&(guid, step));
            guid = jump.copied().unwrap_or(guid.wrapping_add(step));
        }
        let starts = passed.into_iter().step_by(JUMP_SPACING);
        self.jumps.extend(starts.map(|start| ((start, step), guid)));
        Guid(guid)
    }
}

/// The settings that hold for the next node alone.
#[derive(Default)]
pub(super) struct Pending {
    pub vendor_id: u32,
    pub system_guid: Option<Guid>,
    pub guid: Option<(NodeType, Guid)>,
    pub port0_guid: Option<Guid>,
    pub description: Option<Vec<u8>>,
    /// The `vendid` line, with which each record of `ibnetdiscover` starts.
    pub start: Option<Place>,
}

impl Records {
    pub fn setting(&mut self, key: Key, mut line: Scanner, place: Place) -> Result<(), String> {
        self.report_skipped();
        self.end_record();
        let value = |line: &mut Scanner<'_>| -> Option<u64> {
            line.number()
                .filter(|_| matches!(line.peek(), None | Some(b'#')))
        };
        let text = line.rest();
        let bad = |what: &str| format!("{} is not a {what}", excerpt(text));
        match key {
            Key::Vendor => {
                let id = value(&mut line).filter(|&id| id < 1 << 24);
                self.pending.vendor_id = id.ok_or_else(|| bad("vendor id of 24 bits"))? as u32;
                self.pending.start.get_or_insert(place);
            }
            Key::Device => {
                let id = value(&mut line).and_then(|id| id.try_into().ok());
                self.device_id = id.ok_or_else(|| bad("device id of 16 bits"))?;
            }
            Key::SystemGuid => self.pending.system_guid = self.guid_setting(&mut line, place),
            Key::NodeGuid(node_type) => {
                let guid = self.guid_setting(&mut line, place);
                self.pending.guid = guid.map(|guid| (node_type, guid));
                self.pending.port0_guid = self.guid(fields::parenthesised(&mut line)?, place);
                if let Some(Guid(base)) = guid {
                    *self.guids.of(node_type) = GuidCounter { base, next: base };
                }
            }
            Key::Mask(option) => self.masks.set(option, value(&mut line))?,
            Key::Module => self
                .names
                .set_module(fields::name(&mut line, "the module's name")?),
            Key::Debug => {}
        }
        Ok(())
    }

    /// A GUID is hex, with or without `0x`, but for the short decimal numbers that ibsim takes.
    fn guid_setting(&mut self, line: &mut Scanner, place: Place) -> Option<Guid> {
        let text = line.take_while(|byte| byte != b'(' && byte != b'#');
        if text.len() < 12 && text.iter().all(u8::is_ascii_digit) && !text.is_empty() {
            Scanner(text).number().map(Guid)
        } else {
            self.guid(Some(text), place)
        }
    }

    pub fn guid_offset(&mut self, node_type: NodeType, mut line: Scanner) -> Result<(), String> {
        self.report_skipped();
        self.end_record();
        let text = line.rest();
        let counter = self.guids.of(node_type);
        let next = line.number().and_then(|by| counter.base.checked_add(by));
        counter.next = next.ok_or_else(|| format!("{} is not a GUID offset", excerpt(text)))?;
        self.pending.guid = None;
        Ok(())
    }

    /// The GUID in the id; else that of the line before; else the next free one.
    pub fn node_guid(
        &mut self,
        node_type: NodeType,
        header: &Header,
        pending: &Pending,
        place: Place,
    ) -> Result<Guid, String> {
        let set = pending.guid.filter(|it| it.0 == node_type).map(|it| it.1);
        let step = match node_type {
            NodeType::Switch => 1,
            _ => u64::from(header.port_count) + 1,
        };
        let mut guid = match header.id.says {
            Some((says, _)) if says != node_type => {
                return Err(format!(
                    "the id {} is that of a {says}, not of a {node_type}",
                    excerpt(header.id.text)
                ));
            }
            Some((_, guid)) => guid,
            None => set.unwrap_or(Guid(self.guids.of(node_type).next)),
        };
        match set {
            // For a director's chip, ibdiagnet gives the chassis GUID and then the chip's.
            Some(set) if set != guid && pending.port0_guid != Some(guid) => {
                let cause = format_args!("the id's GUID is used, not the {set} given before it");
                self.report.warn(place, cause);
            }
            None if header.id.says.is_none() => {
                guid = self.guids.first_free(self.builder.topology(), guid, step);
            }
            _ => {}
        }
        if header.id.says.is_none() || set == Some(guid) {
            self.guids.of(node_type).next = guid.0.wrapping_add(step);
        }
        Ok(guid)
    }
}
