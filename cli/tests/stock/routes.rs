//! What OpenSM routes, as `routes` and `route` see it, and as `ibdmchk` and `ibtracert` do.

use std::collections::BTreeMap;
use std::fmt::Write;

use madrigal_test_support::have_program;
use serde_json::{Value, json};

use crate::fabric::{Fabric, assert_has};
use crate::manager::{bring_up, prepare};

const SIDE: usize = 5;

/// A torus of 5 by 5 switches, with two hosts on each. Their GUIDs count up from 0x200000.
fn torus() -> tempfile::NamedTempFile {
    let mut text = String::new();
    for (x, y) in (0..SIDE * SIDE).map(|it| (it % SIDE, it / SIDE)) {
        let [east, west, north, south] =
            [(x + 1, y), (x + SIDE - 1, y), (x, y + 1), (x, y + SIDE - 1)]
                .map(|(x, y)| format!("s{}-{}", x % SIDE, y % SIDE));
        writeln!(text, "Switch 8 \"s{x}-{y}\"\n[1] \"{east}\"[2]\n[2] \"{west}\"[1]\n[3] \"{north}\"[4]\n[4] \"{south}\"[3]").unwrap();
        writeln!(text, "[5] \"a{x}-{y}\"[1]\n[6] \"b{x}-{y}\"[1]\n").unwrap();
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

/// The object that a command prints, whatever its status.
fn json_of(fabric: &Fabric, line: &str) -> Value {
    let printed = fabric
        .try_run(&format!("madrigal {line} --json"))
        .unwrap_or_else(|it| it);
    let object = printed.lines().find(|it| it.starts_with('{'));
    serde_json::from_str(object.unwrap_or_else(|| panic!("{printed}"))).unwrap()
}

/// The pairs, their number by hops, and whether there is a credit loop.
fn by_ibdmchk(fabric: &Fabric) -> Value {
    // It ends by a crash once it has printed everything.
    let text = fabric
        .try_run("stdbuf -o0 ibdmchk -s opensm-subnet.lst -f opensm.fdbs -m opensm.mcfdbs")
        .unwrap_or_else(|it| it);
    let after = |mark: &str| {
        text.split_once(mark)
            .unwrap_or_else(|| panic!("no {mark} in {text}"))
            .1
    };
    let pairs: u64 = after("-I- Scanned:")
        .split(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    let table = after("LFT ROUTE HOP HISTOGRAM")
        .split_once("HOPS NUM-CA-CA-PAIRS")
        .unwrap()
        .1;
    let rows = table
        .lines()
        .skip(1)
        .map_while(|line| line.trim().split_once(' '));
    let hops =
        BTreeMap::from_iter(rows.map(|(hops, count)| (hops, count.trim().parse::<u64>().unwrap())));
    let has_loop = text.contains("credit loops in routing");
    assert!(has_loop || text.contains("no credit loops found"), "{text}");
    json!([pairs, hops, has_loop])
}

#[test]
fn routes_agrees_with_ibdmchk_and_route_with_ibtracert() {
    if !have_program("ibdmchk", "ibutils") {
        return;
    }
    let (torus, mut loops) = (torus(), Vec::new());
    for (shape, source) in [
        ("tree", "fat-tree:72"),
        ("torus", torus.path().to_str().unwrap()),
        ("dragonfly", "dragonfly:72"),
    ] {
        for engine in ["minhop", "updn", "ftree", "dor"] {
            let Some(fabric) = prepare(&["--blank", source]) else {
                return;
            };
            std::fs::write(
                fabric.scratch().join("roots"),
                if shape == "torus" { "0x200000" } else { "" },
            )
            .unwrap();
            let roots = if (shape, engine) == ("torus", "updn") {
                " -a roots"
            } else {
                ""
            };
            let _opensm = bring_up(
                &fabric,
                &format!(" -R {engine} -D 0x43 --dump_files_dir .{roots}"),
            );
            let theirs = by_ibdmchk(&fabric);
            for line in [
                "routes",
                "routes opensm-subnet.lst --tables opensm.fdbs --one-lane",
            ] {
                let ours = json_of(&fabric, line);
                assert_eq!(
                    json!([ours["pairs"], ours["hops"], ours["credit_loop"]]),
                    theirs,
                    "{shape} {engine} {line}"
                );
            }
            loops.extend((theirs[2] == true).then(|| format!("{shape} {engine}")));
            for (from, to) in [(3, 47), (50, 9), (21, 22)] {
                let traced = fabric.run(&format!("ibtracert {from} {to}"));
                let exits = traced
                    .lines()
                    .filter_map(|it| it.strip_prefix('[')?.split_once(']')?.0.parse().ok());
                let hops =
                    json_of(&fabric, &format!("route {from} {to} --interval 1ms"))["hops"].take();
                let ours = hops
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter_map(|it| it["out_port"].as_u64());
                assert_eq!(
                    Vec::from_iter(ours),
                    exits.collect::<Vec<u64>>(),
                    "{traced}"
                );
            }
        }
    }
    assert!(
        loops.contains(&"dragonfly minhop".into())
            && loops
                .iter()
                .all(|it| !it.starts_with("tree") && it != "torus updn"),
        "{loops:?}"
    );
}

#[test]
fn engines_that_use_virtual_lanes_draw_no_credit_loop() {
    let torus = torus();
    for engine in ["torus-2QoS", "lash", "dfsssp"] {
        let Some(fabric) = prepare(&["--blank", torus.path().to_str().unwrap()]) else {
            return;
        };
        let seeds = "torus 5 5 1\nxp_link 0x200000 0x200001\nyp_link 0x200000 0x200005\n";
        std::fs::write(fabric.scratch().join("torus.conf"), seeds).unwrap();
        let opensm = bring_up(
            &fabric,
            &format!(" -Q -R {engine},no_fallback --torus_config torus.conf"),
        );
        assert_eq!(
            json_of(&fabric, "routes --one-lane")["credit_loop"],
            true,
            "{engine}"
        );
        assert_eq!(json_of(&fabric, "routes")["credit_loop"], false, "{engine}");
        assert_has(&fabric.run("madrigal check"), "healthy");
        fabric.run("madrigal snapshot taken.json");
        assert_eq!(
            json_of(&fabric, "routes taken.json")["credit_loop"],
            false,
            "{engine}"
        );
        // Only the administrator knows the paths' service levels.
        drop(opensm);
        assert_eq!(
            json_of(&fabric, "routes --timeout 50")["credit_loop"],
            Value::Null,
            "{engine}"
        );
    }
}

#[test]
fn a_manager_that_has_ended_and_its_credit_loop_are_found() {
    let Some(fabric) = prepare(&["--blank", "dragonfly:72"]) else {
        return;
    };
    let kinds = || {
        fabric.run("opensm -Fopensm.conf --log_file opensm.log --once");
        let findings = json_of(&fabric, "check --timeout 100")["findings"].take();
        Vec::from_iter(
            findings
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["kind"].clone()),
        )
    };
    assert_eq!(kinds(), ["no_manager"]);
    // With every service level on one lane, the loop is sure even without the administrator.
    let settings =
        fabric.read("opensm.conf") + "qos TRUE\nqos_sl2vl 0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0\n";
    std::fs::write(fabric.scratch().join("opensm.conf"), settings).unwrap();
    assert_eq!(kinds(), ["no_manager", "credit_loop"]);
}

#[test]
fn opensms_view_has_the_same_managers_partitions_and_routes() {
    let Some(fabric) = prepare(&["fat-tree:40"]) else {
        return;
    };
    std::fs::write(
        fabric.scratch().join("partitions"),
        "Default=0x7fff : ALL=full;\nblue=0x12 : 0x0200000100000071=limited;\n",
    )
    .unwrap();
    let _opensm = bring_up(&fabric, " -P partitions --priority 9");
    assert_has(&fabric.run("madrigal managers"), "master  9         1 ");
    assert_has(&fabric.run("madrigal partitions"), "0x0012  limited  7 ");
    for command in ["managers", "partitions", "routes"] {
        let rows = |via| {
            Vec::from_iter(
                fabric
                    .run(&format!("madrigal {command} --json --sa-key 1 --via {via}"))
                    .lines()
                    .filter(|it| it.starts_with('{'))
                    .map(String::from),
            )
        };
        assert_eq!(rows("sa"), rows("smp"));
    }
}
