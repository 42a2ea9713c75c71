//! Client ids, what registering does to the ports, and deregistering.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use madrigal::Disposition::{Completed, NotFound};
use madrigal::{Class, DeviceError, Gsi, Method, Options, RegisterError, Registration};

use crate::far_end::{CLASS, FarEnd, PATIENCE, mad, record, tids};

const CM_BIT: u32 = 1 << 16;

fn two_ports() -> ([FarEnd; 2], Gsi) {
    let [(first, first_port), (second, second_port)] = [(); 2].map(|()| FarEnd::with_port());
    (
        [first, second],
        Gsi::open_with(&[first_port, second_port], Options::default()).unwrap(),
    )
}

fn capabilities(ends: &[FarEnd; 2]) -> [u32; 2] {
    ends.each_ref()
        .map(|far| far.settings.capabilities.load(Ordering::Relaxed))
}

#[test]
fn all_classes_share_255_client_ids_and_the_256th_registration_fails() {
    let (_far, gsi) = FarEnd::with_gsi();
    let mut all: Vec<_> = (0..255)
        .map(|n| record(gsi.register(Class(n % 3 + 9)), NotFound).0)
        .collect();
    assert!(all.iter().map(Registration::id).eq(0..255));
    assert!(matches!(gsi.client(), Err(RegisterError::TooManyClients)));
    drop(all.remove(17));
    assert_eq!(record(gsi.register(CLASS), NotFound).0.id(), 17);
}

#[test]
fn a_freed_id_is_reused_as_late_as_possible() {
    let (_far, gsi) = FarEnd::with_gsi();
    let ids = (0..256).map(|_| record(gsi.register(CLASS), NotFound).0.id());
    assert!(ids.eq((0..255).chain([0])));
}

#[test]
fn several_responders_may_share_a_class_and_each_covers_all_ports() {
    let (mut ends, gsi) = two_ports();
    let clients = [(); 2].map(|()| record(gsi.register(CLASS).responder(), NotFound));
    for (index, far) in ends.iter_mut().enumerate() {
        far.send(mad(CLASS, Method::GET, 1));
        assert_eq!(
            far.settle().len(),
            1,
            "the answer leaves by the port that was asked"
        );
        for (_, seen) in &clients {
            assert_eq!(usize::from(seen.try_recv().unwrap().local_port()), index);
        }
    }
}

#[test]
fn versions_and_ouis_are_not_compared() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let (_client, seen) = record(
        gsi.register(Class(0x31)).version(1).oui(5).responder(),
        Completed,
    );
    let mut request = mad(Class(0x31), Method::GET, 1);
    request.set_class_version(7);
    request.set_oui(6);
    request.bytes_mut()[0] = 0x80;
    far.send(request);
    far.settle();
    assert_eq!(tids(&seen), [1]);
}

#[test]
fn the_first_responder_sets_the_capability_bit_and_the_last_clears_it_on_every_port() {
    let (ends, gsi) = two_ports();
    let _processor = record(
        gsi.register(Class::COMMUNICATION).traps().reports(),
        NotFound,
    );
    assert_eq!(capabilities(&ends), [0, 0]);
    ends[0]
        .settings
        .capabilities
        .store(CM_BIT, Ordering::Relaxed);
    let [first, second] =
        [(); 2].map(|()| record(gsi.register(Class::COMMUNICATION).responder(), NotFound));
    assert_eq!(capabilities(&ends), [CM_BIT; 2]);
    drop(first);
    assert_eq!(capabilities(&ends), [CM_BIT; 2]);
    drop(second);
    assert_eq!(capabilities(&ends), [0, 0]);
}

#[test]
fn only_communication_management_has_a_capability_bit() {
    let (ends, gsi) = two_ports();
    let classes = [0x03, 0x04, 0x05, 0x06, 0x08, 0x09, 0x11, 0x30];
    let _clients = classes.map(|class| record(gsi.register(Class(class)).responder(), NotFound));
    assert_eq!(capabilities(&ends), [0, 0]);
}

#[test]
fn ports_listen_for_what_the_registrations_want_together() {
    let (far, gsi) = FarEnd::with_gsi();
    let methods = || far.settings.methods.lock().unwrap()[&CLASS];
    let traps = record(gsi.register(CLASS).traps(), NotFound);
    let gets = record(gsi.register(CLASS).method(Method::GET), NotFound);
    assert_eq!(methods(), 0b10_0010);
    drop(traps);
    assert_eq!(methods(), 0b10);
    drop(gets);
    assert_eq!(methods(), 0);
}

#[test]
fn a_registration_that_one_port_refuses_leaves_nothing_on_the_others() {
    let (ends, gsi) = two_ports();
    *ends[1].settings.taken.lock().unwrap() = Some(Class::COMMUNICATION);
    let refused = gsi
        .register(Class::COMMUNICATION)
        .responder()
        .on_receive(|_| Completed);
    assert!(matches!(
        refused,
        Err(RegisterError::Port(DeviceError::ClassTaken(_)))
    ));
    assert_eq!(
        ends[0].settings.methods.lock().unwrap()[&Class::COMMUNICATION],
        0
    );
    assert_eq!(capabilities(&ends), [0, 0]);
}

#[test]
fn deregistering_waits_for_a_running_callback_and_none_runs_afterwards() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let (is_gone, (entered, has_entered)) = (Arc::new(AtomicBool::new(false)), mpsc::channel());
    let seen_gone = Arc::clone(&is_gone);
    let client = gsi.register(CLASS).responder().on_receive(move |_| {
        entered.send(()).unwrap();
        thread::sleep(Duration::from_millis(20));
        assert!(!seen_gone.load(Ordering::SeqCst));
        Completed
    });
    (0..50).for_each(|tid| far.send(mad(CLASS, Method::SEND, tid)));
    has_entered.recv_timeout(PATIENCE).unwrap();
    drop(client.unwrap());
    is_gone.store(true, Ordering::SeqCst);
    far.settle();
    assert_eq!(gsi.statistics().panics, 0);
    assert!(
        has_entered.iter().count() < 50,
        "the callback and its sender were dropped"
    );
}

#[test]
fn a_callback_can_deregister_itself_and_a_later_client() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let (held, (sender, calls)) = (Arc::new(Mutex::new(Vec::new())), mpsc::channel());
    let doomed = Arc::clone(&held);
    let first = gsi.register(CLASS).responder().on_receive(move |_| {
        doomed.lock().unwrap().clear();
        sender.send(()).unwrap();
        NotFound
    });
    let (second, second_saw) = record(gsi.register(CLASS).responder(), Completed);
    let (_third, third_saw) = record(gsi.register(CLASS).responder(), Completed);
    held.lock().unwrap().extend([first.unwrap(), second]);
    (1..=2).for_each(|tid| far.send(mad(CLASS, Method::GET, tid)));
    far.settle();
    assert_eq!(
        (calls.iter().count(), tids(&second_saw), tids(&third_saw)),
        (1, vec![], vec![1, 2])
    );
}

#[test]
fn registrations_learn_of_a_lost_port_and_keep_the_others() {
    let ([lost, mut kept], gsi) = two_ports();
    let (sender, losses) = mpsc::channel();
    let on_lost = move |port, error: &DeviceError| _ = sender.send((port, error.clone()));
    let (_client, seen) = record(
        gsi.register(CLASS).responder().on_port_lost(on_lost),
        Completed,
    );
    drop(lost);
    assert!(matches!(
        losses.recv_timeout(PATIENCE),
        Ok((0, DeviceError::Removed))
    ));
    kept.send(mad(CLASS, Method::GET, 1));
    assert_eq!(seen.recv_timeout(PATIENCE).unwrap().local_port(), 1);
}
