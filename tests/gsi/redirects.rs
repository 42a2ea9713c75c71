//! Agents that draw requesters to the bypass driver's queue pair.

use std::time::Duration;

use madrigal::wire::ClassPortInfo;
use madrigal::{
    Address, Class, Client, Disposition, DriverChoice, Grh, Gsi, Lid, Method, Options,
    Registration, Simulator,
};

use crate::bypass::{CLASS, bypassed, echo, exchange, numbered, open, virtual_fabric};

/// Threads take their time, and no try may time out by chance.
fn patient() -> Options {
    Options::default().timeout(Duration::from_secs(60))
}

fn agent(fabric: &Simulator, driver: DriverChoice) -> (Gsi, Registration) {
    let gsi = open(fabric, 2, driver, patient());
    let registration = gsi.register(CLASS).redirect().serve(echo).unwrap();
    (gsi, registration)
}

fn responding_qp(client: &Client, to: Address) -> u32 {
    let response = client.request(&numbered(to, Method::GET, 1));
    response.unwrap().source().qp
}

#[test]
fn after_one_redirect_all_goes_by_the_agents_queue_pair_by_lid_and_by_gid() {
    let fabric = Simulator::start("fat-tree:16").unwrap();
    let (by_lid, mut by_gid) = (Address::gsi(Lid(2)), Address::gsi(Lid(2)));
    by_gid.grh = Some(Grh::new(fabric.port_on(2).unwrap().gid(0).unwrap()));
    for (driver, to, expected) in [
        (DriverChoice::Umad, by_lid, 0),
        (DriverChoice::Umad, by_gid, 0),
        (DriverChoice::Bypass, by_lid, 1502),
        (DriverChoice::Bypass, by_gid, 1502),
    ] {
        let (responder, _registration) = agent(&fabric, DriverChoice::Auto);
        let client = open(&fabric, 1, driver, patient()).client().unwrap();
        assert_ne!(responding_qp(&client, to), 1);
        exchange(&client, to, 1500);
        assert_eq!(bypassed(client.gsi()), (expected, expected));
        assert_eq!(responder.statistics().received, 1502);
        assert_eq!(bypassed(&responder), (1501, 1501));
    }
}

#[test]
fn a_redirect_names_the_port_as_the_requester_reaches_it() {
    let fabric = Simulator::start("fat-tree:16").unwrap();
    let _agent = agent(&fabric, DriverChoice::Bypass);
    let (mut to, gid) = (
        Address::gsi(Lid(2)),
        fabric.port_on(2).unwrap().gid(0).unwrap(),
    );
    (to.sl, to.grh) = (3, Some(Grh::new(gid)));
    let (tell, told) = std::sync::mpsc::channel();
    let gsi = open(&fabric, 1, DriverChoice::Umad, patient());
    let raw = gsi.register(CLASS).on_receive(move |incoming| {
        tell.send(*incoming.mad()).unwrap();
        Disposition::Completed
    });
    let raw = raw.unwrap();
    raw.send(&numbered(to, Method::GET, 1), 0).unwrap();
    let mad = told.recv().unwrap();
    let info = mad.data_as::<ClassPortInfo>();
    assert_eq!(
        (mad.status().0, info.redirect_lid(), info.redirect_gid()),
        (2, Lid(2), gid)
    );
    assert_eq!((info.redirect_sl(), info.redirect_p_key()), (3, 0xffff));
    assert_eq!(info.redirect_q_key(), Address::GSI_QKEY);
}

#[test]
fn what_comes_by_qp_1_and_cannot_be_redirected_is_answered_from_qp_1() {
    let fabric = Simulator::start("fat-tree:16").unwrap();
    let (to, client) = (
        Address::gsi(Lid(2)),
        open(&fabric, 1, DriverChoice::Bypass, patient()),
    );
    let client = client.client().unwrap();
    let without_a_queue_pair = agent(&fabric, DriverChoice::Umad);
    assert_eq!(responding_qp(&client, to), 1);
    drop(without_a_queue_pair);

    let gsi = open(&fabric, 2, DriverChoice::Bypass, patient());
    let _not_opted_in = gsi.serve(CLASS, echo).unwrap();
    assert_eq!(responding_qp(&client, to), 1);
    let _with_rmpp = gsi.register(Class::DEVICE).redirect().serve(echo).unwrap();
    let mut request = numbered(to, Method::GET, 0);
    request.mad_mut().set_class(Class::DEVICE);
    assert_eq!(client.request(&request).unwrap().source().qp, 1);
    assert_eq!(bypassed(&gsi), (0, 0));
}

#[test]
fn a_requester_finds_its_way_back_to_qp_1_when_the_agent_has_ended() {
    let fabric = Simulator::start("fat-tree:16").unwrap();
    fabric.add_agent(2, CLASS, echo).unwrap();
    let to = Address::gsi(Lid(2));
    for driver in [DriverChoice::Umad, DriverChoice::Auto, DriverChoice::Bypass] {
        let (gsi, registration) = agent(&fabric, DriverChoice::Bypass);
        let client = open(&fabric, 1, driver, patient()).client().unwrap();
        exchange(&client, to, 100);
        assert_ne!(responding_qp(&client, to), 1);
        // With the registration alone gone, the queue pair is still there, and silent.
        drop(registration);
        let _still_open = (driver == DriverChoice::Auto).then_some(gsi);
        let request = numbered(to, Method::GET, 1).timeout(Duration::from_millis(30));
        assert_eq!(
            client.request(&request.retries(255)).unwrap().source().qp,
            1
        );
    }
}

#[test]
fn the_last_try_goes_to_qp_1_even_after_a_fresh_redirect() {
    let fabric = virtual_fabric();
    let mut has_redirected = false;
    let fickle = move |mad: &mut madrigal::Mad| {
        let verdict = echo(mad);
        if !std::mem::replace(&mut has_redirected, true) {
            mad.data_mut().fill(0);
            mad.data_as_mut::<ClassPortInfo>().set_redirect_qp(0x4321);
            mad.set_status(madrigal::Status::REDIRECT);
        }
        verdict
    };
    fabric.add_agent(2, CLASS, fickle).unwrap();
    let client = open(&fabric, 1, DriverChoice::Umad, patient())
        .client()
        .unwrap();
    assert_eq!(responding_qp(&client, Address::gsi(Lid(2))), 1);
    assert_eq!(client.gsi().statistics().timeouts, 3);
}
