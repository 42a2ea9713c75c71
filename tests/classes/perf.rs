use madrigal::Counter::*;
use madrigal::wire::*;
use madrigal::*;

use crate::{NODE, fabric, install, install_altered};

fn agent(capabilities: PerfCapabilities) -> PerfAgent<CounterTable> {
    let mut table = CounterTable::new(1..=2).with_capabilities(capabilities);
    table.set(1, SymbolErrorCounter, 70_000);
    table.set(1, LinkDownedCounter, 254);
    table.set(1, PortRcvErrors, 65_535);
    table.set(1, PortXmitData, 1 << 40);
    PerfAgent::new(table)
}

#[test]
fn counters_are_64_bit_where_offered_and_flagged_where_saturated() {
    let errors = CounterSet::from_iter([SymbolErrorCounter, PortRcvErrors]);
    for (capabilities, symbols, data, saturated, counters, requests) in [
        (
            PerfCapabilities::FULL,
            70_000,
            1 << 40,
            CounterSet::EMPTY,
            22,
            2,
        ),
        (PerfCapabilities::EXTENDED, 65_535, 1 << 40, errors, 20, 3),
        (
            PerfCapabilities::EXTENDED_NO_CASTS,
            65_535,
            1 << 40,
            errors,
            16,
            3,
        ),
        (
            PerfCapabilities::XMIT_WAIT,
            65_535,
            0xffff_ffff,
            errors | PortXmitData.into(),
            17,
            2,
        ),
    ] {
        let (sim, client) = fabric();
        let seen = install(&sim, Class::PERFORMANCE, agent(capabilities));
        let reading = PerfClient::new(&client).counters(NODE, 1).unwrap();
        assert_eq!(reading.get(SymbolErrorCounter), Some(symbols));
        assert_eq!(reading.get(PortXmitData), Some(data));
        assert_eq!(reading.saturated(), saturated);
        assert_eq!(
            (reading.iter().count(), seen.take().len()),
            (counters, requests)
        );
    }
}

#[test]
fn reading_sends_only_gets_that_select_nothing() {
    let (sim, client) = fabric();
    let seen = install(&sim, Class::PERFORMANCE, agent(PerfCapabilities::EXTENDED));
    let perf = PerfClient::new(&client);
    assert_eq!(
        perf.counters(NODE, 1).unwrap(),
        perf.counters(NODE, 1).unwrap()
    );
    assert!(
        seen.take()
            .iter()
            .all(|mad| mad.method() == Method::GET && mad.data()[2..8] == [0; 6])
    );
}

#[test]
fn reset_clears_the_named_counters_alone() {
    for capabilities in [PerfCapabilities::FULL, PerfCapabilities::EXTENDED] {
        let (sim, client) = fabric();
        install(&sim, Class::PERFORMANCE, agent(capabilities));
        let perf = PerfClient::new(&client);
        perf.reset(
            NODE,
            1,
            CounterSet::from_iter([SymbolErrorCounter, PortXmitData]),
        )
        .unwrap();
        let reading = perf.counters(NODE, 1).unwrap();
        let left: Vec<_> = reading.iter().filter(|&(_, value)| value != 0).collect();
        assert_eq!(left, [(LinkDownedCounter, 254), (PortRcvErrors, 65_535)]);
    }
}

#[test]
fn resetting_a_counter_that_the_port_lacks_resets_nothing() {
    let (sim, client) = fabric();
    let seen = install(&sim, Class::PERFORMANCE, agent(PerfCapabilities::EXTENDED));
    let counters = CounterSet::from_iter([SymbolErrorCounter, PortXmitWait]);
    let error = PerfClient::new(&client)
        .reset(NODE, 1, counters)
        .unwrap_err();
    assert!(
        error.to_string().ends_with("the port has no PortXmitWait"),
        "{error}"
    );
    assert!(seen.take().iter().all(|mad| mad.method() == Method::GET));
}

#[test]
fn another_ports_counters_are_never_taken_for_the_answer() {
    let (sim, client) = fabric();
    install_altered(
        &sim,
        Class::PERFORMANCE,
        agent(PerfCapabilities::FULL),
        |mad| {
            mad.attribute_mut::<PortCounters>().set_port_select(2);
            Verdict::Reply
        },
    );
    let error = PerfClient::new(&client).counters(NODE, 1).unwrap_err();
    assert!(error.request().unwrap().is_silence());
}

#[test]
fn an_agent_without_class_port_info_is_read_by_port_counters() {
    let (sim, client) = fabric();
    install_altered(
        &sim,
        Class::PERFORMANCE,
        agent(PerfCapabilities::FULL),
        |mad| {
            if mad.attribute_id() == AttributeId::CLASS_PORT_INFO {
                mad.set_status(Status::UNSUPPORTED_ATTRIBUTE);
            }
            Verdict::Reply
        },
    );
    let reading = PerfClient::new(&client).counters(NODE, 1).unwrap();
    assert_eq!(
        (reading.wide(), reading.get(LinkDownedCounter)),
        (CounterSet::EMPTY, Some(254))
    );
}
