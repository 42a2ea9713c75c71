//! Surveys of the facts that access registers hold.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use madrigal_classes::{RegisterAgent, RegisterRefusal};
use madrigal_gsi::{Client, Gsi, Verdict};
use madrigal_probes::{Cause, Fact, Scope};
use madrigal_sim::Simulator;
use madrigal_snapshot::{FactState, Snapshot};
use madrigal_sweep::Survey;
use madrigal_wire::{Bits, Class, Mad, Register};

fn fabric(commands: &[&str]) -> (Simulator, Client) {
    let sim = Simulator::builder()
        .virtual_time()
        .start("rails:4")
        .unwrap();
    for line in commands {
        sim.control(&Vec::from_iter(line.split(' '))).unwrap();
    }
    let client = Gsi::open(&sim.port().unwrap()).unwrap().client().unwrap();
    (sim, client)
}

fn survey(commands: &[&str]) -> Snapshot {
    Survey::new(&fabric(commands).1).take().unwrap()
}

/// The first leaf, with firmware of its own so that it is asked for itself.
const ALONE: &str = "set-firmware 33 31.99.1";

fn fact(snapshot: &Snapshot, port: u8, name: &str) -> FactState {
    let node = snapshot.topology().find("33").unwrap();
    match port {
        0 => snapshot.fact(node, name),
        _ => snapshot.fact(node.port(port).unwrap(), name),
    }
}

/// The facts of the first leaf that differ between two snapshots.
fn differences(old: &Snapshot, new: &Snapshot) -> Vec<&'static str> {
    let differs =
        |it: &&Fact| (0..=64).any(|port| fact(old, port, it.name) != fact(new, port, it.name));
    Fact::all().filter(differs).map(|it| it.name).collect()
}

#[test]
fn every_way_of_asking_gives_the_same_facts() {
    let usual = survey(&[ALONE]);
    assert!(
        usual.gaps().is_empty() && matches!(fact(&usual, 1, "cable_serial"), FactState::Known(_))
    );
    for withheld in [
        &["blocks"][..],
        &["ib-ports"],
        &["blocks", "ib-ports"],
        &["0x504a"],
    ] {
        let commands = Vec::from_iter(withheld.iter().map(|it| format!("withhold 33 {it}")));
        let commands = Vec::from_iter(commands.iter().map(String::as_str).chain([ALONE]));
        assert_eq!(
            differences(&usual, &survey(&commands)),
            [""; 0],
            "{withheld:?}"
        );
    }
    let by_smps = survey(&[ALONE, "withhold 33 blocks", "withhold 33 vendor-tlv"]);
    for (port, name) in [
        (0, "temperature_celsius"),
        (0, "fan_rpm"),
        (1, "label"),
        (1, "fec"),
    ] {
        assert_eq!(fact(&by_smps, port, name), fact(&usual, port, name));
    }
    assert_eq!(fact(&by_smps, 1, "cable_serial"), FactState::NotOffered);
}

#[test]
fn old_firmware_gives_whole_dbm_which_are_not_taken_for_microwatts() {
    let planted = "set-fact 33 1 rx_power_dbm -3.4,2,0,-12";
    let shown = |snapshot| match fact(&snapshot, 1, "rx_power_dbm") {
        FactState::Known(value) => value.to_string(),
        other => panic!("{other:?}"),
    };
    assert_eq!(shown(survey(&[ALONE, planted])), "-3.4,2.0,0.0,-12.01");
    assert_eq!(
        shown(survey(&[ALONE, planted, "withhold 33 microwatts"])),
        "-3.0,2.0,0.0,-12.0"
    );
}

#[test]
fn a_refused_busy_or_absurd_register_costs_only_its_own_facts() {
    type Source = fn(&mut Register) -> Result<(), RegisterRefusal>;
    let absurd: Source = |it| {
        it.set(Bits::half(4, 1), 0x7000);
        Ok(())
    };
    let failed = |why: &str| FactState::Unknown(Cause::Failed(why.into()));
    let usual = survey(&[ALONE]);
    let cases: [(Source, _); 4] = [
        (|_| Err(RegisterRefusal::Register), FactState::NotOffered),
        (|_| Err(RegisterRefusal::Index), FactState::NotOffered),
        (
            |_| Err(RegisterRefusal::Busy),
            failed("busy (status 0x0001)"),
        ),
        (absurd, failed("the device gives an impossible value")),
    ];
    for (source, expected) in cases {
        let (sim, client) = fabric(&[ALONE]);
        let mut agent = RegisterAgent::new(source);
        let only_sensors = move |mad: &mut Mad| match mad.modifier() == u32::from(Register::MTMP) {
            true => agent.serve(mad),
            false => Verdict::Pass,
        };
        sim.add_agent("33", Class::VENDOR_0A, only_sensors).unwrap();
        let snapshot = Survey::new(&client).take().unwrap();
        assert_eq!(fact(&snapshot, 0, "temperature_celsius"), expected);
        let lost = [
            "temperature_celsius",
            "highest_temperature_celsius",
            "temperature_level_celsius",
        ];
        assert_eq!(differences(&usual, &snapshot), lost);
    }
}

#[test]
fn random_registers_bring_no_panic_and_a_snapshot_that_opens_again() {
    for seed in 0..20 {
        let (sim, client) = fabric(&[ALONE]);
        let mut random = fastrand::Rng::with_seed(seed);
        let noise = move |register: &mut Register| {
            register.put(
                4,
                &Vec::from_iter((4..220).map(|_| random.u8(..) * u8::from(random.bool()))),
            );
            Ok(())
        };
        sim.add_agent("33", Class::VENDOR_0A, RegisterAgent::new(noise))
            .unwrap();
        let (snapshot, mut text) = (Survey::new(&client).take().unwrap(), Vec::new());
        snapshot.write(&mut text).unwrap();
        assert_eq!(
            differences(&snapshot, &Snapshot::parse("file", &text).unwrap()),
            [""; 0]
        );
    }
}

#[test]
fn a_code_without_a_name_is_shown_as_unknown() {
    let snapshot = survey(&["set-fact 33 1 fec 99", "set-fact 33 1 last_down_reason 61"]);
    let shown = ["fec", "last_down_reason"].map(|name| match fact(&snapshot, 1, name) {
        FactState::Known(value) => value.to_string(),
        other => panic!("{other:?}"),
    });
    assert_eq!(shown, ["unknown (99)", "unknown (61)"]);
}

#[test]
fn a_device_gets_two_register_requests_at_once_and_six_for_a_port() {
    let (sim, client) = fabric(&[]);
    let found = madrigal_sweep::discover(&client).unwrap();
    sim.set_processor(Duration::from_millis(1), 2).unwrap();
    let mut options = client.gsi().options().smp_window(8, 1);
    options = options.timeout(Duration::from_secs(5));
    let client = Gsi::open_with(client.gsi().ports(), options)
        .unwrap()
        .client()
        .unwrap();
    let snapshot = Survey::new(&client)
        .facts(|it| it.probe().is_vendor && it.scope() == Scope::Port)
        .complete(found)
        .unwrap();
    let ports: usize = snapshot.topology().nodes().map(|it| it.ports().len()).sum();
    let counts = sim.statistics().unwrap();
    assert_eq!((counts.overflowed, snapshot.gaps()), (0, &[][..]));
    assert!(
        (4 * ports..=6 * ports).contains(&(counts.register_requests as usize)),
        "{counts}"
    );
}

#[test]
fn a_monitor_reads_a_copper_cable_again_only_when_its_link_changes() {
    let sim = Simulator::start("rails:4").unwrap();
    let client = Gsi::open(&sim.port().unwrap()).unwrap().client().unwrap();
    let first = Survey::new(&client).take().unwrap();
    let port_with = |is_optical| {
        let has = |port, name| matches!(fact(&first, port, name), FactState::Known(_));
        (2..=64)
            .find(|&port| has(port, "cable_serial") && has(port, "rx_power_dbm") == is_optical)
            .unwrap()
    };
    let (copper, optical) = (port_with(false), port_with(true));
    let reads = Arc::new(Mutex::new([0; 256]));
    let counts = Arc::clone(&reads);
    let count = move |mad: &mut Mad| {
        if mad.modifier() == u32::from(Register::PDDR) && mad.bytes()[43] == 3 {
            counts.lock().unwrap()[usize::from(mad.bytes()[37])] += 1;
        }
        Verdict::Pass
    };
    sim.add_agent("33", Class::VENDOR_0A, count).unwrap();
    let reads = |port: u8| reads.lock().unwrap()[usize::from(port)];
    let monitor = madrigal_sweep::monitor::Monitor::builder(
        madrigal_provider::Provider::with_driver(sim.driver()),
    );
    let pace = Duration::from_millis(20);
    let mut frames = monitor
        .interval(pace)
        .rediscover(pace)
        .start()
        .unwrap()
        .take(10_000);
    assert!(frames.any(|_| reads(optical) >= 5));
    assert_eq!(reads(copper), 1);
    for command in [
        &["set-fact", "33", &copper.to_string(), "cable_serial", "NEW"][..],
        &["link-down", "33", &copper.to_string()],
        &["heal"],
    ] {
        sim.control(command).unwrap();
    }
    let is_new = |snapshot: &Snapshot| matches!(fact(snapshot, copper, "cable_serial"), FactState::Known(it) if it.to_string() == "NEW");
    assert!(frames.any(|frame| {
        frame
            .examination
            .as_ref()
            .is_some_and(|it| is_new(&it.snapshot))
    }));
}
