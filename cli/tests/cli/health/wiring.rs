//! A topology that a test can rewire.

use madrigal::topology::{self, NodeSpec, TopologyBuilder};
use madrigal::wire::{LinkSpeed, LinkWidth};
use madrigal::{Guid, Lid};

/// A node, by its LID in the generated fabric, and a port.
type End = (u16, u8);

pub struct Wiring {
    nodes: Vec<(u16, NodeSpec, Vec<u8>)>,
    cables: Vec<[End; 2]>,
}

impl Wiring {
    pub fn of(source: &str) -> Wiring {
        let fabric = topology::load(source).unwrap().topology;
        let node = |node: topology::Node| {
            let mut spec = NodeSpec::new(node.node_type(), node.guid(), node.port_count());
            (spec.vendor_id, spec.device_id) = (node.vendor_id(), node.device_id());
            (node.lid().0, spec, node.description_bytes().to_vec())
        };
        let ends = |(a, b)| [a, b].map(|end: topology::Port| (end.lid().0, end.number()));
        Wiring {
            nodes: fabric.nodes().map(node).collect(),
            cables: fabric.links().map(ends).collect(),
        }
    }

    fn node(&mut self, lid: u16) -> &mut (u16, NodeSpec, Vec<u8>) {
        self.nodes.iter_mut().find(|node| node.0 == lid).unwrap()
    }

    pub fn unplug(&mut self, end: End) -> &mut Self {
        self.cables.retain(|cable| !cable.contains(&end));
        self
    }

    /// Any cables that are in the way are taken out.
    pub fn plug(&mut self, a: End, b: End) -> &mut Self {
        self.unplug(a).unplug(b).cables.push([a, b]);
        self
    }

    pub fn remove(&mut self, lids: impl IntoIterator<Item = u16>) -> &mut Self {
        for lid in lids {
            self.nodes.retain(|node| node.0 != lid);
            self.cables
                .retain(|cable| cable.iter().all(|end| end.0 != lid));
        }
        self
    }

    pub fn replace(&mut self, lid: u16) -> &mut Self {
        self.node(lid).1.guid.0 ^= 0xabc << 32;
        self
    }

    pub fn describe(&mut self, lid: u16, description: impl AsRef<[u8]>) -> &mut Self {
        self.node(lid).2 = description.as_ref().into();
        self
    }

    /// As `ibnetdiscover` would print it.
    pub fn text(&self) -> Vec<u8> {
        let mut builder = TopologyBuilder::new();
        for (lid, spec, description) in &self.nodes {
            let node = builder.add_node(*spec).unwrap();
            let port = builder.topology().node(node).main_port().id();
            builder.set_description(node, description);
            builder.set_port_guid(port, Guid(spec.guid.0 + 1));
            builder.set_lid(port, Lid(*lid), 0);
        }
        for cable in &self.cables {
            let ends = cable.map(|(lid, number)| {
                let node = builder
                    .topology()
                    .nodes()
                    .find(|node| node.lid() == Lid(lid));
                node.unwrap().port(number).unwrap().id()
            });
            builder.connect(ends[0], ends[1]).unwrap();
            ends.iter()
                .for_each(|&end| builder.set_rate(end, LinkWidth::X4, LinkSpeed::Qdr));
        }
        let mut text = Vec::new();
        builder.finish().write_ibnetdiscover(&mut text).unwrap();
        text
    }

    /// As a person would write it: host names and cables, with no GUID, LID or rate.
    pub fn plan(&self) -> String {
        let name = |lid: u16| {
            let node = self.nodes.iter().find(|node| node.0 == lid).unwrap();
            String::from_utf8_lossy(&node.2).replace(" HCA-1", "")
        };
        let mut text = String::new();
        for (lid, spec, _) in self.nodes.iter().rev() {
            let kind = if spec.port_count == 1 {
                "Hca"
            } else {
                "Switch"
            };
            text += &format!("\n{kind} {} \"{}\"\n", spec.port_count, name(*lid));
            let ends = self.cables.iter().flat_map(|&[a, b]| [(a, b), (b, a)]);
            for (near, far) in ends.filter(|(near, _)| near.0 == *lid) {
                text += &format!("[{}] \"{}\"[{}]\n", near.1, name(far.0), far.1);
            }
        }
        text
    }
}
