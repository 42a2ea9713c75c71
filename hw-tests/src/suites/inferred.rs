//! Facts that no source shows, and that madrigal has to infer. All requests are Gets.
//!
//! Each test prints what the fabric does, for a lab to send back. It fails only if that is something
//! which madrigal does not allow for.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use madrigal::snapshot::Survey;
use madrigal::sweep::{DirectedRoutes, discover};
use madrigal::topology::{Node, NodeSpec, Port, Topology, TopologyBuilder};
use madrigal::wire::{NodeInfo, NodeType, PortCounters, PortInfo, SerialNumber, is_modern_device};
use madrigal::{
    BaseboardClient, Client, Destination, Gsi, Guid, Keys, PerfClient, Request, RequestError,
    Response, Simulator, VendorClient, wire,
};

use crate::{Lab, Suite, skip, tests};

pub const SUITE: Suite = Suite {
    name: "inferred",
    tests: tests![
        whether_a_key_guards_the_counters: [InfiniBand],
        what_each_model_does_with_the_baseboard_class: [InfiniBand],
        whether_aggregation_nodes_give_counters: [InfiniBand],
        which_rates_the_ends_of_working_links_announce: [InfiniBand],
        what_each_model_has_at_the_address_of_its_hardware_id: [InfiniBand],
        whether_the_driver_and_port_info_give_one_rate: [InfiniBand],
        what_a_port_tells_of_its_adapters_other_ports: [InfiniBand],
        whether_directed_routes_cross_between_planes: [InfiniBand],
    ],
    roles: &[],
    rows: &[],
};

const AGGREGATION_NODE: u16 = 0xcf09;
const HARDWARE_ID_ADDRESS: u32 = 0xf0014;

/// A discovered fabric.
struct Seen {
    client: Client,
    topology: Topology,
    _simulator: Option<Simulator>,
}

/// The lab's own fabric. The suite's simulated one is too old, so there another stands in, with planes
/// and an aggregation node.
fn seen(lab: &Lab) -> Result<Seen> {
    let simulator = lab.is_simulated().then(|| {
        let mut builder = TopologyBuilder::resume(madrigal::topology::load("xdr:4")?.topology);
        let mut spec = NodeSpec::new(NodeType::Ca, Guid(0x77), 1);
        (spec.vendor_id, spec.device_id) = (wire::MELLANOX_OUI, AGGREGATION_NODE);
        let node = builder.add_node(spec)?;
        let leaf = builder.topology().find("leaf001/U1")?;
        let free = leaf.ports().find(|port| !port.is_cabled());
        let free = free.context("no free port")?;
        let ends = [free.id(), builder.topology().node(node).main_port().id()];
        builder.set_port_guid(ends[1], Guid(0x78));
        builder.connect(ends[0], ends[1])?;
        for end in ends {
            builder.set_rate(end, wire::LinkWidth::X1, wire::LinkSpeed::Xdr);
        }
        anyhow::Ok(Simulator::builder().start_topology(builder.finish())?)
    });
    let simulator = simulator.transpose()?;
    let port = simulator
        .as_ref()
        .map_or_else(|| lab.port(), |it| Ok(it.port()?))?;
    let client = Gsi::open_with(&[port], lab.options())?.client()?;
    let found = discover(&client)?;
    found
        .problems
        .iter()
        .for_each(|problem| println!("{problem}"));
    Ok(Seen {
        client,
        topology: found.topology,
        _simulator: simulator,
    })
}

fn model(node: Node) -> String {
    let (vendor, device) = (node.vendor_id(), node.device_id());
    format!("{} {vendor:#x}:{device:#06x}", node.node_type())
}

/// One node of each model that has a LID, so that few are asked what they may count as a violation.
fn one_of_each(topology: &Topology) -> BTreeMap<String, Node<'_>> {
    let nodes = topology.nodes().filter(|node| node.lid().is_unicast());
    nodes.map(|node| (model(node), node)).collect()
}

fn fate(answer: &Result<Response, RequestError>) -> String {
    answer
        .as_ref()
        .map_or_else(|error| error.kind().to_string(), |_| "answered".into())
}

fn counters_of(node: Node) -> Request {
    PerfClient::port_request::<PortCounters>(node.lid(), node.main_port().number().max(1))
}

fn whether_a_key_guards_the_counters(lab: &Lab) -> Result<()> {
    let Seen {
        client, topology, ..
    } = &seen(lab)?;
    let keyless = Gsi::open_with(client.gsi().ports(), lab.options().keys(Keys::default()))?;
    for (model, node) in one_of_each(topology) {
        let offer = PerfClient::new(client).capabilities(node.lid());
        let with_key = client.request(&counters_of(node).retries(0));
        let without = keyless.client()?.request(&counters_of(node).retries(0));
        println!(
            "{model}: {offer:x?}; with the lab's keys: {}; with none: {}",
            fate(&with_key),
            fate(&without)
        );
        ensure!(
            with_key.is_ok() || node.device_id() == AGGREGATION_NODE,
            "{model} gives no counters"
        );
    }
    Ok(())
}

fn what_each_model_does_with_the_baseboard_class(lab: &Lab) -> Result<()> {
    let Seen {
        client, topology, ..
    } = &seen(lab)?;
    for (model, node) in one_of_each(topology) {
        let request =
            BaseboardClient::record_request::<SerialNumber>(node.lid(), wire::Dialect::GetSet);
        println!(
            "{model}: a Get of its VPD: {}",
            fate(&client.request(&request.retries(0)))
        );
        if is_modern_device(node.vendor_id(), node.device_id())
            && node.device_id() != AGGREGATION_NODE
        {
            // The answer to this is what ends the wait for the VPD.
            let answer = client.request(&Request::get::<wire::GeneralInfo>(node.lid()));
            ensure!(
                !answer.is_err_and(|it| it.is_silence()),
                "{model} ignores GeneralInfo"
            );
        }
    }
    Ok(())
}

fn whether_aggregation_nodes_give_counters(lab: &Lab) -> Result<()> {
    let Seen {
        client, topology, ..
    } = &seen(lab)?;
    let nodes = Vec::from_iter(
        topology
            .nodes()
            .filter(|it| it.device_id() == AGGREGATION_NODE),
    );
    if nodes.is_empty() {
        return Err(skip("the fabric has no aggregation node"));
    }
    for node in nodes.into_iter().take(2) {
        let answer = client.request(&counters_of(node));
        println!(
            "on {:?}: {}",
            node.main_port()
                .peer()
                .map(|it| (model(it.node()), it.number())),
            fate(&answer)
        );
        ensure!(answer.is_ok(), "`madrigal check` would accuse it");
    }
    Ok(())
}

fn which_rates_the_ends_of_working_links_announce(lab: &Lab) -> Result<()> {
    let seen = seen(lab)?;
    let snapshot = Survey::new(&seen.client)
        .facts(|it| it.name == "state")
        .take()?;
    let end = |port: Port| {
        let link = snapshot.facts(port).link()?;
        Some(format!(
            "{} supports {} and enables {}",
            model(port.node()),
            link.supported,
            link.enabled
        ))
    };
    let mut kinds = BTreeMap::new();
    for (a, b) in snapshot.topology().links() {
        let mut ends = [end(a), end(b)].map(|it| it.unwrap_or_else(|| "unknown".into()));
        ends.sort();
        *kinds
            .entry((format!("{}{}", a.width().as_str(), a.speed()), ends))
            .or_insert(0) += 1;
        ensure!(
            a.speed() != wire::LinkSpeed::Unknown,
            "the speed of {a} is not understood"
        );
    }
    for ((rate, [a, b]), count) in kinds {
        println!("{count} links at {rate}: {a}; {b}");
    }
    Ok(())
}

/// A write above 0x7fffff cannot be tried, but a read shows that the addressing is mstflint's.
fn what_each_model_has_at_the_address_of_its_hardware_id(lab: &Lab) -> Result<()> {
    let Seen {
        client, topology, ..
    } = &seen(lab)?;
    let is_modern = |(_, node): &(String, Node)| {
        is_modern_device(node.vendor_id(), node.device_id()) && node.device_id() != AGGREGATION_NODE
    };
    for (model, node) in one_of_each(topology).into_iter().filter(is_modern) {
        let word = VendorClient::new(client).read(node.lid(), HARDWARE_ID_ADDRESS);
        println!("{model}: {:x?}", word.as_ref().map_err(ToString::to_string));
        ensure!(
            !word.is_ok_and(|it| it as u16 == node.device_id()),
            "{model} has its PCI id there"
        );
    }
    Ok(())
}

fn whether_the_driver_and_port_info_give_one_rate(lab: &Lab) -> Result<()> {
    let Seen {
        client, topology, ..
    } = &seen(lab)?;
    let local = &client.gsi().ports()[0];
    let (now, planes) = (local.query()?, local.planes()?);
    println!(
        "QP 0: {}; GRH demanded: {}; planes: {planes:?}",
        now.has_qp0, now.needs_grh
    );
    for port in topology
        .origin()
        .into_iter()
        .flat_map(Port::planes)
        .filter(|it| it.has_link())
    {
        println!(
            "port {}: {}{}; the driver says {:?} {:?}",
            port.number(),
            port.width().as_str(),
            port.speed(),
            now.width,
            now.speed
        );
        ensure!(Some(port.speed()) == now.speed, "the speeds differ");
    }
    Ok(())
}

/// Discovery learns of a plane with no link by asking another, and takes a port that another calls down
/// for a second adapter's.
fn what_a_port_tells_of_its_adapters_other_ports(lab: &Lab) -> Result<()> {
    let Seen {
        client, topology, ..
    } = &seen(lab)?;
    let routes = topology
        .origin()
        .map(|origin| DirectedRoutes::new(topology, origin.id()));
    let adapters = topology
        .nodes()
        .filter(|it| !it.is_switch() && it.cabled_ports().count() > 1);
    let adapters: BTreeMap<_, _> = adapters.map(|node| (model(node), node)).collect();
    if adapters.is_empty() {
        return Err(skip("no adapter has several cables"));
    }
    for (model, node) in adapters {
        let Some(route) = routes.as_ref().and_then(|it| it.to(node.main_port().id())) else {
            continue;
        };
        for port in node.cabled_ports() {
            let answer =
                client.request(&Request::get::<PortInfo>(route).modifier(port.number().into()));
            let told = answer.as_ref().ok().map(|it| *it.attribute::<PortInfo>());
            let (number, planes) = (port.number(), port.planes().count());
            println!(
                "{model} port {number}, one of {planes} planes: {}, {:?}",
                fate(&answer),
                told.map(|it| (it.state(), it.lid()))
            );
            ensure!(
                told.is_none_or(|it| it.lid() == port.lid()),
                "it tells of another port"
            );
        }
        let by_lid = client.request(&Request::get::<NodeInfo>(node.lid()).retries(0));
        println!("{model}: an SMP by LID: {}", fate(&by_lid));
    }
    Ok(())
}

/// Discovery takes a switch to be one node with one set of cables, by whichever plane it is reached.
fn whether_directed_routes_cross_between_planes(lab: &Lab) -> Result<()> {
    let Seen {
        client, topology, ..
    } = &seen(lab)?;
    let planes = Vec::from_iter(topology.origin().into_iter().flat_map(Port::planes));
    if planes.len() < 2 {
        return Err(skip("the local port has no planes"));
    }
    for plane in planes {
        let Some(entry) = plane.peer() else { continue };
        let exits = entry
            .node()
            .cabled_ports()
            .filter(|_| entry.node().is_switch());
        let routes = exits.filter_map(|exit| {
            Some((
                exit,
                Destination::directed(&[plane.number(), exit.number()])?,
            ))
        });
        let (mut answered, mut ignored) = (0, 0);
        for (exit, route) in routes {
            match client.request(&Request::get::<NodeInfo>(route).retries(0)) {
                Ok(answer) => {
                    answered += 1;
                    let peer = exit.peer().map(|it| it.node().guid());
                    ensure!(
                        Some(answer.attribute::<NodeInfo>().node_guid()) == peer,
                        "{exit} leads elsewhere by plane {}",
                        plane.number()
                    );
                }
                Err(_) => ignored += 1,
            }
        }
        let (switch, system) = (entry.node().guid(), entry.node().system_guid());
        println!(
            "plane {} enters {switch} of system {system} at port {}; routes leave it by {answered} ports, and not by {ignored}",
            plane.number(),
            entry.number()
        );
    }
    Ok(())
}
