//! The causes of receive errors and discards, as madrigal and infiniband-diags read them.

use serde_json::Value;

use crate::fabric::{Fabric, assert_has, field};

/// Each has a value of its own, so that no two can be mistaken for each other.
const RECEIVE: [(&str, u64); 6] = [
    ("PortLocalPhysicalErrors", 0x101),
    ("PortMalformedPktErrors", 0x202),
    ("PortBufferOverrunErrors", 0x303),
    ("PortDLIDMappingErrors", 0x404),
    ("PortVLMappingErrors", 0x505),
    ("PortLoopingErrors", 0x606),
];
const DISCARD: [(&str, u64); 4] = [
    ("PortInactiveDiscards", 0x707),
    ("PortNeighborMTUDiscards", 0x808),
    ("PortSwLifetimeLimitDiscards", 0x909),
    ("PortSwHOQLifetimeLimitDiscards", 0xa0a),
];
const TOTALS: [(&str, u64); 2] = [("PortRcvErrors", 9000), ("PortXmitDiscards", 9001)];

fn set(fabric: &Fabric, port: u8, facts: &[(&str, u64)]) {
    for (name, value) in facts {
        fabric.run(&format!(
            "madrigal sim ctl set-fact leaf001 {port} {name} {value}"
        ));
    }
}

fn counters_of(fabric: &Fabric, port: usize) -> Value {
    let rows = fabric.run("madrigal counters --node leaf001 --json");
    let row: Value = serde_json::from_str(rows.lines().nth(port - 1).unwrap()).unwrap();
    row["counters"].clone()
}

#[test]
fn every_output_has_the_values_that_stock_tools_read() {
    let Some(fabric) = Fabric::small() else {
        return;
    };
    set(&fabric, 3, &[("PortRcvErrors", 1), ("PortXmitDiscards", 1)]);
    fabric.run("madrigal snapshot before.json");
    let all = [&RECEIVE[..], &DISCARD].concat();
    set(&fabric, 3, &[&all[..], &TOTALS].concat());
    fabric.run("madrigal snapshot after.json");

    let perfquery = fabric.run("perfquery -E 41 3") + &fabric.run("perfquery -D 41 3");
    let errors = fabric.try_run("ibqueryerrors --details").unwrap_err();
    let counters = counters_of(&fabric, 3);
    let text = fabric.run("madrigal counters --node leaf001");
    let page = fabric.run("madrigal export --once");
    let diff = fabric.try_run("madrigal diff before.json after.json");
    let replayed = fabric.run("madrigal --sim after.json counters");
    for (name, value) in all {
        assert_eq!(field(&perfquery, name), value.to_string());
        assert_eq!(counters[name], value);
        assert_has(&text, &format!(" {name}={value}"));
        assert_has(&replayed, &format!(" {name}={value}"));
        assert_has(&page, &format!("port=\"3\",counter=\"{name}\"}} {value}\n"));
        assert_has(
            diff.as_ref().unwrap_err(),
            &format!("{name} grew by {value}"),
        );
    }
    // ibqueryerrors 44 prints each attribute under the other's names, and so four counters of each.
    for (total, details) in [(TOTALS[0], &RECEIVE[..4]), (TOTALS[1], &DISCARD[..])] {
        for port in ["port ALL:", "port 3:"] {
            let line = errors.lines().find(|line| line.contains(port)).unwrap();
            let (_, rest) = line.split_once(&format!("[{} ==", total.0)).unwrap();
            let values = rest.split("== ").skip(1).take(4);
            let values = values.map(|it| it.split(']').next().unwrap().parse::<u64>().unwrap());
            assert!(values.eq(details.iter().map(|it| it.1)), "{errors}");
        }
    }
    let series = page.lines();
    let series = series.filter(|line| line.starts_with("madrigal_port_error_details_total{"));
    assert_eq!(series.count(), 10);
}

#[test]
fn they_are_read_only_where_their_totals_are_not_zero() {
    let Some(fabric) = Fabric::small() else {
        return;
    };
    set(&fabric, 3, &[&RECEIVE[..], &DISCARD].concat());
    let asked = |attribute: [u8; 2]| {
        fabric.run("madrigal counters --pcap capture");
        let capture = std::fs::read(fabric.scratch().join("capture")).unwrap();
        // A Get of the performance class, with the attribute's id 16 bytes in.
        let is_request = |mad: &&[u8]| mad[..4] == [1, 4, 1, 1] && mad[16..] == attribute;
        capture.windows(18).filter(is_request).count()
    };
    assert_eq!([asked([0, 0x15]), asked([0, 0x16])], [0, 0]);
    assert!(counters_of(&fabric, 3).get("PortLoopingErrors").is_none());

    set(&fabric, 3, &[("PortRcvSwitchRelayErrors", 1)]);
    assert_eq!([asked([0, 0x15]), asked([0, 0x16])], [1, 0]);
    assert_eq!(counters_of(&fabric, 3)["PortLoopingErrors"], 0x606);
}

#[test]
fn perfquery_clears_the_ones_that_it_selects() {
    let Some(fabric) = Fabric::small() else {
        return;
    };
    set(&fabric, 3, &[&RECEIVE[..], &DISCARD, &TOTALS].concat());
    fabric.run("perfquery -E -R 41 3 0x5");
    let counters = counters_of(&fabric, 3);
    let left = RECEIVE.map(|(name, _)| counters[name].as_u64().unwrap());
    assert_eq!(left, [0, 0x202, 0, 0x404, 0x505, 0x606]);
    assert_eq!(counters["PortInactiveDiscards"], 0x707);
}
