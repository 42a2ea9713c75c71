//! A simulated port behaves like the kernel's.

use madrigal_device::driver::Listen;
use madrigal_device::{Address, Datagram, DeviceError};
use madrigal_gsi::Verdict;
use madrigal_sim::Simulator;
use madrigal_wire::{AttributeId, Class, Lid, Mad, Method, NodeInfo, Status};

use crate::probe::*;

const CUSTOM: Class = Class(0x0c);

fn custom(lid: u16, method: Method) -> Datagram {
    Datagram::new(
        Address::gsi(Lid(lid)),
        Mad::new(CUSTOM, method, AttributeId(0x10)),
    )
}

#[test]
fn clients_of_one_port_that_use_one_tid_each_get_their_own_answer() {
    let fabric = Simulator::start("fat-tree:36").unwrap();
    let mut probes = [Probe::on(&fabric, 1), Probe::on(&fabric, 1)];
    for (probe, lid) in probes.iter_mut().zip([5, 6]) {
        probe.send(&numbered(counters(lid), u64::MAX));
    }
    let [first, second] = probes.map(|mut probe| probe.receive().unwrap());
    assert_eq!((first.address.lid, second.address.lid), (Lid(5), Lid(6)));
    assert_ne!(first.mad.tid(), second.mad.tid());
    assert_eq!(
        [first.mad.tid() << 24, second.mad.tid() << 24],
        [u64::MAX << 24; 2]
    );
}

#[test]
fn a_request_reaches_a_client_on_another_node_and_its_last_answer_comes_back() {
    let fabric = Simulator::start("fat-tree:36").unwrap();
    let (mut asker, mut server) = (Probe::on(&fabric, 1), Probe::on(&fabric, 30));
    server.listen(Class::PERFORMANCE, &[Method::GET]).unwrap();
    asker.send(&numbered(counters(30), 77));
    let mut request = server.receive().unwrap();
    assert_eq!(request.address, Address::gsi(Lid(1)));
    request.mad.make_response(Status(0x4200));
    // Published without the doorbell, just before the client goes.
    assert!(server.rings.send.push(&request));
    let _ = server.rings.send.publish();
    drop(server);
    let response = asker.receive().unwrap();
    assert_eq!(
        (number(&response), response.mad.status()),
        (77, Status(0x4200))
    );
}

#[test]
fn a_method_has_one_owner_until_that_is_gone() {
    let fabric = fabric();
    let [first, second] = [(); 2].map(|()| Probe::on(&fabric, 2));
    first.listen(CUSTOM, &[Method::GET]).unwrap();
    first.listen(CUSTOM, &[Method::GET, Method::SEND]).unwrap();
    let clash = second.listen(CUSTOM, &[Method::SET, Method::SEND]);
    assert!(matches!(clash, Err(DeviceError::ClassTaken(CUSTOM))));
    second.listen(CUSTOM, &[Method::SET]).unwrap();
    Probe::on(&fabric, 3)
        .listen(CUSTOM, &[Method::GET])
        .unwrap();
    drop(first);
    second.listen(CUSTOM, &[Method::GET]).unwrap();
}

#[test]
fn listeners_are_told_apart_by_oui_and_version() {
    let fabric = fabric();
    let mut probes = [(); 3].map(|()| Probe::on(&fabric, 2));
    let wishes = [(7, 3, true), (7, 1, false), (8, 1, false)];
    for (probe, (oui, version, any_version)) in probes.iter().zip(wishes) {
        let listen = Listen {
            class: Class(0x32),
            version,
            oui,
            methods: 2,
            any_version,
        };
        probe.rings.driver.listen(listen).unwrap();
    }
    let mut asker = Probe::on(&fabric, 1);
    for (oui, version, receiver) in [
        (7, 1, Some(1)),
        (7, 2, Some(0)),
        (8, 1, Some(2)),
        (8, 2, None),
    ] {
        let mut request = custom(2, Method::GET);
        request.mad.set_class(Class(0x32));
        request.mad.set_class_version(version);
        request.mad.set_oui(oui);
        asker.send(&request);
        assert_eq!(
            probes.iter_mut().position(|probe| probe.take().is_some()),
            receiver
        );
    }
}

#[test]
fn only_an_unclaimed_get_or_set_is_answered() {
    let mut probe = Probe::on(&fabric(), 1);
    for method in [Method::GET, Method::SET] {
        assert_eq!(
            probe.status(&custom(2, method)),
            Some(Status::UNSUPPORTED_ATTRIBUTE)
        );
    }
    for method in [
        Method::SEND,
        Method::TRAP,
        Method::REPORT,
        Method::GET_TABLE,
        Method::GET_RESP,
    ] {
        assert_eq!(probe.status(&custom(2, method)), None, "{method}");
    }
}

#[test]
fn a_response_reaches_its_client_only_at_that_clients_port() {
    let fabric = fabric();
    let (mut asker, mut other) = (Probe::on(&fabric, 1), Probe::on(&fabric, 2));
    let mut response = asker.ask(&counters(5)).unwrap();
    other.send(&response);
    assert!(asker.take().is_none());
    response.address.lid = Lid(1);
    other.send(&response);
    assert_eq!(asker.take().unwrap().address.lid, Lid(2));
}

#[test]
fn a_late_answer_does_not_reach_the_client_that_came_after() {
    let fabric = fabric();
    let mut other = Probe::on(&fabric, 2);
    let mut late = Probe::on(&fabric, 1).ask(&counters(5)).unwrap();
    late.address.lid = Lid(1);
    for _ in 0..150 {
        let mut successor = Probe::on(&fabric, 1);
        other.send(&late);
        assert!(successor.take().is_none());
    }
}

#[test]
fn short_and_malformed_mads_are_counted_and_dropped() {
    let fabric = fabric();
    let mut probe = Probe::on(&fabric, 1);
    assert!(probe.rings.send.push_short());
    // The base version, the hop pointer and the hop count.
    for (offset, value) in [(0, 2), (6, 1), (7, 64)] {
        let mut request = get::<NodeInfo>(To::Hops(&[1]), 0);
        request.mad.bytes_mut()[offset] = value;
        assert!(probe.ask(&request).is_none());
    }
    assert_eq!(fabric.statistics().unwrap().malformed, 4);
    assert!(probe.reaches(2));
}

#[test]
fn no_mad_stops_the_fabric() {
    let fabric = fabric();
    let (mut probe, mut random) = (Probe::on(&fabric, LEAF_1), fastrand::Rng::with_seed(1));
    for _ in 0..30_000 {
        let mut datagram = counters(random.u16(0..42));
        let sparseness = random.u8(1..20);
        for byte in datagram.mad.bytes_mut() {
            *byte = if random.u8(..sparseness) == 0 {
                random.u8(..) >> random.u8(..8)
            } else {
                0
            };
        }
        let class = random.choice([1, 0x81, 3, 4, 5, 9, 0x0a, 0x32]).unwrap();
        let method = random
            .choice([1, 2, 2, 2, 3, 5, 6, 7, 0x12, 0x81, 0x92])
            .unwrap();
        datagram.mad.bytes_mut()[..4].copy_from_slice(&[
            1,
            class,
            Class(class).current_version(),
            method,
        ]);
        datagram
            .mad
            .set_attribute_id(AttributeId(random.u16(0x10..0x22)));
        probe.send(&datagram);
        while probe.take().is_some() {}
    }
    let statistics = fabric.statistics().unwrap();
    assert!(
        statistics.sent == 30_000 && statistics.delivered > 1000,
        "{statistics}"
    );
}

#[test]
fn a_users_agent_comes_before_the_built_in_one_on_its_node_alone() {
    let fabric = Simulator::start("fat-tree:36").unwrap();
    let agent = |mad: &mut Mad| match mad.modifier() {
        0 => Verdict::Pass,
        1 => panic!("this agent is meant to fail"),
        _ => {
            mad.make_response(Status(0x0100));
            Verdict::Reply
        }
    };
    fabric.add_agent(4, Class::PERFORMANCE, agent).unwrap();
    assert!(fabric.add_agent(4, Class::SUBNET, agent).is_err());
    let mut probe = Probe::on(&fabric, 1);
    let request = |lid, modifier| {
        let mut request = counters(lid);
        request.mad.set_modifier(modifier);
        request
    };
    probe.send(&request(4, 1));
    assert_eq!(probe.status(&request(4, 2)), Some(Status(0x0100)));
    assert!(probe.reaches(4));
    assert_eq!(probe.status(&request(5, 2)), Some(Status::OK));
}
