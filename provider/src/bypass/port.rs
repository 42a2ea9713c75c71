//! The driver as the dispatcher sees it.

#![forbid(unsafe_code)]

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use madrigal_device::driver::{Bypass, Bypassed, Listen, PortDriver, Rings, VirtualClock};
use madrigal_device::ring::{AdapterRings, Watch};
use madrigal_device::{Address, BiasedGuard, BiasedMutex, Datagram, DeviceError, Port, poll};
use madrigal_wire::Lid;
use nix::sys::epoll::Epoll;

use super::direct::DirectPath;
use super::pump::{Kernel, Parts, Pump};
use super::traffic::{is_plain_request, is_within_reach};

/// Sends all that it can by the queue pair, and fails if there can be none.
pub fn forced(port: &Port, kernel: Rings) -> Result<Rings, DeviceError> {
    let (rings, driver) = join(port, kernel, prepare()?, true);
    driver.pump().open().map_err(|error| match error {
        DeviceError::Removed => error,
        _ => DeviceError::Unusable(format!(
            "{} port {} cannot use the bypass driver: {error}",
            port.device().name(),
            port.number()
        )),
    })?;
    Ok(rings)
}

/// Sends by the queue pair to the agents that turn out to answer it, if there can be one.
pub fn when_possible(port: &Port, kernel: Rings) -> Result<Rings, DeviceError> {
    Ok(match prepare() {
        Ok(prepared) => join(port, kernel, prepared, false).0,
        Err(error) => {
            tracing::info!("{} stays on umad: {error}", port.device().name());
            kernel
        }
    })
}

/// Finds out whether the port can have the queue pair, by making one.
pub fn check(port: &Port) -> Result<(), DeviceError> {
    let rings = AdapterRings::new()?;
    DirectPath::open(
        port,
        port.default_pkey_index()?,
        &rings.memory,
        &rings.inbound,
        false,
    )
    .map(drop)
}

fn prepare() -> Result<(AdapterRings, Arc<Epoll>), DeviceError> {
    let wakeup = poll::any_of([]).map_err(DeviceError::os("make an epoll set for the port"))?;
    Ok((AdapterRings::new()?, Arc::new(wakeup)))
}

fn join(
    port: &Port,
    kernel: Rings,
    (own, wakeup): (AdapterRings, Arc<Epoll>),
    is_forced: bool,
) -> (Rings, Arc<BypassPort>) {
    // If the table cannot be read, the dispatcher will not open the port anyway.
    let pkey_index = port.default_pkey_index().unwrap_or(0);
    let pump = Pump::new(Parts {
        port: port.clone(),
        pkey_index,
        kernel: Kernel::new(kernel.send, Arc::clone(&kernel.driver)),
        outbound: own.outbound,
        inbound: own.inbound,
        memory: own.memory,
        wakeup: Arc::clone(&wakeup),
        is_forced,
    });
    let driver = Arc::new(BypassPort {
        pkey_index,
        pump: BiasedMutex::new(pump),
        kernel: kernel.driver,
        kernel_arrivals: kernel.receive.watch(),
        wakeup,
        port: port.clone(),
    });
    let rings = Rings {
        send: own.send,
        receive: own.receive.taking_turns_with(kernel.receive),
        driver: driver.clone(),
    };
    (rings, driver)
}

struct BypassPort {
    pkey_index: u16,
    pump: BiasedMutex<Pump>,
    kernel: Arc<dyn PortDriver>,
    kernel_arrivals: Watch,
    wakeup: Arc<Epoll>,
    port: Port,
}

impl BypassPort {
    #[inline]
    fn pump(&self) -> BiasedGuard<'_, Pump> {
        self.pump.lock()
    }

    /// Runs a step whose failure is the port's end.
    #[inline]
    fn run(
        &self,
        step: impl FnOnce(&mut Pump) -> Result<(), DeviceError>,
    ) -> Result<(), DeviceError> {
        let mut pump = self.pump();
        step(&mut pump).inspect_err(|_| pump.close())
    }

    /// Queue pair `qp` of this port, as `requester` reaches it.
    fn as_seen_by(&self, requester: &Address, qp: u32) -> Option<Address> {
        let mut target = *requester;
        target.qp = qp;
        // RoCE has no LIDs.
        if requester.lid != Lid(0) {
            target.lid = Lid(self.port.query().ok()?.lid.0 | u16::from(requester.path_bits));
        }
        if let Some(grh) = &mut target.grh {
            grh.gid = self.port.gid(grh.gid_index.into()).ok()?;
        }
        Some(target)
    }
}

impl PortDriver for BypassPort {
    fn transmit(&self, _consumer_sleeps: bool) -> Result<(), DeviceError> {
        self.run(Pump::send)
    }

    fn collect(&self) -> Result<(), DeviceError> {
        self.run(Pump::collect)
    }

    fn fills_unprompted(&self) -> bool {
        self.kernel.fills_unprompted() || self.pump().is_direct()
    }

    fn keeps_tid_wraps(&self) -> bool {
        self.kernel.keeps_tid_wraps()
    }

    fn receive_depth(&self) -> usize {
        self.kernel.receive_depth()
    }

    fn descriptors<'a>(&'a self, each: &mut dyn FnMut(BorrowedFd<'a>)) {
        self.kernel.descriptors(each);
        each(self.wakeup.0.as_fd());
    }

    fn woken(&self) -> Result<(), DeviceError> {
        self.run(Pump::woken)
    }

    fn listen(&self, listen: Listen) -> Result<(), DeviceError> {
        self.kernel.listen(listen)?;
        self.pump().listens.replace(listen);
        Ok(())
    }

    fn set_capabilities(&self, bits: u32, on: bool) -> Result<(), DeviceError> {
        self.kernel.set_capabilities(bits, on)
    }

    fn virtual_clock(&self) -> Option<Arc<dyn VirtualClock>> {
        self.kernel.virtual_clock()
    }

    fn bypass(self: Arc<Self>) -> Option<Arc<dyn Bypass>> {
        Some(self)
    }
}

impl Bypass for BypassPort {
    fn poll(&self) -> bool {
        self.pump().poll() || self.kernel_arrivals.is_ready()
    }

    fn is_adapter(&self) -> bool {
        !self.kernel.fills_unprompted()
    }

    fn arm(&self) -> bool {
        let mut pump = self.pump();
        pump.arm();
        !pump.poll() && self.kernel_arrivals.arm()
    }

    fn pkey_index(&self) -> u16 {
        self.pkey_index
    }

    fn redirect_target(&self, Datagram { mad, address, .. }: &Datagram) -> Option<Address> {
        if !is_plain_request(mad) || !is_within_reach(address, self.pkey_index) {
            return None;
        }
        let mut pump = self.pump();
        let direct = pump
            .direct()
            .filter(|direct| !direct.served.has(address, mad))?;
        let qp = direct.pair.number();
        drop(pump);
        self.as_seen_by(address, qp)
    }

    fn bypassed(&self) -> Bypassed {
        self.pump().bypassed
    }
}
