use madrigal::wire::{NodeInfo, PortInfo, PortState, SwitchInfo};
use madrigal::{ClassErrorKind, Destination, PerfClient, SmpClient};

use crate::{NODE, fabric};

#[test]
fn a_node_is_the_same_by_lid_and_by_directed_route() {
    let (_sim, client) = fabric();
    let smp = SmpClient::new(&client);
    let local: NodeInfo = smp.get(Destination::local(), 0).unwrap();
    let route = Destination::directed(&[1]).unwrap();
    let switch: NodeInfo = smp.get(route, 0).unwrap();
    assert_ne!(switch.node_guid(), local.node_guid());
    let lid = smp.get::<PortInfo>(route, 0).unwrap().lid();
    let by_lid: NodeInfo = smp.get(lid, 0).unwrap();
    assert_eq!(by_lid.node_guid(), switch.node_guid());
}

#[test]
fn a_refusal_is_told_from_silence_and_from_a_busy_agent() {
    let (sim, client) = fabric();
    let smp = SmpClient::new(&client);
    let error = smp.get::<SwitchInfo>(NODE, 0).unwrap_err();
    let request = error.request().unwrap();
    assert!(request.is_refusal() && !request.is_silence());

    sim.make_busy(NODE, 1000).unwrap();
    let error = PerfClient::new(&client).capabilities(NODE).unwrap_err();
    let request = error.request().unwrap();
    assert!(!request.is_refusal() && !request.is_silence());

    sim.silence(NODE).unwrap();
    let error = smp.get::<NodeInfo>(NODE, 0).unwrap_err();
    let request = error.request().unwrap();
    assert!(!request.is_refusal() && request.is_silence());
}

#[test]
fn a_set_returns_what_the_port_has_and_then_needs_its_m_key() {
    const KEY: u64 = 0x0102_0304_0506_0708;
    let (_sim, client) = fabric();
    let smp = SmpClient::new(&client);
    let mut info: PortInfo = smp.get(NODE, 1).unwrap();
    info.set_m_key(KEY);
    info.set_m_key_protect_bits(2);
    // Zero leaves each of the two states as it is.
    info.set_state(0.into());
    info.set_physical_state(0.into());
    let now = smp.set(NODE, 1, &info).unwrap();
    assert_eq!(now.state(), PortState::Active);

    let error = smp.set(NODE, 1, &info).unwrap_err();
    assert_eq!(error.kind(), &ClassErrorKind::OutcomeUnknown);
    let keyed = smp.with_key(KEY);
    assert_eq!(keyed.get::<PortInfo>(NODE, 1).unwrap().m_key(), KEY);
    assert!(keyed.get::<PortInfo>(NODE, 200).is_err());
}
