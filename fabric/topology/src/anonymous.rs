//! A fabric under made-up names and GUIDs.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use madrigal_wire::Guid;

use crate::{NameMap, Node, ShortName, Topology, TopologyBuilder};

/// The second bit of its first byte says that no maker has given it out.
const FIRST_GUID: u64 = 0x0200_00aa_0000_0001;

impl Topology {
    /// The same nodes and cables with other GUIDs and descriptions, and the new GUID for each old one. Adapters of one host
    /// still share a name, as do chips of one switch. Names that differed only in their digits still do.
    pub fn anonymized(&self) -> (Topology, impl Fn(Guid) -> Guid + use<>) {
        let of_nodes = self
            .nodes
            .iter()
            .flat_map(|it| [it.spec.guid, it.spec.system_guid]);
        let old = BTreeSet::from_iter(of_nodes.chain(self.ports.iter().map(|it| it.guid)));
        let guids: HashMap<Guid, Guid> = old
            .into_iter()
            .filter(|it| it.0 != 0)
            .zip((FIRST_GUID..).map(Guid))
            .collect();
        let guid = move |old: Guid| guids.get(&old).copied().unwrap_or_default();

        let mut own = Topology {
            names: NameMap::default(),
            planned: None,
            ..self.clone()
        };
        let descriptions = Vec::from_iter(descriptions(&own));
        own.descriptions.clear();
        own.by_port_guid.take();
        own.by_name.take();
        *own.by_guid = own
            .by_guid
            .iter()
            .map(|(&old, &id)| (guid(old), id))
            .collect();
        own.ports
            .iter_mut()
            .for_each(|port| port.guid = guid(port.guid));
        for spec in own.nodes.iter_mut().map(|it| &mut it.spec) {
            (spec.guid, spec.system_guid) = (guid(spec.guid), guid(spec.system_guid));
        }
        let mut builder = TopologyBuilder::resume(own);
        for (node, description) in self.nodes().zip(descriptions) {
            builder.set_description(node.id(), description.as_bytes());
        }
        (builder.finish(), guid)
    }
}

/// Each text's place among them all. The order stays, so findings come in the same order.
fn ranks<T: Ord>(texts: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    BTreeSet::from_iter(texts).into_iter().zip(1..).collect()
}

fn descriptions(topology: &Topology) -> impl Iterator<Item = String> {
    let names = || topology.nodes().filter_map(Node::short_name);
    let series = |name: ShortName| name.system.replace(|it: char| it.is_ascii_digit(), "");
    let (systems, parts) = (
        ranks(names().map(|it| it.system)),
        ranks(names().map(|it| it.part)),
    );
    let all_series = ranks(names().map(series));
    topology.nodes().map(move |node| {
        let Some(name) = node.short_name() else {
            return if node.is_aggregation_node() {
                "Aggregation Node"
            } else {
                ""
            }
            .into();
        };
        let letters = all_series[&series(name)].to_string();
        let letters: String = letters
            .bytes()
            .map(|digit| char::from(digit - b'0' + b'a'))
            .collect();
        let system = format!("{:06}{letters}", systems[name.system]);
        let is_place = name.part.len() < 12 && name.part.split('/').all(is_slot);
        match node.is_switch() {
            _ if node.is_aggregation_node() => "Aggregation Node".into(),
            true if name.part.is_empty() => format!("s{system}"),
            true if is_place => format!("MF0;s{system}:IB/{}", name.part),
            true => format!("MF0;s{system}:IB/C{}", parts[name.part]),
            false if name.part.is_empty() => format!("h{system}"),
            false if name.adapter_index().is_some() => format!("h{system} {}", name.part),
            false => format!("h{system} adapter{:06}", parts[name.part]),
        }
    })
}

/// Such as `L03` or `U2`.
fn is_slot(text: &str) -> bool {
    matches!(text.as_bytes(), [b'A'..=b'Z', digits @ ..] if digits.iter().all(u8::is_ascii_digit))
}
