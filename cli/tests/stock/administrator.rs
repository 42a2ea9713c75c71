//! The simulator's subnet administrator and our client, each held against OpenSM.

use madrigal::wire::{ServiceName, ServiceRecord};
use madrigal::{Gsi, Lid, Options, Provider, SaClient};

use crate::fabric::{Fabric, assert_has, field};
use crate::manager::{bring_up, prepare};

/// Queries whose answers do not depend on who set the subnet up.
const QUERIES: [&str; 16] = [
    "saquery NR",
    "saquery NR 41",
    "saquery NR 999",
    "saquery LR",
    "saquery LR 41/3",
    "saquery PIR 7",
    "saquery SWIR 41",
    "saquery GIR 7",
    "saquery -s",
    "saquery --src-to-dst 3:40",
    "saquery --src-to-dst 3:41",
    "saquery --src-to-dst 3:3",
    "smpquery -G nd 0x0200000100000071",
    "madrigal sa nodes --json",
    "madrigal sa links --json",
    "madrigal sa path 3 40 --json",
];

fn sorted_lines(fabric: &Fabric, query: &str) -> Vec<String> {
    let mut lines: Vec<_> = fabric.run(query).lines().map(str::to_owned).collect();
    // A setting that OpenSM changes when it takes over.
    lines.retain(|line| !line.contains("MulticastFDBTop"));
    lines.sort();
    lines
}

/// Registers a service, has saquery list it, and removes it.
fn list_a_service(fabric: &Fabric) -> String {
    let socket = fabric.run("printenv MADRIGAL_FABRIC");
    let port = Provider::simulator(socket.trim_end())
        .default_port()
        .unwrap();
    let gsi = Gsi::open_with(&[port], Options::default().retries(60)).unwrap();
    let sa = SaClient::new(&gsi.client().unwrap()).unwrap();
    let gid = sa.path(Lid(1), Lid(7)).unwrap().unwrap().sgid();
    let mut service = ServiceRecord::new(0x77, gid, ServiceName::new("store").unwrap());
    service.set_data(std::array::from_fn(|index| index as u8));
    sa.register_service(&service).unwrap();
    assert_eq!(sa.services().unwrap(), [service]);
    let listed = fabric.run("saquery SR");
    sa.unregister_service(&service).unwrap();
    assert_eq!(sa.services().unwrap(), []);
    listed
}

#[test]
fn the_simulator_answers_as_opensm_does() {
    let Some(fabric) = prepare(&["fat-tree:40"]) else {
        return;
    };
    let ours = QUERIES.map(|query| sorted_lines(&fabric, query));
    let service = list_a_service(&fabric);
    assert_eq!(field(&service, "ServiceName"), "store");
    assert!(ours[0].len() > 45);

    let _opensm = bring_up(&fabric, "");
    for (query, ours) in QUERIES.into_iter().zip(ours) {
        assert_eq!(ours, sorted_lines(&fabric, query), "{query}");
    }
    assert_eq!(service, list_a_service(&fabric));
}

#[test]
fn listen_prints_opensms_reports_and_unsubscribes() {
    let Some(fabric) = prepare(&["fat-tree:40"]) else {
        return;
    };
    let _opensm = bring_up(&fabric, "");
    let listener = fabric.spawn_on(
        "2",
        "madrigal listen --trap 65 --trap 128 --count 2 --retries 60",
    );
    listener.await_output("listening");
    assert_eq!(
        fabric
            .run("saquery IIR")
            .matches("InformInfoRecord dump")
            .count(),
        2
    );
    fabric.run("madrigal sim ctl link-down 7 1");
    let printed = listener.succeed();
    assert_has(
        &printed,
        "report 128 from LID 41: link state changed, LID 41",
    );
    assert_has(
        &printed,
        "report 65 from LID 1: port out of service, GID fe80::200:1:0:71",
    );
    assert_eq!(fabric.run("saquery IIR"), "");
}
