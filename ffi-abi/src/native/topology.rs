//! Discovery, and the graph that it gives.

use std::ffi::{c_char, c_void};
use std::fmt::Display;
use std::sync::{Arc, Mutex};

use madrigal::Guid;
use madrigal::sweep::{CounterSweep, discover};
use madrigal::topology::{Node, NodeId, Port, Topology};
use zerocopy::{Immutable, IntoBytes};

use super::client::mdg_client;
use super::link::speed_number;
use super::result::mdg_result::MDG_ERROR_NOT_FOUND;
use super::{
    Failure, Handle, Lookup, Required, c_array, c_string, call, create, file_failure, handle,
    mdg_result, optional_path, query, size, text,
};
use crate::boundary::{In, Out};

/// A fabric as discovery found it. Its nodes are numbered from 0, and it never changes.
pub struct mdg_topology;
handle!(mdg_topology => Arc<Graph>);

pub struct Graph {
    pub topology: Topology,
    /// Knows the agents' capabilities from the last sweep.
    pub counter_sweep: Mutex<Option<CounterSweep>>,
}

impl Graph {
    pub fn new(topology: Topology) -> Arc<Graph> {
        Arc::new(Graph {
            topology,
            counter_sweep: Mutex::default(),
        })
    }
}

pub fn node_at(topology: &Topology, index: u32) -> Result<Node<'_>, Failure> {
    let count = topology.node_count();
    if index as usize >= count {
        let message = format!("there is no node {index}; the topology has {count}");
        return Err(Failure::new(MDG_ERROR_NOT_FOUND, message));
    }
    Ok(topology.node(NodeId::from_index(index as usize)))
}

pub fn port_at(node: Node<'_>, number: i32) -> Result<Port<'_>, Failure> {
    let port = u8::try_from(number).ok().and_then(|it| node.port(it));
    port.ok_or_else(|| Failure::new(MDG_ERROR_NOT_FOUND, format!("{node} has no port {number}")))
}

/// For a node's number: none.
pub const MDG_NO_NODE: u32 = 0xffffffff;

/// A node of a topology.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
pub struct mdg_node {
    pub size: u32,
    /// Its number in the topology.
    pub index: u32,
    pub guid: u64,
    pub system_image_guid: u64,
    pub vendor_id: u32,
    pub device_id: u16,
    /// That of a switch, or of an adapter's first port that has one; else 0.
    pub lid: u16,
    /// An MDG_NODE_ number.
    pub node_type: u8,
    /// Ports count from 1, and a switch also has port 0.
    pub port_count: u8,
    pub reserved: [u8; 6],
    pub description: [c_char; 264],
}

impl From<Node<'_>> for mdg_node {
    fn from(node: Node) -> Self {
        mdg_node {
            size: size::<Self>(),
            index: node.id().index() as u32,
            guid: node.guid().0,
            system_image_guid: node.system_guid().0,
            vendor_id: node.vendor_id(),
            device_id: node.device_id(),
            lid: node.lid().0,
            node_type: node.node_type().into(),
            port_count: node.port_count(),
            reserved: [0; 6],
            description: c_array(&madrigal::wire::printable(node.description_bytes())),
        }
    }
}

/// A port of a topology's node, and where its cable leads.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
pub struct mdg_node_port {
    pub size: u32,
    /// Its node's number.
    pub node: u32,
    /// The ports of a switch have the GUID, LID and LMC of its port 0.
    pub guid: u64,
    /// Its node's GUID.
    pub node_guid: u64,
    /// The node at the other end, or MDG_NO_NODE.
    pub peer_node: u32,
    pub lid: u16,
    pub number: u8,
    /// The port at the other end.
    pub peer_number: u8,
    pub lmc: u8,
    /// The link's width, or 0 if that is unknown.
    pub lanes: u8,
    /// An mdg_speed.
    pub speed: u8,
    pub reserved: [u8; 5],
}

impl From<Port<'_>> for mdg_node_port {
    fn from(port: Port) -> Self {
        let index = |port: Port| port.node().id().index() as u32;
        mdg_node_port {
            size: size::<Self>(),
            node: index(port),
            guid: port.guid().0,
            node_guid: port.node().guid().0,
            peer_node: port.peer().map_or(MDG_NO_NODE, index),
            lid: port.lid().0,
            number: port.number(),
            peer_number: port.peer().map_or(0, Port::number),
            lmc: port.lmc(),
            lanes: port.width().lanes().unwrap_or(0),
            speed: speed_number(port.speed()),
            reserved: [0; 5],
        }
    }
}

/// Something that discovery or a snapshot could not learn.
#[repr(C)]
pub struct mdg_problem {
    pub size: u32,
    /// The port concerned, or MDG_ANY_PORT for the whole node.
    pub port: i32,
    pub node_guid: u64,
    /// What happened.
    pub error: *const c_char,
}

/// Takes a problem.
pub type mdg_problem_fn = Option<extern "C" fn(context: *mut c_void, problem: *const mdg_problem)>;

pub fn tell_problem(
    each: mdg_problem_fn,
    context: *mut c_void,
    node: Guid,
    port: Option<u8>,
    error: impl Display,
) {
    if let Some(each) = each {
        let error = c_string(error);
        let problem = mdg_problem {
            size: size::<mdg_problem>(),
            port: port.map_or(super::provider::MDG_ANY_PORT, i32::from),
            node_guid: node.0,
            error: error.as_ptr(),
        };
        each(context, &problem);
    }
}

/// Discovers the fabric behind the dispatcher's first port, by directed routes. A node that
/// does not answer is no failure of the call, but makes the topology incomplete: `on_problem`,
/// which may be NULL, is told of each such thing.
///
/// Ownership: free `*topology`. Threads: any; it blocks, and on_problem runs inside the call.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_topology_discover(
    client: *mut mdg_client,
    on_problem: mdg_problem_fn,
    context: *mut c_void,
    topology: Out<*mut mdg_topology>,
) -> mdg_result {
    create(topology, "topology", || {
        let requester = client.get()?;
        requester.client.gsi().check_discovery()?;
        let found = discover(&requester.client)?;
        for problem in &found.problems {
            tell_problem(on_problem, context, problem.node, problem.port, problem);
        }
        Ok(Graph::new(found.topology))
    })
}

/// Frees a topology.
///
/// Ownership: ends the handle. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_topology_free(topology: *mut mdg_topology) -> mdg_result {
    Handle::release(topology)
}

/// How many nodes and cables the topology has.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_topology_count(
    topology: *mut mdg_topology,
    nodes: Out<u32>,
    links: Out<u32>,
) -> mdg_result {
    call(|| {
        let (nodes, links) = (nodes.get("nodes")?, links.get("links")?);
        let graph = topology.get()?;
        nodes.write(graph.topology.node_count() as u32);
        links.write(graph.topology.link_count() as u32);
        Ok(())
    })
}

/// The node with this number.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_topology_node(
    topology: *mut mdg_topology,
    index: u32,
    node: Out<mdg_node>,
) -> mdg_result {
    query(node, "node", || {
        Ok(node_at(&topology.get()?.topology, index)?.into())
    })
}

/// The node that `name` means: a LID, a GUID in hex, or a description that only it has.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_topology_find(
    topology: *mut mdg_topology,
    name: In<c_char>,
    node: Out<mdg_node>,
) -> mdg_result {
    query(node, "node", || {
        Ok(topology.get()?.topology.find(text(&name, "name")?)?.into())
    })
}

/// A port of the node with the number `index`.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_topology_port(
    topology: *mut mdg_topology,
    index: u32,
    number: u8,
    port: Out<mdg_node_port>,
) -> mdg_result {
    query(port, "port", || {
        let graph = topology.get()?;
        Ok(port_at(node_at(&graph.topology, index)?, number.into())?.into())
    })
}

/// Writes the topology in the format of ibnetdiscover, which mdg_simulator_new reads. A read-only
/// file is refused, and a pipe or /dev/stdout is written through.
///
/// Ownership: the file is replaced whole, or not at all. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_topology_write(topology: *mut mdg_topology, path: In<c_char>) -> mdg_result {
    call(|| {
        let path = optional_path(&path).required("path")?;
        let graph = topology.get()?;
        let written =
            madrigal::file::replace(path, |file| graph.topology.write_ibnetdiscover(file));
        written.map_err(file_failure(path))
    })
}
