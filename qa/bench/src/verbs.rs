//! The writes and polls of `null/libibverbs-load.c`, through the safe handles.

use anyhow::{Context as _, Result, ensure};
use madrigal::verbs::{
    Access, AddressVector, Buffer, Capacity, Completion, CompletionQueue, MemoryRegion, QueuePair,
    QueuePairAttributes, QueuePairState, SendRequest, Transport,
};
use madrigal::{Address, Port};

use crate::print_rate;

const WRITE_BYTES: usize = 64;
const POLLED: usize = 16;

/// A reliable queue pair that is connected to itself.
pub struct Loop {
    pair: QueuePair,
    completions: CompletionQueue,
    sink: MemoryRegion,
}

/// Has two threads use a queue, each for long enough to have become its owner.
fn share(queue: &CompletionQueue) -> Result<()> {
    let poll = || (0..10_000).try_for_each(|_| queue.poll(&mut Vec::new(), 1).map(drop));
    poll()?;
    Ok(std::thread::scope(|scope| {
        scope.spawn(poll).join().unwrap()
    })?)
}

impl Loop {
    pub fn open(port: &Port, is_shared: bool) -> Result<Loop> {
        let context = port.device().verbs()?;
        let (domain, completions) = (
            context.protection_domain()?,
            context.completion_queue(1024)?,
        );
        let (transport, capacity) = (Transport::ReliableConnected, Capacity::new(128, 128));
        let pair = domain.queue_pair(transport, capacity, &completions, &completions)?;
        let to = QueuePairAttributes::to;
        let init = to(QueuePairState::Init).port(port.number()).pkey_index(0);
        pair.modify(&init.access(Access::REMOTE_WRITE))?;
        let itself = AddressVector::new(port.number(), &Address::gsi(port.query()?.lid));
        let receive = to(QueuePairState::ReadyToReceive)
            .path(itself)
            .path_mtu(1024);
        let receive = receive.remote_qp(pair.number()).receive_psn(0);
        pair.modify(&receive.responder_resources(0).min_rnr_timer(0))?;
        let send = to(QueuePairState::ReadyToSend)
            .send_psn(0)
            .initiator_depth(0);
        pair.modify(&send.ack_timeout(0).retries(0).rnr_retries(0))?;
        if is_shared {
            share(&completions)?;
        }
        Ok(Loop {
            sink: domain.region(WRITE_BYTES, Access::REMOTE_WRITE)?,
            pair,
            completions,
        })
    }

    pub fn empty_polls(&self, count: u64) -> Result<()> {
        let mut done = Vec::with_capacity(POLLED);
        print_rate(count, || {
            for _ in 0..count {
                ensure!(self.completions.poll(&mut done, POLLED)? == 0);
            }
            Ok(())
        })
    }

    pub fn writes(&self, chain: u64, count: u64) -> Result<()> {
        let mut free = self.pair.domain().buffers(chain as usize, WRITE_BYTES)?;
        free.iter_mut().for_each(|buffer| buffer.fill(7));
        print_rate(count, || match chain {
            1 => self.one_by_one(free.remove(0), count),
            _ => self.in_chains(free, count),
        })?;
        let mut written = [0; WRITE_BYTES];
        self.sink.read(0, &mut written)?;
        ensure!(written == [7; WRITE_BYTES], "nothing was written");
        Ok(())
    }

    #[inline(never)]
    fn one_by_one(&self, mut buffer: Buffer, count: u64) -> Result<()> {
        let (mut done, place) = (Vec::with_capacity(POLLED), self.sink.remote());
        for id in 0..count {
            self.pair.post_send(SendRequest::write(id, buffer, place))?;
            self.completions.poll(&mut done, POLLED)?;
            let written = done.pop().filter(|it| it.is_ok() && it.id() == id);
            buffer = (written.and_then(Completion::into_buffer)).context("a write failed")?;
        }
        Ok(())
    }

    #[inline(never)]
    fn in_chains(&self, mut free: Vec<Buffer>, count: u64) -> Result<()> {
        let (chain, place) = (free.len(), self.sink.remote());
        let (mut requests, mut done) = (Vec::with_capacity(chain), Vec::with_capacity(chain));
        for first in (0..count).step_by(chain) {
            let last = first + chain as u64 - 1;
            requests.extend(free.drain(..).enumerate().map(|(index, buffer)| {
                let request = SendRequest::write(first + index as u64, buffer, place);
                if index + 1 == chain {
                    request
                } else {
                    request.unsignalled()
                }
            }));
            self.pair.post_sends(&mut requests)?;
            ensure!(self.completions.poll(&mut done, POLLED)? == chain);
            ensure!(done.last().is_some_and(|it| it.is_ok() && it.id() == last));
            free.extend(done.drain(..).map(|it| it.into_buffer().unwrap()));
        }
        Ok(())
    }
}
