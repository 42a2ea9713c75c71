//! Questions to the real agents of an InfiniBand fabric. All are Gets.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use madrigal::sweep::{CounterSweep, discover};
use madrigal::topology::Port;
use madrigal::wire::{NodeInfo, NodeRecord, PortInfo};
use madrigal::{Counter, Destination, Gsi, PerfClient, Request, SaClient, Via};

use crate::{Lab, Suite, output, tests};

pub const SUITE: Suite = Suite {
    name: "fabric",
    tests: tests![
        the_local_agent_agrees_with_the_driver: [InfiniBand],
        the_remote_node_is_the_one_that_the_administrator_knows: [InfiniBand, Remote],
        discovery_finds_the_administrators_nodes: [InfiniBand],
        discovery_agrees_with_ibnetdiscover: [InfiniBand, Stock("ibnetdiscover")],
        the_administrator_gives_the_cables_that_discovery_finds: [InfiniBand],
        every_port_gives_its_counters: [InfiniBand],
        counters_do_not_run_backwards: [InfiniBand, Remote],
    ],
    roles: &[],
    rows: &[],
};

fn the_local_agent_agrees_with_the_driver(lab: &Lab) -> Result<()> {
    let (port, client) = (lab.port()?, lab.gsi()?.client()?);
    let (now, here) = (port.query()?, Destination::directed(&[]).context("route")?);
    let node = client.request(&Request::get::<NodeInfo>(here))?;
    let node = node.attribute::<NodeInfo>();
    assert_eq!(node.node_guid(), port.device().guid());
    assert_eq!(node.port_guid(), now.guid);

    let info = client.request(&Request::get::<PortInfo>(here).modifier(port.number().into()))?;
    let info = info.attribute::<PortInfo>();
    assert_eq!((info.lid(), info.sm_lid()), (now.lid, now.sm_lid));
    assert_eq!(info.state(), now.state);
    Ok(())
}

fn the_remote_node_is_the_one_that_the_administrator_knows(lab: &Lab) -> Result<()> {
    let (client, lid) = (lab.gsi()?.client()?, lab.remote()?.lid);
    let node = client.request(&Request::get::<NodeInfo>(lid))?;
    let record = SaClient::new(&client)?.get(&NodeRecord::query().lid(lid))?;
    let known = record.context("it has no record of that LID")?.node_info();
    assert_eq!(node.attribute::<NodeInfo>().node_guid(), known.node_guid());
    Ok(())
}

/// The GUIDs of all nodes, from a discovery that met no problem.
fn discovered_guids(lab: &Lab) -> Result<BTreeSet<u64>> {
    let found = discover(&lab.gsi()?.client()?)?;
    ensure!(found.problems.is_empty(), "{:#?}", found.problems);
    Ok(found.topology.nodes().map(|node| node.guid().0).collect())
}

fn assert_same(ours: &BTreeSet<u64>, theirs: &BTreeSet<u64>) {
    let odd: Vec<_> = ours.symmetric_difference(theirs).collect();
    assert!(odd.is_empty(), "only one side has {odd:#018x?}");
}

/// The administrator may hide nodes, outside the port's partitions, but it invents none.
fn discovery_finds_the_administrators_nodes(lab: &Lab) -> Result<()> {
    let records = SaClient::new(&lab.gsi()?.client()?)?.nodes()?;
    let known: BTreeSet<_> = records
        .iter()
        .map(|it| it.node_info().node_guid().0)
        .collect();
    assert!(known.contains(&lab.local().node_guid().0));
    assert_same(&(&discovered_guids(lab)? & &known), &known);
    Ok(())
}

fn discovery_agrees_with_ibnetdiscover(lab: &Lab) -> Result<()> {
    let (device, port) = (&lab.local().device, lab.local().port.to_string());
    let listing = output(
        lab.program("ibnetdiscover")
            .args(["-C", device, "-P", &port]),
    )?;
    let theirs = madrigal::topology::parse("ibnetdiscover", listing.as_bytes())?.topology;
    let theirs = theirs.nodes().map(|node| node.guid().0).collect();
    assert_same(&discovered_guids(lab)?, &theirs);
    Ok(())
}

fn the_administrator_gives_the_cables_that_discovery_finds(lab: &Lab) -> Result<()> {
    let cables = |via| {
        let gsi = Gsi::open_with(&[lab.port()?], lab.options().via(via))?;
        let topology = discover(&gsi.client()?)?.topology;
        let ports = topology.nodes().flat_map(|node| node.cabled_ports());
        let end = |port: Port| (port.node().guid(), port.number(), port.lid());
        anyhow::Ok(BTreeSet::from_iter(
            ports.map(|it| (end(it), it.peer().map(end))),
        ))
    };
    // It may hide cables, outside the port's partitions.
    let (told, found) = (cables(Via::Sa)?, cables(Via::Smp)?);
    ensure!(
        !told.is_empty() && told.is_subset(&found),
        "{:?}",
        told.difference(&found)
    );
    Ok(())
}

fn every_port_gives_its_counters(lab: &Lab) -> Result<()> {
    let client = lab.gsi()?.client()?;
    let topology = discover(&client)?.topology;
    let rows = CounterSweep::new(&topology).run(&client)?;
    assert_eq!(rows.len(), 2 * topology.link_count());
    for row in rows {
        let port = topology.port(row.port);
        let name = || format!("{} port {}", port.node().guid(), port.number());
        let reading = row.counters.with_context(name)?;
        assert!(reading.get(Counter::PortXmitData).is_some(), "{}", name());
    }
    Ok(())
}

fn counters_do_not_run_backwards(lab: &Lab) -> Result<()> {
    let (client, lid) = (lab.gsi()?.client()?, lab.remote()?.lid);
    let node = client.request(&Request::get::<NodeInfo>(lid))?;
    // The port that the question came in by.
    let port = node.attribute::<NodeInfo>().local_port();
    let perf = PerfClient::new(&client);
    let (first, second) = (perf.counters(lid, port)?, perf.counters(lid, port)?);
    assert!(first.get(Counter::PortRcvPkts).is_some());
    for (counter, value) in first.iter() {
        assert!(second.get(counter) >= Some(value), "{counter:?}");
    }
    Ok(())
}
