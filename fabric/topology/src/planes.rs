//! Aggregated ports. The ports of one adapter that share a port GUID are the planes of one port.

use foldhash::HashMap;
use madrigal_wire::Guid;

use crate::{Node, Port, PortId, Topology};

impl<'a> Port<'a> {
    /// The planes of the aggregated port that this is one of, itself included. They share a port
    /// GUID and a LID. Any other port is its only plane.
    #[inline]
    pub fn planes(self) -> impl Iterator<Item = Port<'a>> + Clone {
        let node = self.node();
        let is_alone = node.is_switch() || self.guid() == Guid(0);
        let (first, last) = if is_alone {
            (self.number(), self.number())
        } else {
            (1, node.port_count())
        };
        let ports = (first..=last).filter_map(move |number| node.port(number));
        ports.filter(move |port| port.guid() == self.guid())
    }

    /// Whether `other` is this port, or another plane of the same aggregated port.
    pub fn shares_address_with(self, other: Port) -> bool {
        self.planes().any(|plane| plane.id() == other.id())
    }
}

impl Topology {
    /// Each port with no GUID that must be a plane of an aggregated port, with a plane that has one.
    ///
    /// A plane without a link cannot give its GUID. But adapters of one model have equally many
    /// planes, which are a power of two and are numbered in a row.
    pub fn unidentified_planes(&self) -> Vec<(PortId, PortId)> {
        let model = |node: Node| (node.vendor_id(), node.device_id(), node.port_count());
        let adapters = self
            .nodes()
            .filter(|it| !it.is_switch() && it.port_count() > 1);
        let mut counts = HashMap::default();
        for port in adapters.clone().flat_map(Node::ports) {
            let most = counts.entry(model(port.node())).or_insert(1);
            *most = port.planes().count().next_power_of_two().max(*most);
        }
        let with_sibling = |port: Port| {
            let size = counts[&model(port.node())];
            let first = usize::from(port.number() - 1) / size * size + 1;
            let numbers = (first..first + size).filter_map(|it| u8::try_from(it).ok());
            let mut group = numbers.filter_map(|it| port.node().port(it));
            Some((port.id(), group.find(|it| it.guid() != Guid(0))?.id()))
        };
        let nameless = adapters
            .flat_map(Node::ports)
            .filter(|it| it.guid() == Guid(0));
        nameless.filter_map(with_sibling).collect()
    }
}
