//! Traffic, on virtual time.

use std::time::Duration;

use madrigal_sim::Simulator;
use madrigal_wire::Counter::{self, PortRcvData, PortRcvPkts, PortXmitData, PortXmitPkts};
use madrigal_wire::{CounterSet, PortCounters, PortCountersExtended};

use crate::probe::{LEAF_1, Probe, To, control, fabric, get, set};

/// Of 4xQDR, in words a second.
const RATE: u64 = 1_000_000_000;
const SECOND: Duration = Duration::from_secs(1);

struct Busy {
    fabric: Simulator,
    probe: Probe,
}

impl Busy {
    fn new(percent: u8) -> Busy {
        let fabric = fabric();
        control(&fabric, &format!("traffic {percent}"));
        let probe = Probe::on(&fabric, 1);
        Busy { fabric, probe }
    }

    fn read(&mut self, lid: u16, port: u8, counter: Counter) -> u64 {
        let mut request = get::<PortCountersExtended>(To::Lid(lid), 0);
        request
            .mad
            .attribute_mut::<PortCountersExtended>()
            .set_port_select(port);
        self.probe
            .fetch::<PortCountersExtended>(&request)
            .get(counter)
    }

    fn sent_by_leaf(&mut self) -> Vec<u64> {
        (1..=36)
            .map(|port| self.read(LEAF_1, port, PortXmitData))
            .collect()
    }
}

#[test]
fn both_ends_agree_and_no_error_is_counted() {
    let mut busy = Busy::new(50);
    for host in 1..=18 {
        busy.fabric.sleep(SECOND / 3);
        for (sent, received) in [(PortXmitData, PortRcvData), (PortXmitPkts, PortRcvPkts)] {
            let count = busy.read(host.into(), 1, sent);
            assert!(count > 0);
            assert_eq!(count, busy.read(LEAF_1, host, received));
            assert_eq!(
                busy.read(LEAF_1, host, sent),
                busy.read(host.into(), 1, received)
            );
        }
    }
    for error in CounterSet::ERRORS.iter() {
        assert_eq!(busy.read(LEAF_1, PortCounters::ALL_PORTS, error), 0);
    }
}

#[test]
fn rates_are_uneven_varying_and_within_the_link() {
    let (mut busy, mut unread) = (Busy::new(30), Busy::new(30));
    let mut totals = vec![vec![0; 36]];
    for _ in 0..24 {
        busy.fabric.sleep(5 * SECOND);
        totals.push(busy.sent_by_leaf());
    }
    let rates = |port: usize| {
        totals
            .windows(2)
            .map(move |pair| (pair[1][port] - pair[0][port]) / 5)
    };
    let peaks: Vec<u64> = (0..36).map(|port| rates(port).max().unwrap()).collect();
    assert!((RATE * 3 / 4..=RATE).contains(peaks.iter().max().unwrap()));
    assert!(*peaks.iter().min().unwrap() < RATE / 20);
    assert!(
        (0..36)
            .filter(|&port| rates(port).min().unwrap() < peaks[port] / 2)
            .count()
            > 18
    );
    let mean = totals[24].iter().sum::<u64>() / 36 / 120;
    assert!((RATE / 5..RATE * 2 / 5).contains(&mean), "{mean}");

    unread.fabric.sleep(120 * SECOND);
    assert_eq!(unread.sent_by_leaf(), totals[24]);
    assert_eq!(
        unread.read(LEAF_1, PortCounters::ALL_PORTS, PortXmitData),
        totals[24].iter().sum::<u64>()
    );
}

#[test]
fn a_narrow_counter_stops_at_its_maximum_until_it_is_cleared() {
    let mut busy = Busy::new(100);
    let mut narrow = PortCounters::default();
    narrow.set_port_select(1);
    let mut read = get::<PortCounters>(To::Lid(2), 0);
    *read.mad.attribute_mut() = narrow;
    busy.fabric.sleep(5 * SECOND);
    assert_eq!(
        busy.probe.fetch::<PortCounters>(&read).get(PortXmitData),
        Some(u32::MAX.into())
    );
    assert_eq!(busy.read(2, 1, PortXmitData), 5 * RATE);

    busy.fabric.sleep(SECOND);
    narrow.select(PortXmitData.into());
    busy.probe
        .fetch::<PortCounters>(&set(To::Lid(2), 0, narrow));
    busy.fabric.sleep(SECOND);
    assert_eq!(
        busy.probe.fetch::<PortCounters>(&read).get(PortXmitData),
        Some(RATE)
    );
}

#[test]
fn a_link_carries_only_what_it_can_at_the_time() {
    let mut busy = Busy::new(100);
    control(&busy.fabric, "set-counter 37 2 PortXmitData 0");
    let mut expected = 0;
    for (verb, words) in [
        ("loss 0", RATE),
        ("set-counter 37 2 PortXmitData 1000000000", RATE),
        ("link-down 2 1", 0),
        ("heal", RATE),
        ("set-rate 2 1 1xSDR", RATE / 16),
        ("set-state 2 1 init", 0),
        ("set-state 2 1 active", RATE / 16),
        ("traffic 0", 0),
    ] {
        control(&busy.fabric, verb);
        busy.fabric.sleep(SECOND);
        expected += words;
    }
    assert_eq!(busy.read(LEAF_1, 2, PortXmitData), expected);
}
