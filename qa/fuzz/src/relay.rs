//! A port of a simulator on virtual time, with someone in the middle.

use std::os::fd::BorrowedFd;
use std::sync::{Arc, Mutex};

use madrigal::{Datagram, DeviceError, DeviceInfo, Gid, Port, PortAttributes};
use madrigal_device::driver::{
    DeviceDriver, Listen, OpenRings, PortDriver, Rings, VirtualClock, open_device,
};
use madrigal_device::ring::{self, Consumer, Producer};

pub trait Meddler: Send + 'static {
    fn sent(&mut self, request: &Datagram);

    /// May change a datagram for the client, and says how often to deliver it.
    fn received(&mut self, _: &mut Datagram) -> usize {
        1
    }
}

/// `port`, with all its traffic shown to `meddler`.
pub fn through(port: Port, meddler: Arc<Mutex<dyn Meddler>>) -> Port {
    let number = port.number();
    let device = open_device(Box::new(RelayDevice { port, meddler }), None, Arc::new(()));
    device.unwrap().port(number).unwrap()
}

struct RelayDevice {
    port: Port,
    meddler: Arc<Mutex<dyn Meddler>>,
}

impl DeviceDriver for RelayDevice {
    fn query(&self) -> Result<DeviceInfo, DeviceError> {
        self.port.device().query()
    }

    fn query_port(&self, _: u8) -> Result<PortAttributes, DeviceError> {
        self.port.query()
    }

    fn gids(&self, _: u8) -> Result<Vec<Gid>, DeviceError> {
        self.port.gids()
    }

    fn pkeys(&self, _: u8) -> Result<Vec<u16>, DeviceError> {
        self.port.pkeys()
    }

    fn open_rings(&self, _: u8) -> Result<Rings, DeviceError> {
        let far = self.port.open_rings()?;
        let ((send, from_client), (to_client, receive)) = (ring::local()?, ring::local()?);
        let driver = Arc::new(RelayPort {
            outward: Mutex::new((from_client, far.send)),
            inward: Mutex::new((far.receive, to_client)),
            far: far.driver,
            meddler: Arc::clone(&self.meddler),
        });
        Ok(Rings {
            send,
            receive,
            driver,
        })
    }
}

type Lane = Mutex<(Consumer, Producer)>;

struct RelayPort {
    outward: Lane,
    inward: Lane,
    far: Arc<dyn PortDriver>,
    meddler: Arc<Mutex<dyn Meddler>>,
}

/// What does not fit is lost, as in a fabric.
fn forward(lane: &Lane, mut copies: impl FnMut(&mut Datagram) -> usize) -> Result<(), DeviceError> {
    let (from, to) = &mut *lane.lock().unwrap();
    let mut datagram = Datagram::default();
    from.refresh()?;
    while from.pop(&mut datagram) {
        for _ in 0..copies(&mut datagram) {
            let _ = to.push(&datagram);
        }
    }
    from.release();
    let _ = to.publish();
    Ok(())
}

impl PortDriver for RelayPort {
    fn transmit(&self, _: bool) -> Result<(), DeviceError> {
        forward(&self.outward, |datagram| {
            self.meddler.lock().unwrap().sent(datagram);
            1
        })?;
        self.collect()
    }

    fn collect(&self) -> Result<(), DeviceError> {
        self.far.collect()?;
        forward(&self.inward, |datagram| {
            self.meddler.lock().unwrap().received(datagram)
        })
    }

    fn fills_unprompted(&self) -> bool {
        false
    }

    fn descriptors<'a>(&'a self, each: &mut dyn FnMut(BorrowedFd<'a>)) {
        self.far.descriptors(each);
    }

    fn woken(&self) -> Result<(), DeviceError> {
        self.far.woken()
    }

    fn listen(&self, listen: Listen) -> Result<(), DeviceError> {
        self.far.listen(listen)
    }

    fn set_capabilities(&self, bits: u32, on: bool) -> Result<(), DeviceError> {
        self.far.set_capabilities(bits, on)
    }

    fn virtual_clock(&self) -> Option<Arc<dyn VirtualClock>> {
        self.far.virtual_clock()
    }
}
