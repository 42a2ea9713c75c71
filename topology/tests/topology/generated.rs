//! Fat trees.

use madrigal_topology::fat_tree;
use madrigal_topology::limits::MAX_FAT_TREE_HOSTS;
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
