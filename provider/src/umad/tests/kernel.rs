//! A model of one port in Linux's `user_mad.c` and `mad.c`. Time passes only when a test says so.
//!
//! It reads records by their literal offsets, and shares no code with the driver.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use madrigal_wire::Mad;
use nix::Result;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::epoll::{Epoll, EpollEvent, EpollFlags};
use nix::sys::eventfd::{EfdFlags, EventFd};
use std::os::fd::AsFd;

use crate::umad::abi::{OldRegistration, Registration};
use crate::umad::descriptor::Descriptor;

/// A MAD on the wire, with the umad header that addresses it.
#[derive(Clone)]
pub struct Packet {
    pub header: [u8; 64],
    pub mad: Mad,
}

impl Packet {
    pub fn timeout_ms(&self) -> u32 {
        u32::from_ne_bytes(self.header[8..12].try_into().unwrap())
    }

    fn queue_pair(&self) -> u32 {
        u32::from_be_bytes(self.header[20..24].try_into().unwrap())
    }

    fn is_response(&self) -> bool {
        let bytes = self.mad.bytes();
        bytes[3] & 0x80 != 0 || bytes[3] == 7 || (bytes[1] == 5 && bytes[23] & 1 == 1)
    }

    fn is_rmpp(&self) -> bool {
        matches!(self.mad.bytes()[1], 3 | 6 | 0x30..=0x4f) && self.mad.bytes()[26] & 1 == 1
    }

    fn same_exchange(&self, other: &Packet) -> bool {
        (self.mad.tid(), self.mad.class()) == (other.mad.tid(), other.mad.class())
    }
}

struct Agent {
    file: usize,
    id: u32,
    high_tid: u32,
    qp: u32,
    /// Class, version and OUI.
    key: (u8, u8, u32),
    methods: u128,
}

struct OpenFile {
    header_size: Option<usize>,
    queue: VecDeque<Vec<u8>>,
    readable: Arc<EventFd>,
}

#[derive(Default)]
pub struct State {
    pub lacks_qp: Option<u32>,
    pub open_error: Option<Errno>,
    /// Knows only the older registration, and `read`, `write` and `poll`.
    pub is_minimal: bool,
    /// What every write fails with.
    pub write_error: Option<Errno>,
    pub is_removed: bool,
    pub wire: Vec<Packet>,
    pub duplicates: usize,
    pub reads: usize,
    pub writes: usize,
    pub open_files: usize,
    files: Vec<OpenFile>,
    agents: Vec<Agent>,
    registered: u32,
    in_flight: Vec<(usize, Packet)>,
}

#[derive(Clone, Default)]
pub struct Kernel(Arc<Mutex<State>>);

impl Kernel {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn open(&self) -> Result<Arc<dyn Descriptor>> {
        let mut state = self.state();
        state.open_error.map_or(Ok(()), Err)?;
        let readable = Arc::new(EventFd::from_flags(EfdFlags::EFD_NONBLOCK)?);
        state.files.push(OpenFile {
            header_size: None,
            queue: VecDeque::new(),
            readable: readable.clone(),
        });
        state.open_files += 1;
        Ok(Arc::new(Handle {
            kernel: self.clone(),
            file: state.files.len() - 1,
            readable,
        }))
    }

    /// What has been sent since the last call.
    pub fn sent(&self) -> Vec<Packet> {
        std::mem::take(&mut self.state().wire)
    }

    /// A packet arrives from the wire. False if it is dropped.
    pub fn arrive(&self, packet: &Packet) -> bool {
        self.arrive_sized(packet, Mad::SIZE)
    }

    /// The same, cut or padded to `length` bytes of MAD.
    pub fn arrive_sized(&self, packet: &Packet, length: usize) -> bool {
        let mut state = self.state();
        let mad = &packet.mad;
        let key = (mad.class().0, mad.class_version(), mad.oui().unwrap_or(0));
        let agent = state
            .agents
            .iter()
            .find(|agent| match packet.is_response() {
                true => u64::from(agent.high_tid) == mad.tid() >> 32,
                false => agent.key == key && agent.methods >> mad.method().0 & 1 == 1,
            });
        let Some(file) = agent.map(|agent| agent.file) else {
            return false;
        };
        if packet.is_response() {
            // Any response ends a wait, even an RMPP acknowledgement.
            let awaits = |(_, sent): &(_, Packet)| {
                let has_same_route = sent.header[32] == packet.header[32];
                !sent.is_response() && sent.same_exchange(packet) && has_same_route
            };
            match state.in_flight.iter().position(awaits) {
                Some(index) => drop(state.in_flight.remove(index)),
                None if packet.is_rmpp() => {}
                None => return false,
            }
        }
        state.queue(file, packet, 0, length);
        true
    }

    /// Every send in flight ends, with a notice if it awaited a response.
    pub fn time_out(&self) {
        let mut state = self.state();
        for (file, packet) in std::mem::take(&mut state.in_flight) {
            if packet.timeout_ms() != 0 {
                state.queue(file, &packet, libc::ETIMEDOUT as u32, 24);
            }
        }
    }

    pub fn remove(&self) {
        let mut state = self.state();
        state.is_removed = true;
        state
            .files
            .iter()
            .for_each(|file| assert!(file.readable.write(1).is_ok()));
    }
}

impl State {
    fn queue(&mut self, file: usize, packet: &Packet, status: u32, length: usize) {
        let file = &mut self.files[file];
        let header_size = file.header_size.unwrap();
        let mut record = [&packet.header[..header_size], packet.mad.bytes()].concat();
        record.resize(header_size + length, 0);
        record[4..8].copy_from_slice(&status.to_ne_bytes());
        record[16..20].copy_from_slice(&((header_size + length) as u32).to_ne_bytes());
        record[24..28].fill(0);
        file.queue.push_back(record);
        file.readable.write(1).unwrap();
    }

    fn register(&mut self, mut agent: Agent, header_size: usize) -> Result<u32> {
        let (class, version, oui) = agent.key;
        let is_free = |id: &u32| {
            !self
                .agents
                .iter()
                .any(|other| (other.file, other.id) == (agent.file, *id))
        };
        refuse_if(self.is_removed, Errno::EPIPE)?;
        agent.id = (0..32).find(is_free).ok_or(Errno::ENOMEM)?;
        refuse_if(self.lacks_qp == Some(agent.qp), Errno::EPROTONOSUPPORT)?;
        let is_invalid = version >= 8
            || (class >= 0x50 && class != 0x81)
            || (matches!(class, 0x30..=0x4f) && oui == 0)
            || matches!(class, 1 | 0x81) != (agent.qp == 0)
            || self
                .agents
                .iter()
                .any(|other| other.key == agent.key && other.methods & agent.methods != 0);
        refuse_if(class != 0 && is_invalid, Errno::EINVAL)?;
        self.files[agent.file]
            .header_size
            .get_or_insert(header_size);
        self.registered += 1;
        agent.high_tid = 0xabc0_0000 + self.registered;
        let id = agent.id;
        self.agents.push(agent);
        Ok(id)
    }

    fn read(&mut self, file: usize, buffer: &mut [u8]) -> Result<usize> {
        refuse_if(self.is_removed, Errno::EIO)?;
        let file = &mut self.files[file];
        let length = file.queue.front().ok_or(Errno::EAGAIN)?.len();
        let first_packet = length.min(file.header_size.unwrap() + 256);
        refuse_if(buffer.len() < first_packet, Errno::EINVAL)?;
        let copied = length.min(buffer.len());
        buffer[..copied].copy_from_slice(&file.queue[0][..copied]);
        refuse_if(copied < length, Errno::ENOSPC)?;
        file.queue.pop_front();
        if file.queue.is_empty() {
            file.readable.read().unwrap();
        }
        Ok(length)
    }

    fn write(&mut self, file: usize, record: &[u8]) -> Result<usize> {
        refuse_if(self.is_removed, Errno::EIO)?;
        self.write_error.map_or(Ok(()), Err)?;
        let (header, mad) = record.split_at(self.files[file].header_size.unwrap());
        let mut packet = Packet {
            header: [0; 64],
            mad: Mad::from_bytes(mad.try_into().unwrap()),
        };
        packet.header[..header.len()].copy_from_slice(header);
        assert_eq!(header[12..16], [0; 4], "retries belong to the layer above");
        let id = u32::from_ne_bytes(header[..4].try_into().unwrap());
        let agent = self
            .agents
            .iter()
            .find(|agent| (agent.file, agent.id) == (file, id));
        let agent = agent.ok_or(Errno::EINVAL)?;
        assert_eq!(
            agent.qp == 0,
            matches!(mad[1], 1 | 0x81),
            "sent on the wrong queue pair"
        );
        if !packet.is_response() {
            packet
                .mad
                .set_tid(u64::from(agent.high_tid) << 32 | packet.mad.tid() & 0xffff_ffff);
        }
        let is_duplicate = self.in_flight.iter().any(|(other, sent)| {
            *other == file
                && sent.same_exchange(&packet)
                && sent.is_response() == packet.is_response()
                && (!packet.is_response() || sent.header[28..30] == header[28..30])
        });
        self.duplicates += usize::from(is_duplicate);
        refuse_if(is_duplicate && !packet.is_rmpp(), Errno::EINVAL)?;
        if packet.timeout_ms() != 0 {
            self.in_flight.push((file, packet.clone()));
        }
        // The other end has only queue pairs with low numbers.
        if packet.queue_pair() < 1 << 23 {
            self.wire.push(packet);
        }
        Ok(record.len())
    }
}

fn refuse_if(condition: bool, errno: Errno) -> Result<()> {
    if condition { Err(errno) } else { Ok(()) }
}

/// What the VFS makes of `readv` and `writev` on a file that has only `read` and `write`.
fn vectored(size: usize, calls: impl Iterator<Item = Result<usize>>) -> Result<usize> {
    let mut total = 0;
    for call in calls {
        match call {
            Ok(bytes) if bytes == size => total += size,
            Ok(bytes) => return Ok(total + bytes),
            Err(errno) if total == 0 => return Err(errno),
            Err(_) => break,
        }
    }
    Ok(total)
}

struct Handle {
    kernel: Kernel,
    file: usize,
    readable: Arc<EventFd>,
}

impl Handle {
    fn agent(&self, qp: u32, key: (u8, u8, u32), [low, high]: [u64; 2]) -> Agent {
        let methods = u128::from(high) << 64 | u128::from(low);
        Agent {
            file: self.file,
            id: 0,
            high_tid: 0,
            qp,
            key,
            methods,
        }
    }

    fn beyond_minimal(&self, errno: Errno) -> Result<MutexGuard<'_, State>> {
        let state = self.kernel.state();
        refuse_if(state.is_minimal, errno).map(|()| state)
    }
}

impl Descriptor for Handle {
    fn register(&self, request: Registration) -> Result<u32> {
        assert_eq!(request.rmpp_version, 0, "RMPP belongs to the layer above");
        let key = (request.mgmt_class, request.mgmt_class_version, request.oui);
        self.beyond_minimal(Errno::ENOTTY)?
            .register(self.agent(request.qpn, key, request.method_mask), 64)
    }

    fn register_old(&self, request: OldRegistration) -> Result<u32> {
        let [a, b, c] = request.oui;
        let key = (
            request.mgmt_class,
            request.mgmt_class_version,
            u32::from_be_bytes([0, a, b, c]),
        );
        self.kernel
            .state()
            .register(self.agent(request.qpn.into(), key, request.method_mask), 56)
    }

    fn unregister(&self, id: u32) -> Result<()> {
        let mut state = self.kernel.state();
        let index = state
            .agents
            .iter()
            .position(|agent| (agent.file, agent.id) == (self.file, id));
        let agent = state.agents.remove(index.ok_or(Errno::EINVAL)?);
        state
            .in_flight
            .retain(|(_, sent)| sent.mad.tid() >> 32 != u64::from(agent.high_tid));
        Ok(())
    }

    fn read(&self, record: &mut [u8]) -> Result<usize> {
        self.kernel.state().read(self.file, record)
    }

    fn write(&self, record: &[u8]) -> Result<usize> {
        self.kernel.state().write(self.file, record)
    }

    fn read_batch(&self, records: &mut [u8], size: usize) -> Result<usize> {
        let mut state = self.beyond_minimal(Errno::EBADF)?;
        state.reads += 1;
        vectored(
            size,
            records
                .chunks_mut(size)
                .map(|record| state.read(self.file, record)),
        )
    }

    fn write_batch(&self, records: &[u8], size: usize) -> Result<usize> {
        let mut state = self.beyond_minimal(Errno::EBADF)?;
        state.writes += 1;
        vectored(
            size,
            records
                .chunks(size)
                .map(|record| state.write(self.file, record)),
        )
    }

    fn join(&self, epoll: &Epoll) -> Result<()> {
        drop(self.beyond_minimal(Errno::EBADF)?);
        epoll.add(&*self.readable, EpollEvent::new(EpollFlags::EPOLLIN, 0))
    }

    fn wait(&self, timeout_ms: u16) -> bool {
        poll(
            &mut [PollFd::new(self.readable.as_fd(), PollFlags::POLLIN)],
            timeout_ms,
        ) == Ok(1)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if let Ok(mut state) = self.kernel.0.lock() {
            state.open_files -= 1;
            state.agents.retain(|agent| agent.file != self.file);
        }
    }
}
