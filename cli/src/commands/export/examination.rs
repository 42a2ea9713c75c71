//! The metrics of the slow facts, and of what is found in them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use madrigal::monitor::{Examination, WatchedPort, WatchedPorts};
use madrigal::snapshot::{Fact, Period, Place, Scope, Snapshot, Type, Value};

use super::labels::{escaped, text_labels};
use super::metrics::family;
use crate::commands::management::{managers_of, membership};
use crate::output::type_name;

const NODE_INFO: &str = "madrigal_node_info";
const MANAGER: &str = "madrigal_manager_info";
const MEMBERS: &str = "madrigal_partition_members";
const FINDING: &str = "madrigal_finding";
const WEAKEST: &str = "madrigal_port_rx_power_min_dbm";

/// Only a port with a finding has a series for each lane, unless `has_all_lanes`.
pub fn write(
    examined: &Examination,
    ports: &WatchedPorts,
    has_all_lanes: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let snapshot = &examined.snapshot;
    // Every scrape has its own lists, so they hold ids, which are far smaller than places.
    let id = |port: &WatchedPort| Some(examined.place(port.end.key())?.port()?.id());
    let port_ids = Vec::from_iter(ports.iter().filter_map(id));
    let ports = || port_ids.iter().map(|&id| snapshot.topology().port(id));
    let mut node_ids = Vec::from_iter(ports().map(|it| it.node().id()));
    node_ids.dedup();
    let nodes = || node_ids.iter().map(|&id| snapshot.topology().node(id));

    family(out, NODE_INFO, "What a node says of itself.")?;
    for node in nodes() {
        let (name, kind) = (escaped(&node.description()), type_name(node.node_type()));
        let (guid, more) = (node.guid(), text_labels(snapshot.facts(node)));
        writeln!(
            out,
            "{NODE_INFO}{{guid=\"{guid}\",node=\"{name}\",type=\"{kind}\"{more}}} 1"
        )?;
    }
    for fact in Fact::all().filter(|fact| fact.period() != Period::Always) {
        let Some(metric) = fact.metric else { continue };
        family(out, metric.name, metric.help)?;
        let places: &mut dyn Iterator<Item = Place> = match fact.scope() {
            Scope::Node => &mut nodes().map(Place::Node),
            _ => &mut ports().map(Place::Port),
        };
        for place in places {
            let Some(value) = snapshot.facts(place).get(fact) else {
                continue;
            };
            let is_troubled = |port: u8| {
                examined
                    .findings_at((place.node().guid(), port))
                    .next()
                    .is_some()
            };
            match fact.value_type {
                Type::List(_, member, _)
                    if has_all_lanes || place.port().is_none_or(|it| is_troubled(it.number())) =>
                {
                    for (item, number) in value.items().iter().zip(1..) {
                        series(
                            out,
                            metric.name,
                            place,
                            format_args!(",{member}=\"{number}\""),
                            item,
                        )?;
                    }
                }
                Type::List(..) => {}
                _ => series(out, metric.name, place, format_args!(""), &value)?,
            }
        }
    }
    family(out, WEAKEST, "The light that arrives on the weakest lane.")?;
    for (place, fact) in ports()
        .map(Place::Port)
        .zip(Fact::named("rx_power_dbm").into_iter().cycle())
    {
        if let Some(least) = snapshot
            .facts(place)
            .numbers(fact)
            .into_iter()
            .reduce(f64::min)
        {
            series(out, WEAKEST, place, format_args!(""), &Value::Number(least))?;
        }
    }
    management(snapshot, out)?;
    findings(examined, out)
}

fn management(snapshot: &Snapshot, out: &mut dyn Write) -> io::Result<()> {
    family(out, MANAGER, "1 for each subnet manager.")?;
    for (port, state, priority) in managers_of(snapshot) {
        let more = format_args!(
            ",node=\"{}\",state=\"{state}\",priority=\"{priority}\"",
            escaped(&port.node().description())
        );
        series(out, MANAGER, port.into(), more, &Value::Count(1))?;
    }
    let mut members = BTreeMap::new();
    for key in snapshot
        .places()
        .flat_map(|place| snapshot.facts(place).partitions())
    {
        *members.entry(membership(key)).or_insert(0) += 1;
    }
    family(
        out,
        MEMBERS,
        "The watched end ports that belong to a partition.",
    )?;
    members.iter().try_for_each(|((key, kind), count)| {
        writeln!(
            out,
            "{MEMBERS}{{pkey=\"{key:#06x}\",membership=\"{kind}\"}} {count}"
        )
    })
}

fn series(
    out: &mut dyn Write,
    name: &str,
    place: Place,
    more: std::fmt::Arguments,
    value: &Value,
) -> io::Result<()> {
    write!(out, "{name}{{guid=\"{}\"", place.node().guid())?;
    if let Some(port) = place.port() {
        write!(out, ",port=\"{}\"", port.number())?;
    }
    match value {
        Value::Code(..) => writeln!(out, "{more},state=\"{value}\"}} 1"),
        _ => writeln!(out, "{more}}} {value}"),
    }
}

fn findings(examined: &Examination, out: &mut dyn Write) -> io::Result<()> {
    family(
        out,
        FINDING,
        "1 for each thing that `madrigal check` finds.",
    )?;
    let labels = examined.findings.iter().map(|finding| {
        let at = &finding.location;
        let labels = [
            ("kind", Some(finding.kind.to_string())),
            ("severity", Some(finding.detail.severity.name().into())),
            ("guid", Some(at.guid.to_string())),
            ("port", at.port.map(|it| it.to_string())),
            ("node", Some(at.description.clone())),
            ("label", at.label.clone()),
            ("peer_node", at.peer_description.clone()),
            ("peer_port", at.peer_port.map(|it| it.to_string())),
            ("cable_serial", at.cable_serial.clone()),
            ("fact", finding.fact.clone()),
        ];
        let labels = labels
            .into_iter()
            .filter_map(|(name, text)| Some(format!("{name}=\"{}\"", escaped(&text?))));
        Vec::from_iter(labels).join(",")
    });
    // Prometheus refuses a series that stands twice.
    BTreeSet::from_iter(labels)
        .iter()
        .try_for_each(|labels| writeln!(out, "{FINDING}{{{labels}}} 1"))
}
