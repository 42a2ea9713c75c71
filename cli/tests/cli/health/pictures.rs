//! `madrigal discover --format`, and its filter.

use std::collections::BTreeSet;

use madrigal_test_support::repository;
use serde_json::{Value, json};

use super::{Scratch, TREE, planted};
use crate::madrigal;
use crate::support::SITE;

const FAULTS: [&str; 3] = [
    "set-rate leaf002 20 1xQDR",
    "set-state leaf007 33 init",
    "set-counter 100 1 SymbolErrorCounter 4312",
];

fn faulty(format: &str) -> String {
    let daemon = planted("fat-tree:144", &FAULTS);
    daemon
        .madrigal(&["discover", "--format", format])
        .done()
        .stdout
}

fn drawn(source: &str, format: &str) -> String {
    madrigal(&["--sim", source, "discover", "--format", format])
        .done()
        .stdout
}

#[test]
fn the_picture_in_the_manual_is_current() {
    let (path, svg) = (repository().join("docs/fabric.svg"), faulty("svg"));
    let (before, time) = svg.split_once(", at 20").unwrap();
    let svg = format!("{before}{}", &time[time.find('<').unwrap()..]);
    if std::env::var_os("MADRIGAL_REDRAW").is_some() {
        std::fs::write(&path, &svg).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == svg;
    assert!(
        is_current,
        "run this test with MADRIGAL_REDRAW=1, and look at docs/fabric.svg"
    );
}

#[test]
fn hosts_fold_into_their_leaves_and_only_bad_links_are_marked() {
    let (scratch, svg) = (Scratch::new(), faulty("svg"));
    let count = |test: &str| scratch.xpath(&svg, &format!("count(//*[{test}])"));
    let Some(boxes) = count("starts-with(@class, 'unit')") else {
        return;
    };
    assert_eq!(boxes, "14");
    assert_eq!(count("@class='bad'").unwrap(), "3");
    assert_eq!(
        count("@class='unit leaf error' and contains(., 'leaf006')").unwrap(),
        "1"
    );
    assert_eq!(
        count("@class='bad' and contains(., 'leaf002') and contains(., '1xQDR')").unwrap(),
        "1"
    );
}

#[test]
fn graphviz_and_xmllint_accept_every_layout() {
    let scratch = Scratch::new();
    let pair = scratch.file(
        "pair",
        "Hca 1 \"a\"\n[1] \"b\"[1]\n\nHca 1 \"b\"\n[1] \"a\"[1]\n",
    );
    let alone = scratch.file("alone", "Switch 8 \"a\"\n");
    for source in [
        SITE,
        "fat-tree:1",
        "fat-tree:800",
        "dragonfly:60",
        &pair,
        &alone,
    ] {
        let svg = drawn(source, "svg");
        assert!(!svg.contains("NaN") && !svg.contains("inf"), "{source}");
        let boxes = scratch.xpath(&svg, "count(//*[starts-with(@class, 'unit')])");
        let (Some(boxes), Some(plain)) = (boxes, scratch.graphviz(&drawn(source, "dot"), "plain"))
        else {
            return;
        };
        assert_eq!(
            plain
                .lines()
                .filter(|line| line.starts_with("node "))
                .count()
                .to_string(),
            boxes
        );
    }
}

#[test]
fn graphviz_puts_the_spines_above_the_leaves() {
    let Some(graph) = Scratch::new().graphviz(&faulty("dot"), "json0") else {
        return;
    };
    let graph: Value = serde_json::from_str(&graph).unwrap();
    let heights = |prefix: &str| -> BTreeSet<u64> {
        let nodes = graph["objects"].as_array().unwrap().iter();
        let nodes = nodes.filter(|node| {
            node["label"]
                .as_str()
                .is_some_and(|it| it.starts_with(prefix))
        });
        let height = |node: &Value| {
            node["pos"]
                .as_str()
                .unwrap()
                .split(',')
                .nth(1)
                .unwrap()
                .parse::<f64>()
                .unwrap()
        };
        nodes.map(|node| height(node) as u64).collect()
    };
    let (leaves, spines) = (heights("leaf"), heights("spine"));
    assert!(
        leaves.len() == 1 && spines.len() == 1 && leaves < spines,
        "{leaves:?} {spines:?}"
    );
    let edges = graph["edges"].as_array().unwrap();
    assert_eq!(
        edges.iter().filter(|edge| edge["penwidth"] == "4").count(),
        2
    );
}

#[test]
fn in_a_browser_the_page_searches_and_zooms() {
    let daemon = planted("fat-tree:800", &["set-rate 300 1 1xSDR"]);
    let page = daemon
        .madrigal(&["discover", "--format", "html"])
        .done()
        .stdout;
    let probe = r##"
        const all = (selector) => [...document.querySelectorAll(selector)];
        const texts = (selector) => all(selector).map((it) => it.firstChild.textContent);
        const input = document.querySelector("input");
        const find = (text) => {
          input.value = text;
          input.dispatchEvent(new InputEvent("input"));
          return [texts("#results h2")[0], texts("#results button")[0], texts(".match text")];
        };
        const place = (name) => all(".unit").find((it) => it.querySelector("text").textContent === name).getBoundingClientRect();
        const boxes = all(".unit rect").map((it) => it.getBoundingClientRect());
        const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
        const result = {
          levels: place("core01-01").bottom < place("spine01-01").top && place("spine01-01").bottom < place("leaf001").top,
          overlaps: boxes.some((a) => boxes.some((b) => overlap(a, b))),
          problems: texts("#problems button"),
          name: find("HOST00777"), words: find("hca 0002"), guid: find("0x0200000100000140"), lid: find("lid 19"),
          nothing: find("elm"),
        };
        const before = place("leaf044").width;
        find("host00777");
        input.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
        const [after, view] = [place("leaf044"), document.querySelector("svg").getBoundingClientRect()];
        result.centred = Math.abs(after.left + after.right - view.left - view.right) < 4 && after.width > before;
        result.ports = texts("#details button");
        document.querySelector("#in").click();
        result.zoomed = place("leaf044").width > 1.4 * after.width;
        result.fetched = performance.getEntriesByType("resource").length;
        return result;"##;
    let Some(result) = Scratch::new().browse(&page, probe) else {
        return;
    };
    let expected = json!({
        "levels": true,
        "overlaps": false,
        "problems": ["1. leaf017 port 12 ↔ host00300 HCA-1 port 1"],
        "name": ["1 match", "host00777 HCA-1", ["leaf044"]],
        "words": ["11 matches", "host00002 HCA-1", ["leaf001", "leaf002"]],
        "guid": ["1 match", "host00020 HCA-1", ["leaf002"]],
        "lid": ["1 match", "host00019 HCA-1", ["leaf002"]],
        "nothing": ["0 matches", null, []],
        "centred": true,
        "ports": ["1 ↔ leaf044 port 3"],
        "zoomed": true,
        "fetched": 0,
    });
    assert_eq!(result, expected);
}

#[test]
fn a_filter_leaves_the_chosen_nodes_and_their_cables() {
    let discover = |more: &[&str]| madrigal(&[&["--sim", TREE, "discover"], more].concat()).done();
    let size = |more: &[&str]| {
        let part = madrigal::topology::parse("part", discover(more).stdout.as_bytes()).unwrap();
        (part.topology.node_count(), part.topology.link_count())
    };
    assert_eq!(size(&["--node", "leaf002"]), (21, 36));
    assert_eq!(size(&["--type", "switch"]), (6, 72));
    let json = &discover(&["--node", "leaf002", "--json"]).json_lines()[0];
    assert_eq!(
        ["nodes", "links"].map(|key| json[key].as_array().unwrap().len()),
        [1, 36]
    );
    assert_eq!(
        discover(&["--node", "7", "--csv"]).stdout.lines().count(),
        2
    );
    let svg = discover(&["--node", "leaf002", "--format", "svg"]).stdout;
    assert!(svg.contains("3 switches, 18 host adapters, 36 links"));
    madrigal(&["--sim", TREE, "discover", "--format", "svg", "--json"]).exited(2);
}
