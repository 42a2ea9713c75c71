//! What a datagram queue pair does with its packets and work requests.

use std::time::{Duration, Instant};

use madrigal_device::driver::Rings;
use madrigal_device::verbs::backend::Result;
use madrigal_device::verbs::raw::WorkCompletion;
use madrigal_device::verbs::{GRH_BYTES, QueuePairState, VerbsError};
use madrigal_device::{Address, Datagram, DeviceError};
use madrigal_wire::Gid;
use nix::poll::{PollFd, PollFlags, poll};

use super::Resources;
use super::packet::{Assembler, Packet, SOLICITED};
use super::requests::total_length;
use super::work::{Fault, Place, WorkQueues};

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

pub struct PairState {
    pub work: WorkQueues,
    pub rings: Rings,
    pub port: PortTables,
    serial: u32,
    assembler: Assembler,
    pub pkey_violations: u32,
    pub qkey_violations: u32,
}

impl PairState {
    pub fn new(place: Place, rings: Rings) -> PairState {
        PairState {
            work: WorkQueues::new(place),
            rings,
            port: PortTables::default(),
            serial: 0,
            assembler: Assembler::default(),
            pkey_violations: 0,
            qkey_violations: 0,
        }
    }

    /// Takes in what has arrived. While a notification is wanted, it also asks for the doorbell.
    pub fn take_in(&mut self, resources: &mut Resources) -> Result<()> {
        let mut slot = Datagram::default();
        loop {
            self.rings.driver.collect()?;
            self.rings.receive.refresh()?;
            while self.rings.receive.pop(&mut slot) {
                if let Some(packet) = self.assembler.take(&slot) {
                    self.receive(&packet, resources);
                }
            }
            self.rings.receive.release();
            let queue = resources.queues.get(&self.work.place.receive_queue);
            let is_armed = queue.is_some_and(|queue| queue.armed.is_some());
            if !is_armed || self.rings.receive.watch().arm() {
                return Ok(());
            }
        }
    }

    fn admits(&mut self, from: &Address) -> bool {
        use QueuePairState::{Error, Init, Reset};
        if matches!(self.work.state(), Reset | Init | Error) {
            return false;
        }
        let partition = |index: u16| Some(self.port.pkeys.get(usize::from(index))? & PARTITION);
        let (is_outsider, has_wrong_key) = (
            partition(from.pkey_index) != self.work.attributes.pkey_index.and_then(partition),
            Some(from.qkey) != self.work.attributes.qkey,
        );
        self.pkey_violations = self.pkey_violations.saturating_add(is_outsider.into());
        self.qkey_violations = self.qkey_violations.saturating_add(has_wrong_key.into());
        !is_outsider && !has_wrong_key
    }

    /// Stores a datagram behind the room for its GRH, which is left alone if it has none.
    fn receive(&mut self, packet: &Packet, resources: &mut Resources) {
        let from = &packet.address;
        if !self.admits(from) {
            return;
        }
        let Some(receive) = self.work.take_receive(resources) else {
            return;
        };
        let (grh, domain) = (packet.grh(&self.port.gids), self.work.place.domain);
        let store = |offset, bytes: &[u8]| {
            (resources.regions).scatter(domain, &receive.segments, offset, bytes.into())
        };
        let fits = total_length(&receive.segments) >= (GRH_BYTES + packet.bytes.len()) as u64;
        let stored = store(0, grh.as_ref().map_or(&[], |grh| grh)).and_then(|()| match fits {
            true => store(GRH_BYTES, &packet.bytes),
            false => Err(Fault::Length),
        });
        if let Err(fault) = stored {
            self.work.fail_receive(&receive, fault, resources);
            return self.work.enter(QueuePairState::Error, resources);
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
            ..self.work.received(&receive)
        };
        (self.work).end_receive(completion, from.sl & SOLICITED != 0, resources);
    }

    /// Puts a packet into the ring. [`PairState::publish`] must follow.
    pub fn send(&mut self, mut packet: Packet) -> Result<()> {
        packet.address.pkey_index = self.work.attributes.pkey_index.unwrap_or(0);
        if packet.address.qkey & CONTROLLED_QKEY != 0 {
            packet.address.qkey = self.work.attributes.qkey.unwrap_or(0);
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
}
