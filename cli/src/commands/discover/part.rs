//! The part of a fabric that a filter leaves, as a fabric of its own.

use madrigal::snapshot::Selection;
use madrigal::topology::{BuildError, NodeSpec, Port, PortId, Topology, TopologyBuilder};

use crate::filter::FilterOptions;
use crate::picture::peers;

/// By node, whether it is in the part: the `chosen` ones and, since a cable needs both of its
/// ends, their neighbours of the types that the filter allows. A job has both ends already.
pub fn members(topology: &Topology, filter: &FilterOptions, chosen: &Selection) -> Vec<bool> {
    let is_near = |node| peers(node).any(|peer| chosen.has(peer));
    let is_member = |node| {
        chosen.has(node) || (!filter.has_hosts() && filter.allows_type_of(node) && is_near(node))
    };
    topology.nodes().map(is_member).collect()
}

/// The `members` of `topology`, with the cables between them.
pub fn cut_out(topology: &Topology, members: &[bool]) -> Result<Topology, BuildError> {
    let mut builder = TopologyBuilder::new();
    let mut copies: Vec<Option<PortId>> = vec![None; topology.port_slots()];
    for node in topology.nodes().filter(|node| members[node.id().index()]) {
        let mut spec = NodeSpec::new(node.node_type(), node.guid(), node.port_count());
        spec.system_guid = node.system_guid();
        spec.vendor_id = node.vendor_id();
        spec.device_id = node.device_id();
        let id = builder.add_node(spec)?;
        builder.set_description(id, node.description_bytes());
        builder.set_enhanced_port0(id, node.enhanced_port0());
        for port in node.port(0).into_iter().chain(node.ports()) {
            let Some(copy) = builder.topology().node(id).port(port.number()) else {
                continue;
            };
            let copy = *copies[port.id().index()].insert(copy.id());
            builder.set_port_guid(copy, port.guid());
            builder.set_lid(copy, port.lid(), port.lmc());
            builder.set_rate(copy, port.width(), port.speed());
        }
    }
    let copy = |port: Port| copies[port.id().index()];
    for (a, b) in topology.links().filter_map(|(a, b)| copy(a).zip(copy(b))) {
        builder.connect(a, b)?;
    }
    if let Some(origin) = topology.origin().and_then(copy) {
        builder.set_origin(origin);
    }
    Ok(builder.finish())
}
