use madrigal_probes::ProbeSet;
use madrigal_probes::probes::counters;

use super::*;

/// How many readings are open once as many rounds have begun as may, with no answer.
fn open_readings(yields: bool, keeps_order: bool) -> usize {
    let topology = madrigal_topology::fat_tree(4000).unwrap();
    let from = (topology.origin().unwrap().id(), &Reach::default());
    let all = |_: madrigal_snapshot::Place| Some(ProbeSet::default());
    let mut scheduler = Scheduler::of_places(&topology, from, true, vec![&counters::PROBE], all);
    (scheduler.yields, scheduler.keeps_order) = (yields, keeps_order);
    for target in 0..scheduler.len() {
        scheduler.schedule(target);
        scheduler.begin_round();
    }
    scheduler.open_readings
}

#[test]
fn only_a_survey_in_the_background_limits_its_open_readings() {
    let (limited, all) = (open_readings(true, false), open_readings(false, false));
    assert!((16_384..16_384 + 256).contains(&limited), "{limited}");
    assert!(all >= 24_000, "{all}");
    assert_eq!(open_readings(true, true), all);
}
