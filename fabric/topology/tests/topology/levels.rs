//! The levels of a tree, and Slurm's view of it.

use madrigal_topology::{Topology, load};

use crate::clean;

fn slurm(fabric: &Topology) -> Vec<String> {
    let mut text = Vec::new();
    fabric.write_slurm(|_| true, &mut text).unwrap();
    let lines = str::from_utf8(&text).unwrap().lines().skip(1);
    lines.map(|line| line.replace("SwitchName=", "")).collect()
}

#[test]
fn a_generated_tree_has_the_levels_that_its_names_say() {
    for source in [
        "fat-tree:40",
        "fat-tree:649",
        "fat-tree:700",
        "rails:33",
        "rails:257",
    ] {
        let fabric = load(source).unwrap().topology;
        let levels = fabric.levels();
        assert!(levels.is_tree(), "{source}");
        for switch in fabric.nodes().filter(|it| it.is_switch()) {
            let level = ["leaf", "spine", "core"][levels.of(switch)];
            assert!(
                switch.description().starts_with(level),
                "{source}: {switch}"
            );
        }
    }
    assert!(!load("dragonfly:342").unwrap().topology.levels().is_tree());
}

#[test]
fn slurm_gets_each_host_once_and_one_switch_above_all() {
    let lines = |source| slurm(&load(source).unwrap().topology);
    let expected = [
        "leaf001 Nodes=host[00001-00018]",
        "leaf002 Nodes=host00019",
        "spine01 Switches=leaf[001-002]",
    ];
    assert_eq!(lines("fat-tree:19"), expected);
    let rails = lines("rails:40");
    assert_eq!(
        rails[..2],
        [
            "leaf001-rail0 Nodes=gpu[0001-0032]",
            "leaf002-rail0 Nodes=gpu[0033-0040]"
        ]
    );
    assert_eq!(rails.len(), 3);
    assert!(
        lines("dragonfly:72")
            .pop()
            .unwrap()
            .starts_with("fabric Switches=group001-switch[01-04],")
    );
}

#[test]
fn no_description_becomes_slurms_syntax() {
    let fabric = clean(
        "Switch 4 \"a b=c,[1]\"\n[1] \"n9\"\n[2] \"n10.example.org HCA-1\"\n[3] \"x,y\"\n[4] \"localhost HCA-1\"",
    );
    assert_eq!(slurm(&fabric), ["a_b_c__1_ Nodes=n9,n10"]);
    assert_eq!(fabric.write_slurm(|_| true, Vec::new()).unwrap().len(), 2);
}
