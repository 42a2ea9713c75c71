//! Each way to call, as a round of requests that must all end, once, with their own answers.

use std::sync::mpsc;

use anyhow::{Result, bail, ensure};
use madrigal::{Client, ErrorKind, Lid, Request, RequestError, Response, Status};

use crate::question::{self, Serial, TARGETS};
use crate::tally::SharedTally;

/// Makes a thread's requests, and judges their ends.
pub struct Examiner {
    pub random: fastrand::Rng,
    pub next: Serial,
    /// Whether the fabric has faults, so that a request may fail.
    pub is_stormy: bool,
    pub tally: SharedTally,
}

/// The requests of one round, with their destinations until they end.
pub struct Round<'a> {
    examiner: &'a mut Examiner,
    first: Serial,
    open: Vec<Option<Lid>>,
    answered: u64,
    cancelled: u64,
}

impl Examiner {
    pub fn round(&mut self) -> Round<'_> {
        Round {
            first: self.next,
            examiner: self,
            open: Vec::new(),
            answered: 0,
            cancelled: 0,
        }
    }
}

impl Round<'_> {
    pub fn ask(&mut self) -> (Serial, Request) {
        let (serial, random) = (self.examiner.next, &mut self.examiner.random);
        let node = TARGETS[random.usize(..TARGETS.len())];
        let request = Request::new(node, question::ask(serial));
        let is_hasty = self.examiner.is_stormy && random.u8(..) < 8;
        self.examiner.next += 1;
        self.open.push(Some(node));
        (
            serial,
            if is_hasty {
                request.retries(0)
            } else {
                request
            },
        )
    }

    fn should_cancel(&mut self) -> bool {
        self.examiner.random.u8(..) < 4
    }

    fn end(&mut self, serial: Serial) -> Result<Lid> {
        let place = self.open.get_mut(serial.wrapping_sub(self.first) as usize);
        match place.and_then(Option::take) {
            Some(node) => Ok(node),
            None => bail!("request {serial:#x} ended twice"),
        }
    }

    fn judge(&mut self, serial: Serial, result: Result<&Response, &RequestError>) -> Result<()> {
        let node = self.end(serial)?;
        let (response, is_right) = match result {
            Ok(response) => {
                self.answered += 1;
                (response, question::is_answer(response.mad(), serial, node))
            }
            Err(error) => match (error.kind(), error.response()) {
                (ErrorKind::Cancelled, _) => {
                    self.cancelled += 1;
                    return Ok(());
                }
                _ if !self.examiner.is_stormy => bail!("with no fault in the fabric: {error}"),
                (ErrorKind::TimedOut | ErrorKind::Unreachable, None) => return Ok(()),
                (ErrorKind::Status(Status::BUSY), Some(busy)) => {
                    (busy, question::serial(busy.mad()) == serial)
                }
                _ => bail!("no fault explains this: {error}"),
            },
        };
        ensure!(
            is_right,
            "wrong answer: request {serial:#x} to LID {node} got that of {:#x} from LID {}",
            question::serial(response.mad()),
            response.source().lid
        );
        Ok(())
    }

    fn finish(self, caller: &str) -> Result<()> {
        let (open, tally) = (self.open.iter().flatten().count(), &self.examiner.tally);
        ensure!(open == 0, "{open} requests by {caller} never ended");
        let ended = self.open.len() as u64;
        tally.add("transactions", ended);
        tally.add("answered", self.answered);
        tally.add(&format!("answered_by_{caller}"), self.answered);
        tally.add("cancelled", self.cancelled);
        tally.add("failed", ended - self.answered - self.cancelled);
        Ok(())
    }
}

pub fn blocking(client: &Client, mut round: Round, count: usize) -> Result<()> {
    for _ in 0..count {
        let (serial, request) = round.ask();
        round.judge(serial, client.request(&request).as_ref())?;
    }
    round.finish("blocking")
}

pub fn batch(client: &Client, mut round: Round, count: usize) -> Result<()> {
    let mut batch = client.batch().limit(1024);
    loop {
        while round.open.len() < count && batch.has_room() {
            let (serial, request) = round.ask();
            batch.push(serial, &request);
        }
        let Some((serial, result)) = batch.next_result() else {
            return round.finish("batch");
        };
        round.judge(serial, result.as_ref().copied())?;
    }
}

pub fn callbacks(client: &Client, mut round: Round, count: usize) -> Result<()> {
    let (sender, results) = mpsc::channel();
    for _ in 0..count {
        let ((serial, request), sender) = (round.ask(), sender.clone());
        let pending = client.request_with(&request, move |result| {
            let _ = sender.send((serial, result));
        });
        if round.should_cancel() {
            pending.cancel();
        }
    }
    drop(sender);
    for (serial, result) in results {
        round.judge(serial, result.as_ref())?;
    }
    round.finish("callback")
}

pub fn futures(client: &Client, mut round: Round, count: usize) -> Result<()> {
    let start = |(serial, request)| (serial, client.request_async(&request));
    let futures: Vec<_> = (0..count).map(|_| start(round.ask())).collect();
    for (serial, future) in futures {
        if round.should_cancel() {
            round.end(serial)?;
            round.cancelled += 1;
        } else {
            round.judge(serial, pollster::block_on(future).as_ref())?;
        }
    }
    round.finish("future")
}
