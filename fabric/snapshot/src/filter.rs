//! Narrowing a sweep or a verdict to some of the nodes.

use std::sync::Arc;

use madrigal_topology::{FindError, Node, Port, Topology};

use crate::hosts::on_paths;
use crate::{Gap, HostList, Place};

type Test = dyn Fn(Node) -> bool + Send + Sync;

/// Which nodes are wanted. By default all are.
#[derive(Clone, Default, derive_more::Debug)]
pub struct Filter {
    names: Vec<String>,
    hosts: Option<HostList>,
    #[debug(skip)]
    tests: Vec<Arc<Test>>,
}

/// Why a [`Filter`] does not fit a fabric.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FilterError {
    /// A node that it names is not there, or several have the name.
    #[error(transparent)]
    Node(#[from] FindError),
    /// None of the fabric's nodes, of which there are so many, passes it.
    #[error("none of the {0} nodes passes the filter")]
    Empty(usize),
    /// No adapter has the name of this host, nor of so many more in its list.
    #[error("no adapter is named for the host \"{}\"{}", madrigal_wire::printable(.0.as_bytes()), match .1 { 0 => String::new(), more => format!(", nor for {more} more") })]
    Host(String, usize),
}

/// The nodes of one topology that pass a [`Filter`].
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// By node. There is none if there is no filter.
    chosen: Option<Vec<bool>>,
    /// By port, if only some ports of those nodes have passed.
    ports: Option<Vec<bool>>,
    /// Whether the filter names its nodes and all were found, so that no unknown node can pass.
    is_closed: bool,
}

impl Filter {
    /// Lets only the named nodes pass. A name is a LID, a GUID, a unique description or a short
    /// name. A host's name means all its adapters.
    #[must_use]
    pub fn nodes(mut self, names: impl IntoIterator<Item: Into<String>>) -> Filter {
        self.names.extend(names.into_iter().map(Into::into));
        self
    }

    /// Lets only these hosts pass, and each link on a shortest path between two of them, with its switches. A
    /// switch may route adaptively, so any of those links may carry their traffic.
    #[must_use]
    pub fn hosts(mut self, hosts: HostList) -> Filter {
        self.hosts = Some(hosts);
        self
    }

    /// Those of its [hosts](Self::hosts) that `topology` lacks.
    pub fn missing_hosts(&self, topology: &Topology) -> Vec<&str> {
        self.hosts
            .as_ref()
            .map_or(Vec::new(), |it| it.find(topology).1)
    }

    /// Lets a node pass only if it passes `test` too.
    #[must_use]
    pub fn passing(mut self, test: impl Fn(Node) -> bool + Send + Sync + 'static) -> Filter {
        self.tests.push(Arc::new(test));
        self
    }

    /// The nodes of `topology` that pass.
    ///
    /// # Errors
    ///
    /// If a named node is not there, or if no node passes. A host that is down is no error while another is there.
    pub fn select(&self, topology: &Topology) -> Result<Selection, FilterError> {
        for name in &self.names {
            topology.find_all(name)?;
        }
        let selection = self.matching(topology);
        if !topology.nodes().any(|node| selection.has(node)) {
            return Err(match self.missing_hosts(topology)[..] {
                [first, ref others @ ..] => FilterError::Host(first.into(), others.len()),
                [] => FilterError::Empty(topology.node_count()),
            });
        }
        Ok(selection)
    }

    /// Like [`select`](Self::select), for a fabric from which nodes may have gone.
    pub fn matching(&self, topology: &Topology) -> Selection {
        if self.names.is_empty() && self.tests.is_empty() && self.hosts.is_none() {
            return Selection::default();
        }
        let mut chosen = vec![self.names.is_empty(); topology.node_count()];
        let mut is_closed = !self.names.is_empty();
        for name in &self.names {
            match topology.find_all(name) {
                Ok(nodes) => nodes.iter().for_each(|it| chosen[it.id().index()] = true),
                Err(_) => is_closed = false,
            }
        }
        let ports = self
            .hosts
            .as_ref()
            .map(|hosts| on_paths(topology, &hosts.find(topology).0));
        for (node, chosen) in topology.nodes().zip(&mut chosen) {
            let is_used = |ports: &Vec<bool>| node.ports().any(|port| ports[port.id().index()]);
            *chosen = *chosen
                && ports.as_ref().is_none_or(is_used)
                && self.tests.iter().all(|test| test(node));
        }
        let chosen = Some(chosen);
        Selection {
            chosen,
            ports,
            is_closed,
        }
    }
}

impl Selection {
    /// Whether `node` has passed.
    #[inline]
    pub fn has(&self, node: Node) -> bool {
        (self.chosen.as_ref()).is_none_or(|chosen| chosen[node.id().index()])
    }

    /// Whether `port` has passed.
    #[inline]
    pub fn has_port(&self, port: Port) -> bool {
        self.has(port.node()) && (self.ports.as_ref()).is_none_or(|ports| ports[port.id().index()])
    }

    /// Whether there is no filter.
    pub fn is_all(&self) -> bool {
        self.chosen.is_none()
    }

    /// Whether a node that discovery has missed might have passed too.
    pub fn may_grow(&self) -> bool {
        !self.is_closed
    }

    /// Whether `gap` is at a chosen node or its cable, or may hide a node that would have passed.
    pub fn is_affected_by(&self, topology: &Topology, gap: &Gap) -> bool {
        (gap.is_in_topology() && self.may_grow()) || Place::of_gap(topology, gap).touches(self)
    }
}
