//! The windows that a dispatcher keeps to on an adapter, as docs/limits.md gives them.

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use madrigal_device::driver::{
    DeviceDriver, Listen, OpenRings, PortDriver, Rings, VirtualClock, open_device,
};
use madrigal_device::{Address, DeviceError, DeviceInfo, Port, PortAttributes};
use madrigal_gsi::{Gsi, Options, Request};
use madrigal_wire::{Gid, Lid, NodeInfo, PortCounters};

use super::kernel::Kernel;
use super::machine::Machine;
use super::rig::answer;
use crate::DriverChoice;

/// A fabric that answers only when the dispatcher can send no more. Its time stands still, since
/// requests leave a window as they age.
struct Fabric {
    kernel: Kernel,
    widest: AtomicUsize,
}

impl VirtualClock for Fabric {
    fn now(&self) -> Duration {
        Duration::ZERO
    }

    fn advance(&self, _: Duration) {
        let in_flight = self.kernel.sent();
        self.widest.fetch_max(in_flight.len(), Relaxed);
        answer(&self.kernel, &in_flight);
    }
}

/// A port or its driver, unchanged but for having the fabric's clock.
struct OnFabric<T>(T, Arc<Fabric>);

impl DeviceDriver for OnFabric<Port> {
    fn query(&self) -> Result<DeviceInfo, DeviceError> {
        self.0.device().query()
    }

    fn query_port(&self, _: u8) -> Result<PortAttributes, DeviceError> {
        self.0.query()
    }

    fn gids(&self, _: u8) -> Result<Vec<Gid>, DeviceError> {
        self.0.gids()
    }

    fn pkeys(&self, _: u8) -> Result<Vec<u16>, DeviceError> {
        Ok(vec![0xffff])
    }

    fn open_rings(&self, _: u8) -> Result<Rings, DeviceError> {
        let rings = self.0.open_rings()?;
        let driver = Arc::new(OnFabric(rings.driver, Arc::clone(&self.1)));
        Ok(Rings { driver, ..rings })
    }
}

impl PortDriver for OnFabric<Arc<dyn PortDriver>> {
    fn transmit(&self, consumer_sleeps: bool) -> Result<(), DeviceError> {
        self.0.transmit(consumer_sleeps)
    }

    fn collect(&self) -> Result<(), DeviceError> {
        self.0.woken().and_then(|()| self.0.collect())
    }

    fn fills_unprompted(&self) -> bool {
        false
    }

    fn receive_depth(&self) -> usize {
        self.0.receive_depth()
    }

    fn descriptors<'a>(&'a self, each: &mut dyn FnMut(BorrowedFd<'a>)) {
        self.0.descriptors(each);
    }

    fn woken(&self) -> Result<(), DeviceError> {
        self.0.woken()
    }

    fn listen(&self, listen: Listen) -> Result<(), DeviceError> {
        self.0.listen(listen)
    }

    fn set_capabilities(&self, bits: u32, on: bool) -> Result<(), DeviceError> {
        self.0.set_capabilities(bits, on)
    }

    fn virtual_clock(&self) -> Option<Arc<dyn VirtualClock>> {
        Some(self.1.clone())
    }
}

/// The most SMPs, and the most other requests, that are ever in flight, however many are allowed.
fn windows(choice: DriverChoice) -> [usize; 2] {
    let smp: fn(Lid) -> Request = |lid| Request::get::<NodeInfo>(Address::smi(lid));
    [smp, |lid| Request::get::<PortCounters>(lid)].map(|request| {
        let machine = Machine::new();
        // No real adapter has this name, so the bypass driver opens none for its verbs.
        let (kernel, widest) = (machine.add("model0", 0x100), AtomicUsize::new(0));
        let port = machine.provider().using(choice).default_port().unwrap();
        let has_bypass = port.open_rings().unwrap().driver.bypass().is_some();
        assert_eq!(has_bypass, choice != DriverChoice::Umad);

        let fabric = Arc::new(Fabric { kernel, widest });
        let device = open_device(Box::new(OnFabric(port, fabric.clone())), None, Arc::new(()));
        let gsi = Gsi::open_with(
            &[device.unwrap().port(1).unwrap()],
            Options::default().smp_window(256, 4),
        )
        .unwrap();
        let requests = (1..=2000).map(|lid| ((), request(Lid(lid))));
        (gsi.client().unwrap()).stream(requests, |(), result| _ = result.unwrap());
        fabric.widest.load(Relaxed)
    })
}

#[test]
fn the_umad_driver_has_128_smps_and_256_others_in_flight() {
    assert_eq!(windows(DriverChoice::Umad), [128, 256]);
}

#[test]
fn the_bypass_driver_has_the_windows_of_the_driver_behind_it() {
    assert_eq!(windows(DriverChoice::Auto), [128, 256]);
}
