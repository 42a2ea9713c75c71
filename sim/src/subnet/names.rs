//! The nodes and ports that a user names in a command.

use madrigal_topology::{FindError, NodeId, NodeName, PortId};

use super::Subnet;
use crate::ControlError;

impl Subnet {
    /// The end port that `name` means. A LID is one that a port has now.
    pub fn find(&self, name: &str) -> Result<PortId, FindError> {
        let topology = self.topology();
        let NodeName::Lid(lid) = NodeName::parse(name) else {
            return topology.find_port(name).map(|port| port.end_port().id());
        };
        if let Some(port) = self.port_by_lid(lid) {
            return Ok(port);
        }
        let mut described = topology.nodes_described(name.as_bytes());
        match (described.next(), described.next()) {
            (None, _) => Err(FindError::NotFound(format!("LID {lid}"))),
            (Some(node), None) => Ok(node.main_port().id()),
            _ => Err(FindError::Ambiguous(format!(
                "several nodes have the description \"{name}\""
            ))),
        }
    }

    pub fn find_port(&self, node: NodeId, number: u8) -> Result<PortId, ControlError> {
        let node = self.topology().node(node);
        let (first, last) = (u8::from(!node.is_switch()), node.port_count());
        let absent = || {
            ControlError::Port(format!(
                "{node} has no port {number}; its ports are {first} to {last}"
            ))
        };
        node.port(number).map(|port| port.id()).ok_or_else(absent)
    }

    pub fn find_cable(&self, node: NodeId, number: u8) -> Result<PortId, ControlError> {
        let port = self.topology().port(self.find_port(node, number)?);
        if !port.is_cabled() {
            return Err(ControlError::Port(format!("{port} has no cable")));
        }
        Ok(port.id())
    }
}
