//! Reading every node's serial number and firmware version.

use std::collections::VecDeque;

use madrigal_classes::{BaseboardClient, VpdProbe};
use madrigal_gsi::{Batch, Client, Request, RequestError};
use madrigal_topology::{Node, NodeId, Topology};
use madrigal_wire::{Dialect, FirmwareVersion, GeneralInfo, Lid, MELLANOX_OUI, SerialNumber};

use crate::job::{self, Answer, Job};
use crate::target::{Addresses, TargetError};

/// What one node says of itself. A node that failed may still have given a part.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InventoryRow {
    /// The node, in the topology that was swept.
    pub node: NodeId,
    /// The serial number in its VPD.
    pub serial: Option<SerialNumber>,
    /// Its firmware, from GeneralInfo where it has that, and otherwise from its VPD.
    pub firmware: Option<FirmwareVersion>,
    /// Why one of them is missing.
    pub error: Option<TargetError>,
}

/// Reads a row for each node of `topology`, in its order. It only reads, in whichever baseboard
/// dialect each node speaks. A silent node costs one request's timeouts.
pub fn inventory(client: &Client, topology: &Topology) -> Result<Vec<InventoryRow>, RequestError> {
    inventory_of(client, topology, |_| true)
}

/// Like [`inventory`], of the nodes that are `wanted`.
pub fn inventory_of(
    client: &Client,
    topology: &Topology,
    mut wanted: impl FnMut(Node) -> bool,
) -> Result<Vec<InventoryRow>, RequestError> {
    let targets: Vec<Node> = topology.nodes().filter(|&node| wanted(node)).collect();
    let mut job = Inventory {
        targets: &targets,
        addresses: Addresses::of(topology),
        nodes: Vec::with_capacity(targets.len()),
        follow_ups: VecDeque::new(),
        open: targets.len(),
    };
    job::run(client, &mut job)?;
    Ok(job.nodes.into_iter().map(Progress::into_row).collect())
}

#[derive(Clone, Copy)]
enum Question {
    Serial,
    GeneralInfo,
    Firmware,
}

struct Progress {
    row: InventoryRow,
    lid: Lid,
    /// Until it is decided.
    probe: Option<VpdProbe<SerialNumber>>,
    dialect: Option<Dialect>,
    awaits_firmware: bool,
    /// Why GeneralInfo had no answer, not even a refusal.
    general_failure: Option<RequestError>,
}

impl Progress {
    /// A node that refuses its VPD must not seem to have no firmware version, if GeneralInfo was lost.
    fn into_row(mut self) -> InventoryRow {
        let is_explained = matches!(&self.row.error, Some(TargetError::Vpd(error))
            if error.request().is_some_and(|it| !it.is_refusal()));
        if let (None, false, Some(error)) = (self.row.firmware, is_explained, self.general_failure)
        {
            self.row.error = Some(error.into());
        }
        self.row
    }
}

struct Inventory<'a> {
    targets: &'a [Node<'a>],
    addresses: Addresses,
    /// The nodes begun.
    nodes: Vec<Progress>,
    /// The nodes whose firmware is to be read from their VPD.
    follow_ups: VecDeque<(usize, Dialect)>,
    /// The nodes not yet finished.
    open: usize,
}

impl Job for Inventory<'_> {
    type Tag = (usize, Question);

    fn ask(&mut self, batch: &mut Batch<Self::Tag>) -> bool {
        if let Some((index, dialect)) = self.follow_ups.pop_front() {
            let request =
                BaseboardClient::record_request::<FirmwareVersion>(self.nodes[index].lid, dialect);
            batch.push((index, Question::Firmware), &request);
        } else if self.nodes.len() < self.targets.len() {
            self.begin_node(batch);
        } else {
            return false;
        }
        true
    }

    fn absorb(&mut self, (index, question): Self::Tag, answer: Answer) {
        let node = &mut self.nodes[index];
        match question {
            Question::Serial => {
                let Some(decided) = node.probe.as_mut().and_then(|probe| probe.absorb(answer))
                else {
                    return;
                };
                node.probe = None;
                match decided {
                    Ok((serial, dialect)) => {
                        (node.row.serial, node.dialect) = (Some(serial), Some(dialect))
                    }
                    Err(error) => node.row.error = Some(error.into()),
                }
            }
            Question::GeneralInfo => {
                node.awaits_firmware = false;
                match answer {
                    Ok(info) => {
                        node.row.firmware = Some(info.attribute::<GeneralInfo>().firmware())
                    }
                    Err(error) => node.general_failure = Some(error).filter(|it| !it.is_refusal()),
                }
            }
            Question::Firmware => {
                node.awaits_firmware = false;
                match BaseboardClient::record_from(answer) {
                    Ok(firmware) => node.row.firmware = Some(firmware),
                    Err(error) => node.row.error = Some(error.into()),
                }
            }
        }
        self.advance(index);
    }

    /// A node ignores the dialect that it does not speak, and nothing waits for those requests.
    fn is_over(&self) -> bool {
        self.open == 0
    }
}

impl Inventory<'_> {
    fn begin_node(&mut self, batch: &mut Batch<(usize, Question)>) {
        let index = self.nodes.len();
        let node = self.targets[index];
        let address = self.addresses.lid(node.main_port());
        // To another maker's node, the class and attribute of GeneralInfo may mean something else.
        let asks_general = address.is_ok() && node.vendor_id() == MELLANOX_OUI;
        match address {
            Ok(lid) => {
                for request in VpdProbe::<SerialNumber>::requests(lid) {
                    batch.push((index, Question::Serial), &request);
                }
                if asks_general {
                    batch.push(
                        (index, Question::GeneralInfo),
                        &Request::get::<GeneralInfo>(lid),
                    );
                }
            }
            Err(_) => self.open -= 1,
        }
        self.nodes.push(Progress {
            row: InventoryRow {
                node: node.id(),
                serial: None,
                firmware: None,
                error: address.err(),
            },
            lid: node.lid(),
            probe: Some(VpdProbe::new()),
            dialect: None,
            awaits_firmware: asks_general,
            general_failure: None,
        });
    }

    fn advance(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        if node.probe.is_some() || node.awaits_firmware {
            return;
        }
        match node.dialect.take().filter(|_| node.row.firmware.is_none()) {
            Some(dialect) => {
                node.awaits_firmware = true;
                self.follow_ups.push_back((index, dialect));
            }
            None => self.open -= 1,
        }
    }
}
