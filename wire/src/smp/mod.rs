//! Subnet management packets and their attributes (IBA volume 1, chapter 14).

mod directed;
mod link;
mod node;
mod port;
mod tables;

pub use directed::DirectedRoute;
pub use link::{LinkSpeed, LinkWidth};
pub use node::{NodeDescription, NodeInfo, NodeType, SmInfo, SwitchInfo};
pub use port::{MlnxExtPortInfo, PhysicalState, PortCapabilities, PortInfo, PortState};
pub use tables::{
    GuidInfo, LinearForwardingBlock, MulticastForwardingBlock, PKeyBlock, SlToVlTable,
    VlArbitrationBlock,
};
