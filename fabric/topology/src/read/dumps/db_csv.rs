//! `ibdiagnet2.db_csv`: tables between `START_NAME` and `END_NAME`, each with a row of headings.

use madrigal_wire::{Guid, Lid, LinkSpeed, LinkWidth, NodeType, PortState};

use super::listing::{End, Listing};
use super::{expected, guid, port_number};
use crate::NodeSpec;
use crate::read::rows::{Failure, Rows};
use crate::read::scan::Scanner;

pub(in crate::read) fn is_start(text: &[u8]) -> bool {
    let name = text.strip_prefix(b"START_").unwrap_or_default();
    let is_letter = |byte: &u8| byte.is_ascii_uppercase() || *byte == b'_';
    !name.is_empty() && name.iter().all(is_letter)
}

pub(in crate::read) fn read(text: &[u8]) -> Result<Listing, Failure> {
    let mut listing = Listing::default();
    let needed = ["NodeGUID", "NodeType", "NumPorts", "NodeDesc"];
    let optional = ["SystemImageGUID", "VendorID", "DeviceID"];
    each_row(text, "NODES", needed, optional, |line, needed, optional| {
        let ([own, node_type, ports, description], [system, vendor, device]) = (needed, optional);
        let node_type =
            number::<u8>(node_type).ok_or_else(|| expected("a node's type", node_type))?;
        let mut spec = NodeSpec::new(NodeType::from(node_type), guid(own)?, port_number(ports)?);
        spec.system_guid = guid(system).unwrap_or(spec.guid);
        spec.vendor_id = number::<u32>(vendor).unwrap_or(0) & 0xff_ffff;
        spec.device_id = number(device).unwrap_or(0);
        let node = listing.node(spec, description, line);
        listing.port((node, 0)).map(drop)
    })?;
    let needed = ["NodeGUID", "PortNum", "PortGUID"];
    let optional = ["LID", "LMC", "PortState", "LinkWidthActv", "LinkSpeedActv"];
    each_row(text, "PORTS", needed, optional, |line, needed, optional| {
        let ([node, port, own], [lid, lmc, state, width, speed]) = (needed, optional);
        let state = number::<u8>(state).map(PortState::from);
        if state.is_some_and(|it| it != PortState::Active && it != PortState::Down) {
            listing.note_inactive(line);
        }
        let end = end(&listing, node, port)?;
        let port = listing.port(end)?;
        port.guid = guid(own).unwrap_or(Guid(0));
        (port.lid, port.lmc) = (Lid(number(lid).unwrap_or(0)), number(lmc).unwrap_or(0));
        let width = LinkWidth::from(number::<u8>(width).unwrap_or(0));
        port.rate = Some((width, speed_of(number(speed).unwrap_or(0))));
        Ok(())
    })?;
    let needed = ["NodeGUID1", "PortNum1", "NodeGUID2", "PortNum2"];
    each_row(
        text,
        "LINKS",
        needed,
        [],
        |line, [a, port_a, b, port_b], []| {
            let ends = [end(&listing, a, port_a)?, end(&listing, b, port_b)?];
            listing.cable(ends, None, line)
        },
    )?;
    Ok(listing)
}

fn end(listing: &Listing, node: &[u8], port: &[u8]) -> Result<End, String> {
    let guid = guid(node)?;
    let unknown = || format!("the node {guid} is not in the table NODES");
    Ok((
        listing.index_of(guid).ok_or_else(unknown)?,
        port_number(port)?,
    ))
}

/// A missing value is `N/A`.
fn number<T: TryFrom<u64>>(text: &[u8]) -> Option<T> {
    Scanner(text).number()?.try_into().ok()
}

/// PortInfo's speed is in the low byte, and the extended one, which wins, in the next.
fn speed_of(code: u32) -> LinkSpeed {
    match (code >> 8, code & 0xff) {
        (8, _) => LinkSpeed::Ndr,
        (4, _) => LinkSpeed::Hdr,
        (2, _) => LinkSpeed::Edr,
        (1, _) => LinkSpeed::Fdr,
        (0, 4) => LinkSpeed::Qdr,
        (0, 2) => LinkSpeed::Ddr,
        (0, 1) => LinkSpeed::Sdr,
        _ => LinkSpeed::Unknown,
    }
}

/// Where the line starts that is `text` alone.
fn find_line(within: &[u8], text: &str) -> Option<usize> {
    let is_edge = |byte: Option<&u8>| byte.is_none_or(u8::is_ascii_whitespace);
    memchr::memmem::find_iter(within, text)
        .find(|&at| is_edge(within[..at].last()) && is_edge(within.get(at + text.len())))
}

/// Gives `each` the cells of these columns, for every row of a table. Tables are cut out before
/// they are parsed, since the others may hold any bytes that a cable's memory does.
fn each_row<const N: usize, const M: usize>(
    text: &[u8],
    table: &str,
    needed: [&str; N],
    optional: [&str; M],
    mut each: impl FnMut(u32, [&[u8]; N], [&[u8]; M]) -> Result<(), String>,
) -> Result<(), Failure> {
    let lacking = |mark| {
        (
            0,
            format!("there is no line `{mark}_{table}`; is the file cut short?"),
        )
    };
    let start = find_line(text, &format!("START_{table}")).ok_or_else(|| lacking("START"))?;
    let length =
        find_line(&text[start..], &format!("END_{table}")).ok_or_else(|| lacking("END"))?;
    let before = memchr::memchr_iter(b'\n', &text[..start]).count() as u32;
    let mut rows = Rows::new(&text[start..][..length], b',');
    let mut places = None;
    while let Some((line, row)) = rows.next().map_err(|(line, why)| (before + line, why))? {
        let fail = |cause| (before + line, cause);
        if line == 1 || row.as_slice().trim_ascii().is_empty() || row[0].starts_with(b"#") {
            continue;
        }
        let Some((needed, optional, count)) = places else {
            let place = |name: &str| {
                (row.iter()).position(|it| it.trim_ascii().eq_ignore_ascii_case(name.as_bytes()))
            };
            if let Some(name) = needed.iter().find(|name| place(name).is_none()) {
                return Err(fail(format!("the table {table} has no column `{name}`")));
            }
            places = Some((needed.map(place), optional.map(place), row.len()));
            continue;
        };
        if row.len() < count {
            return Err(fail(format!(
                "the row has {} of its table's {count} cells",
                row.len()
            )));
        }
        let cell = |place: Option<usize>| place.map_or(&[][..], |place| &row[place]);
        each(before + line, needed.map(cell), optional.map(cell)).map_err(fail)?;
    }
    Ok(())
}
