//! Generated fabrics.

use std::collections::{BTreeMap, BTreeSet};

use madrigal_topology::limits::MAX_FAT_TREE_HOSTS;
use madrigal_topology::{Node, Topology, fat_tree, load};
use madrigal_wire::{Guid, Lid};

#[test]
fn trees_have_the_documented_shape() {
    for (hosts, switches, radix, links) in [
        (1, 2, 36, 19),
        (648, 54, 36, 1296),
        (649, 37 + 54 + 36, 36, 649 + 37 * 18 + 54 * 18),
        (11_664, 1620, 36, 3 * 11_664),
        (
            11_665,
            614 + 33 * 19 + 361,
            38,
            11_665 + (614 + 33 * 19) * 19,
        ),
    ] {
        let tree = fat_tree(hosts).unwrap();
        assert_eq!(
            (tree.node_count() - hosts, tree.link_count()),
            (switches, links)
        );
        let leaf = tree.port_by_lid(Lid(hosts as u16 + 1)).unwrap().node();
        assert_eq!(
            (&*leaf.description(), leaf.port_count()),
            ("leaf001", radix)
        );
        let origin = tree.origin().unwrap();
        assert_eq!(
            (origin.lid(), origin.guid()),
            (Lid(1), Guid(0x0200_0001_0000_0011))
        );
        assert!(!tree.reachable_from(origin.id()).contains(&false));
    }
}

#[test]
fn the_largest_tree_takes_every_lid() {
    let tree = fat_tree(MAX_FAT_TREE_HOSTS).unwrap();
    assert_eq!(
        (tree.node_count(), tree.max_lid()),
        (49_151, Lid::MAX_UNICAST)
    );
}

fn generated(source: String) -> Topology {
    let fabric = load(&source).unwrap().topology;
    let origin = fabric.origin().unwrap().id();
    assert!(!fabric.reachable_from(origin).contains(&false), "{source}");
    assert!(fabric.max_lid().is_unicast(), "{source}");
    fabric
}

#[test]
fn a_dragonfly_joins_all_switches_of_a_group_and_all_groups_alike() {
    for (hosts, group_size, groups, between) in
        [(1, 2, 1, 0), (72, 4, 9, 1), (73, 6, 5, 4), (1056, 8, 33, 1)]
    {
        let fabric = generated(format!("dragonfly:{hosts}"));
        assert_eq!(fabric.node_count(), hosts + groups * group_size);
        let mut cables = BTreeMap::<_, Vec<_>>::new();
        for (a, b) in fabric
            .links()
            .map(|(a, b)| (a.node(), b.node()))
            .filter(|(a, _)| a.is_switch())
        {
            let group = |node: Node| node.description()[..8].to_owned();
            cables
                .entry((group(a), group(b)))
                .or_default()
                .push((a.id(), b.id()));
        }
        assert_eq!(cables.len(), groups * (groups + 1) / 2);
        for ((from, to), cables) in cables {
            match from == to {
                true => assert_eq!(
                    BTreeSet::from_iter(cables).len(),
                    group_size * (group_size - 1) / 2
                ),
                false => assert_eq!(cables.len(), between),
            }
        }
    }
}

#[test]
fn each_rail_has_leaves_of_its_own() {
    for (servers, switches) in [
        (1, 8 + 4),
        (33, 16 + 8),
        (256, 64 + 32),
        (257, 72 + 96 + 64),
    ] {
        let fabric = generated(format!("rails:{servers}"));
        assert_eq!(fabric.node_count(), 8 * servers + switches);
        for adapter in fabric.nodes().filter(|node| !node.is_switch()) {
            let name = adapter.description();
            let unit = name[3..7].parse::<usize>().unwrap().div_ceil(32);
            let leaf = adapter.main_port().peer().unwrap().node();
            assert_eq!(
                leaf.description(),
                format!("leaf{unit:03}-rail{}", &name[13..])
            );
            let uplinks = leaf.cabled_ports().filter(|port| port.number() > 32);
            assert_eq!(uplinks.count(), 32);
        }
    }
}

#[test]
fn the_largest_of_the_other_shapes_fit_a_subnet() {
    for (shape, most) in [("dragonfly", 45_000), ("rails", 5632)] {
        generated(format!("{shape}:{most}"));
        for size in [(most + 1).to_string(), "0".into(), "many".into()] {
            let error = load(format!("{shape}:{size}")).unwrap_err();
            assert!(error.cause().contains(&format!("1 to {most}")), "{error}");
        }
    }
}
