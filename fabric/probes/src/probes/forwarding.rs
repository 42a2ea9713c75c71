//! A switch's linear forwarding table, and what else decides where its packets wait for credits.

use madrigal_gsi::{Destination, Request};
use madrigal_topology::Topology;
use madrigal_wire::{Lid, LinearForwardingBlock, SlToVlTable, SwitchInfo};

use crate::{Answer, Fact, Facts, Next, Probe, Scope, TargetError, Type, Value, Visit};

/// The entry of a LID that has none.
pub const NO_ENTRY: u8 = LinearForwardingBlock::NO_PORT;
const LIDS: usize = Lid::MAX_UNICAST.0 as usize + 1;

/// The outgoing port for each LID from 0.
pub const TABLE: Fact = Fact::new("forwarding_table", Type::Table(LIDS));

/// Some of a switch's SL-to-VL tables, as [`Mapping`]s.
pub const SL_TO_VL: Fact = Fact::new("sl_to_vl", Type::Table(Mapping::SIZE << 16));

/// The service level of the path from an end port to each LID from 0.
pub const PATH_SLS: Fact = Fact::new("path_sls", Type::Table(LIDS));

/// Reads the blocks that hold a LID which is [in use](WantedBlocks).
pub static PROBE: Probe = Probe {
    is_offered: |node| node.is_switch,
    decides_health: true,
    ..Probe::directed(
        ["routes", "forwarding table"],
        &[TABLE],
        Scope::Node,
        (|_| Ok(Next::Ask(TOP)), request, absorb),
    )
};

/// Reads the [tables that are wanted](WantedMappings) of a switch, which only a credit loop gives cause for.
pub static LANES: Probe = Probe {
    is_offered: |node| node.is_switch,
    ..Probe::directed(
        ["lanes", "SL-to-VL tables"],
        &[SL_TO_VL],
        Scope::Node,
        (
            |visit| Ok(next_mapping(visit)),
            |to, _, ports| Request::get::<SlToVlTable>(to).modifier(ports),
            absorb_mapping,
        ),
    )
};

/// Asks no device: the subnet administrator has these.
pub static PATHS: Probe = Probe {
    applies: |_, _| false,
    ..Probe::directed(
        ["paths", "paths' service levels"],
        &[PATH_SLS],
        Scope::Port,
        (|_| Ok(Next::Done), request, absorb),
    )
};

impl Facts {
    /// Sets [`TABLE`]. It ends with its last entry, so that it is the same however it was read.
    pub fn set_forwarding_table(&mut self, table: &[u8]) {
        let last = table.iter().rposition(|&port| port != NO_ENTRY);
        self.set_table(&TABLE, &table[..last.map_or(0, |last| last + 1)]);
    }
}

/// For each block, whether it is worth reading. A sweep puts it into the probes' common memory.
#[derive(Default)]
pub struct WantedBlocks(Vec<bool>);

impl WantedBlocks {
    /// Those that hold one of `lids`.
    pub fn of(lids: impl IntoIterator<Item = Lid>) -> WantedBlocks {
        let mut blocks = vec![false; LIDS / LinearForwardingBlock::ENTRIES];
        for lid in lids.into_iter().filter(|lid| lid.is_unicast()) {
            blocks[LinearForwardingBlock::locate(lid).0 as usize] = true;
        }
        WantedBlocks(blocks)
    }

    /// Those that hold a LID of `topology`.
    pub fn in_use(topology: &Topology) -> WantedBlocks {
        let lids = (1..=topology.max_lid().0).map(Lid);
        WantedBlocks::of(lids.filter(|&lid| topology.port_by_lid(lid).is_some()))
    }
}

/// The step that asks for SwitchInfo. Each other is the number of a block.
const TOP: u32 = u32::MAX;

/// The table so far, as long as the switch says that it is.
#[derive(Default)]
struct Partial(Vec<u8>);

fn request(to: Destination, _: u8, step: u32) -> Request {
    match step {
        TOP => Request::get::<SwitchInfo>(to),
        block => Request::get::<LinearForwardingBlock>(to).modifier(block),
    }
}

fn absorb(visit: &mut Visit, step: u32, answer: Answer) -> Result<Next, TargetError> {
    const ENTRIES: usize = LinearForwardingBlock::ENTRIES;
    let (response, Partial(table)) = (answer?, visit.memory.of());
    if step == TOP {
        let top = response.attribute::<SwitchInfo>().linear_fdb_top();
        *table = vec![NO_ENTRY; usize::from(top.min(Lid::MAX_UNICAST).0) + 1];
    } else {
        let entries = response.attribute::<LinearForwardingBlock>().bytes();
        let room = table.iter_mut().skip(step as usize * ENTRIES);
        room.zip(entries).for_each(|(old, new)| *old = *new);
    }
    let WantedBlocks(wanted) = visit.common.of();
    let mut later = step.wrapping_add(1) as usize..table.len().div_ceil(ENTRIES);
    Ok(
        match later.find(|&block| wanted.get(block) == Some(&true)) {
            Some(block) => Next::Ask(block as u32),
            None => {
                visit.facts.set_forwarding_table(&std::mem::take(table));
                Next::Done
            }
        },
    )
}

/// The virtual lane of each service level, from one port of a switch to another.
#[derive(Clone, Copy, Debug)]
pub struct Mapping {
    /// The ports by which packets come in and go out.
    pub ports: [u8; 2],
    /// The lanes.
    pub lanes: SlToVlTable,
}

impl Mapping {
    const SIZE: usize = 2 + SlToVlTable::SIZE;

    /// Those that are known of a switch.
    pub fn all(facts: &Facts) -> impl Iterator<Item = Mapping> {
        let (records, _) = facts.table(&SL_TO_VL).unwrap_or_default().as_chunks();
        records.iter().map(
            |&[input, output, ref lanes @ ..]: &[u8; Mapping::SIZE]| Mapping {
                ports: [input, output],
                lanes: SlToVlTable::from_bytes(*lanes),
            },
        )
    }

    /// The value of [`SL_TO_VL`] that holds `mappings`.
    pub fn value(mappings: impl IntoIterator<Item = Mapping>) -> Value {
        let bytes = |it: Mapping| it.ports.into_iter().chain(*it.lanes.bytes());
        Value::Table(mappings.into_iter().flat_map(bytes).collect())
    }
}

/// The pairs of ports that are yet to be read of a switch, and its tables so far. A sweep puts it
/// into the switch's memory.
#[derive(Default)]
pub struct WantedMappings(pub Vec<[u8; 2]>, pub Vec<Mapping>);

fn next_mapping(visit: &mut Visit) -> Next {
    let WantedMappings(wanted, known) = visit.memory.of();
    if let Some(ports) = wanted.pop() {
        return Next::Ask(u16::from_be_bytes(ports).into());
    }
    visit.facts.set(&SL_TO_VL, Mapping::value(known.drain(..)));
    Next::Done
}

fn absorb_mapping(visit: &mut Visit, step: u32, answer: Answer) -> Result<Next, TargetError> {
    let (ports, lanes) = ((step as u16).to_be_bytes(), *answer?.attribute());
    visit
        .memory
        .of::<WantedMappings>()
        .1
        .push(Mapping { ports, lanes });
    Ok(next_mapping(visit))
}
