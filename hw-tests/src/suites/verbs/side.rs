//! What the verbs tests set up at each end.

use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use madrigal::verbs::{
    Access, AddressHandle, AddressVector, Buffer, Capacity, Completion, CompletionQueue, Context,
    ProtectionDomain, QueuePair, QueuePairAttributes, QueuePairState, SendRequest, Transport,
};
use nix::poll::{PollFd, PollFlags, poll};

use crate::{End, Lab};

/// Only a failure takes this long.
pub const PATIENCE: Duration = Duration::from_secs(20);
pub const QKEY: u32 = 0x1234_5678;

/// A port with a domain, and one completion queue for everything.
pub struct Side {
    pub end: End,
    pub context: Context,
    pub domain: ProtectionDomain,
    pub completions: CompletionQueue,
}

impl Side {
    pub fn open(lab: &Lab) -> Result<Side> {
        let context = lab.port()?.device().verbs()?;
        Ok(Side {
            end: lab.local().clone(),
            domain: context.protection_domain()?,
            completions: context.completion_queue(1024)?,
            context,
        })
    }

    /// This end and the other.
    pub fn both(lab: &Lab) -> Result<[Side; 2]> {
        Ok([Side::open(lab)?, Side::open(&lab.mirrored()?)?])
    }

    pub fn pair(&self, transport: Transport) -> Result<QueuePair> {
        let mut capacity = Capacity::new(128, 128);
        capacity.inline_bytes = if transport == Transport::Datagram {
            0
        } else {
            32
        };
        let queue = &self.completions;
        Ok(self.domain.queue_pair(transport, capacity, queue, queue)?)
    }

    pub fn reliable(&self) -> Result<QueuePair> {
        self.pair(Transport::ReliableConnected)
    }

    /// A datagram queue pair that is ready to send.
    pub fn datagram(&self) -> Result<QueuePair> {
        let pair = self.pair(Transport::Datagram)?;
        pair.activate_datagram(self.end.port, 0, QKEY)?;
        Ok(pair)
    }

    pub fn way_to(&self, other: &End) -> AddressVector {
        AddressVector::new(self.end.port, &other.address())
    }

    pub fn handle(&self, other: &Side) -> Result<AddressHandle> {
        Ok(self.domain.address_handle(&self.way_to(&other.end))?)
    }

    pub fn holding(&self, bytes: &[u8]) -> Result<Buffer> {
        let mut buffer = self.domain.buffer(bytes.len().max(1))?;
        buffer.set(bytes);
        Ok(buffer)
    }

    /// Posts `count` receives, whose ids count from 0.
    pub fn expect(&self, pair: &QueuePair, count: usize, size: usize) -> Result<()> {
        let mut receives = (0..).zip(self.domain.buffers(count, size)?).collect();
        Ok(pair.post_receives(&mut receives)?)
    }

    /// The next `count` completions, however they ended.
    pub fn take(&self, count: usize) -> Result<Vec<Completion>> {
        let mut all = Vec::new();
        while all.len() < count {
            let waited = self.completions.wait(&mut all, 1, PATIENCE);
            waited.with_context(|| format!("only {} of {count} completed", all.len()))?;
        }
        ensure!(all.len() == count, "too many completed: {all:?}");
        Ok(all)
    }

    /// The next completion, which must be a success.
    pub fn next(&self) -> Result<Completion> {
        let completion = self.take(1)?.remove(0);
        ensure!(completion.is_ok(), "{completion:?}");
        Ok(completion)
    }

    /// Posts a request, and waits for it to succeed.
    pub fn perform(&self, pair: &QueuePair, request: SendRequest) -> Result<Completion> {
        pair.post_send(request)?;
        self.next()
    }

    /// Takes a connected queue pair from Reset to ReadyToSend. `psns` are ours and the peer's.
    pub fn join(&self, pair: &QueuePair, other: &End, remote: u32, psns: [u32; 2]) -> Result<()> {
        let to = QueuePairAttributes::to;
        let is_reliable = pair.transport() == Transport::ReliableConnected;
        let init = to(QueuePairState::Init).port(self.end.port).pkey_index(0);
        pair.modify(&init.access(if is_reliable {
            everything()
        } else {
            Access::REMOTE_WRITE
        }))?;
        let mut receive = to(QueuePairState::ReadyToReceive).path(self.way_to(other));
        receive = receive
            .path_mtu(1024)
            .remote_qp(remote)
            .receive_psn(psns[1]);
        let mut send = to(QueuePairState::ReadyToSend).send_psn(psns[0]);
        if is_reliable {
            receive = receive.responder_resources(4).min_rnr_timer(12);
            send = send
                .initiator_depth(4)
                .ack_timeout(18)
                .retries(7)
                .rnr_retries(7);
        }
        pair.modify(&receive)?;
        Ok(pair.modify(&send)?)
    }
}

/// All that a peer can be allowed.
pub fn everything() -> Access {
    Access::REMOTE_READ | Access::REMOTE_WRITE | Access::REMOTE_ATOMIC
}

pub fn connect([a, b]: [&Side; 2], pairs: [QueuePair; 2]) -> Result<[QueuePair; 2]> {
    a.join(&pairs[0], &b.end, pairs[1].number(), [0x12_3456, 77])?;
    b.join(&pairs[1], &a.end, pairs[0].number(), [77, 0x12_3456])?;
    Ok(pairs)
}

/// A new reliable connection.
pub fn connection(a: &Side, b: &Side) -> Result<[QueuePair; 2]> {
    connect([a, b], [a.reliable()?, b.reliable()?])
}

/// Bytes that tell each place from its neighbours.
pub fn pattern(length: usize, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

pub fn is_readable(object: &impl AsFd, within: Duration) -> Result<bool> {
    let mut watched = [PollFd::new(object.as_fd(), PollFlags::POLLIN)];
    Ok(poll(&mut watched, within.as_millis() as u16)? == 1)
}

/// Fails unless `result` is an error that says `words`.
#[track_caller]
pub fn assert_says<T>(result: std::result::Result<T, impl ToString>, words: &str) {
    let text = result.err().map(|error| error.to_string());
    assert!(
        text.as_ref().is_some_and(|text| text.contains(words)),
        "{text:?} lacks {words:?}"
    );
}
