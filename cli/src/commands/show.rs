//! `madrigal show`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;
use madrigal::snapshot::{Cause, Fact, FactState, Facts, Filter, Place, Rate};
use madrigal::topology::{Node, Port};
use serde::Serialize;

use super::links::{self, Row};
use crate::color::Palette;
use crate::context::Context;
use crate::outcome::Outcome;
use crate::output::{Output, note, type_name};
use crate::table::Table;
use crate::watch::Limits;

/// Print all that is known of a node, or of one of its ports
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  madrigal show leaf007                           Its identity, sensors and ports
  madrigal show leaf007 12                        One port, with its cable and bit error rates
  madrigal show leaf007 6/2 --json | jq .facts.rx_power_dbm")]
pub struct Args {
    /// A LID, a GUID or a name
    node: String,
    /// A port's number, or a front-panel label such as 6/2
    #[arg(id = "shown_port", value_name = "PORT")]
    port: Option<String>,
    #[command(flatten)]
    limits: Limits,
}

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    port: Option<links::Ends<'a>>,
    #[serde(flatten)]
    node: Option<NodeHead<'a>>,
    r#type: &'static str,
    device_id: u16,
    facts: Facts,
    unknown: BTreeMap<&'static str, String>,
}

#[derive(Serialize)]
struct NodeHead<'a> {
    guid: madrigal::Guid,
    lid: u16,
    description: std::borrow::Cow<'a, str>,
    ports: Vec<Row<'a>>,
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    context.watch(&args.limits)?;
    let found = context.discover()?;
    let id = found.topology.find(&args.node)?.id();
    let filter = Filter::default().passing(move |node| node.id() == id);
    let snapshot = context.survey(found, |it| it.filter(filter).alone())?;
    let node = snapshot.topology().node(id);
    let port = args
        .port
        .map(|it| crate::resolve::port_on(&snapshot, node, &it))
        .transpose()?;
    let places = [Some(Place::Node(node)), port.map(Place::Port)];
    let (mut facts, mut unknown) = (Facts::default(), BTreeMap::new());
    for place in places.into_iter().flatten() {
        facts.merge(snapshot.facts(place));
        let own = Fact::all().filter(|fact| fact.scope() == place.subject().scope);
        unknown.extend(
            own.filter_map(|fact| match snapshot.fact(place, fact.name) {
                FactState::Unknown(cause) if cause != Cause::NotAsked => {
                    Some((fact.name, cause.to_string()))
                }
                _ => None,
            }),
        );
    }
    let ports = node.ports().filter(|&it| links::is_listed(&snapshot, it));
    let shown = Shown {
        port: port.map(links::Ends::of),
        node: port.is_none().then(|| NodeHead {
            guid: node.guid(),
            lid: node.lid().0,
            description: node.description(),
            ports: ports.map(|it| Row::of(&snapshot, it)).collect(),
        }),
        r#type: type_name(node.node_type()),
        device_id: node.device_id(),
        facts,
        unknown,
    };
    if context.json() {
        out.json_line(&shown)?;
    } else {
        print(&shown, node, port, out)?;
    }
    out.flush()?;
    let is_here = |at: Option<u8>| port.zip(at).is_none_or(|(port, at)| port.number() == at);
    let Some(gap) = snapshot.gaps_of(node).iter().find(|gap| is_here(gap.port)) else {
        return Ok(Outcome::Done);
    };
    note(format_args!(
        "a part is unknown, such as {}",
        snapshot.describe(gap)
    ));
    Ok(Outcome::Partial)
}

fn print(shown: &Shown, node: Node, port: Option<Port>, out: &mut Output) -> io::Result<()> {
    let palette = Palette::of(out);
    let title = port.map_or(Place::Node(node), Place::Port);
    writeln!(out, "{}", palette.strong(title))?;
    let mut table = Table::without_headings(2);
    table.row(&[
        &"type",
        &format_args!("{}, device {:#06x}", shown.r#type, shown.device_id),
    ]);
    table.row(&[&"lid", &port.map_or(node.lid(), Port::lid)]);
    if let Some(port) = port.filter(|it| it.has_link()) {
        table.row(&[&"rate", &Rate::of(port)]);
    }
    for fact in Fact::all().filter(|it| it.scope() == title.subject().scope) {
        match (shown.facts.get(fact), shown.unknown.get(fact.name)) {
            (Some(value), _) if fact.counter.is_some() && value.as_count() == Some(0) => {}
            (Some(value), _) => table.row(&[&fact.name, &value]),
            // One line stands for all the counters.
            (None, Some(cause)) if fact.counter.is_none_or(|it| it.index() == 0) => {
                let name = fact.counter.map_or(fact.name, |_| "counters");
                table.row(&[&name, &format_args!("{} {cause}", palette.bad("unknown:"))]);
            }
            (None, _) => {}
        }
    }
    table.print(out)?;
    match &shown.node {
        Some(NodeHead { ports, .. }) if !ports.is_empty() => {
            out.end_line()?;
            let mut table = Table::new(&links::HEADINGS[1..]);
            ports
                .iter()
                .for_each(|row| row.add_to(&mut table, 1, palette));
            table.print(out)
        }
        _ => Ok(()),
    }
}
