//! What a datagram queue pair does with its packets and work requests.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use madrigal_device::driver::Rings;
use madrigal_device::verbs::backend::Result;
use madrigal_device::verbs::raw::{Segment, WorkCompletion};
use madrigal_device::verbs::{GRH_BYTES, QueuePairAttributes, QueuePairState, VerbsError};
use madrigal_device::{Address, Datagram, DeviceError};
use madrigal_wire::Gid;
use nix::poll::{PollFd, PollFlags, poll};

use super::Id;
use super::completions::Queues;
use super::memory::{Fault, Regions};
use super::packet::{Assembler, Packet, SOLICITED};

/// A Q_Key with this bit is for privileged users. In a send it means the queue pair's own.
pub const CONTROLLED_QKEY: u32 = 1 << 31;

const PARTITION: u16 = 0x7fff;
/// How long a send waits for room in the ring.
const SEND_TIMEOUT: Duration = Duration::from_secs(10);

/// The tables of the port that a queue pair is on.
#[derive(Default)]
pub struct PortTables {
    pub gids: Vec<Gid>,
    pub pkeys: Vec<u16>,
}

/// What a queue pair was made with.
#[derive(Clone, Copy)]
pub struct Place {
    pub number: u32,
    pub domain: Id,
    pub send_queue: Id,
    pub receive_queue: Id,
}

pub struct PairState {
    pub place: Place,
    pub rings: Rings,
    pub attributes: QueuePairAttributes,
    pub port: PortTables,
    pub receives: VecDeque<(u64, Vec<Segment>)>,
    /// The sends that have a place in the queue, until they or a later one are polled.
    pub sends_held: u32,
    unsignaled: u32,
    serial: u32,
    assembler: Assembler,
    pub pkey_violations: u32,
    pub qkey_violations: u32,
}

impl PairState {
    pub fn new(place: Place, rings: Rings) -> PairState {
        PairState {
            place,
            rings,
            attributes: QueuePairAttributes::to(QueuePairState::Reset),
            port: PortTables::default(),
            receives: VecDeque::new(),
            sends_held: 0,
            unsignaled: 0,
            serial: 0,
            assembler: Assembler::default(),
            pkey_violations: 0,
            qkey_violations: 0,
        }
    }

    pub fn state(&self) -> QueuePairState {
        self.attributes.state.unwrap_or(QueuePairState::Reset)
    }

    pub fn enter(&mut self, state: QueuePairState, queues: &mut Queues) {
        self.attributes.state = Some(state);
        match state {
            QueuePairState::Error => {
                while let Some((id, _)) = self.receives.pop_front() {
                    self.fail_receive(id, Fault::Flushed, queues);
                }
            }
            QueuePairState::Reset => {
                self.attributes = QueuePairAttributes::to(state);
                self.receives.clear();
                (self.sends_held, self.unsignaled) = (0, 0);
                for queue in queues.values_mut() {
                    queue.entries.retain(|(it, _)| it.qp != self.place.number);
                }
            }
            _ => {}
        }
    }

    /// Takes in what has arrived. While a notification is wanted, it also asks for the doorbell.
    pub fn take_in(&mut self, regions: &Regions, queues: &mut Queues) -> Result<()> {
        let mut slot = Datagram::default();
        loop {
            self.rings.driver.collect()?;
            self.rings.receive.refresh()?;
            while self.rings.receive.pop(&mut slot) {
                if let Some(packet) = self.assembler.take(&slot) {
                    self.receive(&packet, regions, queues);
                }
            }
            self.rings.receive.release();
            let queue = queues.get(&self.place.receive_queue);
            let is_armed = queue.is_some_and(|queue| queue.armed.is_some());
            if !is_armed || self.rings.receive.watch().arm() {
                return Ok(());
            }
        }
    }

    fn admits(&mut self, from: &Address) -> bool {
        use QueuePairState::{Error, Init, Reset};
        if matches!(self.state(), Reset | Init | Error) {
            return false;
        }
        let partition = |index: u16| Some(self.port.pkeys.get(usize::from(index))? & PARTITION);
        let (is_outsider, has_wrong_key) = (
            partition(from.pkey_index) != self.attributes.pkey_index.and_then(partition),
            Some(from.qkey) != self.attributes.qkey,
        );
        self.pkey_violations = self.pkey_violations.saturating_add(is_outsider.into());
        self.qkey_violations = self.qkey_violations.saturating_add(has_wrong_key.into());
        !is_outsider && !has_wrong_key
    }

    fn receive(&mut self, packet: &Packet, regions: &Regions, queues: &mut Queues) {
        let from = &packet.address;
        let is_admitted = self.admits(from);
        let Some((id, segments)) = self.receives.pop_front_if(|_| is_admitted) else {
            return;
        };
        let grh = packet.grh(&self.port.gids);
        if let Err(fault) = regions.scatter(self.place.domain, &segments, grh, &packet.bytes) {
            self.fail_receive(id, fault, queues);
            return self.enter(QueuePairState::Error, queues);
        }
        let completion = WorkCompletion {
            length: (GRH_BYTES + packet.bytes.len()) as u32,
            immediate: packet.immediate.unwrap_or(0),
            source_qp: from.qp,
            flags: grh.map_or(0, |_| WorkCompletion::HAS_GRH)
                | packet
                    .immediate
                    .map_or(0, |_| WorkCompletion::HAS_IMMEDIATE),
            source_lid: from.lid.0,
            sl: from.sl & 0xf,
            path_bits: from.path_bits,
            ..self.completion(id, WorkCompletion::RECEIVE, None)
        };
        if let Some(queue) = queues.get_mut(&self.place.receive_queue) {
            queue.push((completion, 0), from.sl & SOLICITED != 0);
        }
    }

    pub fn fail_receive(&self, id: u64, fault: Fault, queues: &mut Queues) {
        let completion = self.completion(id, WorkCompletion::RECEIVE, Some(fault));
        if let Some(queue) = queues.get_mut(&self.place.receive_queue) {
            queue.push((completion, 0), false);
        }
    }

    fn completion(&self, id: u64, opcode: u32, fault: Option<Fault>) -> WorkCompletion {
        WorkCompletion {
            id,
            opcode,
            status: fault.map_or(0, |fault| fault as u32),
            qp: self.place.number,
            ..WorkCompletion::default()
        }
    }

    /// Puts a packet into the ring. [`PairState::publish`] must follow.
    pub fn send(&mut self, mut packet: Packet) -> Result<()> {
        packet.address.pkey_index = self.attributes.pkey_index.unwrap_or(0);
        if packet.address.qkey & CONTROLLED_QKEY != 0 {
            packet.address.qkey = self.attributes.qkey.unwrap_or(0);
        }
        self.serial = self.serial.wrapping_add(1);
        for slot in packet.slots(self.serial) {
            if !self.rings.send.push(&slot) {
                self.push_when_there_is_room(&slot)?;
            }
        }
        Ok(())
    }

    #[cold]
    fn push_when_there_is_room(&mut self, slot: &Datagram) -> Result<()> {
        let deadline = Instant::now() + SEND_TIMEOUT;
        self.publish()?;
        while !self.rings.send.push(slot) {
            if self.is_hung_up() {
                return Err(VerbsError::Removed);
            }
            if Instant::now() > deadline {
                let cause = "the simulator takes no datagrams; has it ended, or is it stopped?";
                return Err(VerbsError::Device(DeviceError::Protocol(cause.into())));
            }
            std::thread::sleep(Duration::from_micros(50));
        }
        Ok(())
    }

    /// Looks without reading, which would swallow a notification.
    fn is_hung_up(&self) -> bool {
        let mut is_hung_up = false;
        self.rings.driver.descriptors(&mut |doorbell| {
            is_hung_up |= poll(&mut [PollFd::new(doorbell, PollFlags::empty())], 0u8) == Ok(1);
        });
        is_hung_up
    }

    pub fn publish(&mut self) -> Result<()> {
        Ok(self.rings.driver.transmit(self.rings.send.publish())?)
    }

    /// Accounts for a send. One that failed completes even if it was not to.
    pub fn end_send(&mut self, id: u64, fault: Option<Fault>, signal: bool, queues: &mut Queues) {
        self.sends_held += 1;
        self.unsignaled += 1;
        if fault.is_some() && self.state() == QueuePairState::ReadyToSend {
            self.enter(QueuePairState::SendError, queues);
        }
        if (signal || fault.is_some())
            && let Some(queue) = queues.get_mut(&self.place.send_queue)
        {
            let completion = self.completion(id, WorkCompletion::SEND, fault);
            queue.push((completion, std::mem::take(&mut self.unsignaled)), false);
        }
    }
}
