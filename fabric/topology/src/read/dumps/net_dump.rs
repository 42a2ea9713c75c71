//! `ibdiagnet2.net_dump`: a table of ports for each switch.
//!
//! ```text
//! "leaf", Mellanox, 0xaa000000000100, LID 1
//!   #     : IB# : Sta : PhysSta : MTU : LWA : LSA : FEC mode : Retran : Neighbor Guid    : N# : NLID : Neighbor Description
//!   1/1/1 : 1   : ACT : LINK UP : 5   : 4x  : 100 : RS       : NO-RTR : 0xaa000000000011 : 1  : 3    : "oak HCA-1"
//! ```

use foldhash::HashMap;
use madrigal_wire::{Guid, Lid, NodeType};

use super::listing::{End, Listing};
use super::{expected, guid, lane_speed, lid, port_number, split_quoted, width};
use crate::NodeSpec;
use crate::read::rate::Rate;
use crate::read::report::excerpt;
use crate::read::rows::Failure;
use crate::read::scan::Scanner;

/// The columns that are read, each with its place unless a heading gives another.
const COLUMNS: [(&str, usize); 7] = [
    ("IB#", 1),
    ("Sta", 2),
    ("LWA", 5),
    ("LSA", 6),
    ("Neighbor Guid", 9),
    ("N#", 10),
    ("NLID", 11),
];

struct Cable {
    line: u32,
    near: End,
    rate: Rate,
    guid: Guid,
    /// As on the peer's front panel.
    label: Box<[u8]>,
    lid: Lid,
    description: Box<[u8]>,
}

#[derive(Default)]
pub(in crate::read) struct NetDump {
    listing: Listing,
    switch: Option<usize>,
    places: Option<[usize; 7]>,
    /// Each switch's ports by their labels.
    labels: HashMap<usize, HashMap<Box<[u8]>, u8>>,
    cables: Vec<Cable>,
}

pub(in crate::read) fn is_switch(text: &[u8]) -> bool {
    switch_line(text).is_some()
}

fn switch_line(text: &[u8]) -> Option<(&[u8], Guid, Lid)> {
    let [[], description, rest] = split_quoted(text)? else {
        return None;
    };
    let mut fields = rest.rsplit(|&byte| byte == b',');
    let mut last = Scanner(fields.next()?);
    let lid = last.eat_word("LID").then(|| lid(last.0).ok())??;
    Some((description, guid(fields.next()?).ok()?, lid))
}

fn cells(text: &[u8]) -> Vec<&[u8]> {
    let cells = text.split(|&byte| byte == b':');
    cells.map(<[u8]>::trim_ascii).collect()
}

impl NetDump {
    pub fn read_line(&mut self, line: u32, text: &[u8]) -> Result<(), String> {
        if let Some((description, guid, lid)) = switch_line(text) {
            let spec = NodeSpec::new(NodeType::Switch, guid, 1);
            let switch = self.listing.node(spec, description, line);
            self.listing.port((switch, 0))?.lid = lid;
            self.labels.entry(switch).or_default();
            self.switch = Some(switch);
        } else if text.starts_with(b"#") {
            self.read_heading(&cells(text))?;
        } else if let Some(switch) = self.switch.filter(|_| is_port(text)) {
            self.read_port(switch, line, text)?;
        }
        Ok(())
    }

    fn read_heading(&mut self, cells: &[&[u8]]) -> Result<(), String> {
        let place =
            |name: &str| (cells.iter()).position(|it| it.eq_ignore_ascii_case(name.as_bytes()));
        if place("PhysSta").is_some() {
            let places = self.places.insert([0; 7]);
            for ((name, _), slot) in COLUMNS.into_iter().zip(places) {
                *slot = place(name).ok_or_else(|| format!("the table has no column `{name}`"))?;
            }
        }
        Ok(())
    }

    fn read_port(&mut self, switch: usize, line: u32, text: &[u8]) -> Result<(), String> {
        let quoted = split_quoted(text);
        let cells = cells(quoted.map_or(text, |[before, ..]| before));
        let places = self.places.unwrap_or(COLUMNS.map(|(_, place)| place));
        let [number, state, lanes, speed, peer, label, peer_lid] =
            places.map(|place| cells.get(place).copied().unwrap_or_default());
        let near = (switch, port_number(number)?);
        self.listing.port(near)?;
        let labels = self.labels.entry(switch).or_default();
        labels.insert(cells[0].into(), near.1);
        if labels.len() > usize::from(u8::MAX) + 1 {
            return Err("the switch has more than 255 ports".into());
        } else if state.eq_ignore_ascii_case(b"DOWN") {
            return Ok(());
        } else if !state.eq_ignore_ascii_case(b"ACT") {
            self.listing.note_inactive(line);
        }
        if peer.is_empty() && cells.len() > places[4] + 1 {
            return Ok(());
        }
        let [_, description, _] = quoted.ok_or_else(|| expected("the peer in quotes", b""))?;
        self.cables.push(Cable {
            line,
            near,
            rate: (width(lanes), lane_speed(speed)),
            guid: guid(peer)?,
            label: label.into(),
            lid: lid(peer_lid).unwrap_or_default(),
            description: description.into(),
        });
        Ok(())
    }

    pub fn finish(mut self) -> Result<Listing, Failure> {
        for cable in std::mem::take(&mut self.cables) {
            self.join(&cable).map_err(|cause| (cable.line, cause))?;
        }
        Ok(self.listing)
    }

    fn join(&mut self, cable: &Cable) -> Result<(), String> {
        let (guid, label) = (cable.guid, &*cable.label);
        let switch = self.listing.index_of(guid);
        let far = match switch.and_then(|it| Some((it, self.labels.get(&it)?))) {
            Some((switch, labels)) => {
                let lacking = || format!("the table of {guid} has no port {}", excerpt(label));
                (switch, *labels.get(label).ok_or_else(lacking)?)
            }
            None if cable.description.starts_with(b"MF0;") => {
                return Err(format!(
                    "the switch {guid} has no table; is the file cut short?"
                ));
            }
            None => {
                let digits = label.rsplit(|byte| !byte.is_ascii_digit()).next();
                let number = port_number(digits.unwrap_or(label))?;
                let adapter = self
                    .listing
                    .adapter(guid, number, &cable.description, cable.line);
                let port = self.listing.port((adapter, number))?;
                (port.guid, port.lid) = (guid, cable.lid);
                (adapter, number)
            }
        };
        self.listing
            .cable([cable.near, far], Some(cable.rate), cable.line)
    }
}

/// A label and then a number, as no prompt or message has.
fn is_port(text: &[u8]) -> bool {
    let mut cells = text.split(|&byte| byte == b':');
    cells.nth(1).is_some_and(|cell| port_number(cell).is_ok())
}
