//! Subscriptions put themselves back in force, and say where events may have been missed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use madrigal::wire::*;
use madrigal::*;

use crate::reports::next;
use crate::{PATIENCE, client_on, fabric};

fn lost_ports() -> InformInfo {
    InformInfo::trap(Notice::GID_OUT_OF_SERVICE)
}

/// Ends the subscription behind the subscriber's back, as a restart would.
fn forget(client: &Client) {
    let mut mad = Mad::new(Class::SUBNET_ADMIN, Method::SET, AttributeId::INFORM_INFO);
    let interest = mad.data_as_mut::<InformInfo>();
    *interest = lost_ports();
    interest.set_subscribe(0);
    interest.set_qpn(1);
    client.request(&Request::new(Lid(1), mad)).unwrap();
}

#[track_caller]
fn expect_gap(subscription: &mut Subscription) {
    let item = subscription.next_timeout(PATIENCE);
    assert!(matches!(item, Err(SaError::Missed(0))), "{item:?}");
}

#[track_caller]
fn expect_no_gap(subscription: &mut Subscription) {
    subscription.renew().unwrap();
    assert_eq!(subscription.next_timeout(Duration::ZERO).unwrap(), None);
}

#[test]
fn every_holder_of_a_forgotten_subscription_is_told_once_and_goes_on() {
    let simulator = fabric();
    let client = client_on(&simulator, 2, Options::default());
    let sa = SaClient::new(&client).unwrap();
    let mut both = [(); 2].map(|()| sa.subscribe(&[lost_ports()]).unwrap());
    let mut other = sa.subscribe(&[InformInfo::trap(64)]).unwrap();
    both.iter_mut().for_each(expect_no_gap);
    forget(&client);
    // The checks do not depend on the subscriber's client.
    client.stop();
    both.iter_mut().for_each(expect_gap);
    both.iter_mut().for_each(expect_no_gap);
    expect_no_gap(&mut other);
    simulator.link_down(Lid(7), 1).unwrap();
    assert_eq!(both.each_mut().map(|it| next(it).trap_number()), [65; 2]);
}

#[test]
fn a_new_equal_subscription_does_not_hide_the_gap_of_an_older_one() {
    let simulator = fabric();
    let client = client_on(&simulator, 2, Options::default());
    let sa = SaClient::new(&client).unwrap();
    let mut older = sa.subscribe(&[lost_ports()]).unwrap();
    forget(&client);
    let mut newer = sa.subscribe(&[lost_ports()]).unwrap();
    expect_gap(&mut older);
    expect_no_gap(&mut newer);
}

#[test]
fn silence_is_a_gap_when_it_begins_and_when_it_ends() {
    let simulator = fabric();
    // However patient the dispatcher is, a check is not.
    let client = client_on(&simulator, 2, Options::default().timeout(10 * PATIENCE));
    let sa = SaClient::new(&client).unwrap();
    let mut subscription = sa.subscribe(&[lost_ports()]).unwrap();
    subscription.status().unwrap();
    simulator.set_loss(1.0).unwrap();
    expect_gap(&mut subscription);
    let status = subscription.status();
    simulator.heal().unwrap();
    assert!(matches!(status, Err(SaError::Request(error)) if error.is_silence()));
    expect_gap(&mut subscription);
    subscription.status().unwrap();
    simulator.link_down(Lid(7), 1).unwrap();
    assert_eq!(next(&mut subscription).trap_number(), 65);
}

#[test]
fn an_administrator_that_lists_no_subscribers_is_told_again_with_no_gap() {
    let simulator = fabric();
    let sets = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&sets);
    let administrator = move |mad: &mut Mad| {
        if mad.attribute_id() == AttributeId::INFORM_INFO {
            count.fetch_add(1, Ordering::Relaxed);
            mad.make_response(Status::OK);
        } else {
            mad.make_response(Status::UNSUPPORTED_ATTRIBUTE);
        }
        Verdict::Reply
    };
    let server = client_on(&simulator, 9, Options::default());
    let _served = server
        .gsi()
        .serve(Class::SUBNET_ADMIN, administrator)
        .unwrap();
    let sa = SaClient::at(&client_on(&simulator, 2, Options::default()), Lid(9));
    let mut subscription = sa.subscribe(&[lost_ports()]).unwrap();
    expect_no_gap(&mut subscription);
    assert!(sets.load(Ordering::Relaxed) >= 2);
}
