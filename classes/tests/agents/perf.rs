use madrigal_classes::{CounterTable, PerfAgent};
use madrigal_wire::Counter::*;
use madrigal_wire::*;

use crate::ask;

fn agent(capabilities: PerfCapabilities) -> PerfAgent<CounterTable> {
    let mut table = CounterTable::new(1..=3).with_capabilities(capabilities);
    table.set(3, SymbolErrorCounter, 5);
    table.set(1, SymbolErrorCounter, 70_000);
    table.set(1, LocalLinkIntegrityErrors, 16);
    table.set(1, PortXmitData, 1 << 40);
    table.set(1, PortXmitWait, 9);
    PerfAgent::new(table)
}

fn request<A: Attribute>(method: Method, port: u8) -> Mad {
    let mut mad = Mad::new(Class::PERFORMANCE, method, A::ID);
    mad.attribute_mut::<PortCounters>().set_port_select(port);
    mad
}

fn wide(agent: &mut PerfAgent<CounterTable>, port: u8) -> PortCountersExtended {
    *ask(agent, request::<PortCountersExtended>(Method::GET, port)).attribute()
}

#[test]
fn narrow_counters_stop_at_their_maximum_and_wide_ones_go_on() {
    let mut agent = agent(PerfCapabilities::FULL);
    let narrow: PortCounters =
        *ask(&mut agent, request::<PortCounters>(Method::GET, 1)).attribute();
    assert_eq!(
        (narrow.symbol_errors(), narrow.xmit_data()),
        (u16::MAX, u32::MAX)
    );
    assert_eq!(narrow.bytes()[19], 0xf0);
    let wide = wide(&mut agent, 1);
    assert_eq!((wide.symbol_errors(), wide.xmit_data()), (70_000, 1 << 40));
}

#[test]
fn only_a_set_clears_and_only_what_it_selects() {
    let mut agent = agent(PerfCapabilities::FULL);
    for (method, left) in [(Method::GET, 70_000), (Method::SET, 0)] {
        let mut mad = request::<PortCounters>(method, 1);
        mad.attribute_mut::<PortCounters>()
            .select(SymbolErrorCounter.into());
        ask(&mut agent, mad);
        assert_eq!(wide(&mut agent, 1).symbol_errors(), left);
    }
    assert_eq!(wide(&mut agent, 1).xmit_wait(), 9);
    assert_eq!(wide(&mut agent, 3).symbol_errors(), 5);
}

#[test]
fn port_255_sums_and_clears_all_ports() {
    let mut agent = agent(PerfCapabilities::FULL);
    assert_eq!(wide(&mut agent, 255).symbol_errors(), 70_005);
    let mut mad = request::<PortCountersExtended>(Method::SET, 255);
    mad.attribute_mut::<PortCountersExtended>()
        .select(SymbolErrorCounter.into());
    ask(&mut agent, mad);
    let after = wide(&mut agent, 255);
    assert_eq!((after.symbol_errors(), after.xmit_wait()), (0, 9));
}

#[test]
fn the_agent_offers_nothing_that_it_does_not_announce() {
    let mut agent = agent(PerfCapabilities::default());
    let narrow = ask(&mut agent, request::<PortCounters>(Method::GET, 1));
    assert_eq!(narrow.attribute::<PortCounters>().xmit_wait(), 0);
    for (mad, status) in [
        (
            request::<PortCountersExtended>(Method::GET, 1),
            Status::UNSUPPORTED_ATTRIBUTE,
        ),
        (
            request::<PortCounters>(Method::GET, 255),
            Status::INVALID_VALUE,
        ),
        (
            request::<PortCounters>(Method::GET, 4),
            Status::INVALID_VALUE,
        ),
        (
            request::<PortCounters>(Method::GET, 0),
            Status::INVALID_VALUE,
        ),
    ] {
        assert_eq!(ask(&mut agent, mad).status(), status);
    }
}

#[test]
fn class_port_info_has_the_capability_bits() {
    let mad = Mad::new(
        Class::PERFORMANCE,
        Method::GET,
        AttributeId::CLASS_PORT_INFO,
    );
    let response = ask(&mut agent(PerfCapabilities::FULL), mad);
    assert_eq!(response.data()[..8], [1, 1, 0x93, 0, 0, 0, 0, 0x40 | 18]);
}
