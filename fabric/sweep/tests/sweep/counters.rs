use std::ops::ControlFlow;
use std::time::Duration;

use madrigal_classes::{CounterTable, PerfAgent};
use madrigal_sweep::{CounterRow, CounterSweep, TargetError};
use madrigal_topology::Topology;
use madrigal_wire::{Class, Counter, Lid, PerfCapabilities};

use crate::{Bench, ONE_SILENCE};

fn failed(topology: &Topology, rows: &[CounterRow]) -> Vec<String> {
    let failed = rows.iter().filter(|row| row.counters.is_err());
    failed
        .map(|row| topology.port(row.port).node().description().into())
        .collect()
}

#[test]
fn every_port_gets_its_own_values_in_order_whatever_the_weather() {
    let bench = Bench::fat_tree(40);
    let ports: Vec<_> = bench
        .fabric
        .nodes()
        .flat_map(|node| node.cabled_ports())
        .collect();
    let value = |index: usize| (1 << 40) + index as u64;
    for port in &ports {
        let (node, value) = (port.node().guid(), value(port.id().index()));
        bench
            .sim
            .set_counter(node, port.number(), Counter::PortXmitData, value)
            .unwrap();
    }
    bench
        .sim
        .set_reordering(0.5, Duration::from_millis(1))
        .unwrap();
    bench.sim.set_loss(0.01).unwrap();
    let mut sweep = CounterSweep::new(&bench.fabric);
    for _ in 0..2 {
        let rows = sweep.run(&bench.client).unwrap();
        let read = rows.iter().map(|row| {
            (
                row.port,
                row.counters.as_ref().unwrap().get(Counter::PortXmitData),
            )
        });
        assert!(
            read.eq(ports
                .iter()
                .map(|port| (port.id(), Some(value(port.id().index())))))
        );
    }
}

#[test]
fn a_later_sweep_takes_one_request_a_port_and_two_checks_a_node() {
    let bench = Bench::fat_tree(36);
    let mut sweep = CounterSweep::new(&bench.fabric);
    let sent = [(); 2].map(|()| bench.measure(|| sweep.run(&bench.client).unwrap()).2 as usize);
    let ports = 2 * bench.fabric.link_count();
    // The first sweep also asks each node what it offers, and checks its LID beforehand.
    // It asks whether the manager runs, and for the paths, which takes two acknowledgements.
    let nodes = bench.fabric.node_count();
    assert_eq!(sent, [ports + 4 * nodes + 4, ports + 2 * nodes]);
}

#[test]
fn old_agents_give_what_they_have() {
    let bench = Bench::fat_tree(2);
    for (lid, capabilities) in [(1, PerfCapabilities(0)), (2, PerfCapabilities::EXTENDED)] {
        let mut table = CounterTable::new(1..=1).with_capabilities(capabilities);
        table.set(1, Counter::PortRcvData, 1 << 33);
        table.set(1, Counter::SymbolErrorCounter, 7);
        bench
            .sim
            .add_agent(lid, Class::PERFORMANCE, PerfAgent::new(table))
            .unwrap();
    }
    let rows = CounterSweep::new(&bench.fabric).run(&bench.client).unwrap();
    let read = |row: &CounterRow| {
        let reading = row.counters.as_ref().unwrap();
        let values =
            [Counter::PortRcvData, Counter::SymbolErrorCounter].map(|c| reading.get(c).unwrap());
        (values, reading.saturated().contains(Counter::PortRcvData))
    };
    assert_eq!(read(&rows[0]), ([u32::MAX.into(), 7], true));
    assert_eq!(read(&rows[1]), ([1 << 33, 7], false));
}

#[test]
fn silent_nodes_are_waited_for_side_by_side() {
    let bench = Bench::fat_tree(648);
    bench
        .sim
        .set_processor(Duration::from_micros(100), 8)
        .unwrap();
    let mut warm = CounterSweep::new(&bench.fabric);
    let (_, healthy, _) = bench.measure(|| warm.run(&bench.client).unwrap());
    let silent = [
        "host00002 HCA-1",
        "host00600 HCA-1",
        "leaf002",
        "leaf030",
        "spine18",
    ];
    for node in silent {
        bench.sim.silence(node).unwrap();
    }
    for sweep in [&mut warm, &mut CounterSweep::new(&bench.fabric)] {
        let (rows, time, _) = bench.measure(|| sweep.run(&bench.client).unwrap());
        let mut names = failed(&bench.fabric, &rows);
        assert_eq!((rows.len(), names.len()), (2592, 2 + 3 * 36));
        names.dedup();
        assert_eq!(names, silent);
        assert!(
            // Each is asked by its LID, and then by route whether it still has that.
            time <= healthy + 2 * ONE_SILENCE,
            "{time:?} against {healthy:?}"
        );
    }
    bench.sim.restore("leaf002").unwrap();
    assert_eq!(
        failed(&bench.fabric, &warm.run(&bench.client).unwrap()).len(),
        2 + 2 * 36
    );
}

#[test]
fn a_port_with_no_lid_of_its_own_is_not_asked() {
    let text = "Switch 3 \"s\" # lid 1\n[1] \"a\"\n[2] \"b\"\n[3] \"c\"\nHca 1 \"a\"\n[1] \"s\"[1] # lid 2\n\
                Hca 1 \"b\"\n[1] \"s\"[2] # lid 2\nHca 1 \"c\"\n[1] \"s\"[3]";
    let as_written = madrigal_topology::parse("text", text.as_bytes())
        .unwrap()
        .topology;
    let rows = CounterSweep::new(&as_written)
        .run(&Bench::of_text(text).client)
        .unwrap();
    let errors: Vec<_> = rows.into_iter().map(|row| row.counters.err()).collect();
    use TargetError::{NoLid, SharedLid};
    assert!(matches!(
        errors[..],
        [
            None,
            None,
            None,
            Some(SharedLid(Lid(2))),
            Some(SharedLid(Lid(2))),
            Some(NoLid)
        ]
    ));
}

#[test]
fn a_stream_can_be_ended_early() {
    let bench = Bench::fat_tree(648);
    let (mut sweep, mut rows) = (CounterSweep::new(&bench.fabric), 0);
    let stop = |_: &CounterRow| {
        rows += 1;
        ControlFlow::Break(())
    };
    let (_, _, sent) = bench.measure(|| sweep.stream(&bench.client, stop).unwrap());
    assert!(rows == 1 && sent < 1000, "{rows} rows for {sent} requests");
}
