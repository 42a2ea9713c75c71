//! Each fault, on virtual time.

use std::time::Duration;

use madrigal_device::DeviceError;
use madrigal_sim::Simulator;
use madrigal_wire::{ClassPortInfo, Counter, Lid, NodeInfo, PortCounters, Status};

use crate::probe::*;

const fn micros(count: u64) -> Duration {
    Duration::from_micros(count)
}

/// Sends a request to each LID at once, and notes which answer comes when.
fn burst(fabric: &Simulator, lids: impl IntoIterator<Item = u16>) -> Vec<(u64, Duration, Status)> {
    let (mut probe, start) = (Probe::on(fabric, 1), fabric.elapsed().unwrap());
    for (lid, tid) in lids.into_iter().zip(0..) {
        probe.send(&numbered(counters(lid), tid));
    }
    let answers = std::iter::from_fn(|| probe.receive());
    answers
        .map(|answer| {
            (
                number(&answer),
                fabric.elapsed().unwrap() - start,
                answer.mad.status(),
            )
        })
        .collect()
}

#[test]
fn loss_strikes_requests_and_responses() {
    let fabric = fabric();
    fabric.set_loss(0.2).unwrap();
    let answered = burst(&fabric, [2; 2000]).len() as u64;
    assert!(
        (1200..1360).contains(&answered),
        "{answered} is not about 2000 × 0.8²"
    );
    assert_eq!(fabric.statistics().unwrap().lost, 2000 - answered);
}

#[test]
fn duplication_doubles_requests_and_responses() {
    let fabric = fabric();
    fabric.set_duplication(1.0).unwrap();
    assert_eq!(burst(&fabric, [2]), [(0, Duration::ZERO, Status::OK); 4]);
}

#[test]
fn reordering_loses_nothing_and_keeps_to_its_bound() {
    let fabric = fabric();
    fabric.set_reordering(0.3, micros(500)).unwrap();
    let mut answers = burst(&fabric, [2; 200]);
    assert!(
        !answers.is_sorted_by_key(|answer| answer.0)
            && answers.iter().all(|answer| answer.1 <= micros(1000))
    );
    answers.sort_by_key(|answer| answer.0);
    assert!(answers.iter().map(|answer| answer.0).eq(0..200));
}

#[test]
fn a_delay_is_added_once_to_a_round_trip() {
    let fabric = fabric();
    fabric.set_delay(micros(700)).unwrap();
    assert_eq!(
        burst(&fabric, [2, 30]),
        [0, 1].map(|tid| (tid, micros(700), Status::OK))
    );
}

#[test]
fn each_processor_serves_in_turn_and_drops_what_it_cannot_hold() {
    let fabric = fabric();
    fabric.set_processor(micros(100), 3).unwrap();
    let expected = [(0, 100), (5, 100), (1, 200), (2, 300)];
    let expected = expected.map(|(tid, time)| (tid, micros(time), Status::OK));
    assert_eq!(burst(&fabric, [2, 2, 2, 2, 2, 3]), expected);
    assert_eq!(fabric.statistics().unwrap().overflowed, 2);
}

#[test]
fn busy_spares_subnet_management_and_ends_after_its_count() {
    let fabric = fabric();
    fabric.make_busy(2, 2).unwrap();
    let statuses: Vec<_> = burst(&fabric, [2, 3, 2, 2])
        .iter()
        .map(|answer| answer.2)
        .collect();
    assert_eq!(
        statuses,
        [Status::BUSY, Status::OK, Status::BUSY, Status::OK]
    );
    fabric.set_busy(1.0).unwrap();
    let mut probe = Probe::on(&fabric, 1);
    assert_eq!(probe.status(&counters(3)), Some(Status::BUSY));
    assert_eq!(
        probe.status(&get::<NodeInfo>(To::Lid(3), 0)),
        Some(Status::OK)
    );
}

#[test]
fn a_node_answers_where_it_redirects_to_until_it_is_restored() {
    let fabric = fabric();
    let mut probe = Probe::on(&fabric, 1);
    for target in [3, 2] {
        fabric.redirect(2, target).unwrap();
        let refusal = probe.ask(&counters(2)).unwrap().mad;
        let info: &ClassPortInfo = refusal.data_as();
        assert_eq!(
            (refusal.status(), info.redirect_lid()),
            (Status::REDIRECT, Lid(target))
        );
        let mut request = counters(target);
        (request.address.qp, request.address.qkey) = (info.redirect_qp(), info.redirect_q_key());
        let answer = probe.ask(&request).unwrap();
        assert_eq!(
            (answer.mad.status(), answer.address),
            (Status::OK, request.address)
        );
        fabric.restore(2).unwrap();
        assert!(probe.reaches(2));
        assert_eq!(probe.ask(&request).is_some(), target != 2);
    }
}

#[test]
fn a_silent_switch_still_forwards() {
    let fabric = fabric();
    let (mut probe, node_info) = (Probe::on(&fabric, 1), get::<NodeInfo>(To::Hops(&[1]), 0));
    fabric.silence(LEAF_1).unwrap();
    assert!(probe.ask(&node_info).is_none() && !probe.reaches(LEAF_1) && probe.reaches(2));
    fabric.silence_services(LEAF_1).unwrap();
    assert!(probe.ask(&node_info).is_some() && !probe.reaches(LEAF_1));
}

#[test]
fn counters_are_set_on_one_port_and_count_a_link_going_down() {
    let fabric = fabric();
    let mut probe = Probe::on(&fabric, 1);
    fabric
        .set_counter(2, 1, Counter::SymbolErrorCounter, 77)
        .unwrap();
    for _ in 0..2 {
        fabric.link_down(LEAF_1, 2).unwrap();
    }
    fabric.link_up(2, 1).unwrap();
    let mut read = |lid| {
        let read: PortCounters = probe.fetch(&counters(lid));
        [Counter::SymbolErrorCounter, Counter::LinkDownedCounter].map(|counter| read.get(counter))
    };
    assert_eq!(
        [read(2), read(3)],
        [[Some(77), Some(1)], [Some(0), Some(0)]]
    );
}

#[test]
fn a_removed_device_fails_its_clients_and_can_come_back() {
    for fabric in [fabric(), Simulator::start("fat-tree:36").unwrap()] {
        let (victim, mut other) = (Probe::on(&fabric, 2), Probe::on(&fabric, 1));
        let port = fabric.port_on(2).unwrap();
        fabric.remove_device(2).unwrap();
        assert!(matches!(victim.sleep(), Err(DeviceError::Removed)));
        assert!(matches!(port.query(), Err(DeviceError::Removed)));
        assert!(matches!(fabric.port_on(2), Err(DeviceError::Removed)));
        other.send(&counters(2));
        assert_eq!(other.ask(&counters(3)).unwrap().address.lid, Lid(3));
        fabric.restore(2).unwrap();
        assert_eq!(fabric.statistics().unwrap().clients, 1);
        assert!(other.reaches(2) && Probe::on(&fabric, 2).reaches(1));
    }
}

#[test]
fn healing_ends_every_fault() {
    let fabric = fabric();
    for words in [
        "loss 100",
        "delay 9",
        "silence 2",
        "remove 3",
        "link-down 4 1",
        "redirect 5",
        "processor 5",
    ] {
        control(&fabric, words);
    }
    fabric.heal().unwrap();
    assert_eq!(
        burst(&fabric, 2..=5),
        [0, 1, 2, 3].map(|tid| (tid, Duration::ZERO, Status::OK))
    );
}

#[test]
fn a_seed_repeats_a_run_exactly() {
    let run = |seed| {
        let fabric = Simulator::builder()
            .virtual_time()
            .seed(seed)
            .start("fat-tree:36")
            .unwrap();
        for words in [
            "loss 5",
            "duplicate 5",
            "reorder 20",
            "delay 30",
            "busy 10",
            "processor 100 8",
        ] {
            control(&fabric, words);
        }
        fabric.link_down(SPINE, 4).unwrap();
        (
            burst(&fabric, (1..=36).cycle().take(500)),
            fabric.statistics().unwrap(),
        )
    };
    assert_eq!(run(7), run(7));
    assert_ne!(run(7), run(8));
}

#[test]
fn an_hour_of_virtual_time_needs_no_waiting() {
    let (fabric, hour) = (fabric(), Duration::from_secs(3600));
    let mut probe = Probe::on(&fabric, 1);
    fabric.set_delay(hour).unwrap();
    probe.send(&counters(2));
    fabric.sleep(hour - Duration::from_nanos(1));
    assert!(probe.take().is_none());
    fabric.sleep(Duration::from_nanos(1));
    assert!(probe.take().is_some());
}
