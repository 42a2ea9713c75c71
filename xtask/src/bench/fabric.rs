//! A topology, and what a correct sweep of it must find.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use madrigal_topology::{Node, Port, Topology};

/// Both ends of a cable, as node GUID and port number, the lesser first.
type Cable = [(u64, u8); 2];

pub struct Fabric {
    /// What both simulators load.
    pub file: PathBuf,
    topology: Topology,
    reachable: Vec<bool>,
}

impl Fabric {
    /// Reads a file, or writes a fat tree of that many hosts into `scratch`.
    pub fn new(source: &str, scratch: &Path) -> Result<Fabric> {
        let file = match source.parse() {
            Ok(hosts) => {
                let mut text = Vec::new();
                madrigal_topology::fat_tree(hosts)?.write_ibnetdiscover(&mut text)?;
                let file = scratch.join(format!("fat-tree-{hosts}"));
                fs::write(&file, text)?;
                file
            }
            Err(_) => std::path::absolute(source)?,
        };
        let mut topology = madrigal_topology::load(&file)?.topology;
        topology.assign_lids()?;
        let origin = topology.origin().context("the fabric has no adapter")?;
        let reachable = topology.reachable_from(origin.id());
        Ok(Fabric {
            file,
            topology,
            reachable,
        })
    }

    /// The nodes that a sweep can reach.
    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        self.topology
            .nodes()
            .filter(|node| self.reachable[node.id().index()])
    }

    /// All of them but the one that our clients attach to.
    pub fn remote_nodes(&self) -> impl Iterator<Item = Node<'_>> {
        let origin = self.topology.origin().map(|port| port.node().id());
        self.nodes().filter(move |node| Some(node.id()) != origin)
    }

    /// One node in a hundred, switches and adapters alike.
    pub fn silent_nodes(&self) -> impl Iterator<Item = Node<'_>> {
        self.remote_nodes().step_by(100)
    }

    /// One adapter in a hundred.
    pub fn dead_hosts(&self) -> impl Iterator<Item = Node<'_>> {
        self.remote_nodes()
            .filter(|it| !it.is_switch())
            .step_by(100)
    }

    pub fn cabled_ports(&self) -> usize {
        self.nodes().map(|node| node.cabled_ports().count()).sum()
    }

    /// Fails unless `text` has `mark` once for each cabled port.
    pub fn check_counted(&self, text: &str, mark: &str) -> Result<()> {
        let (found, ports) = (text.matches(mark).count(), self.cabled_ports());
        ensure!(found == ports, "{found} ports have {mark:?}, not {ports}");
        Ok(())
    }

    /// Fails unless `text`, in `ibnetdiscover` format, has exactly this fabric's cables.
    pub fn check_discovered(&self, text: &str) -> Result<()> {
        let found = madrigal_topology::parse("the output", text.as_bytes())?.topology;
        let (found, expected) = (cables(found.nodes()), cables(self.nodes()));
        let wrong = found.symmetric_difference(&expected).count();
        ensure!(wrong == 0, "{wrong} cables are missing, or do not exist");
        Ok(())
    }
}

fn cables<'a>(nodes: impl Iterator<Item = Node<'a>>) -> BTreeSet<Cable> {
    let end = |port: Port<'_>| (port.node().guid().0, port.number());
    let cable = |port: Port<'_>| {
        let (near, far) = (end(port), end(port.peer()?));
        Some([near.min(far), near.max(far)])
    };
    nodes
        .flat_map(Node::cabled_ports)
        .filter_map(cable)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_fabric_passes_as_discovered() {
        let scratch = tempfile::tempdir().unwrap();
        let [whole, smaller] =
            ["20", "19"].map(|hosts| Fabric::new(hosts, scratch.path()).unwrap());
        let text = |fabric: &Fabric| fs::read_to_string(&fabric.file).unwrap();
        whole.check_discovered(&text(&whole)).unwrap();
        assert!(whole.check_discovered(&text(&smaller)).is_err());
        assert!(whole.check_discovered("").is_err());
    }
}
