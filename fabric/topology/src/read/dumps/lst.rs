//! The `.lst` of OpenSM and ibdiagnet: a line for each cable, whose numbers are all hex.
//!
//! ```text
//! { SW Ports:24 SystemGUID:G NodeGUID:G PortGUID:G VenID:0002C9 DevID:BD36 Rev:000000A0 {leaf} LID:0025 PN:10 } { CA ... } PHY=4x LOG=ACT SPD=10
//! ```

use madrigal_wire::{Guid, Lid, NodeType};

use super::listing::{End, Listing};
use super::{expected, lane_speed, split_once, width};
use crate::NodeSpec;
use crate::read::scan::{Scanner, hex};

const MOST_ADAPTER_PORTS: u8 = 16;

pub(in crate::read) fn is_row(text: &[u8]) -> bool {
    let mut line = Scanner(text);
    line.eat(b'{') && !line.word().is_empty() && line.eat_word("Ports:")
}

pub(in crate::read) fn read_line(
    listing: &mut Listing,
    line: u32,
    text: &[u8],
) -> Result<(), String> {
    if !is_row(text) {
        return Ok(());
    }
    let mut rest = Scanner(text);
    let near = read_end(listing, &mut rest, line)?;
    let far = read_end(listing, &mut rest, line)?;
    let mut setting = |key| rest.eat_word(key).then(|| rest.word());
    let lanes = setting("PHY=").ok_or("expected `PHY=`; is the line cut short?")?;
    if setting("LOG=").is_some_and(|state| !state.eq_ignore_ascii_case(b"ACT")) {
        listing.note_inactive(line);
    }
    let speed = lane_speed(setting("SPD=").unwrap_or_default());
    listing.cable([near, far], Some((width(lanes), speed)), line)
}

fn read_end(listing: &mut Listing, rest: &mut Scanner, line: u32) -> Result<End, String> {
    let whole = rest.rest();
    let kind = if rest.eat(b'{') { rest.word() } else { b"" };
    let kind = kind.to_ascii_uppercase();
    let node_type = match kind.strip_suffix(b"-SM").unwrap_or(&kind) {
        b"SW" => NodeType::Switch,
        b"CA" => NodeType::Ca,
        b"RT" => NodeType::Router,
        _ => return Err(expected("`{` and SW, CA or Rt", whole)),
    };
    let port_count = field(rest, "Ports:")?;
    // Some old files call every node an adapter.
    let is_mislabelled = node_type == NodeType::Ca && port_count > MOST_ADAPTER_PORTS;
    let node_type = if is_mislabelled {
        NodeType::Switch
    } else {
        node_type
    };
    let system_guid = Guid(field(rest, "SystemGUID:")?);
    let mut spec = NodeSpec::new(node_type, Guid(field(rest, "NodeGUID:")?), port_count);
    let port_guid = Guid(field(rest, "PortGUID:")?);
    (spec.system_guid, spec.vendor_id) = (system_guid, field(rest, "VenID:")?);
    spec.vendor_id &= 0xff_ffff;
    // OpenSM writes one end's device id 16 bits up.
    let device_id: u32 = field(rest, "DevID:")?;
    spec.device_id = u16::try_from(device_id).unwrap_or((device_id >> 16) as u16);
    field::<u32>(rest, "Rev:")?;
    let described = rest
        .eat(b'{')
        .then(|| split_once(rest.0, "} LID:"))
        .flatten();
    let description;
    (description, rest.0) = described.ok_or_else(|| expected("`{DESCRIPTION} LID:`", rest.0))?;
    let lid = Lid(field(rest, "")?);
    let end = (listing.node(spec, description, line), field(rest, "PN:")?);
    if !rest.eat(b'}') {
        return Err(expected("`}`", rest.0));
    } else if kind.ends_with(b"-SM") {
        listing.set_origin(end);
    }
    let port = listing.port(end)?;
    (port.guid, port.lid) = (port_guid, lid);
    Ok(end)
}

fn field<T: TryFrom<u64>>(rest: &mut Scanner, key: &str) -> Result<T, String> {
    let whole = rest.rest();
    let value = rest.eat_word(key).then(|| hex(rest.word())).flatten();
    let value = value.and_then(|value| value.try_into().ok());
    value.ok_or_else(|| expected(&format!("`{key}` and a hex number that fits"), whole))
}
