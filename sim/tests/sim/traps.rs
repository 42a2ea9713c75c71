//! A client as the subnet manager.

use std::time::Duration;

use madrigal_sim::Simulator;
use madrigal_wire::{
    Class, Lid, Method, NodeInfo, Notice, PortCapabilities, PortInfo, PortState, SmInfo, Status,
};

use crate::probe::*;

const IS_SM: u32 = PortCapabilities::IS_SM.0 as u32;

fn manager(fabric: &Simulator, lid: u16) -> Probe {
    let probe = Probe::on(fabric, lid);
    for class in [Class::SUBNET, Class::SUBNET_DIRECTED] {
        probe
            .listen(class, &[Method::GET, Method::SET, Method::TRAP])
            .unwrap();
    }
    probe.rings.driver.set_capabilities(IS_SM, true).unwrap();
    probe
}

/// Takes a trap, represses it, and gives its number and subject.
fn repress(manager: &mut Probe) -> Option<(u16, Lid)> {
    let mut trap = manager.receive()?;
    let notice: Notice = *trap.mad.data_as();
    assert_eq!(
        (trap.mad.method(), trap.address.lid),
        (Method::TRAP, notice.issuer_lid())
    );
    trap.mad.make_response(Status::OK);
    manager.send(&trap);
    Some((notice.trap_number(), notice.subject_lid()?))
}

fn is_sm(probe: &mut Probe, lid: u16) -> bool {
    probe.get::<PortInfo>(To::Lid(lid), 0).capability_mask() & IS_SM != 0
}

#[test]
fn the_built_in_manager_gives_way_to_a_client() {
    let fabric = fabric();
    let mut probe = Probe::on(&fabric, 9);
    assert_eq!(probe.get::<PortInfo>(To::Lid(9), 0).sm_lid(), Lid(1));
    assert!(is_sm(&mut probe, 1));
    assert_eq!(probe.get::<SmInfo>(To::Lid(1), 0).state(), 3);

    let client = manager(&fabric, 2);
    assert!(is_sm(&mut probe, 2) && !is_sm(&mut probe, 1));
    assert_eq!(
        probe.status(&get::<SmInfo>(To::Lid(1), 0)),
        Some(Status::UNSUPPORTED_ATTRIBUTE)
    );
    drop(client);
    assert!(!is_sm(&mut probe, 2));
}

#[test]
fn a_manager_gets_sm_info_but_not_what_the_agent_serves() {
    let fabric = fabric();
    let (mut probe, mut manager) = (Probe::on(&fabric, 1), manager(&fabric, 20));
    let route = To::Hops(&[1, 19, 19, 2]);
    assert_eq!(probe.get::<NodeInfo>(route, 0).local_port(), 1);
    for to in [route, To::Lid(20)] {
        probe.send(&get::<SmInfo>(to, 0));
        let mut request = manager.take().unwrap();
        request.mad.attribute_mut::<SmInfo>().set_priority(7);
        request.mad.make_response(Status::OK);
        manager.send(&request);
        assert_eq!(
            probe.take().unwrap().mad.attribute::<SmInfo>().priority(),
            7
        );
    }
}

#[test]
fn a_manager_hears_of_a_rival_but_not_of_itself() {
    let fabric = fabric();
    let (mut master, _rival) = (manager(&fabric, 1), manager(&fabric, 20));
    assert_eq!(repress(&mut master), Some((Notice::LOCAL_CHANGE, Lid(20))));
    assert_eq!(repress(&mut master), None);
}

#[test]
fn a_trap_is_repeated_until_it_is_repressed() {
    let fabric = fabric();
    let mut manager = manager(&fabric, 1);
    fabric.link_down(LEAF_2, 3).unwrap();
    let first = manager.take().unwrap();
    fabric.sleep(Duration::from_millis(1100));
    assert_eq!(
        [manager.take(), manager.take(), manager.take()],
        [Some(first), Some(first), None]
    );
    assert_eq!(
        repress(&mut manager),
        Some((Notice::LINK_STATE_CHANGED, Lid(LEAF_2)))
    );
    assert_eq!(repress(&mut manager), None);
}

#[test]
fn under_a_manager_a_link_comes_up_unconfigured_and_routes_stay() {
    let fabric = fabric();
    let (mut probe, _manager) = (Probe::on(&fabric, 2), manager(&fabric, 1));
    fabric.link_down(LEAF_1, 19).unwrap();
    fabric.link_up(LEAF_1, 19).unwrap();
    assert_eq!(
        probe.get::<PortInfo>(To::Lid(LEAF_1), 19).state(),
        PortState::Init
    );
    assert!((19..=36).any(|lid| !probe.reaches(lid)));
}

#[test]
fn the_built_in_manager_represses_a_trap_that_a_client_hears_too() {
    let fabric = fabric();
    let mut listener = Probe::on(&fabric, 1);
    listener.listen(Class::SUBNET, &[Method::TRAP]).unwrap();
    fabric.link_down(LEAF_2, 3).unwrap();
    assert_eq!(listener.receive().unwrap().address.lid, Lid(LEAF_2));
    assert_eq!(listener.receive(), None);
}
