//! Rates, lists of ports and sweeps, without a clock to wait for.

use std::sync::Arc;
use std::time::{Duration, Instant};

use madrigal_classes::CounterReading;
use madrigal_gsi::Gsi;
use madrigal_probes::{Cause, Facts};
use madrigal_sim::Simulator;
use madrigal_topology::{NodeSpec, Topology, TopologyBuilder};
use madrigal_wire::Counter::{self, PortRcvData, PortXmitData, PortXmitWait, SymbolErrorCounter};
use madrigal_wire::{Guid, Lid, LinkSpeed, LinkWidth, NodeType, PerfCapabilities};

use super::rediscovery::RateLimit;
use super::sweeper::Sweeper;
use super::{DiscoveryStatus, Frame, LinkState, Measurement, Throughput, WatchedPorts};

const WIDE: PerfCapabilities = PerfCapabilities::FULL;
const NARROW: PerfCapabilities = PerfCapabilities(0);
const SECOND: Duration = Duration::from_secs(1);
const SWITCH: u64 = 100;
/// Of 4x EDR, in bytes a second.
const CAPACITY: f64 = 12.5e9;

/// A switch, with these hosts on these of its ports. A host's LID is its GUID.
fn star(hosts: &[(u8, u64)]) -> Topology {
    let mut builder = TopologyBuilder::new();
    let mut add = |kind, guid, count| {
        builder
            .add_node(NodeSpec::new(kind, Guid(guid), count))
            .unwrap()
    };
    let switch = add(NodeType::Switch, SWITCH, 8);
    let nodes = Vec::from_iter(hosts.iter().map(|&(_, guid)| add(NodeType::Ca, guid, 1)));
    let port = |builder: &TopologyBuilder, node, number| {
        builder.topology().node(node).port(number).unwrap().id()
    };
    builder.set_lid(port(&builder, switch, 0), Lid(SWITCH as u16), 0);
    for (&(number, guid), node) in hosts.iter().zip(nodes) {
        let ends = [port(&builder, switch, number), port(&builder, node, 1)];
        builder.connect(ends[0], ends[1]).unwrap();
        builder.set_lid(ends[1], Lid(guid as u16), 0);
        for end in ends {
            builder.set_rate(end, LinkWidth::X4, LinkSpeed::Edr);
        }
    }
    builder.finish()
}

fn revised(ports: &WatchedPorts, topology: &Topology) -> WatchedPorts {
    ports.revised(
        (topology.clone(), Default::default()),
        &[],
        |_| true,
        Duration::MAX,
    )
}

fn links(ports: &WatchedPorts) -> Vec<(u64, u8, LinkState)> {
    let state = |it: &super::WatchedPort| (it.end.guid.0, it.end.port, it.link.unwrap());
    ports.iter().map(state).collect()
}

fn adopt(frame: &mut Frame, ports: WatchedPorts) {
    assert!(frame.adopt((Arc::new(ports), DiscoveryStatus::default())));
}

fn frame_of(ports: WatchedPorts) -> Frame {
    let mut frame = Frame::new();
    adopt(&mut frame, ports);
    frame
}

fn reading(values: &[(Counter, u64)], offer: PerfCapabilities, at: Instant) -> Measurement {
    let mut facts = Facts::default();
    *facts.counters_mut() = CounterReading::zeros(offer);
    for &(counter, value) in values {
        assert!(facts.counters_mut().set(counter, value));
    }
    Measurement::new(facts, at, [Duration::ZERO; 2])
}

/// The rates between two readings that are two seconds apart.
fn rates(
    wide: PerfCapabilities,
    before: &[(Counter, u64)],
    after: &[(Counter, u64)],
) -> Throughput {
    let now = Instant::now();
    reading(after, wide, now + 2 * SECOND).throughput(&reading(before, wide, now), Some(CAPACITY))
}

fn sent(wide: PerfCapabilities, before: u64, after: u64) -> Option<f32> {
    rates(wide, &[(PortXmitData, before)], &[(PortXmitData, after)]).transmit_bytes
}

#[test]
fn a_rate_is_in_bytes_and_never_above_the_links() {
    let (wide, full) = (WIDE, (2.0 * CAPACITY / 4.0) as u64);
    assert_eq!(sent(wide, 1000, 1500), Some(1000.0));
    assert_eq!(sent(wide, 0, full + full / 10), Some(CAPACITY as f32));
    assert_eq!(sent(wide, 0, 2 * full), None);
    assert_eq!(sent(wide, 0, u64::MAX), None);
    assert_eq!(
        rates(wide, &[(PortXmitWait, 0)], &[(PortXmitWait, 1 << 60)]).wait_ticks,
        None
    );
}

#[test]
fn a_reset_a_stopped_counter_or_another_width_gives_no_rate() {
    let before = [(PortXmitData, 1000), (PortRcvData, 10)];
    let after = [(PortXmitData, 999), (PortRcvData, 20)];
    assert_eq!(rates(WIDE, &before, &after), Throughput::default());

    let (narrow, most) = (NARROW, u64::from(u32::MAX));
    assert_eq!(sent(narrow, most - 2, most - 1), Some(2.0));
    assert_eq!(sent(narrow, most - 1, most), None);
    assert_eq!(sent(narrow, most, most), None);
    assert_eq!(sent(WIDE, most - 1, most), Some(2.0));
    let received = |sent| {
        let after = [(PortXmitData, sent), (PortRcvData, 20)];
        rates(narrow, &[(PortXmitData, most), (PortRcvData, 10)], &after).receive_bytes
    };
    assert_eq!([received(most), received(5)], [Some(20.0), None]);

    let now = Instant::now();
    let widened = reading(&before, WIDE, now + SECOND);
    assert_eq!(
        widened.throughput(&reading(&after, narrow, now), None),
        Throughput::default()
    );
}

#[test]
fn a_rate_is_left_out_if_answers_were_held_up_for_a_twentieth_of_its_time() {
    let start = Instant::now();
    let sent = |words, [at, least, latency]: [u64; 3]| {
        let facts = reading(&[(PortXmitData, words)], WIDE, start).facts;
        let [at, least, latency] = [at, least, latency].map(Duration::from_millis);
        Measurement::new(facts, start + at, [least, latency])
    };
    let rate = |words, before, after| {
        let throughput = sent(words, after).throughput(&sent(0, before), None);
        throughput.transmit_bytes.map(f32::round)
    };
    assert_eq!(rate(1000, [80, 0, 80], [1040, 0, 0]), Some(4000.0));
    assert_eq!(rate(1000, [100, 0, 100], [1050, 0, 0]), None);
    assert_eq!(rate(0, [100, 0, 100], [1050, 0, 0]), Some(0.0));
    // Either may have been held up on its way there, and the other on its way back.
    assert_eq!(rate(1000, [400, 0, 400], [1400, 0, 400]), None);
    assert_eq!(rate(1000, [400, 400, 400], [1400, 400, 400]), Some(4000.0));
}

#[test]
fn an_old_rate_and_one_across_a_gap_do_not_pass_for_the_present() {
    let mut frame = frame_of(revised(&WatchedPorts::default(), &star(&[(1, 1)])));
    let start = Instant::now();
    let read = |second: u32| {
        let values = [(PortXmitData, 100 * u64::from(second))];
        Some(Ok(reading(&values, WIDE, start + second * SECOND)))
    };
    let mut sweep = |result: Option<Result<Measurement, Cause>>| {
        for (sample, target) in frame.samples.iter_mut().zip(frame.ports.iter()) {
            result.clone().map(|result| sample.update(target, result));
        }
        let shown = publish(&mut frame);
        let is_done = shown.rows().all(|row| row.error.is_none());
        (shown.samples[0].throughput().transmit_bytes, is_done)
    };
    assert_eq!(sweep(read(0)), (None, true));
    assert_eq!(sweep(read(1)), (Some(400.0), true));
    // An answer that is only late still has its rate.
    assert_eq!(sweep(None), (None, false));
    assert_eq!(sweep(read(3)), (Some(400.0), true));
    assert_eq!(sweep(Some(Err(Cause::Silent))), (None, false));
    assert_eq!(sweep(read(3600)), (None, true));
    assert_eq!(sweep(read(3601)), (Some(400.0), true));
}

#[test]
fn new_errors_survive_a_reset_and_leave_out_what_was_there_before() {
    let mut frame = frame_of(revised(&WatchedPorts::default(), &star(&[(1, 1)])));
    let counts = [500, 503, 2, 0, 65_535, 65_535].map(|value| {
        let reading = reading(&[(SymbolErrorCounter, value)], NARROW, Instant::now());
        frame.samples[0].update(&frame.ports[0], Ok(reading));
        let sample = publish(&mut frame).samples.remove(0);
        (
            sample.growth().map(|(_, count)| count).sum(),
            sample.new_errors(),
        )
    });
    assert_eq!(
        counts,
        [
            (0, 0),
            (3, 3),
            (2, 5),
            (0, 5),
            (65_535, 65_540),
            (0, 65_540)
        ]
    );
}

#[test]
fn a_pulled_cable_stays_as_down_until_it_is_forgotten() {
    use LinkState::{Down, Up};
    let (whole, cut) = (star(&[(1, 1), (2, 2)]), star(&[(1, 1)]));
    let before = revised(&WatchedPorts::default(), &whole);
    let after = revised(&before, &cut);
    assert_eq!(
        links(&after),
        [(1, 1, Up), (2, 1, Down), (SWITCH, 1, Up), (SWITCH, 2, Down)]
    );
    assert_eq!(after[1].target.obstacle, Some(Cause::LinkDown));
    assert_eq!(after[3].peer, before[3].peer);
    assert_eq!(*revised(&after, &cut), *after);
    assert_eq!(*revised(&after, &whole), *before);

    std::thread::sleep(Duration::from_millis(2));
    let forgetful = after.revised(
        (cut, Default::default()),
        &[],
        |_| true,
        Duration::from_millis(1),
    );
    assert_eq!(links(&forgetful), [(1, 1, Up), (SWITCH, 1, Up)]);
}

#[test]
fn a_replaced_node_and_a_moved_cable_leave_nothing_behind() {
    let mut frame = frame_of(revised(&WatchedPorts::default(), &star(&[(1, 1), (2, 2)])));
    let some = reading(&[(PortXmitData, 7)], WIDE, Instant::now());
    for (sample, target) in frame.samples.iter_mut().zip(frame.ports.iter()) {
        sample.update(target, Ok(some.clone()));
    }
    let ports = revised(&frame.ports, &star(&[(1, 3), (5, 2)]));
    adopt(&mut frame, ports);
    let kept = frame
        .samples()
        .map(|(it, sample)| (it.end.guid.0, it.end.port, sample.last.is_some()));
    assert_eq!(
        Vec::from_iter(kept),
        [
            (2, 1, true),
            (3, 1, false),
            (SWITCH, 1, true),
            (SWITCH, 5, false)
        ]
    );
}

#[test]
fn only_so_many_missing_ports_are_remembered() {
    let model = revised(&WatchedPorts::default(), &star(&[(1, 1)]))
        .ports
        .remove(0);
    for count in [262_144, 262_145] {
        let mut ports = vec![model.clone(); count];
        for (index, target) in ports.iter_mut().enumerate() {
            target.end.guid = Guid(index as u64);
        }
        let after = revised(
            &WatchedPorts {
                ports,
                ..WatchedPorts::default()
            },
            &Topology::default(),
        );
        assert_eq!(after.len(), 262_144);
    }
}

#[test]
fn a_lid_that_leads_to_another_node_gives_no_figures() {
    let fabric = Simulator::builder()
        .virtual_time()
        .start("fat-tree:4")
        .unwrap();
    let client = Gsi::open(&fabric.port().unwrap())
        .unwrap()
        .client()
        .unwrap();
    let mut ports = revised(
        &WatchedPorts::default(),
        &crate::discover(&client).unwrap().topology,
    );
    let place = |lid| ports.iter().position(|it| it.lid() == Lid(lid)).unwrap();
    let (stale, owner) = (place(2), place(3));
    Arc::make_mut(&mut ports.ports[stale].target).lid = Lid(3);
    fabric
        .set_counter(Lid(3), 1, SymbolErrorCounter, 9)
        .unwrap();

    let mut frame = frame_of(ports);
    let mut sweeper = Sweeper::new(&client, &frame, Duration::ZERO);
    sweeper.begin(&frame);
    while sweeper.step(&mut frame, SECOND).unwrap() {}
    assert_eq!(frame.samples[stale].failure(), Some(&Cause::Moved));
    assert!(frame.samples[stale].last.is_none() && !sweeper.suspects.is_empty());
    assert_eq!(
        frame.samples[owner]
            .current()
            .unwrap()
            .counter(SymbolErrorCounter),
        Some(9)
    );
}

#[test]
fn a_storm_of_hints_gets_ten_discoveries_and_then_one_in_ten_seconds() {
    let start = Instant::now();
    let (mut limit, mut now) = (RateLimit::new(start), start);
    let seconds = [(); 13].map(|()| {
        now = limit.earliest(now);
        limit.count(now);
        (now - start).as_secs()
    });
    assert_eq!(seconds, [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 10, 20, 30]);
}

fn publish(frame: &mut Frame) -> Frame {
    let next = frame.successor(None);
    std::mem::replace(frame, next)
}

#[test]
fn a_sweep_with_requests_left_is_crowded_until_its_latest_answer_however_late_that_was() {
    let fabric = Simulator::builder()
        .virtual_time()
        .start("fat-tree:64")
        .unwrap();
    let options = madrigal_gsi::Options::default().window(2, 2);
    let gsi = Gsi::open_with(&[fabric.port().unwrap()], options).unwrap();
    let client = gsi.client().unwrap();
    let topology = crate::discover(&client).unwrap().topology;
    let mut frame = frame_of(revised(&WatchedPorts::default(), &topology));
    let mut sweeper = Sweeper::new(&client, &frame, Duration::ZERO);
    sweeper.begin(&frame);
    while sweeper.awaited > 32 {
        assert!(sweeper.step(&mut frame, SECOND).unwrap());
        assert_eq!(sweeper.last_crowded, sweeper.last_answer);
    }
    while sweeper.step(&mut frame, SECOND).unwrap() {}
    assert!(sweeper.last_crowded < sweeper.last_answer);
}
