//! Starting a simulator, and telling it what to do.

use std::time::Duration;

use madrigal_sim::{ControlError, Simulator, StartError};
use madrigal_topology::{Topology, parse};
use madrigal_wire::Lid;

use crate::probe::*;

fn refusal(words: &str) -> ControlError {
    fabric()
        .control(&words.split_whitespace().collect::<Vec<_>>())
        .unwrap_err()
}

#[test]
fn a_bad_command_names_its_cause() {
    for (words, cause) in [
        ("", "the commands are link-down, "),
        ("fly", "\"fly\" is not a command"),
        ("link-down 2", "link-down takes NODE PORT"),
        ("heal 2", "heal takes no arguments"),
        ("link-down 2 256", "\"256\" is not a port number"),
        ("loss 101", "\"101\" is not a percentage"),
        ("loss NaN", "\"NaN\" is not a percentage"),
        ("delay -1", "\"-1\" is not a whole number"),
        ("delay 3600000001", "at most an hour"),
        ("processor 5 0", "at least 1 request"),
        ("set-counter 2 1 Fish 1", " SymbolErrorCounter, "),
    ] {
        let error = refusal(words);
        assert!(
            matches!(error, ControlError::Usage(_)) && error.to_string().contains(cause),
            "{error}"
        );
    }
    for (words, cause) in [
        ("silence 40", "no node has the LID 40"),
        ("redirect 2 oak", "no node has the description \"oak\""),
        ("link-up 2 0", "has no port 0; its ports are 1 to 1"),
        ("link-up leaf001 0", "port 0 has no cable"),
        ("set-counter leaf001 37 PortXmitData 1", "has no port 37"),
    ] {
        assert!(
            refusal(words).to_string().contains(cause),
            "{}",
            refusal(words)
        );
    }
    assert!(fabric().set_loss(5.0).is_err() && fabric().set_delay(Duration::MAX).is_err());
}

#[test]
fn the_manual_has_every_command() {
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/simulator.md"))
            .unwrap();
    for line in Simulator::verbs().lines() {
        let usage = line.trim().split("  ").next().unwrap();
        assert!(manual.contains(&format!("`{usage}`")), "{usage}");
    }
}

#[test]
fn a_lid_names_the_port_that_has_it_now() {
    let fabric = fabric();
    let guid = fabric.port_on(2).unwrap().device().guid();
    Probe::on(&fabric, 1).change_port(To::Hops(&[1, 2]), 1, |info| info.set_lid(Lid(500)));
    assert_eq!(fabric.port_on(500).unwrap().device().guid(), guid);
    assert!(fabric.silence(2).is_err() && fabric.silence(guid).is_ok());
}

#[test]
fn a_number_that_is_no_lid_is_a_description_that_only_one_node_may_have() {
    let text = b"Hca 1 \"a\" # \"70\"\nHca 1 \"b\" # \"70\"\nHca 1 \"c\" # \"80\"\n";
    let builder = Simulator::builder().virtual_time();
    let topology = parse("f", text).unwrap().topology;
    let fabric = builder.start_topology(topology).unwrap();
    fabric.silence(80).unwrap();
    let error = fabric.silence(70).unwrap_err().to_string();
    assert!(error.contains("several nodes"), "{error}");
}

#[test]
fn two_adapters_on_one_cable_get_lids_and_reach_each_other() {
    let text = b"Hca 2 \"oak\"\n[2] \"elm\"[1]\n\nHca 1 \"elm\"\n[1] \"oak\"[2]\n";
    let topology = parse("pair", text).unwrap().topology;
    let fabric = Simulator::builder()
        .virtual_time()
        .start_topology(topology)
        .unwrap();
    let (oak, elm) = (
        fabric.port_on("oak").unwrap(),
        fabric.port_on("elm").unwrap(),
    );
    assert_eq!(oak.number(), 2);
    let (mut probe, lid) = (Probe::of(oak), elm.query().unwrap().lid.0);
    assert!(probe.reaches(lid));
    fabric.link_down("elm", 1).unwrap();
    assert!(!probe.reaches(lid));
    fabric.link_up("elm", 1).unwrap();
    assert!(probe.reaches(lid));
}

#[test]
fn what_cannot_start_says_why() {
    let builder = Simulator::builder;
    assert!(matches!(
        Simulator::start("fat-tree:0"),
        Err(StartError::Load(_))
    ));
    assert!(matches!(
        builder().start_topology(Topology::default()),
        Err(StartError::Empty)
    ));
    let folder = tempfile::tempdir().unwrap();
    let both = builder()
        .virtual_time()
        .socket(folder.path().join("fabric"))
        .start("fat-tree:2");
    assert!(matches!(both, Err(StartError::VirtualTimeWithSocket)));
}
