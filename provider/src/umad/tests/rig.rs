//! A port's rings on the model kernel, driven as a dispatcher would.

use madrigal_device::driver::{Listen, OpenRings, Rings};
use madrigal_device::{Address, Datagram, DeviceError};
use madrigal_wire::{AttributeId, Class, Lid, Mad, Method, Status};
use nix::poll::{PollFd, PollFlags, poll};

use super::kernel::{Kernel, Packet};
use super::machine::Machine;

/// Longer than any test runs.
pub const TIMEOUT_MS: u16 = 60_000;

pub struct Rig {
    pub machine: Machine,
    pub kernel: Kernel,
    pub rings: Rings,
}

impl Rig {
    pub fn new() -> Rig {
        Rig::with(|_, _| ())
    }

    pub fn with(prepare: impl FnOnce(&Machine, &Kernel)) -> Rig {
        let machine = Machine::new();
        let kernel = machine.add("mlx5_0", 0x100);
        prepare(&machine, &kernel);
        let rings = machine
            .provider()
            .default_port()
            .unwrap()
            .open_rings()
            .unwrap();
        Rig {
            machine,
            kernel,
            rings,
        }
    }

    pub fn send_to(
        &mut self,
        address: Address,
        mads: &[Mad],
        timeout_ms: u16,
    ) -> Result<(), DeviceError> {
        assert!(
            mads.iter()
                .all(|mad| self.rings.send.push_parts(&address, mad, timeout_ms))
        );
        self.rings.driver.transmit(self.rings.send.publish())
    }

    /// Sends requests, and gives what reached the wire.
    pub fn send(&mut self, mads: &[Mad]) -> Vec<Packet> {
        self.send_to(Address::gsi(Lid(9)), mads, TIMEOUT_MS)
            .unwrap();
        self.kernel.sent()
    }

    pub fn is_readable_within(&self, timeout_ms: u16) -> bool {
        let mut descriptors = Vec::new();
        self.rings
            .driver
            .descriptors(&mut |fd| descriptors.push(PollFd::new(fd, PollFlags::POLLIN)));
        poll(&mut descriptors, timeout_ms).unwrap() > 0
    }

    /// Sleeps as a dispatcher would, and takes what has arrived.
    pub fn receive(&mut self) -> Vec<Datagram> {
        assert!(self.is_readable_within(TIMEOUT_MS), "nothing woke the port");
        self.rings.driver.woken().unwrap();
        self.rings.driver.collect().unwrap();
        self.rings.receive.refresh().unwrap();
        let mut datagram = Datagram::default();
        let received =
            std::iter::from_fn(|| self.rings.receive.pop(&mut datagram).then_some(datagram));
        let received = received.collect();
        self.rings.receive.release();
        received
    }

    pub fn listen(&self, class: u8, methods: u128) -> Result<(), DeviceError> {
        let class = Class(class);
        let oui = if class.has_oui() { 0x001405 } else { 0 };
        self.rings.driver.listen(Listen {
            class,
            version: 1,
            oui,
            methods,
            any_version: true,
        })
    }

    /// Whether the kernel delivers an unsolicited MAD.
    pub fn is_offered(&self, class: u8, method: u8) -> bool {
        let mut mad = request(Class(class), 1);
        mad.set_method(Method(method));
        self.kernel.arrive(&Packet {
            header: [0; 64],
            mad,
        })
    }
}

pub fn request(class: Class, tid: u64) -> Mad {
    let mut mad = Mad::new(class, Method::GET, AttributeId(0x12));
    mad.set_tid(tid);
    mad.set_oui(0x001405);
    mad.bytes_mut()[255] = tid as u8;
    mad
}

pub fn requests(count: u64) -> Vec<Mad> {
    (0..count)
        .map(|tid| request(Class::PERFORMANCE, tid))
        .collect()
}

pub fn response(request: &Packet) -> Packet {
    let mut packet = request.clone();
    packet.mad.make_response(Status(0));
    packet
}

pub fn answer(kernel: &Kernel, requests: &[Packet]) {
    assert!(
        requests
            .iter()
            .all(|request| kernel.arrive(&response(request)))
    );
}

pub fn low_tids(datagrams: &[Datagram]) -> Vec<u32> {
    datagrams
        .iter()
        .map(|datagram| datagram.mad.tid() as u32)
        .collect()
}
