//! Jobs on a topology that may be old, with typed results: counters, their reset, and the inventory.

use std::ops::ControlFlow;

use madrigal_classes::CounterReading;
use madrigal_gsi::{Client, RequestError};
use madrigal_probes::probes::{counters, firmware, serial};
use madrigal_probes::{Probe, ProbeSet, RESET_ERRORS, TargetError};
use madrigal_snapshot::Place;
use madrigal_topology::{Node, NodeId, Port, PortId, Topology};
use madrigal_wire::{FirmwareVersion, SerialNumber};

use crate::reach::Reach;
use crate::scheduler::Scheduler;

/// The counters of one port, or why there are none.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CounterRow {
    /// The port, in the topology that the sweep was made for.
    pub port: PortId,
    /// Its counters, 64 bits wide where the port offers that.
    pub counters: Result<CounterReading, TargetError>,
}

/// A sweep of the counters of a known topology, to be run any number of times.
///
/// It only reads, so it resets nothing. It remembers what each agent offers, so a later run takes
/// one request for each modern port. Each switch and adapter port must also confirm, by directed
/// route or through the subnet administrator, that it has the GUIDs and the LID that the topology gives it, so no row is another port's.
/// The others are read while a silent node is waited for. The paths are asked for at the first run.
///
/// ```
/// use madrigal_sweep::{CounterSweep, discover};
/// # let fabric = madrigal_sim::Simulator::start("fat-tree:4")?;
/// # let client = madrigal_gsi::Gsi::open(&fabric.port()?)?.client()?;
///
/// let topology = discover(&client)?.topology;
/// for row in CounterSweep::new(&topology).run(&client)? {
///     println!("{}: {:?}", topology.port(row.port), row.counters?);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct CounterSweep {
    topology: Topology,
    /// By port.
    wanted: Vec<bool>,
    /// With the port that its routes start at.
    scheduler: Option<(PortId, Scheduler)>,
}

/// Reads every port that it is given, with a link or without.
static EVERY_PORT: Probe = Probe {
    applies: |_, _| true,
    ..counters::PROBE
};

impl CounterSweep {
    /// A sweep of every port of `topology` that [has a link](Port::has_link).
    pub fn new(topology: &Topology) -> CounterSweep {
        CounterSweep::of_ports(topology, |port| port.has_link())
    }

    /// A sweep of the ports that are `wanted`.
    pub fn of_ports(topology: &Topology, mut wanted: impl FnMut(Port) -> bool) -> CounterSweep {
        let mut by_port = vec![false; topology.port_slots()];
        for port in topology.nodes().flat_map(Node::ports) {
            by_port[port.id().index()] = wanted(port);
        }
        CounterSweep {
            topology: topology.clone(),
            wanted: by_port,
            scheduler: None,
        }
    }

    /// Reads every port once. The rows are in the topology's order.
    ///
    /// # Errors
    ///
    /// Only if the local port fails. Any other failure is in its port's row.
    pub fn run(&mut self, client: &Client) -> Result<Vec<CounterRow>, RequestError> {
        let mut rows = Vec::with_capacity(2 * self.topology.link_count());
        self.stream(client, |row| {
            rows.push(row.clone());
            ControlFlow::Continue(())
        })?;
        Ok(rows)
    }

    /// Like [`run`](Self::run), but hands each row to `each` as soon as all before it are done.
    /// `Break` ends the sweep early.
    ///
    /// # Errors
    ///
    /// Only if the local port fails.
    pub fn stream(
        &mut self,
        client: &Client,
        mut each: impl FnMut(&CounterRow) -> ControlFlow<()>,
    ) -> Result<(), RequestError> {
        let (topology, wanted) = (&self.topology, &self.wanted);
        let Some(origin) = local_port(client, topology) else {
            return Ok(());
        };
        self.scheduler.take_if(|(start, _)| *start != origin);
        let (_, scheduler) = self.scheduler.get_or_insert_with(|| {
            let wanted = |place: Place| wanted[place.port()?.id().index()].then(ProbeSet::default);
            let probes = vec![&EVERY_PORT];
            let reach = Reach::learn(client, topology, origin);
            let scheduler = Scheduler::of_places(topology, (origin, &reach), false, probes, wanted);
            (origin, scheduler)
        });
        scheduler.run_once(client, topology, |place, reading, _| {
            let counters = match reading.error(&EVERY_PORT) {
                Some(error) => Err(error.clone()),
                None => Ok(reading.facts.counters().cloned().unwrap_or_default()),
            };
            let port = place.port().expect("only ports have counters").id();
            each(&CounterRow { port, counters })
        })
    }
}

/// What one node says of itself. A node that failed may still have given a part.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InventoryRow {
    /// The node, in the topology that was swept.
    pub node: NodeId,
    /// The serial number in its registers or its VPD.
    pub serial: Option<SerialNumber>,
    /// Its firmware, from GeneralInfo where it has that, and otherwise from its VPD.
    pub firmware: Option<FirmwareVersion>,
    /// Why one of them is missing, unless the node has said that it does not offer it.
    pub error: Option<TargetError>,
}

/// Reads a row for each node of `topology`, in its order. It only reads, in whichever baseboard
/// dialect each node speaks.
///
/// # Errors
///
/// Only if the local port fails. Any other failure is in its node's row.
pub fn inventory(client: &Client, topology: &Topology) -> Result<Vec<InventoryRow>, RequestError> {
    inventory_of(client, topology, |_| true)
}

/// Like [`inventory`], of the nodes that are `wanted`.
///
/// # Errors
///
/// Only if the local port fails.
pub fn inventory_of(
    client: &Client,
    topology: &Topology,
    mut wanted: impl FnMut(Node) -> bool,
) -> Result<Vec<InventoryRow>, RequestError> {
    let mut rows = Vec::new();
    let Some(origin) = local_port(client, topology) else {
        return Ok(rows);
    };
    let probes = vec![&serial::PROBE, &firmware::PROBE];
    let reach = Reach::learn(client, topology, origin);
    let mut scheduler = Scheduler::of_places(topology, (origin, &reach), false, probes, |it| {
        wanted(it.node()).then(ProbeSet::default)
    });
    scheduler.run_once(client, topology, |place, reading, _| {
        rows.push(InventoryRow {
            node: place.node().id(),
            serial: reading.facts.serial(),
            firmware: reading.facts.firmware(),
            error: reading.errors().next().cloned(),
        });
        ControlFlow::Continue(())
    })?;
    Ok(rows)
}

/// Clears the error counters of these `ports` of `topology`, and the causes of their errors. A node is written to only once
/// it has confirmed that it has the GUID and the LID that the topology gives it. Gives the ports that failed.
///
/// # Errors
///
/// Only if the local port fails.
pub fn reset_errors(
    client: &Client,
    topology: &Topology,
    ports: &[PortId],
) -> Result<Vec<(PortId, TargetError)>, RequestError> {
    let (wanted, mut failed) = (foldhash::HashSet::from_iter(ports), Vec::new());
    let Some(origin) = local_port(client, topology) else {
        return Ok(failed);
    };
    let wanted = |place: Place| wanted.contains(&place.port()?.id()).then(ProbeSet::default);
    let reach = Reach::learn(client, topology, origin);
    let mut scheduler = Scheduler::of_places(
        topology,
        (origin, &reach),
        false,
        vec![&RESET_ERRORS],
        wanted,
    );
    scheduler.run_once(client, topology, |place, reading, _| {
        failed.extend(
            place
                .port()
                .map(Port::id)
                .zip(reading.errors().next().cloned()),
        );
        ControlFlow::Continue(())
    })?;
    Ok(failed)
}

/// Where the client is in `topology`, which may have been seen from elsewhere. If it is nowhere, the
/// topology's origin stands in, and the checks find out that the routes lead to other nodes.
fn local_port(client: &Client, topology: &Topology) -> Option<PortId> {
    let local = &client.gsi().ports()[0];
    let node = topology.node_by_guid(local.device().guid());
    let port = node.and_then(|node| node.port(local.number()));
    port.or(topology.origin()).map(|port| port.end_port().id())
}
