//! What the standard attributes say of a present-day port's forward error correction (FEC). They
//! tell the same as its access registers, from the same facts.

use madrigal_gsi::Verdict;
use madrigal_probes::probes::{bit_errors, fec};
use madrigal_probes::{Facts, Model, Value};
use madrigal_topology::{Node, PortId};
use madrigal_wire::{Attribute, Class, Mad, Method, PerfCapabilities, Status, layout};

use super::Fabric;

layout! {
    /// As OpenSM's `ib_port_info_ext_t`. The modes that each speed supports follow, and stay 0.
    pub(super) struct PortInfoExtended[64]: SUBNET 0x0033 {
        capability_mask: u32 = 0, 32;
        active_mode: u16 = 32, 16;
    }
}

layout! {
    /// As `perfquery -T` reads it. With some Reed-Solomon codes, the counts are of symbols by lane
    /// and of blocks for the whole port.
    pub(super) struct PortExtendedSpeedsCounters[152]: PERFORMANCE 0x001f {
        port_select: u8 = 8, 8;
        counter_select: u64 = 64, 64;
        corrected_by_lane: [u8; 48] = 352, 384;
        uncorrectable_by_lane: [u8; 48] = 736, 384;
        corrected_blocks: u32 = 1120, 32;
        uncorrectable_blocks: u32 = 1152, 32;
        corrected_symbols: u32 = 1184, 32;
    }
}

const KNOWS_MODES: u32 = 1;

const NO_FEC: u16 = 0;
const FIRE_CODE: u16 = 1;
const RS_528: u16 = 2;
const LOW_LATENCY_RS: u16 = 3;
const RS_544: u16 = 4;

/// The standard's nearest mode to the one that the registers have.
fn standard_mode(facts: &Facts) -> u16 {
    match facts.number(&fec::FEC).unwrap_or(0.0) as u16 {
        0 => NO_FEC,
        1 => FIRE_CODE,
        2 => RS_528,
        3 | 9 | 10 | 13..=18 => LOW_LATENCY_RS,
        _ => RS_544,
    }
}

/// A counter stops at its maximum.
fn narrow(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

/// A counter for each lane, which together have `count`.
fn by_lane(count: u64, lanes: u8) -> [u8; 48] {
    let (mut bytes, lanes) = ([0; 48], u64::from(lanes));
    for (lane, counter) in (0..lanes).zip(bytes.as_chunks_mut().0) {
        *counter = narrow(count / lanes + u64::from(lane < count % lanes)).to_be_bytes();
    }
    bytes
}

/// What the performance agent of `node` announces.
#[inline(always)]
pub(super) fn capability(node: Node) -> PerfCapabilities {
    match Model::from(node).is_modern() {
        true => PerfCapabilities::RS_FEC_COUNTERS,
        false => PerfCapabilities(0),
    }
}

impl Fabric {
    /// Answers a request that came in by `entry`, if it is for one of the two attributes.
    pub(super) fn answer_fec(&mut self, entry: PortId, mad: &mut Mad) -> Verdict {
        let is_smp = mad.class().is_subnet_management();
        let is_ours = match (mad.method(), mad.attribute_id()) {
            (Method::GET, PortInfoExtended::ID) => is_smp,
            (Method::GET | Method::SET, PortExtendedSpeedsCounters::ID) => {
                mad.class() == Class::PERFORMANCE
            }
            _ => false,
        };
        let port = self.subnet.topology().port(entry);
        if !is_ours || mad.class_version() != 1 || !Model::from(port.node()).is_modern() {
            return Verdict::Pass;
        }
        let number = match is_smp {
            true if mad.modifier() == 0 && !port.node().is_switch() => Some(port.number()),
            true => mad.modifier().try_into().ok(),
            false => Some(mad.attribute::<PortExtendedSpeedsCounters>().port_select()),
        };
        match number.and_then(|it| port.node().port(it)).map(|it| it.id()) {
            Some(port) if is_smp => *mad.attribute_mut() = self.extended_info(port),
            Some(port) => self.access_fec_counters(port, mad),
            None => {
                mad.make_response(Status::INVALID_VALUE);
                return Verdict::Reply;
            }
        }
        mad.make_response(Status::OK);
        Verdict::Reply
    }

    fn port_facts(&self, port: PortId) -> Facts {
        let port = self.subnet.topology().port(port);
        self.facts_of(port.node(), port.number())
    }

    fn extended_info(&self, port: PortId) -> PortInfoExtended {
        let mut info = PortInfoExtended::default();
        info.set_capability_mask(KNOWS_MODES);
        info.set_active_mode(standard_mode(&self.port_facts(port)));
        info
    }

    fn access_fec_counters(&mut self, port: PortId, mad: &mut Mad) {
        let asked: PortExtendedSpeedsCounters = *mad.attribute();
        if mad.method() == Method::SET && asked.counter_select() != 0 {
            let known = self.port_facts(port);
            let facts = &mut self.agents_mut(self.subnet.node(port)).facts;
            for rate in bit_errors::PROBE
                .facts
                .iter()
                .filter(|it| known.get(it).is_some())
            {
                facts.set(asked.port_select(), rate, Value::Number(0.0));
            }
        }
        let facts = self.port_facts(port);
        // Errors are so rare that each is in a symbol and a block of its own.
        let [corrected, left] = [&bit_errors::RAW, &bit_errors::EFFECTIVE]
            .map(|rate| bit_errors::simulated_errors(facts.number(rate).unwrap_or(0.0)));
        let lanes = self.subnet.width_and_speed(port).0.lanes().unwrap_or(1);
        let mut counters = PortExtendedSpeedsCounters::default();
        counters.set_port_select(asked.port_select());
        counters.set_counter_select(asked.counter_select());
        let mode = standard_mode(&facts);
        if mode != NO_FEC {
            counters.set_corrected_by_lane(by_lane(corrected, lanes));
        }
        if mode == RS_528 || mode == RS_544 {
            counters.set_corrected_symbols(narrow(corrected));
            counters.set_corrected_blocks(narrow(corrected));
            counters.set_uncorrectable_blocks(narrow(left));
        } else if mode != NO_FEC {
            counters.set_uncorrectable_by_lane(by_lane(left, lanes));
        }
        *mad.attribute_mut() = counters;
    }
}
