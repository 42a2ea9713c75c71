//! A client with nothing between the test and the rings.

use std::fmt::Display;
use std::time::{Duration, Instant};

use madrigal_device::driver::{Listen, OpenRings, Rings};
use madrigal_device::{Address, Datagram, DeviceError, Port};
use madrigal_sim::Simulator;
use madrigal_wire::{Attribute, Class, Lid, Mad, Method, PortCounters, PortInfo, Status};
use madrigal_wire::{PhysicalState, PortState};
use nix::poll::{PollFd, PollFlags, poll};

/// Long enough for any machine, on real time.
pub const PATIENCE: Duration = Duration::from_secs(60);

// In `fat-tree:36`, hosts 1 to 18 are on ports 1 to 18 of the first leaf and the rest on the
// second. Ports 19 to 36 of both go to one spine: to its ports 1 to 18, and 19 to 36.
pub const LEAF_1: u16 = 37;
pub const LEAF_2: u16 = 38;
pub const SPINE: u16 = 39;

/// `fat-tree:36` on virtual time.
pub fn fabric() -> Simulator {
    Simulator::builder()
        .virtual_time()
        .start("fat-tree:36")
        .unwrap()
}

#[track_caller]
pub fn control(fabric: &Simulator, line: &str) {
    fabric
        .control(&line.split(' ').collect::<Vec<_>>())
        .unwrap();
}

/// Where a request goes: to a LID, or out of these ports.
#[derive(Clone, Copy)]
pub enum To<'a> {
    Lid(u16),
    Hops(&'a [u8]),
}

pub fn get<A: Attribute>(to: To, modifier: u32) -> Datagram {
    let mut mad = Mad::new(A::CLASS, Method::GET, A::ID);
    mad.set_modifier(modifier);
    let address = match to {
        To::Lid(lid) if A::CLASS == Class::SUBNET => Address::smi(Lid(lid)),
        To::Lid(lid) => Address::gsi(Lid(lid)),
        To::Hops(hops) => {
            mad.set_class(Class::SUBNET_DIRECTED);
            let route = mad.route_mut();
            route.set_dr_slid(Lid::PERMISSIVE);
            route.set_dr_dlid(Lid::PERMISSIVE);
            route.set_hop_count(hops.len() as u8);
            route.initial_path_mut()[1..=hops.len()].copy_from_slice(hops);
            Address::smi(Lid::PERMISSIVE)
        }
    };
    Datagram::new(address, mad)
}

pub fn set<A: Attribute>(to: To, modifier: u32, attribute: A) -> Datagram {
    let mut request = get::<A>(to, modifier);
    request.mad.set_method(Method::SET);
    *request.mad.attribute_mut() = attribute;
    request
}

/// Asks for the counters of port 1.
pub fn counters(lid: u16) -> Datagram {
    let mut request = get::<PortCounters>(To::Lid(lid), 0);
    request
        .mad
        .attribute_mut::<PortCounters>()
        .set_port_select(1);
    request
}

pub fn numbered(mut datagram: Datagram, tid: u64) -> Datagram {
    datagram.mad.set_tid(tid);
    datagram
}

/// The part of a TID that is the client's own.
pub fn number(datagram: &Datagram) -> u64 {
    u64::from(datagram.mad.tid() as u32)
}

pub struct Probe {
    _port: Port,
    pub rings: Rings,
}

impl Probe {
    pub fn on(fabric: &Simulator, node: impl Display) -> Probe {
        Probe::of(fabric.port_on(node).unwrap())
    }

    pub fn of(port: Port) -> Probe {
        Probe {
            rings: port.open_rings().unwrap(),
            _port: port,
        }
    }

    pub fn listen(&self, class: Class, methods: &[Method]) -> Result<(), DeviceError> {
        self.rings.driver.listen(Listen {
            class,
            version: class.current_version(),
            oui: 0,
            methods: methods.iter().fold(0, |mask, method| mask | 1 << method.0),
            any_version: false,
        })
    }

    /// False if the ring is full.
    pub fn try_send(&mut self, datagram: &Datagram) -> bool {
        let fits = self.rings.send.push(datagram);
        self.rings
            .driver
            .transmit(self.rings.send.publish())
            .unwrap();
        fits
    }

    pub fn send(&mut self, datagram: &Datagram) {
        let start = Instant::now();
        while !self.try_send(datagram) {
            assert!(start.elapsed() < PATIENCE, "the simulator takes nothing");
            std::thread::yield_now();
        }
    }

    /// What has arrived already.
    pub fn take(&mut self) -> Option<Datagram> {
        let mut datagram = Datagram::default();
        self.rings.driver.collect().unwrap();
        self.rings.receive.refresh().unwrap();
        let arrived = self.rings.receive.pop(&mut datagram);
        self.rings.receive.release();
        arrived.then_some(datagram)
    }

    /// Sleeps until the doorbell rings.
    pub fn sleep(&self) -> Result<(), DeviceError> {
        self.rings.driver.descriptors(&mut |fd| {
            let patience = PATIENCE.as_millis() as u16;
            assert_eq!(
                poll(&mut [PollFd::new(fd, PollFlags::POLLIN)], patience),
                Ok(1)
            );
        });
        self.rings.driver.woken()
    }

    /// The next datagram. On virtual time it gives up after a minute; on real time one must come.
    pub fn receive(&mut self) -> Option<Datagram> {
        let clock = self
            .rings
            .driver
            .virtual_clock()
            .map(|clock| (clock.now() + PATIENCE, clock));
        loop {
            if let Some(datagram) = self.take() {
                return Some(datagram);
            }
            match &clock {
                Some((end, clock)) if clock.now() >= *end => return None,
                Some((end, clock)) => clock.advance(*end),
                None if self.rings.receive.watch().arm() => self.sleep().unwrap(),
                None => {}
            }
        }
    }

    pub fn ask(&mut self, request: &Datagram) -> Option<Datagram> {
        self.send(request);
        self.receive()
    }

    pub fn status(&mut self, request: &Datagram) -> Option<Status> {
        self.ask(request).map(|response| response.mad.status())
    }

    pub fn reaches(&mut self, lid: u16) -> bool {
        self.status(&counters(lid)) == Some(Status::OK)
    }

    #[track_caller]
    pub fn fetch<A: Attribute>(&mut self, request: &Datagram) -> A {
        let response = self.ask(request).expect("an answer").mad;
        assert_eq!(
            (response.method(), response.status()),
            (Method::GET_RESP, Status::OK)
        );
        *response.attribute()
    }

    #[track_caller]
    pub fn get<A: Attribute>(&mut self, to: To, modifier: u32) -> A {
        self.fetch(&get::<A>(to, modifier))
    }

    #[track_caller]
    pub fn set<A: Attribute>(&mut self, to: To, modifier: u32, attribute: A) -> A {
        self.fetch(&set(to, modifier, attribute))
    }

    /// Reads a PortInfo, and writes it back with `change`.
    pub fn change_port(
        &mut self,
        to: To,
        port: u32,
        change: impl FnOnce(&mut PortInfo),
    ) -> Option<Status> {
        let mut info: PortInfo = self.get(to, port);
        info.set_state(PortState::NoChange);
        info.set_physical_state(PhysicalState::NoChange);
        change(&mut info);
        self.status(&set(to, port, info))
    }
}
