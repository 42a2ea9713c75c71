//! `madrigal discover`.

use std::borrow::Cow;
use std::io;

use anyhow::Result;
use madrigal::Guid;
use madrigal::sweep::{Discovery, Problem, ProblemKind};
use madrigal::topology::{Node, Port};
use serde::Serialize;

use crate::context::Context;
use crate::outcome::Outcome;
use crate::output::{Output, Text, note, type_name};

/// The most problems that standard error is given.
const PROBLEMS_SHOWN: usize = 100;

/// Find every node and cable, and print them as ibnetdiscover does
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  madrigal discover > fabric.topo
  madrigal discover --json | jq '.links[] | select(.width != \"4x\")'")]
pub struct Args {}

pub fn run(_: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let found = context.discover()?;
    match context.json() {
        true => print_json(&found, out)?,
        false => found.topology.write_ibnetdiscover(&mut *out)?,
    }
    Ok(report_problems(&found.problems))
}

/// Tells the user what a discovery missed.
pub fn report_problems(problems: &[Problem]) -> Outcome {
    problems.iter().take(PROBLEMS_SHOWN).for_each(note);
    if let more @ 1.. = problems.len().saturating_sub(PROBLEMS_SHOWN) {
        note(format_args!(
            "and {more} more problems, which `discover --json` lists"
        ));
    }
    if problems.is_empty() {
        Outcome::Done
    } else {
        Outcome::Partial
    }
}

#[derive(Serialize)]
struct NodeJson<'a> {
    guid: Text<Guid>,
    r#type: &'static str,
    description: Cow<'a, str>,
    lid: u16,
    port_count: u8,
    system_guid: Text<Guid>,
    vendor_id: u32,
    device_id: u16,
}

#[derive(Serialize)]
struct EndJson {
    guid: Text<Guid>,
    port: u8,
    port_guid: Text<Guid>,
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
    guid: Text<Guid>,
    port: Option<u8>,
    error: Text<&'a ProblemKind>,
}

fn print_json(found: &Discovery, out: &mut Output) -> io::Result<()> {
    let problems = found.problems.iter().map(|problem| ProblemJson {
        guid: Text(problem.node),
        port: problem.port,
        error: Text(&problem.kind),
    });
    print_list(
        out.put("{\"nodes\":"),
        found.topology.nodes().map(node_json),
    )?;
    print_list(
        out.put(",\"links\":"),
        found.topology.links().map(link_json),
    )?;
    print_list(out.put(",\"errors\":"), problems)?;
    out.put("}").end_line()
}

fn print_list(out: &mut Output, items: impl Iterator<Item: Serialize>) -> io::Result<()> {
    out.put("[");
    for (index, item) in items.enumerate() {
        out.put(if index == 0 { "" } else { "," })
            .json(&item)?
            .flush_if_full()?;
    }
    out.put("]");
    Ok(())
}

fn node_json(node: Node<'_>) -> NodeJson<'_> {
    NodeJson {
        guid: Text(node.guid()),
        r#type: type_name(node.node_type()),
        description: node.description(),
        lid: node.lid().0,
        port_count: node.port_count(),
        system_guid: Text(node.system_guid()),
        vendor_id: node.vendor_id(),
        device_id: node.device_id(),
    }
}

fn link_json((from, to): (Port, Port)) -> LinkJson {
    let end = |port: Port| EndJson {
        guid: Text(port.node().guid()),
        port: port.number(),
        port_guid: Text(port.guid()),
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
