//! What the writer prints stays text, and ibsim loads it.

use madrigal_test_support::{Ibsim, OpenSm, have_program};
use madrigal_topology::{NodeSpec, Topology, TopologyBuilder};
use madrigal_wire::{Guid, LinkSpeed, LinkWidth, NodeType};
use proptest::prelude::*;

use crate::{clean, rate, written};

/// A switch with an adapter for each description.
fn star(descriptions: &[&[u8]]) -> Topology {
    let mut builder = TopologyBuilder::new();
    let hub = builder
        .add_node(NodeSpec::new(NodeType::Switch, Guid(1), 36))
        .unwrap();
    builder.set_description(hub, b"hub w=1");
    for (description, number) in descriptions.iter().zip(1..) {
        let guid = 0x100 * u64::from(number);
        let host = builder
            .add_node(NodeSpec::new(NodeType::Ca, Guid(guid), 1))
            .unwrap();
        let ends = [(hub, number), (host, 1)]
            .map(|(node, port)| builder.topology().node(node).port(port).unwrap().id());
        builder.set_description(host, description);
        builder.set_port_guid(ends[1], Guid(guid + 1));
        builder.connect(ends[0], ends[1]).unwrap();
        for end in ends {
            builder.set_rate(end, LinkWidth::X4, LinkSpeed::Qdr);
        }
    }
    builder.finish()
}

const HOSTILE: [&[u8]; 7] = [
    b"a\nCa 1 \"H-0000000000000666\"\n",
    b"a\" lid 7 lmc 3 1xSDR \"",
    b"\x1b[2J\r\x07\xc2\x9b\xe2\x80\xae",
    &[0xff; 64],
    b"rack=7 s=9 # @ \\x41",
    "Grüße 機械".as_bytes(),
    b"plain",
];

#[test]
fn hostile_descriptions_stay_text_and_come_back_exactly() {
    let text = written(&star(&HOSTILE));
    assert!(!text.contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
    assert!(!text.contains('\u{202e}') && text.contains("\"Grüße 機械\""));
    let fabric = clean(text);
    assert!(
        fabric
            .nodes()
            .skip(1)
            .map(|node| node.description_bytes())
            .eq(HOSTILE)
    );
}

#[test]
fn an_edited_description_outranks_its_hex() {
    let text = written(&star(&[b"a\"b"])).replace("a'b", "new");
    assert!(clean(text).find("new").is_ok());
}

#[test]
fn ibsim_loads_hostile_descriptions() {
    let text = written(&star(&HOSTILE));
    if !have_program("ibnetdiscover", "infiniband-diags") {
        return;
    }
    let Some(ibsim) = Ibsim::start_or_skip(text, OpenSm::Absent) else {
        return;
    };
    let seen = clean(ibsim.command("ibnetdiscover").output().unwrap().stdout);
    assert_eq!((seen.node_count(), seen.link_count()), (8, 7));
    assert_eq!(
        seen.find("rack=7 s=9 # @ \\x41").unwrap().guid(),
        Guid(0x500)
    );
    assert_eq!(rate(&seen, "plain", 1), "4xQDR");
}

proptest! {
    #[test]
    fn any_description_survives(description in prop::collection::vec(1..=255u8, 0..=64)) {
        let fabric = clean(written(&star(&[&description])));
        prop_assert_eq!(fabric.node_count(), 2);
        prop_assert_eq!(fabric.origin().unwrap().node().description_bytes(), description);
    }
}
