//! Listing and opening the local adapters.

#![forbid(unsafe_code)]

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use madrigal_device::driver::{DeviceDriver, Driver, Found, Rings};
use madrigal_device::verbs::backend::{Context, Endpoint, EventSink};
use madrigal_device::verbs::{Transport, VerbsError};
use madrigal_device::{DeviceError, DeviceInfo, LinkLayer, PortAttributes};
use madrigal_wire::{Counter, CounterSet, Gid, PortState};

use super::agents::Agents;
use super::descriptor::KernelNode;
use super::nodes::{Node, Opener};
use super::port;
use super::sysfs::{Adapter, Folder, cannot_read};

/// CapabilityMask's IsSMdisabled, which marks the half of a split port that has no QP 0.
const SM_DISABLED: u32 = 1 << 10;

/// The adapters of a machine.
#[derive(Clone)]
pub struct Umad {
    root: PathBuf,
    opener: Opener,
}

impl Umad {
    /// This machine.
    pub fn system() -> Umad {
        Umad::at("/".into(), Arc::new(KernelNode::open))
    }

    pub(super) fn at(root: PathBuf, opener: Opener) -> Umad {
        Umad { root, opener }
    }

    fn class(&self) -> Folder {
        Folder(self.root.join("sys/class/infiniband"))
    }

    fn adapter(&self, name: &str) -> Adapter {
        Adapter::new(&self.class(), name)
    }

    fn nodes(&self) -> Result<Vec<Node>, DeviceError> {
        Node::all(&self.root, &self.opener)
    }
}

fn no_adapter(why: &str) -> DeviceError {
    DeviceError::NoDevice(format!("there is no InfiniBand adapter: {why}"))
}

impl Driver for Umad {
    fn devices(&self) -> Result<Vec<Found>, DeviceError> {
        let class = self.class();
        let shown = class.0.display();
        let names = class.names().map_err(|error| match error.kind() {
            ErrorKind::NotFound => no_adapter(&format!(
                "{shown} does not exist, so no RDMA driver is loaded"
            )),
            _ => cannot_read(&class.0, error),
        })?;
        if names.is_empty() {
            return Err(no_adapter(&format!(
                "{shown} is empty, so no driver such as mlx5_ib has found one"
            )));
        }
        let found = names.into_iter().map(|name| Found {
            info: self.adapter(&name).info(),
            name,
        });
        Ok(found.collect())
    }

    fn has_adapters(&self) -> bool {
        true
    }

    fn obstacles(&self) -> HashMap<String, DeviceError> {
        let nodes = self.nodes();
        let obstacle = |name: &str| {
            let nodes = match &nodes {
                Ok(nodes) => nodes,
                Err(for_all) => return Some(for_all.clone()),
            };
            let mut first = None;
            for node in nodes.iter().filter(|node| node.device == name) {
                first.get_or_insert(node.open().err()?);
            }
            first.or_else(|| Some(Node::missing(name)))
        };
        let names = self.class().names().unwrap_or_default().into_iter();
        names
            .filter_map(|name| obstacle(&name).map(|error| (name, error)))
            .collect()
    }

    fn open(&self, name: &str) -> Result<Box<dyn DeviceDriver>, DeviceError> {
        Ok(Box::new(OpenAdapter {
            adapter: self.adapter(name),
            machine: self.clone(),
            needs_grh: OnceLock::new(),
        }))
    }

    fn endpoint(&self, transport: Transport) -> Result<Box<dyn Endpoint>, VerbsError> {
        crate::rdma_cm::open(transport)
    }
}

struct OpenAdapter {
    adapter: Adapter,
    machine: Umad,
    needs_grh: OnceLock<bool>,
}

impl OpenAdapter {
    /// Whatever was read from a device that has gone, or could not be, its going is the answer.
    fn unless_removed<T>(&self, result: Result<T, DeviceError>) -> Result<T, DeviceError> {
        if self.adapter.is_gone() {
            Err(DeviceError::Removed)
        } else {
            result
        }
    }

    /// The nodes through which `own` port may reach queue pair `qp`, best first.
    ///
    /// A multi-plane adapter shows QP 0 and QP 1 as two devices whose ports share a GUID.
    fn candidates<'a>(&self, own: &'a Node, all: &'a [Node], qp: u8) -> Vec<&'a Node> {
        let guid = |node: &Node| self.machine.adapter(&node.device).port_guid(node.port).ok();
        let own_guid = guid(own).filter(|guid| guid.0 != 0);
        let is_partner = |node: &&Node| {
            node.device != own.device && own_guid.is_some() && guid(node) == own_guid
        };
        let mut nodes: Vec<_> = [own]
            .into_iter()
            .chain(all.iter().filter(is_partner))
            .collect();
        nodes.sort_by_cached_key(|node| {
            let now = self.machine.adapter(&node.device).port(node.port).ok();
            let lacks_qp = now
                .as_ref()
                .is_some_and(|now| qp == 0 && now.capability_mask & SM_DISABLED != 0);
            let is_down = now.is_none_or(|now| now.state == PortState::Down);
            (lacks_qp, is_down)
        });
        nodes
    }

    fn agents(&self, own: &Node, all: &[Node], qp: u8) -> Result<Option<Agents>, DeviceError> {
        let mut candidates = self.candidates(own, all, qp).into_iter();
        candidates
            .find_map(|node| Agents::open(node, qp).transpose())
            .transpose()
    }

    fn own_node<'a>(&self, all: &'a [Node], number: u8) -> Result<&'a Node, DeviceError> {
        let is_own = |node: &&Node| node.device == self.adapter.name && node.port == number;
        all.iter().find(is_own).ok_or_else(|| self.missing(number))
    }

    fn missing(&self, number: u8) -> DeviceError {
        Node::missing(&format!("{} port {number}", self.adapter.name))
    }

    /// The ports of `first`'s device that share its GUID, itself included.
    fn planes_of<'a>(&self, first: &Node, all: &'a [Node]) -> impl Iterator<Item = &'a Node> {
        let adapter = self.machine.adapter(&first.device);
        let guid = adapter
            .port_guid(first.port)
            .ok()
            .filter(|guid| guid.0 != 0);
        let device = first.device.clone();
        all.iter().filter(move |node| {
            node.device == device && guid.is_some() && adapter.port_guid(node.port).ok() == guid
        })
    }

    /// A port's attributes, with what it takes its partner or libibverbs to know.
    fn port(&self, number: u8) -> Result<PortAttributes, DeviceError> {
        let mut now = self.adapter.port(number)?;
        let is_infiniband = now.link_layer == LinkLayer::InfiniBand;
        now.has_qp0 = is_infiniband;
        if is_infiniband && now.capability_mask & SM_DISABLED != 0 {
            let all = self.machine.nodes().unwrap_or_default();
            let own = self.own_node(&all, number).ok();
            let best = own.map(|own| self.candidates(own, &all, 0)[0]);
            let best = best.and_then(|it| self.machine.adapter(&it.device).port(it.port).ok());
            now.has_qp0 = best.is_some_and(|it| it.capability_mask & SM_DISABLED == 0);
            // Only virtual functions demand one, and only libibverbs tells.
            let ask = || crate::ibverbs::needs_grh(&self.adapter.name, number).unwrap_or(false);
            now.needs_grh = !now.has_qp0 && *self.needs_grh.get_or_init(ask);
        }
        Ok(now)
    }

    fn rings(&self, number: u8) -> Result<Rings, DeviceError> {
        let all = self.machine.nodes()?;
        let own = self.own_node(&all, number)?;
        let queue_pairs = [self.agents(own, &all, 0)?, self.agents(own, &all, 1)?];
        let mut planes = Vec::new();
        match &queue_pairs {
            [None, None] => return Err(self.missing(number)),
            [None, Some(_)] => {}
            [Some(Agents { node: first, .. }), _] => {
                for plane in self
                    .planes_of(first, &all)
                    .filter(|it| it.port != first.port)
                {
                    planes.extend(Agents::open(plane, 0)?);
                }
            }
        }
        port::open(queue_pairs, planes)
    }
}

impl DeviceDriver for OpenAdapter {
    fn query(&self) -> Result<DeviceInfo, DeviceError> {
        self.unless_removed(self.adapter.info())
    }

    fn query_port(&self, port: u8) -> Result<PortAttributes, DeviceError> {
        self.unless_removed(self.port(port))
    }

    fn gids(&self, port: u8) -> Result<Vec<Gid>, DeviceError> {
        self.unless_removed(self.adapter.gids(port))
    }

    fn gid(&self, port: u8, index: usize) -> Option<Gid> {
        // An entry that reads as unused may also be one that does not exist.
        let gid = self.adapter.gid(port, index.try_into().ok()?).ok();
        gid.filter(|gid| *gid != Gid::default() && !self.adapter.is_gone())
    }

    fn pkeys(&self, port: u8) -> Result<Vec<u16>, DeviceError> {
        self.unless_removed(self.adapter.pkeys(port))
    }

    fn counters(&self, port: u8, wanted: CounterSet) -> Result<Vec<(Counter, u64)>, DeviceError> {
        self.unless_removed(self.adapter.counters(port, wanted))
    }

    fn planes(&self, port: u8) -> Result<Vec<u8>, DeviceError> {
        let all = self.machine.nodes()?;
        let first = self.candidates(self.own_node(&all, port)?, &all, 0)[0];
        let planes = Vec::from_iter(self.planes_of(first, &all).map(|node| node.port));
        Ok(if planes.len() > 1 { planes } else { Vec::new() })
    }

    fn open_rings(&self, port: u8) -> Result<Rings, DeviceError> {
        self.unless_removed(self.rings(port))
    }

    fn open_verbs(&self, events: EventSink) -> Result<Box<dyn Context>, VerbsError> {
        self.unless_removed(Ok(crate::ibverbs::open(&self.adapter.name, events)))?
    }
}
