//! A registration's own datagrams, and the way of responses back to it.

use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};

use madrigal::Disposition::{Completed, NotFound};
use madrigal::{Class, ErrorKind, Gsi, Lid, Mad, Method, Registration, Request, Sent, Status};

use crate::far_end::{CLASS, FarEnd, PATIENCE, PEER, mad, record, tids};

fn with_receipts(gsi: &Gsi) -> (Registration, Receiver<Sent>) {
    let (sender, receipts) = mpsc::channel();
    let registrar = gsi
        .register(CLASS)
        .on_sent(move |sent| _ = sender.send(sent.clone()));
    (record(registrar, Completed).0, receipts)
}

fn baseboard_send(modifier: u32, tid: u64) -> Mad {
    let mut send = mad(Class::BASEBOARD, Method::SEND, tid);
    send.set_modifier(modifier);
    send
}

/// The TIDs with which client 3 puts these MADs on the wire.
fn wire_tids<const N: usize>(mads: [Mad; N]) -> [u64; N] {
    let (mut far, gsi) = FarEnd::with_gsi();
    (0..3).for_each(|_| drop(gsi.client()));
    let (client, _) = record(gsi.register(CLASS), Completed);
    mads.map(|mad| {
        client.send(&Request::new(PEER, mad), 0).unwrap();
        far.receive().mad.tid()
    })
}

#[test]
fn responses_are_known_by_the_response_bit_trap_repress_or_the_baseboard_modifier() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let (_requester, responses) = record(gsi.register(Class::BASEBOARD), Completed);
    let (_responder, requests) = record(gsi.register(Class::BASEBOARD).responder(), Completed);
    for method in [0x81, 0x92, 0x07, 0x83] {
        far.send(mad(
            Class::BASEBOARD,
            Method(method),
            u64::from(method) << 8,
        ));
    }
    far.send(baseboard_send(1, 0x100));
    far.send(baseboard_send(0, 0x200));
    far.settle();
    assert_eq!(tids(&responses), [0x8100, 0x9200, 0x700, 0x100]);
    assert_eq!(tids(&requests), [0x8300, 0x200]);
}

#[test]
fn a_request_leaves_with_the_client_id_in_the_lowest_byte_of_its_tid() {
    assert_eq!(wire_tids([mad(CLASS, Method::GET, 0x1234)]), [0x1203]);
}

#[test]
fn traps_reports_and_baseboard_sends_are_requests() {
    let [trap, report] = [Method::TRAP, Method::REPORT].map(|method| mad(CLASS, method, 0x1234));
    assert_eq!(
        wire_tids([trap, report, baseboard_send(0, 0x1234)]),
        [0x1203; 3]
    );
}

#[test]
fn a_plain_send_and_a_response_leave_with_their_tids_untouched() {
    let [send, response, repress] =
        [0x03, 0x81, 0x07].map(|method| mad(CLASS, Method(method), 0x1234));
    assert_eq!(
        wire_tids([send, response, repress, baseboard_send(1, 0x1234)]),
        [0x1234; 4]
    );
}

#[test]
fn the_send_callback_sees_the_tid_that_the_client_wrote() {
    let (_far, gsi) = FarEnd::with_gsi();
    let (client, receipts) = with_receipts(&gsi);
    client
        .send(&Request::new(PEER, mad(CLASS, Method::GET, 0x1234)), 77)
        .unwrap();
    let sent = receipts.recv_timeout(PATIENCE).unwrap();
    assert_eq!(
        (sent.token, sent.tid, sent.result.is_ok()),
        (77, 0x1234, true)
    );
}

#[test]
fn a_send_gives_either_an_error_or_exactly_one_callback_even_through_a_full_ring() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let (client, receipts) = with_receipts(&gsi);
    for token in 0..3000 {
        let lid = if token % 2 == 0 { PEER } else { Lid(0) };
        let sent = client.send(&Request::new(lid, mad(CLASS, Method::SEND, token)), token);
        assert_eq!(sent.is_ok(), lid == PEER);
    }
    assert!(
        (0..3000)
            .step_by(2)
            .all(|tid| far.receive().mad.tid() == tid)
    );
    far.settle();
    assert!(
        receipts
            .try_iter()
            .map(|sent| sent.token)
            .eq((0..3000).step_by(2))
    );
}

#[test]
fn sends_that_a_callback_gathers_leave_in_order_once_it_has_returned() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let own = Arc::new(Mutex::new(None::<Registration>));
    let sender = Arc::clone(&own);
    let client = gsi
        .register(CLASS)
        .responder()
        .gather_sends()
        .on_receive(move |_| {
            let client = sender.lock().unwrap().take().unwrap();
            (0..2000).for_each(|tid| {
                client
                    .send(&Request::new(PEER, mad(CLASS, Method::SEND, tid)), 0)
                    .unwrap()
            });
            Completed
        });
    *own.lock().unwrap() = client.ok();
    far.send(mad(CLASS, Method::GET, 0));
    assert!((0..2000).all(|tid| far.receive().mad.tid() == tid));
}

#[test]
fn a_datagram_of_any_class_is_sent_once_and_its_response_comes_back() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let (client, seen) = record(gsi.register(CLASS), Completed);
    let request = Request::new(PEER, mad(Class(0x0c), Method::GET, 0x100));
    client
        .send(&request.timeout(std::time::Duration::from_micros(1)), 0)
        .unwrap();
    assert_eq!(far.answer(Status::BUSY).mad.class(), Class(0x0c));
    assert_eq!(far.settle(), []);
    assert_eq!(seen.try_recv().unwrap().mad().status(), Status::BUSY);
}

#[test]
fn responses_go_to_the_client_that_their_tid_names_however_often_they_come() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let (_first, first_saw) = record(gsi.register(CLASS).responder(), Completed);
    let (_second, second_saw) = record(gsi.register(CLASS), NotFound);
    (0..2).for_each(|_| far.send(mad(CLASS, Method::GET_RESP, 0x1201)));
    assert_eq!(far.settle(), []);
    assert_eq!((tids(&first_saw).len(), tids(&second_saw).len()), (0, 2));
}

#[test]
fn a_response_has_the_id_byte_zeroed_and_the_upper_half_that_the_client_wrote() {
    let (mut far, gsi) = FarEnd::with_gsi();
    drop(gsi.client());
    let (client, seen) = record(gsi.register(CLASS), Completed);
    for tid in [0x1234, 0xabc_0000_1234, 0x1234] {
        client
            .send(&Request::new(PEER, mad(CLASS, Method::GET, tid)), 0)
            .unwrap();
        let lower = far.receive().mad.tid() & 0xffff_ffff;
        far.send(mad(CLASS, Method::GET_RESP, 0x55 << 32 | lower));
        assert_eq!(
            seen.recv_timeout(PATIENCE).unwrap().mad().tid(),
            tid & !0xff
        );
    }
}

#[test]
fn a_response_for_no_client_is_dropped_silently() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let (_client, seen) = record(gsi.register(CLASS).responder(), Completed);
    [0x07, 0xff]
        .into_iter()
        .for_each(|tid| far.send(mad(CLASS, Method::GET_RESP, tid)));
    assert_eq!(
        (far.settle(), tids(&seen), gsi.statistics().stray),
        (vec![], vec![], 2)
    );
}

#[test]
fn a_late_response_of_another_class_does_not_reach_the_stranger_who_has_its_id() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let (stranger, seen) = record(gsi.register(CLASS), Completed);
    far.send(mad(
        Class::PERFORMANCE,
        Method::GET_RESP,
        stranger.id().into(),
    ));
    far.settle();
    assert_eq!((tids(&seen), gsi.statistics().stray), (vec![], 1));
}

#[test]
fn a_payload_on_a_class_without_rmpp_is_refused_not_cut() {
    let (_far, gsi) = FarEnd::with_gsi();
    let request = Request::new(PEER, mad(CLASS, Method::SET, 0)).payload(vec![0; 1000]);
    let errors = [
        with_receipts(&gsi).0.send(&request, 0).err(),
        gsi.client().unwrap().request(&request).err(),
    ];
    assert!(
        errors
            .iter()
            .all(|error| matches!(error.as_ref().unwrap().kind(), ErrorKind::Invalid(_)))
    );
}
