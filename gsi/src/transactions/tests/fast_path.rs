//! The fast path and the slow path, given the same requests and the same damaged answers.

use fastrand::Rng;

use super::*;

impl Transmit for Vec<Datagram> {
    fn send(&mut self, request: &Request, tid: u64, _: Nanos) {
        let mut datagram = Datagram::new(request.address, request.mad);
        datagram.mad.set_tid(tid);
        self.push(datagram);
    }
}

impl Rig {
    /// Submits as a port does, and gives what left at once.
    fn submit_all(&mut self, requests: &[Request], fast_starts: Option<&mut u32>) -> Vec<Datagram> {
        let (mut sent, mut taken) = (Vec::new(), 0);
        let boxes = requests.iter().cloned().map(Box::new);
        let mut staged: Vec<Staged> = (self.submitted..).zip(boxes).collect();
        self.submitted += requests.len() as u32;
        let mut rest = &mut staged[..];
        while !rest.is_empty() {
            let started = match fast_starts {
                Some(_) => {
                    self.table
                        .start_run(self.now, 3, 0, rest[0].1.mad.class(), rest, &mut sent)
                }
                None => 0,
            };
            if started == 0 {
                let (token, request) = (rest[0].0, &mut rest[0].1);
                let owner = Owner { mailbox: 0, token };
                let (_, leaving) = self.table.submit(self.now, 3, request, owner, true);
                sent.extend(leaving.map(Transaction::datagram));
            }
            taken += started as u32;
            rest = &mut rest[started.max(1)..];
        }
        fast_starts.into_iter().for_each(|count| *count += taken);
        sent
    }

    pub(super) fn receive_by_fast_path(&mut self, datagram: &Datagram) -> bool {
        let mut response = Response::blank();
        response.datagram = *datagram;
        let owner = self.table.finish_expected(self.now, &mut response);
        owner.is_some_and(|owner| {
            self.results.succeed(owner, &mut response);
            true
        })
    }

    fn take_results(&mut self) -> String {
        let show = |(token, result): (u32, Result<Response, RequestError>)| match result {
            Ok(it) => format!("{token} {:?} {:?}\n", it.mad(), it.elapsed()),
            Err(error) => format!("{token} {error}\n"),
        };
        self.results.drain(..).map(show).collect()
    }
}

fn any_request(rng: &mut Rng, kind: u8) -> Request {
    let (lid, port) = (rng.u16(1..20), rng.u8(1..9));
    match kind {
        0 => smp(Lid(lid)).modifier(port.into()),
        1 => smp(Destination::directed(&[1, port]).unwrap()),
        2 => ask(Method::SET, lid).retries(0),
        3 => get(lid).timeout(Duration::from_millis(port.into())),
        4 => get(lid).echo(65..67),
        _ => get(lid).echo(65..66),
    }
}

fn any_answer(rng: &mut Rng, request: Datagram) -> Datagram {
    let mut response = answer(request, Status::OK);
    match rng.u8(..40) {
        0 => return answer(request, Status::BUSY),
        1 => return answer(request, Status::INVALID_VALUE),
        2 if rng.u8(..50) == 0 => return redirect(request, 30),
        3 => response.address.lid.0 ^= 1,
        4..8 => response.mad.bytes_mut()[rng.usize(4..24)] ^= 1 << rng.u8(..8),
        8 => response.mad.bytes_mut()[rng.choice([1, 2, 65, 66, 129, 130]).unwrap()] ^= 2,
        _ => {}
    }
    response
}

#[test]
fn the_fast_path_sends_and_ends_what_the_slow_path_does() {
    let (mut started, mut finished) = (0, 0);
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let [mut fast, mut slow] = [(); 2].map(|()| Rig::keeping_wraps(seed % 2 == 0));
        let mut unanswered = Vec::new();
        for _ in 0..60 {
            let kind = rng.u8(..7);
            let mut next = |_| {
                let kind = if rng.u8(..8) == 0 { rng.u8(..7) } else { kind };
                any_request(&mut rng, kind)
            };
            let requests: Vec<_> = (0..12).map(&mut next).collect();
            let mut sent = fast.submit_all(&requests, Some(&mut started));
            assert_eq!(sent, slow.submit_all(&requests, None));
            if rng.u8(..4) == 0 && slow.table.deadline() != Nanos::MAX {
                sent.extend(fast.wait());
                assert!(sent.ends_with(&slow.wait()));
            }
            unanswered.extend(sent);
            rng.shuffle(&mut unanswered);
            for request in unanswered.split_off(unanswered.len() / 8) {
                let response = any_answer(&mut rng, request);
                let is_fast = fast.receive_by_fast_path(&response);
                finished += u32::from(is_fast);
                assert_eq!(is_fast || fast.receive(&response), slow.receive(&response));
            }
            let released = fast.sent();
            assert_eq!(released, slow.sent());
            unanswered.extend(released);
            assert_eq!(fast.take_results(), slow.take_results());
            let state = |rig: &Rig| (rig.table.deadline(), [0, 1].map(|it| rig.table.room(it)));
            assert_eq!(state(&fast), state(&slow));
            (fast.now, slow.now) = (fast.now + 1000, slow.now + 1000);
        }
    }
    assert!(started > 2000 && finished > 2000, "{started}, {finished}");
}
