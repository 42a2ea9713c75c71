//! Who sees a MAD that is not a response, and what follows.

use std::sync::mpsc;
use std::thread;

use madrigal::Disposition::{Completed, Kept, NotFound, Rejected};
use madrigal::{Address, Class, Datagram, Disposition, Gid, Grh, Method, Request, Status};

use crate::far_end::{CLASS, FarEnd, PATIENCE, PEER, mad, record, tids};

/// Which of the clients, who say these things, see a MAD; and whether it is answered.
fn offer<const N: usize>(method: Method, dispositions: [Disposition; N]) -> ([bool; N], bool) {
    let (mut far, gsi) = FarEnd::with_gsi();
    let clients =
        dispositions.map(|says| record(gsi.register(CLASS).responder().traps().reports(), says));
    far.send(mad(CLASS, method, 1));
    let is_answered = !far.settle().is_empty();
    (
        clients.map(|(_, seen)| seen.try_recv().is_ok()),
        is_answered,
    )
}

#[test]
fn a_request_reaches_the_clients_of_its_class_oldest_first_with_its_tid_unchanged() {
    let (mut far, gsi) = FarEnd::with_gsi();
    // The oldest client then has the highest id.
    (0..254).for_each(|_| drop(gsi.client()));
    let (sender, order) = mpsc::channel();
    let _clients =
        [(CLASS, "old"), (Class(0x0c), "other"), (CLASS, "young")].map(|(class, name)| {
            let sender = sender.clone();
            gsi.register(class).responder().on_receive(move |incoming| {
                sender.send((name, incoming.mad().tid())).unwrap();
                Rejected
            })
        });
    let tid = 0x1122_3344_5566_7788;
    far.send(mad(CLASS, Method::GET, tid));
    far.settle();
    assert_eq!(
        order.try_iter().collect::<Vec<_>>(),
        [("old", tid), ("young", tid)]
    );
}

#[test]
fn traps_reports_and_requests_go_only_to_their_own_roles_and_get_no_automatic_answer() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let register = || gsi.register(CLASS);
    let roles = [
        register().traps(),
        register().reports(),
        register().responder(),
        register(),
    ];
    let clients = roles.map(|role| record(role, Rejected));
    for method in [
        Method::TRAP,
        Method::REPORT,
        Method::GET,
        Method::SEND,
        Method::GET_TABLE,
    ] {
        far.send(mad(CLASS, method, method.0.into()));
    }
    assert_eq!(far.settle(), []);
    assert_eq!(
        clients.map(|(_, seen)| tids(&seen)),
        [vec![5], vec![6], vec![1, 3, 0x12], vec![]]
    );
}

#[test]
fn a_completed_request_stops_but_a_completed_trap_or_report_fans_out() {
    assert_eq!(offer(Method::GET, [Completed, Completed]).0, [true, false]);
    assert_eq!(offer(Method::TRAP, [Completed, Completed]).0, [true, true]);
    assert_eq!(
        offer(Method::REPORT, [Completed, Completed]).0,
        [true, true]
    );
}

#[test]
fn a_kept_datagram_stops_even_if_it_is_a_trap() {
    assert_eq!(
        offer(Method::GET, [NotFound, Kept, Completed]),
        ([true, true, false], false)
    );
    assert_eq!(
        offer(Method::TRAP, [Completed, Kept, Completed]).0,
        [true, true, false]
    );
}

#[test]
fn a_rejected_request_goes_on_and_one_rejection_suppresses_the_automatic_answer() {
    assert_eq!(
        offer(Method::GET, [NotFound, Rejected, NotFound]),
        ([true; 3], false)
    );
    assert_eq!(offer(Method::GET, [NotFound, NotFound]), ([true; 2], true));
}

#[test]
fn all_candidates_see_the_same_buffer() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let _first = gsi.register(CLASS).responder().on_receive(|incoming| {
        incoming.mad_mut().data_mut()[0] = 42;
        NotFound
    });
    let (_second, seen) = record(gsi.register(CLASS).responder(), Completed);
    far.send(mad(CLASS, Method::GET, 1));
    assert_eq!(seen.recv_timeout(PATIENCE).unwrap().data()[0], 42);
}

#[test]
fn only_an_unclaimed_get_or_set_is_answered_and_with_status_4() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let _client = record(gsi.register(CLASS).responder().traps().reports(), NotFound);
    for method in [0x12, 0x03, 0x05, 0x06, 0x01, 0x02] {
        let mut request = mad(CLASS, Method(method), method.into());
        (request.bytes_mut()[7], request.bytes_mut()[255]) = (0xaa, 0xbb);
        far.send(request);
    }
    let expected = [1, 2].map(|tid| {
        let mut answer = mad(CLASS, Method::GET_RESP, tid);
        (answer.bytes_mut()[5], answer.bytes_mut()[255]) = (0x04, 0xbb);
        Datagram::new(Address::gsi(PEER), answer)
    });
    assert_eq!(far.settle(), expected);
}

#[test]
fn a_callback_may_register_and_make_a_blocking_request() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let inner = gsi.clone();
    let _proxy = gsi.register(CLASS).responder().on_receive(move |incoming| {
        drop(record(inner.register(CLASS).traps(), NotFound));
        let request = Request::new(PEER, mad(Class(0x0c), Method::GET, 0));
        let refusal = inner.client().unwrap().request(&request).unwrap_err();
        incoming.mad_mut().make_response(refusal.status().unwrap());
        incoming.reply().unwrap();
        Completed
    });
    far.send(mad(CLASS, Method::GET, 1));
    far.answer(Status(0x0700));
    assert_eq!(far.receive().mad.status(), Status(0x0700));
}

#[test]
fn a_kept_request_is_answered_from_another_thread_the_way_it_came() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let (_client, seen) = record(gsi.register(CLASS).responder(), Kept);
    let (mut address, mut grh) = (Address::gsi(PEER), Grh::new(Gid([7; 16])));
    (grh.gid_index, grh.flow_label, grh.traffic_class) = (2, 0x12345, 6);
    (address.qp, address.qkey, address.sl) = (0x123456, 0x77, 3);
    (address.pkey_index, address.path_bits, address.grh) = (4, 1, Some(grh));
    far.send_datagram(&Datagram::new(
        address,
        mad(CLASS, Method::GET, 0x5_0000_1234),
    ));
    let mut kept = seen.recv_timeout(PATIENCE).unwrap();
    thread::spawn(move || {
        kept.mad_mut().make_response(Status::OK);
        kept.reply().unwrap();
    });
    assert_eq!(
        far.receive(),
        Datagram::new(address, mad(CLASS, Method::GET_RESP, 0x5_0000_1234))
    );
}

#[test]
fn a_callback_that_panics_harms_no_other_client() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let _broken = gsi.register(CLASS).responder().on_receive(|incoming| {
        incoming.mad_mut().set_tid(666);
        panic!("a planted panic")
    });
    let (_sound, seen) = record(gsi.register(CLASS).responder(), Completed);
    (1..=2).for_each(|tid| far.send(mad(CLASS, Method::GET, tid)));
    far.settle();
    assert_eq!((tids(&seen), gsi.statistics().panics), (vec![1, 2], 2));
}

#[test]
fn short_and_malformed_mads_are_counted_and_dropped() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let (client, seen) = record(gsi.register(CLASS).responder(), Completed);
    assert!(far.channel.send.push_short());
    let mut response = mad(CLASS, Method::GET_RESP, client.id().into());
    response.bytes_mut()[0] = 9;
    far.send(response);
    far.settle();
    assert_eq!((tids(&seen), gsi.statistics().malformed), (vec![], 2));
}
