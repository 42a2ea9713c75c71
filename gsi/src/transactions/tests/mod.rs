//! The state machine on its own, with time and responses made by hand.

mod fast_path;
mod limits;

use std::time::Duration;

use madrigal_device::Address;
use madrigal_wire::{AttributeId, Class, ClassPortInfo, Lid, Mad, Method, Status};

use super::*;
use crate::{Destination, ErrorKind};

const MILLISECOND: Nanos = 1_000_000;
const TIMEOUT: Nanos = 100 * MILLISECOND;

type Results = Vec<(u32, Result<Response, RequestError>)>;

impl Sink for Results {
    fn succeed(&mut self, owner: Owner, response: &mut Box<Response>) {
        self.push((owner.token, Ok(response.take())));
    }

    fn fail(&mut self, owner: Owner, error: RequestError) {
        self.push((owner.token, Err(error)));
    }
}

struct Rig {
    table: Transactions,
    now: Nanos,
    results: Results,
    submitted: u32,
}

impl Rig {
    fn new() -> Rig {
        Rig::keeping_wraps(false)
    }

    fn keeping_wraps(keeps_wraps: bool) -> Rig {
        let options = Options::default().timeout(Duration::from_nanos(TIMEOUT));
        let table = Transactions::new(&options, 512, keeps_wraps, vec![0xffff, 0x8001]);
        Rig {
            table,
            now: 0,
            results: Vec::new(),
            submitted: 0,
        }
    }

    fn submit(&mut self, request: &Request) -> Id {
        self.submitted += 1;
        let owner = Owner {
            mailbox: 0,
            token: self.submitted - 1,
        };
        self.table
            .submit(self.now, 3, &mut Box::new(request.clone()), owner, false)
            .0
    }

    fn sent(&mut self) -> Vec<Datagram> {
        std::iter::from_fn(|| Some(self.table.poll_transmit(self.now)?.1.datagram())).collect()
    }

    fn send(&mut self, request: &Request) -> Datagram {
        self.submit(request);
        self.sent().pop().unwrap()
    }

    /// Whether a transaction took the response.
    fn receive(&mut self, response: &Datagram) -> bool {
        let Some(id) = self.table.find(response) else {
            return false;
        };
        let mut boxed = Response::blank();
        boxed.datagram = *response;
        self.table
            .handle_response(self.now, id, &mut boxed, &mut self.results);
        true
    }

    fn wait(&mut self) -> Vec<Datagram> {
        self.now = self.table.deadline();
        self.table
            .handle_timeout(self.now, |_| None, &mut self.results);
        self.sent()
    }

    fn only_error(&mut self) -> RequestError {
        assert_eq!(self.results.len(), 1);
        self.results.pop().unwrap().1.unwrap_err()
    }
}

fn ask(method: Method, lid: u16) -> Request {
    Request::new(
        Lid(lid),
        Mad::new(Class::PERFORMANCE, method, AttributeId(0x12)),
    )
}

fn get(lid: u16) -> Request {
    ask(Method::GET, lid)
}

fn smp(destination: impl Into<Destination>) -> Request {
    Request::new(
        destination,
        Mad::new(Class::SUBNET, Method::GET, AttributeId(0x11)),
    )
}

fn answer(mut request: Datagram, status: Status) -> Datagram {
    request.mad.make_response(status);
    request
}

fn redirect(request: Datagram, lid: u16) -> Datagram {
    let mut response = answer(request, Status::REDIRECT);
    let info = response.mad.data_as_mut::<ClassPortInfo>();
    info.set_redirect_lid(Lid(lid));
    info.set_redirect_qp(77);
    info.set_redirect_q_key(0x1234);
    info.set_redirect_sl(5);
    info.set_redirect_p_key(0x0001);
    response
}

#[test]
fn a_response_must_match_in_more_than_its_tid() {
    let mut rig = Rig::new();
    let right = answer(rig.send(&get(7).modifier(4).echo(65..66)), Status::OK);
    let changes: [fn(&mut Datagram); 8] = [
        |wrong| wrong.address.lid = Lid(8),
        |wrong| wrong.mad.set_class(Class::VENDOR_09),
        |wrong| wrong.mad.set_attribute_id(AttributeId(0x1d)),
        |wrong| wrong.mad.set_modifier(5),
        |wrong| wrong.mad.bytes_mut()[65] = 2,
        |wrong| wrong.mad.set_method(Method::TRAP_REPRESS),
        |wrong| wrong.mad.set_tid(wrong.mad.tid() ^ 1),
        |wrong| wrong.mad.set_tid(wrong.mad.tid() ^ 1 << 31),
    ];
    for (index, change) in changes.into_iter().enumerate() {
        let mut wrong = right;
        change(&mut wrong);
        assert!(!rig.receive(&wrong), "change {index}");
    }
    let mut through_the_kernel = right;
    through_the_kernel.mad.set_tid(right.mad.tid() | 9 << 32);
    assert!(rig.receive(&through_the_kernel));
    assert!(!rig.receive(&right), "a duplicate");
    assert_eq!(rig.results.len(), 1);
}

#[test]
fn a_directed_response_must_have_come_by_the_same_route() {
    let mut rig = Rig::new();
    let right = answer(
        rig.send(&smp(Destination::directed(&[1, 9]).unwrap())),
        Status::OK,
    );
    let mut wrong = right;
    wrong.mad.route_mut().initial_path_mut()[2] = 8;
    assert!(!rig.receive(&wrong) && rig.receive(&right));
}

#[test]
fn any_response_method_completes_a_request() {
    let mut rig = Rig::new();
    let response = answer(rig.send(&ask(Method(0x20), 7)), Status::OK);
    assert!(rig.receive(&response));
    assert_eq!(
        rig.results[0].1.as_ref().unwrap().mad().method(),
        Method(0xa0)
    );
}

#[test]
fn every_retry_is_made_before_a_request_times_out() {
    let mut rig = Rig::new();
    let first = rig.send(&get(7));
    for _ in 0..3 {
        assert_eq!(rig.wait(), [first]);
    }
    assert!(rig.results.is_empty() && rig.wait().is_empty());
    assert_eq!(rig.now, 4 * TIMEOUT);
    let error = rig.only_error();
    let expected = "LID 7: no answer (class 0x04, method 0x01, attribute 0x0012, 4 tries)";
    assert_eq!(error.to_string(), expected);
    assert!(!error.is_outcome_unknown());
    assert!(!rig.receive(&answer(first, Status::OK)), "a late answer");
}

#[test]
fn a_late_answer_cannot_meet_a_new_request_after_the_tids_wrap() {
    let mut rig = Rig::new();
    let old = rig.send(&get(7).retries(0));
    rig.wait();
    rig.table.tids.wind_to(old.mad.tid() as u32 >> 8);
    let new = rig.send(&get(7));
    assert!(!rig.receive(&answer(old, Status::OK)));
    assert!(rig.receive(&answer(new, Status::OK)));
}

#[test]
fn a_tid_that_was_retried_is_quarantined_even_though_it_was_answered() {
    let mut rig = Rig::new();
    let old = rig.send(&get(7));
    rig.wait();
    assert!(rig.receive(&answer(old, Status::OK)));
    rig.table.tids.wind_to(old.mad.tid() as u32 >> 8);
    rig.send(&get(7));
    assert!(
        !rig.receive(&answer(old, Status::OK)),
        "the answer to the other try"
    );
}

#[test]
fn a_duplicate_that_is_a_whole_wrap_late_answers_nothing() {
    let mut rig = Rig::keeping_wraps(true);
    let old = answer(rig.send(&get(7)), Status::OK);
    assert!(rig.receive(&old));
    rig.table.tids.wind_to(old.mad.tid() as u32 >> 8);
    let mut new = answer(rig.send(&get(7)), Status::OK);
    assert_eq!(new.mad.tid() as u32, old.mad.tid() as u32);
    assert!(!rig.receive_by_fast_path(&old) && !rig.receive(&old));
    new.mad.set_tid(new.mad.tid() & u64::from(u32::MAX));
    assert!(
        rig.receive(&new),
        "one whose wrap count the driver has lost"
    );
}

#[test]
fn a_set_is_of_unknown_outcome_once_a_try_went_unanswered() {
    let mut rig = Rig::new();
    let refused = answer(rig.send(&ask(Method::SET, 7)), Status::INVALID_VALUE);
    rig.receive(&refused);
    assert!(!rig.only_error().is_outcome_unknown());

    let refused = answer(rig.send(&ask(Method::SET, 7)), Status::INVALID_VALUE);
    rig.wait();
    rig.wait();
    rig.receive(&refused);
    let error = rig.only_error();
    assert!(error.is_outcome_unknown());
    assert_eq!(error.status(), Some(Status::INVALID_VALUE));
}

#[test]
fn busy_is_retried_with_back_off_until_patience_ends() {
    let mut rig = Rig::new();
    let busy = answer(rig.send(&get(7).retries(0)), Status::BUSY);
    let mut times = Vec::new();
    while rig.receive(&busy) && rig.results.is_empty() {
        while rig.wait().is_empty() {}
        times.push(rig.now / MILLISECOND);
    }
    assert_eq!(times, [1, 3, 7, 15, 31, 56, 81]);
    let error = rig.only_error();
    assert_eq!((error.status(), error.tries()), (Some(Status::BUSY), 8));
}

#[test]
fn a_redirect_is_followed_remembered_and_forgotten_when_it_goes_stale() {
    let mut rig = Rig::new();
    let first = rig.send(&get(7));
    rig.receive(&redirect(first, 9));
    let second = rig.sent()[0];
    let mut target = Address::gsi(Lid(9));
    (target.qp, target.qkey, target.sl, target.pkey_index) = (77, 0x1234, 5, 1);
    assert_eq!(second.address, target);
    assert!(!rig.receive(&answer(first, Status::OK)));
    assert!(rig.receive(&answer(second, Status::OK)));

    assert_eq!(rig.send(&get(7)).address, target);
    assert_eq!(rig.wait()[0].address, Address::gsi(Lid(7)));
}

#[test]
fn a_redirect_loop_ends_in_an_error() {
    let mut rig = Rig::new();
    rig.submit(&get(7));
    while let Some(request) = rig.sent().pop() {
        rig.receive(&redirect(request, 7));
    }
    let error = rig.only_error();
    assert!(matches!(error.kind(), ErrorKind::Redirect(_)));
    assert_eq!(error.tries(), 5);
}

#[test]
fn windows_start_gently_grow_with_answers_and_shrink_on_loss() {
    let mut rig = Rig::new();
    for lid in 1..=2000 {
        rig.submit(&smp(Lid(lid)));
        rig.submit(&get(lid));
    }
    let (smps, others): (Vec<_>, Vec<_>) = rig
        .sent()
        .into_iter()
        .partition(|sent| sent.address.qp == 0);
    assert_eq!((smps.len(), others.len()), (8, 128));
    assert!(
        smps.iter()
            .all(|smp| rig.receive(&answer(*smp, Status::OK)))
    );
    assert_eq!(rig.sent().len(), 8);
    assert!(
        others
            .iter()
            .all(|it| rig.receive(&answer(*it, Status::OK)))
    );
    assert_eq!(rig.sent().len(), 256);

    let mut rig = Rig::new();
    let lost = [1, 2, 3].map(|lid| rig.send(&get(lid)));
    rig.wait();
    assert!(
        lost.iter()
            .all(|lost| rig.receive(&answer(*lost, Status::OK)))
    );
    assert_eq!(
        rig.table.room(1),
        64,
        "one windowful of losses halves it once"
    );
}

#[test]
fn dead_nodes_hold_only_their_own_windows_and_cost_one_round_of_timeouts() {
    let mut rig = Rig::new();
    for lid in 1..=40 {
        (0..50).for_each(|port| _ = rig.submit(&get(lid).modifier(port)));
    }
    rig.submit(&get(99));
    let mut sent = rig.sent();
    while sent.last().unwrap().address.lid != Lid(99) {
        sent.extend(rig.wait());
    }
    assert_eq!(sent.len(), 40 * 8 + 1);
    assert!(rig.now < TIMEOUT / 5, "the live node waited {} ns", rig.now);
    assert!(rig.receive(&answer(*sent.last().unwrap(), Status::OK)));

    while rig.results.len() < 40 * 50 + 1 {
        rig.wait();
    }
    assert!(rig.now < 4 * TIMEOUT + TIMEOUT / 5);
    let unsent = rig
        .results
        .iter()
        .filter_map(|(_, result)| result.as_ref().err());
    assert_eq!(
        unsent
            .filter(|error| matches!(error.kind(), ErrorKind::Unreachable))
            .count(),
        40 * 42
    );
}

#[test]
fn a_node_that_ignores_one_attribute_is_still_asked_for_another() {
    let mut rig = Rig::new();
    (0..8).for_each(|_| _ = rig.submit(&get(7)));
    let mut other = get(7);
    other.mad_mut().set_attribute_id(AttributeId(0x1d));
    rig.submit(&other);
    let mut sent = rig.sent();
    while rig.results.is_empty() {
        sent = rig.wait();
    }
    assert_eq!(
        (rig.results.len(), sent[0].mad.attribute_id()),
        (8, AttributeId(0x1d))
    );
}

#[test]
fn a_request_can_be_cancelled_once_in_any_phase() {
    let mut rig = Rig::new();
    let ids: Vec<_> = (0..10).map(|_| rig.submit(&get(7))).collect();
    let sent = rig.sent();
    let waiting = rig.submit(&get(8));
    for id in [ids[8], ids[0], waiting, ids[0]] {
        rig.table
            .fail(0, id, ErrorKind::Cancelled, &mut rig.results);
    }
    assert_eq!(
        rig.results
            .iter()
            .map(|(token, _)| *token)
            .collect::<Vec<_>>(),
        [8, 0, 10]
    );
    assert!(!rig.receive(&answer(sent[0], Status::OK)));
    let next = rig.sent();
    assert!(next.len() == 1 && rig.receive(&answer(next[0], Status::OK)));
    assert_eq!(rig.results[3].0, 9);
}
