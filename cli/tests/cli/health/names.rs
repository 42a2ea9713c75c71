//! The names by which nodes are asked for and shown.

use std::collections::HashSet;

use super::wiring::Wiring;
use super::{Scratch, TIMEOUT, planted, sample};
use crate::madrigal;

#[test]
fn a_filter_takes_short_names_and_a_host_means_all_its_adapters() {
    let nodes =
        |source: &str, name| madrigal(&["--sim", source, "inventory", "--json", "--node", name]);
    assert_eq!(
        nodes(&sample("good.topo"), "oak").done().json_lines()[0]["description"],
        "oak HCA-1"
    );
    let sharp = sample("split-with-sharp.topo");
    assert_eq!(nodes(&sharp, "leaf-a").done().json_lines().len(), 1);
    let asked = madrigal(&["--sim", &sharp, "sa", "nodes", "leaf-a", "--json"]).done();
    assert_eq!(
        asked.json_lines()[0]["description"],
        "MF0;leaf-a:MQM9700/U1"
    );
    assert_eq!(nodes("rails:2", "gpu0002").done().json_lines().len(), 8);
    assert!(
        nodes(&sharp, "leaf_a")
            .exited(1)
            .stderr
            .contains("did you mean \"leaf-a\"?")
    );
}

#[test]
fn a_name_map_may_have_notes_after_its_names() {
    let (good, map) = (sample("good.topo"), sample("note-after-name.map"));
    let run = madrigal(&[
        "--sim",
        &good,
        "--node-name-map",
        &map,
        "inventory",
        "--json",
        "--node=1",
    ]);
    assert_eq!(run.done().json_lines()[0]["description"], "r1 leaf");
}

#[test]
fn a_subnet_on_the_adapters_other_port_draws_no_warning() {
    let run = madrigal(&[
        "--sim",
        &sample("two-subnets.topo"),
        "--port",
        "2",
        "discover",
    ])
    .done();
    assert!(
        run.stdout.contains("\"storage\"") && !run.stderr.contains("reached"),
        "{run:?}"
    );
}

#[test]
fn the_row_of_a_silent_host_names_the_port_that_leads_to_it() {
    let daemon = planted(&sample("good.topo"), &["silence elm"]);
    let run = daemon.madrigal(&["counters", TIMEOUT]).exited(3);
    assert!(
        run.stdout
            .contains("error: 0x00aa000000000200 \"leaf-b\" port 1: "),
        "{run:?}"
    );
}

#[test]
fn a_second_listener_is_told_once_and_with_the_remedy() {
    let daemon = planted("fat-tree:4", &[]);
    let mut first = daemon.command();
    let mut first = first
        .arg("listen")
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    std::io::Read::read_exact(first.stderr.as_mut().unwrap(), &mut [0]).unwrap();
    let second = daemon.madrigal(&["listen", "--deadline=1"]);
    first.kill().unwrap();
    first.wait().unwrap();
    let message = second.exited(1).stderr;
    assert!(
        message.matches("already serves").count() == 1 && message.contains("--no-traps"),
        "{message}"
    );
}

#[test]
fn a_spare_line_card_is_drawn_beside_its_like() {
    let dot = madrigal(&[
        "--sim",
        &sample("spare-line-card.topo"),
        "discover",
        "--format=dot",
    ]);
    let dot = dot.done().stdout;
    let rank = |label| dot.split("rank=same").position(|rank| rank.contains(label));
    assert_eq!(
        ["big L01", "big L03", "big S01"].map(rank),
        [Some(2), Some(2), Some(3)]
    );
}

#[test]
fn switches_with_one_description_get_labels_of_their_own() {
    let (scratch, mut tree) = (Scratch::new(), Wiring::of(super::TREE));
    (73..=76).for_each(|lid| _ = tree.describe(lid, "Quantum Mellanox Technologies"));
    let dot = madrigal(&[
        "--sim",
        &scratch.file("f", tree.text()),
        "discover",
        "--format=dot",
    ]);
    let dot = dot.done().stdout;
    let labels = dot
        .split("label=\"Quantum")
        .skip(1)
        .map(|it| it.split("\\n").next());
    assert_eq!(HashSet::<_>::from_iter(labels).len(), 4);
    assert!(dot.contains("problems, at 20"), "{dot}");
}

#[test]
fn the_page_of_a_large_fabric_opens_with_readable_labels() {
    let page = madrigal(&["--sim", "fat-tree:2000", "discover", "--format=html"])
        .done()
        .stdout;
    let probe = "const scale = () => 12 * view.getScreenCTM().a; const first = scale(); \
        byId('fit').click(); return [first, scale()];";
    if let Some(pixels) = Scratch::new().browse(&page, probe) {
        assert!(
            pixels[0].as_f64() > Some(8.0) && pixels[1].as_f64() < Some(8.0),
            "{pixels}"
        );
    }
}
