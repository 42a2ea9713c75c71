//! A port whose fabric is the test itself, which can send anything and sees everything.

use std::collections::HashMap;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use madrigal::{
    Address, AttributeId, Class, Datagram, DeviceError, DeviceInfo, Disposition, Gid, Gsi, Guid,
    Incoming, Lid, Mad, Method, Options, Port, PortAttributes, Registrar, Registration, Status,
};
use madrigal_device::driver::{DeviceDriver, Listen, PortDriver, Rings, open_device};
use madrigal_device::ring::{Channel, Doorbell};

/// Long enough that only a hang reaches it.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub const CLASS: Class = Class(0x0b);
pub const PEER: Lid = Lid(9);

/// A class that no test registers.
const BARRIER: Class = Class(0x0f);

pub fn mad(class: Class, method: Method, tid: u64) -> Mad {
    let mut mad = Mad::new(class, method, AttributeId(0x50));
    mad.set_tid(tid);
    mad
}

/// Registers a client that says `disposition` to everything, and passes it on to the test.
pub fn record(
    registrar: Registrar,
    disposition: Disposition,
) -> (Registration, Receiver<Incoming>) {
    let (sender, receiver) = mpsc::channel();
    let registration = registrar.on_receive(move |incoming| {
        let _ = sender.send(incoming.clone());
        disposition
    });
    (registration.unwrap(), receiver)
}

pub fn tids(receiver: &Receiver<Incoming>) -> Vec<u64> {
    receiver
        .try_iter()
        .map(|incoming| incoming.mad().tid())
        .collect()
}

/// What the dispatcher has asked of the port.
#[derive(Default)]
pub struct Settings {
    pub methods: Mutex<HashMap<Class, u128>>,
    pub capabilities: AtomicU32,
    pub taken: Mutex<Option<Class>>,
}

struct NearDevice {
    channel: Mutex<Option<Channel>>,
    settings: Arc<Settings>,
}

impl DeviceDriver for NearDevice {
    fn query(&self) -> Result<DeviceInfo, DeviceError> {
        Ok(DeviceInfo::new("test0".into(), "test", Guid(1)))
    }

    fn query_port(&self, _: u8) -> Result<PortAttributes, DeviceError> {
        Ok(PortAttributes::new(Guid(2)))
    }

    fn gids(&self, _: u8) -> Result<Vec<Gid>, DeviceError> {
        Ok(Vec::new())
    }

    fn pkeys(&self, _: u8) -> Result<Vec<u16>, DeviceError> {
        Ok(vec![0xffff])
    }

    fn open_rings(&self, _: u8) -> Result<Rings, DeviceError> {
        let Channel {
            send,
            receive,
            doorbell,
        } = self.channel.lock().unwrap().take().unwrap();
        Ok(Rings {
            send,
            receive,
            driver: Arc::new(NearPort(doorbell, Arc::clone(&self.settings))),
        })
    }
}

struct NearPort(Arc<Doorbell>, Arc<Settings>);

impl PortDriver for NearPort {
    fn transmit(&self, _: bool) -> Result<(), DeviceError> {
        Ok(())
    }

    fn fills_unprompted(&self) -> bool {
        true
    }

    fn descriptors<'a>(&'a self, each: &mut dyn FnMut(BorrowedFd<'a>)) {
        each(self.0.as_fd());
    }

    fn woken(&self) -> Result<(), DeviceError> {
        self.0.acknowledge()
    }

    fn listen(&self, listen: Listen) -> Result<(), DeviceError> {
        if *self.1.taken.lock().unwrap() == Some(listen.class) && listen.methods != 0 {
            return Err(DeviceError::ClassTaken(listen.class));
        }
        self.1
            .methods
            .lock()
            .unwrap()
            .insert(listen.class, listen.methods);
        Ok(())
    }

    fn set_capabilities(&self, bits: u32, on: bool) -> Result<(), DeviceError> {
        let others = self.1.capabilities.load(Ordering::Relaxed) & !bits;
        self.1
            .capabilities
            .store(if on { others | bits } else { others }, Ordering::Relaxed);
        Ok(())
    }
}

/// Dropping it removes the device.
pub struct FarEnd {
    pub channel: Channel,
    pub settings: Arc<Settings>,
}

impl FarEnd {
    pub fn with_port() -> (FarEnd, Port) {
        let (channel, handoff) = Channel::create().unwrap();
        let near = Mutex::new(Some(Channel::join(handoff).unwrap()));
        let settings = Arc::<Settings>::default();
        let driver = NearDevice {
            channel: near,
            settings: Arc::clone(&settings),
        };
        let device = open_device(Box::new(driver), None, Arc::new(())).unwrap();
        (FarEnd { channel, settings }, device.port(1).unwrap())
    }

    /// With a dispatcher whose requests never time out unless they say so.
    pub fn with_gsi() -> (FarEnd, Gsi) {
        let (far, port) = FarEnd::with_port();
        (
            far,
            Gsi::open_with(&[port], Options::default().timeout(PATIENCE)).unwrap(),
        )
    }

    pub fn send_datagram(&mut self, datagram: &Datagram) {
        assert!(self.channel.send.push(datagram));
        if self.channel.send.publish() {
            self.channel.doorbell.ring();
        }
    }

    pub fn send(&mut self, mad: Mad) {
        self.send_datagram(&Datagram::new(Address::gsi(PEER), mad));
    }

    pub fn receive(&mut self) -> Datagram {
        let (mut datagram, started) = (Datagram::default(), Instant::now());
        while self.channel.receive.refresh().is_ok() && !self.channel.receive.pop(&mut datagram) {
            assert!(started.elapsed() < PATIENCE, "nothing was sent");
            std::thread::sleep(Duration::from_micros(200));
        }
        self.channel.receive.release();
        datagram
    }

    /// Takes the next request, and answers it with `status`.
    pub fn answer(&mut self, status: Status) -> Datagram {
        let mut datagram = self.receive();
        datagram.mad.make_response(status);
        self.send_datagram(&datagram);
        datagram
    }

    /// Waits until the callbacks for everything so far have run, and gives what the
    /// dispatcher sent meanwhile. Its refusal of an unclaimed Get marks the point.
    pub fn settle(&mut self) -> Vec<Datagram> {
        self.send(mad(BARRIER, Method::GET, 0));
        std::iter::repeat_with(|| self.receive())
            .take_while(|sent| sent.mad.class() != BARRIER)
            .collect()
    }
}
