//! What `iblinkinfo` prints, plain and with `-l`.
//!
//! ```text
//! Switch: 0x00aa000000000100 leaf:
//!            1    1[  ] ==( 4X      25.78125 Gbps Active/  LinkUp)==>       3    1[  ] "oak HCA-1" ( )
//! 0x00aa000000000100 "  leaf"  1  1[  ] ==( 4X 25.78125 Gbps Active/  LinkUp)==>  0x00aa000000000011  3  1[  ] "oak HCA-1" ( )
//! ```

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use madrigal_wire::{Guid, Lid, LinkSpeed, LinkWidth, NodeType};

use super::listing::{End, Listing};
use super::{expected, guid, lane_speed, lid, port_number, split_once, split_quoted, width};
use crate::limits::MAX_PORTS;
use crate::read::rate::Rate;
use crate::read::rows::Failure;
use crate::read::scan::Scanner;
use crate::{BuildError, NodeSpec};

/// A port's LID and number, and its node's description by its place among all.
type Address = (Lid, u8, usize);

struct Row {
    line: u32,
    guid: Guid,
    own: Address,
    /// Only the plain form says so.
    node_type: Option<NodeType>,
    rate: Rate,
    /// Only the form of `-l` has the peer's GUID.
    peer: Option<(Option<Guid>, Address)>,
}

#[derive(Default)]
pub(in crate::read) struct LinkInfo {
    listing: Listing,
    descriptions: IndexSet<Box<[u8]>, RandomState>,
    /// The type, a switch's GUID, and the description.
    heading: Option<(NodeType, Option<Guid>, usize)>,
    rows: Vec<Row>,
}

pub(in crate::read) fn is_row(text: &[u8]) -> bool {
    split_row(text).is_some()
}

/// What stands before, in and after `==( )==>`.
fn split_row(text: &[u8]) -> Option<[&[u8]; 3]> {
    let (near, rest) = split_once(text, "==(")?;
    let (link, far) = split_once(rest, ")==>")?;
    Some([near, link, far])
}

impl LinkInfo {
    pub fn read_line(&mut self, line: u32, text: &[u8]) -> Result<(), String> {
        let Some([near, link, far]) = split_row(text) else {
            if split_once(text, "==(").is_some() {
                return Err(expected("`)==>`", b""));
            }
            self.read_heading(text);
            return Ok(());
        };
        let (node_type, guid, own) = self.near_end(near)?;
        let mut words = Scanner(link);
        let (lanes, speed) = (width(words.word()), lane_speed(words.word()));
        let has = |word| split_once(link, word).is_some();
        let speed = if has("(FDR10)") {
            LinkSpeed::Fdr10
        } else {
            speed
        };
        let peer = self.far_end(far)?;
        if peer.is_some() && (has("Init") || has("Armed")) {
            self.listing.note_inactive(line);
        }
        self.rows.push(Row {
            line,
            guid,
            own,
            node_type,
            rate: (lanes, speed),
            peer,
        });
        if self.rows.len() > MAX_PORTS {
            return Err(BuildError::TooManyPorts.to_string());
        }
        Ok(())
    }

    fn description(&mut self, text: &[u8]) -> usize {
        let text = text.trim_ascii();
        let known = self.descriptions.get_index_of(text);
        known.unwrap_or_else(|| self.descriptions.insert_full(text.into()).0)
    }

    fn read_heading(&mut self, text: &[u8]) {
        let mut line = Scanner(text.strip_suffix(b":").unwrap_or(text));
        let (node_type, switch) = if line.eat_word("Switch") {
            line.eat(b':');
            let Ok(switch) = guid(line.word()) else {
                return;
            };
            (NodeType::Switch, Some(switch))
        } else if line.eat_word("CA:") {
            (NodeType::Ca, None)
        } else if line.eat_word("Router:") {
            (NodeType::Router, None)
        } else {
            return;
        };
        self.heading = Some((node_type, switch, self.description(line.0)));
    }

    fn near_end(&mut self, text: &[u8]) -> Result<(Option<NodeType>, Guid, Address), String> {
        if let Some([own, description, rest]) = split_quoted(text) {
            let address = address(Scanner(rest), self.description(description))?;
            return Ok((None, guid(own)?, address));
        }
        let headless = "this port has no `Switch:` or `CA:` line before it";
        let (node_type, switch, description) = self.heading.ok_or(headless)?;
        let mut rest = Scanner(text);
        let own = switch.map_or_else(|| guid(rest.word()), Ok)?;
        Ok((Some(node_type), own, address(rest, description)?))
    }

    fn far_end(&mut self, text: &[u8]) -> Result<Option<(Option<Guid>, Address)>, String> {
        let quoted = split_quoted(text).ok_or_else(|| expected("the peer in quotes", b""))?;
        let mut rest = Scanner(quoted[0]);
        if rest.peek() == Some(b'[') {
            return Ok(None);
        }
        let peer = rest.eat_word("0x").then(|| guid(rest.word())).transpose()?;
        Ok(Some((peer, address(rest, self.description(quoted[1]))?)))
    }

    pub fn finish(mut self) -> Result<Listing, Failure> {
        let rows = std::mem::take(&mut self.rows);
        let switches = switches(&rows);
        let mut ends = Vec::with_capacity(rows.len());
        // The plain form leads from a row to the one that names the same two ports in turn.
        let mut by_cable = HashMap::default();
        for row in &rows {
            let end = self.add(row.guid, row.own, switches[&row.guid], row.line)?;
            if let Some((None, far)) = row.peer {
                let known = by_cable.entry((row.own, far)).or_insert(Some(end));
                *known = known.filter(|&known| known == end);
            }
            ends.push(end);
        }
        for (row, near) in rows.iter().zip(ends) {
            let far = match row.peer {
                None => continue,
                Some((Some(guid), far)) => {
                    self.add(guid, far, switches.get(&guid) == Some(&true), row.line)?
                }
                Some((None, far)) => match by_cable.get(&(far, row.own)) {
                    Some(&Some(end)) => end,
                    Some(None) => Err((row.line, SEVERAL_PEERS.into()))?,
                    None => Err((row.line, NO_PEER.into()))?,
                },
            };
            let noted = self.listing.cable([near, far], Some(row.rate), row.line);
            noted.map_err(|cause| (row.line, cause))?;
        }
        Ok(self.listing)
    }

    fn add(&mut self, guid: Guid, at: Address, is_switch: bool, line: u32) -> Result<End, Failure> {
        let (lid, number, description) = at;
        let description = &self.descriptions[description];
        let node = if is_switch {
            (self.listing).node(NodeSpec::new(NodeType::Switch, guid, 1), description, line)
        } else {
            self.listing.adapter(guid, number, description, line)
        };
        let port = self.listing.port((node, number)).map_err(|it| (line, it))?;
        (port.guid, port.lid) = (guid, lid);
        Ok((node, number))
    }
}

const SEVERAL_PEERS: &str = "several ports have this peer's LID and description, as before a subnet \
    manager has run; `iblinkinfo -l` tells them apart";
const NO_PEER: &str = "the peer has no line that leads back here, so its GUID is not known; is the \
    list cut short or filtered? `iblinkinfo -l` has both GUIDs on each line";

/// Reads `LID PORT[`.
fn address(mut text: Scanner, description: usize) -> Result<Address, String> {
    let lid = lid(text.word())?;
    let number = port_number(text.take_while(|byte| byte.is_ascii_digit()))?;
    Ok((lid, number, description))
}

/// Whether each GUID is a switch's. Where no heading tells, a switch is what has several rows,
/// unless they are the four or fewer single lanes of an adapter's planes.
fn switches(rows: &[Row]) -> HashMap<Guid, bool> {
    let (mut counts, mut switches) = (HashMap::default(), HashMap::default());
    for row in rows {
        let count = counts.entry(row.guid).or_insert(0);
        *count += 1;
        let is_plane = *count <= 4 && row.rate.0 == LinkWidth::X1;
        let is_switch = match row.node_type {
            Some(node_type) => node_type == NodeType::Switch,
            None => *count > 1 && !is_plane,
        };
        *switches.entry(row.guid).or_default() |= is_switch;
    }
    switches
}
