//! A class of a user's own. This package does not depend on zerocopy, as a user's need not.

#![forbid(unsafe_code)]

use std::sync::Arc;

use madrigal::wire::{Attribute, NodeInfo, layout};
use madrigal::{Class, Destination, Gsi, Lid, Mad, Method, Request, Status, Verdict};

use crate::{NODE, fabric, install};

layout! {
    struct Fan[4]: 0x3a 0x0011 oui 0x02_1234 {
        is_on: bool = 0, 1;
        rpm: u16 = 16, 16;
    }
}

fn echo(mad: &mut Mad) -> Verdict {
    mad.make_response(Status::OK);
    Verdict::Reply
}

#[test]
fn every_request_for_a_declared_attribute_carries_its_oui() {
    let (sim, client) = fabric();
    let seen = install(&sim, Fan::CLASS, echo);
    let mut fan = Fan::default();
    fan.set_is_on(true);
    fan.set_rpm(9000);
    let response = client.request(&Request::set(NODE, &fan)).unwrap();
    assert_eq!(response.attribute::<Fan>(), &fan);
    client.request(&Request::get::<Fan>(NODE)).unwrap();
    let mut batch = client.batch();
    batch.push_get::<Fan>((), NODE);
    batch.next_result().unwrap().1.unwrap();

    let seen = seen.take();
    assert_eq!(seen.len(), 3);
    assert_eq!(seen[0].bytes()[40..44], [0x80, 0, 0x23, 0x28]);
    for mad in seen {
        assert_eq!((mad.bytes()[1], mad.bytes()[17]), (0x3a, 0x11));
        assert_eq!(mad.bytes()[36..40], [0, 0x02, 0x12, 0x34]);
    }
}

#[test]
fn a_layout_can_be_declared_inside_a_function() {
    layout! {
        struct Pair[4] {
            second: Lid = 16, 16;
        }
    }
    assert_eq!(Pair::from_bytes([0, 1, 0, 2]).second(), Lid(2));
}

#[test]
fn a_request_built_in_place_keeps_nothing_of_the_one_before() {
    let (sim, client) = fabric();
    let class = Class(0x0b);
    let seen = install(&sim, class, echo);
    let plain = Mad::new(class, Method::GET, Fan::ID);
    let mut batch = client.batch();
    for round in 0..24 {
        let mut expected = plain;
        match round % 3 {
            0 => {
                let request = batch.push_get_by_id((), NODE, class, Fan::ID);
                request.modifier(5).key(6).bytes(127, &[7, 8]);
                expected.set_modifier(5);
                expected.set_key(6);
                expected.bytes_mut()[127..129].copy_from_slice(&[7, 8]);
            }
            1 => _ = batch.push_get_by_id((), NODE, class, Fan::ID),
            _ => {
                expected.bytes_mut()[24..].fill(0xff);
                batch.push_mad((), NODE, &expected);
            }
        }
        batch.next_result().unwrap().1.unwrap();
        let [sent] = seen.take()[..] else { panic!() };
        expected.set_tid(sent.tid());
        assert_eq!(sent.bytes(), expected.bytes(), "round {round}");
    }
}

#[test]
fn a_route_spelt_in_place_is_followed() {
    let (_sim, client) = fabric();
    let mut batch = client.batch();
    let request = batch.push_get::<NodeInfo>((), Destination::local());
    request.route_mut(2).copy_from_slice(&[1, 2]);
    let in_place = *batch
        .next_result()
        .unwrap()
        .1
        .unwrap()
        .attribute::<NodeInfo>();
    let copied = Request::get::<NodeInfo>(Destination::directed(&[1, 2]).unwrap());
    assert_eq!(
        client.request(&copied).unwrap().attribute::<NodeInfo>(),
        &in_place
    );
}

#[test]
fn a_dispatcher_shares_one_value_of_a_type_while_it_is_held() {
    let (sim, client) = fabric();
    let share = |gsi: &Gsi, value: u32| gsi.shared(|| Ok::<_, ()>(value)).unwrap();
    let first = share(client.gsi(), 1);
    assert!(Arc::ptr_eq(&first, &share(client.gsi(), 2)));
    assert_eq!(client.gsi().shared::<u8, _>(|| Err("no")), Err("no"));
    assert_eq!(*share(&Gsi::open(&sim.port().unwrap()).unwrap(), 3), 3);
    drop(first);
    assert_eq!(*share(client.gsi(), 4), 4);
}
