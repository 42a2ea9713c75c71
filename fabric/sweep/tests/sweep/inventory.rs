use std::collections::HashSet;
use std::time::Duration;

use madrigal_classes::BaseboardAgent;
use madrigal_gsi::Verdict;
use madrigal_sweep::{TargetError, inventory};
use madrigal_wire::{Attribute, Class, Dialect, FirmwareVersion, GeneralInfo, Guid, Mad, Status};

use crate::{Bench, ONE_SILENCE};

#[test]
fn every_node_gives_its_own_serial_number() {
    let bench = Bench::fat_tree(100);
    let rows = inventory(&bench.client, &bench.fabric).unwrap();
    assert!(
        rows.iter()
            .all(|row| row.error.is_none() && row.firmware.is_some())
    );
    let serials: HashSet<String> = rows
        .iter()
        .map(|row| row.serial.unwrap().text().into())
        .collect();
    assert_eq!(serials.len(), bench.fabric.node_count());
}

#[test]
fn a_node_with_one_dialect_and_no_general_info_costs_no_timeout() {
    let bench = Bench::of_text("Hca 1 \"a\"\n[1] \"b\"\nHca 1 \"b\"\n[1] \"a\"");
    let versions = [FirmwareVersion::new(1, 2, 3), FirmwareVersion::new(4, 5, 6)];
    for ((node, dialect), version) in [("a", Dialect::Send), ("b", Dialect::GetSet)]
        .into_iter()
        .zip(versions)
    {
        let agent = BaseboardAgent::new(Guid(7))
            .with_dialect(dialect)
            .with_firmware(version);
        bench.sim.add_agent(node, Class::BASEBOARD, agent).unwrap();
    }
    let (rows, time, _) = bench.measure(|| inventory(&bench.client, &bench.fabric).unwrap());
    assert!(
        rows.iter().map(|row| row.firmware).eq(versions.map(Some)),
        "{rows:?}"
    );
    assert!(time < Duration::from_millis(100), "{time:?}");
}

#[test]
fn a_failed_node_keeps_its_row_and_what_it_did_give() {
    let bench = Bench::fat_tree(20);
    bench.sim.silence_services(3).unwrap();
    bench
        .sim
        .add_agent(5, Class::BASEBOARD, |_: &mut Mad| Verdict::Ignore)
        .unwrap();
    let (rows, time, _) = bench.measure(|| inventory(&bench.client, &bench.fabric).unwrap());
    let failed = rows.iter().filter(|row| row.error.is_some());
    let failed: Vec<_> = failed
        .map(|row| (bench.fabric.node(row.node).lid().0, row.firmware.is_some()))
        .collect();
    assert_eq!(failed, [(3, false), (5, true)]);
    // Each dialect gets a try alone.
    assert!(time < ONE_SILENCE.mul_f64(1.25), "{time:?}");
}

#[test]
fn a_lost_general_info_is_not_hidden_behind_a_refusal_of_the_vpd() {
    let bench = Bench::fat_tree(20);
    let refuse = |mad: &mut Mad| {
        mad.make_response(Status::UNSUPPORTED_ATTRIBUTE);
        Verdict::Reply
    };
    let ignore = |_: &mut Mad| Verdict::Ignore;
    bench.sim.add_agent(5, Class::BASEBOARD, refuse).unwrap();
    bench.sim.add_agent(5, GeneralInfo::CLASS, ignore).unwrap();
    let rows = inventory(&bench.client, &bench.fabric).unwrap();
    let errors = Vec::from_iter(rows.iter().filter_map(|row| row.error.as_ref()));
    assert!(
        matches!(errors[..], [TargetError::Request(error)] if error.is_silence()),
        "{errors:?}"
    );
}
