//! Fabrics with keys, service levels, virtual functions and planes.

use madrigal_gsi::{Client, Gsi, Keys, Options, Via};
use madrigal_probes::Cause;
use madrigal_snapshot::{Part, Snapshot};
use madrigal_sweep::{CounterSweep, DiscoveryError, Survey, SweepError, discover};
use madrigal_topology::{Node, Port};

use crate::Bench;
use crate::discovery::{MIXED, records};

impl Bench {
    fn of(source: &str) -> Bench {
        Bench::new(madrigal_topology::load(source).unwrap().topology)
    }

    fn client_with(&self, options: Options) -> Client {
        let gsi = Gsi::open_with(&[self.sim.port().unwrap()], options);
        gsi.unwrap().client().unwrap()
    }

    fn survey_with(&self, options: Options) -> Result<Snapshot, SweepError> {
        Survey::new(&self.client_with(options)).take()
    }

    fn guard(&self, kind: &str, key: impl Fn(Node) -> u64) {
        for node in self.fabric.nodes() {
            let (guid, key) = (node.guid().to_string(), key(node).to_string());
            self.sim.control(&["set-key", &guid, kind, &key]).unwrap();
        }
    }

    fn violations(&self) -> u64 {
        self.sim.statistics().unwrap().key_violations
    }
}

fn with(keys: Keys) -> Options {
    Options::default().keys(keys)
}

#[test]
fn a_wrong_m_key_is_tried_on_the_local_node_alone() {
    let bench = Bench::fat_tree(72);
    bench.guard("m", |_| 77);
    for (key, is_given) in [(0, false), (78, true)] {
        let before = bench.violations();
        let error = bench
            .survey_with(with(Keys::default().m_key(key)))
            .unwrap_err();
        assert!(
            matches!(error, SweepError::Discovery(DiscoveryError::Key { is_given: it, .. }) if it == is_given)
        );
        assert_eq!(bench.violations() - before, 4);
    }
    assert_eq!(
        bench
            .survey_with(with(Keys::default().m_key(77)))
            .unwrap()
            .gaps(),
        []
    );
    assert_eq!(bench.violations(), 8);
}

#[test]
fn an_m_key_that_only_some_nodes_take_accuses_none_and_spares_most() {
    let bench = Bench::fat_tree(648);
    bench.guard("m", |node| {
        if node.is_switch() || node.lid().0 == 1 {
            77
        } else {
            78
        }
    });
    let snapshot = bench.survey_with(with(Keys::default().m_key(77))).unwrap();
    assert!(!snapshot.gaps().is_empty() && snapshot.gaps().iter().all(|it| it.cause == Cause::Key));
    assert!(bench.violations() <= 5 * 50, "{}", bench.violations());
}

#[test]
fn a_wrong_vendor_or_performance_key_is_tried_on_two_nodes() {
    type SetKey = fn(Keys, u64) -> Keys;
    let kinds: [(_, _, SetKey); 2] = [
        ("vendor", "firmware", Keys::vendor_key),
        ("performance", "counters", Keys::performance_key),
    ];
    for (kind, probe, set) in kinds {
        let bench = Bench::of("rails:16");
        bench.guard(kind, |_| 77);
        let survey = |key| {
            let client = bench.client_with(with(set(Keys::default(), key)));
            Survey::new(&client)
                .facts(|it| it.probe().name == probe)
                .take()
                .unwrap()
        };
        assert_eq!(survey(77).gaps(), []);
        let snapshot = survey(78);
        assert!(snapshot.gaps().len() >= bench.fabric.node_count());
        assert!(
            snapshot.gaps().iter().all(|it| it.cause == Cause::Key),
            "{kind}"
        );
        assert!(bench.violations() <= 25, "{kind}: {}", bench.violations());
    }
}

#[test]
fn keys_by_port_come_from_the_managers_files_as_they_are_now() {
    let (bench, folder) = (Bench::of("rails:4"), tempfile::tempdir().unwrap());
    let write = |name, text: String| std::fs::write(folder.path().join(name), text).unwrap();
    let ends = bench.fabric.nodes().flat_map(Node::cabled_ports);
    let end = |port: Port| format!("{}:{}", port.guid(), port.number());
    write(
        "neighbors",
        ends.map(|it| format!("{} {}\n\n", end(it), end(it.peer().unwrap())))
            .collect(),
    );
    let rekey = |seed: u64| {
        for (kind, name, salt) in [
            ("m", "guid2mkey", 1),
            ("vendor", "guid2vskey", 2),
            ("performance", "guid2pmkey", 3),
        ] {
            let key = |node: Node| seed << 32 | salt << 16 | u64::from(node.lid().0);
            bench.guard(kind, key);
            let line = |node: Node| format!("{} {:#018x}\n\n", node.main_port().guid(), key(node));
            write(name, bench.fabric.nodes().map(line).collect());
        }
    };
    rekey(1);
    let client = bench.client_with(with(Keys::default().from_folder(folder.path()).unwrap()));
    for seed in [2, 3] {
        assert_eq!(Survey::new(&client).take().unwrap().gaps(), []);
        rekey(seed);
    }
    assert_eq!(bench.violations(), 0);
}

#[test]
fn the_administrator_gives_the_same_fabric_with_no_smp() {
    // Only an SMP tells FDR10 from QDR.
    for bench in [
        Bench::of_text(&MIXED.replace("FDR10", "FDR")),
        Bench::of("xdr:80"),
        Bench::of("dragonfly:200"),
    ] {
        let by_smp = bench.survey();
        bench.guard("m", |_| 77);
        let smps = bench.sim.statistics().unwrap().smps;
        let by_sa = bench.survey_with(Options::default().via(Via::Sa)).unwrap();
        assert_eq!(bench.sim.statistics().unwrap().smps, smps);
        assert_eq!(records(by_sa.topology()), records(&bench.fabric));
        assert!(by_sa.conditions().via_sa && by_sa.gaps().is_empty());
        for (ours, theirs) in by_sa.places().zip(by_smp.places()) {
            assert_eq!(
                Vec::from_iter(by_sa.known(ours)),
                Vec::from_iter(by_smp.known(theirs)),
                "{ours}"
            );
        }
    }
}

#[test]
fn the_administrator_confirms_who_has_a_lid() {
    let bench = Bench::fat_tree(4);
    let client = bench.client_with(Options::default().via(Via::Sa));
    let stale = crate::identity::with_lids_swapped(&discover(&client).unwrap().topology);
    let rows = CounterSweep::new(&stale).run(&client).unwrap();
    assert_eq!(
        crate::identity::failures(&stale, &rows),
        crate::identity::both_moved()
    );
}

#[test]
fn requests_take_the_service_levels_of_their_paths() {
    let bench = Bench::fat_tree(36);
    bench.sim.control(&["set-sl", "leaf002", "5"]).unwrap();
    let wrong = || bench.sim.statistics().unwrap().wrong_sl;
    assert_eq!((bench.survey().gaps(), wrong()), (&[][..], 0));
    bench.survey_with(Options::default().sl(0)).unwrap();
    assert!(wrong() > 36);
}

#[test]
fn a_virtual_function_is_told_to_ask_the_administrator_and_then_sends_a_grh() {
    let bench = Bench::fat_tree(36);
    bench.sim.control(&["virtual-function", "1"]).unwrap();
    let error = bench.survey_with(Options::default()).unwrap_err();
    assert!(error.to_string().contains("has no QP 0"), "{error}");
    let snapshot = bench.survey_with(Options::default().via(Via::Sa)).unwrap();
    assert_eq!(
        (snapshot.gaps(), bench.sim.statistics().unwrap().malformed),
        (&[][..], 0)
    );
}

#[test]
fn every_plane_is_discovered_though_no_route_crosses_between_them() {
    let bench = Bench::of("xdr:80");
    assert_eq!(records(&bench.discovered()), records(&bench.fabric));
    assert_eq!(bench.sim.statistics().unwrap().lid_routed_smps, 0);

    bench.sim.link_down(5, 3).unwrap();
    let snapshot = bench.survey();
    let host = snapshot.topology().find("host00005 HCA-1").unwrap();
    let planes = host.main_port().planes().map(Port::has_link);
    assert_eq!(
        (snapshot.gaps(), planes.collect()),
        (&[][..], vec![true, true, false, true])
    );

    // The local port's lost plane hides that plane of every other.
    bench.sim.link_down(1, 1).unwrap();
    let snapshot = bench.survey();
    assert_eq!(snapshot.gaps().len(), 79);
    assert!(
        snapshot
            .gaps()
            .iter()
            .all(|it| (&it.part, &it.cause) == (&Part::Peer, &Cause::NoRoute))
    );
}

#[test]
fn modern_devices_are_not_waited_for() {
    let bench = Bench::of("rails:16");
    let (snapshot, time, _) = bench.measure(|| bench.survey());
    assert!(
        snapshot.gaps().is_empty() && time.as_millis() < 10,
        "{time:?}"
    );
    assert!(
        snapshot
            .topology()
            .nodes()
            .all(|it| snapshot.facts(it).firmware().is_some())
    );
}
