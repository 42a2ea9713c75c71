//! The fabric as lists of nodes and cables, in JSON and CSV.

use std::borrow::Cow;
use std::io::{self, Write};

use madrigal::Guid;
use madrigal::snapshot::{Conditions, Selection};
use madrigal::sweep::{Discovery, ProblemKind};
use madrigal::topology::{Node, Port, Topology};
use serde::Serialize;

use crate::csv;
use crate::output::{Output, Text, type_name};
use crate::report::columns;

#[derive(Serialize)]
struct NodeJson<'a> {
    guid: Guid,
    r#type: &'static str,
    description: Cow<'a, str>,
    lid: u16,
    port_count: u8,
    system_guid: Guid,
    vendor_id: u32,
    device_id: u16,
}

#[derive(Serialize)]
struct EndJson {
    guid: Guid,
    port: u8,
    port_guid: Guid,
    lid: u16,
    lmc: u8,
    width: &'static str,
    speed: &'static str,
}

#[derive(Serialize)]
struct LinkJson {
    from: EndJson,
    to: EndJson,
    width: &'static str,
    speed: &'static str,
}

#[derive(Serialize)]
struct ProblemJson<'a> {
    guid: Guid,
    port: Option<u8>,
    error: Text<&'a ProblemKind>,
}

/// Prints the `chosen` nodes, and every cable that one of them has.
pub fn print_json(found: &Discovery, chosen: &Selection, out: &mut Output) -> io::Result<()> {
    let problems = found.problems.iter().map(|problem| ProblemJson {
        guid: problem.node,
        port: problem.port,
        error: Text(&problem.kind),
    });
    let nodes = found.topology.nodes().filter(|&node| chosen.has(node));
    print_list(out.put("{\"nodes\":"), nodes.map(node_json))?;
    let links = links(&found.topology, chosen).map(link_json);
    print_list(out.put(",\"links\":"), links)?;
    print_list(out.put(",\"errors\":"), problems)?;
    if found.conditions != Conditions::default() {
        out.put(",\"conditions\":").json(&found.conditions)?;
    }
    out.put("}").end_line()
}

/// Prints a row for each cable that a `chosen` node has.
pub fn print_csv(topology: &Topology, chosen: &Selection, out: &mut Output) -> io::Result<()> {
    let names = columns(&[], &["lid", "peer_lid", "width", "speed"]);
    csv::headings(out, &names)?;
    for (near, far) in links(topology, chosen) {
        let (link, a, b) = (link_json((near, far)), near.node(), far.node());
        write!(out, "{},", a.guid())?;
        csv::text(out, &a.description());
        write!(out, ",{},{},", near.number(), b.guid())?;
        csv::text(out, &b.description());
        write!(out, ",{},{},{}", far.number(), near.lid(), far.lid())?;
        writeln!(out, ",{},{}", link.width, link.speed)?;
    }
    Ok(())
}

fn links<'a>(
    topology: &'a Topology,
    chosen: &Selection,
) -> impl Iterator<Item = (Port<'a>, Port<'a>)> {
    topology
        .links()
        .filter(|(a, b)| chosen.has_port(*a) || chosen.has_port(*b))
}

fn print_list(out: &mut Output, items: impl Iterator<Item: Serialize>) -> io::Result<()> {
    out.put("[");
    for (index, item) in items.enumerate() {
        let comma = if index == 0 { "" } else { "," };
        out.put(comma).json(&item)?.flush_if_full()?;
    }
    out.put("]");
    Ok(())
}

fn node_json(node: Node<'_>) -> NodeJson<'_> {
    NodeJson {
        guid: node.guid(),
        r#type: type_name(node.node_type()),
        description: node.description(),
        lid: node.lid().0,
        port_count: node.port_count(),
        system_guid: node.system_guid(),
        vendor_id: node.vendor_id(),
        device_id: node.device_id(),
    }
}

fn link_json((from, to): (Port, Port)) -> LinkJson {
    let end = |port: Port| EndJson {
        guid: port.node().guid(),
        port: port.number(),
        port_guid: port.guid(),
        lid: port.lid().0,
        lmc: port.lmc(),
        width: port.width().as_str(),
        speed: port.speed().as_str(),
    };
    let narrower = std::cmp::min_by_key(from.width(), to.width(), |width| width.lanes());
    LinkJson {
        from: end(from),
        to: end(to),
        width: narrower.as_str(),
        speed: from.speed().min(to.speed()).as_str(),
    }
}
