//! What has happened to a device's ports since it was last reported.
//!
//! A port is compared with what it was, since verbs have no event for some changes and a device
//! may have no verbs. An event triggers a comparison at once, and reveals a change that has
//! already been undone, such as a link that went down and came back.

#![forbid(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Mutex;
use std::time::Duration;

use madrigal::verbs::{Event, Events, PortEvent, VerbsError};
use madrigal::wire::PortState;
use madrigal::{Device, DeviceError, Gid, Port, PortAttributes};

use super::requests::Source;
use crate::boundary::lock;

const EVENT_ERROR: u32 = 0x01;
const EVENT_STATE: u32 = 0x02;
const EVENT_ADDRESS: u32 = 0x04;
const EVENT_LINK_ADDRESS: u32 = 0x08;
const EVENT_PARTITION: u32 = 0x10;
const EVENT_MANAGEMENT: u32 = 0x20;

#[derive(Clone)]
struct PortView {
    attributes: PortAttributes,
    gids: Vec<Gid>,
    pkeys: Vec<u16>,
}

impl PortView {
    fn of(port: &Port) -> Result<PortView, DeviceError> {
        Ok(PortView {
            attributes: port.query()?,
            gids: port.gids()?,
            pkeys: port.pkeys()?,
        })
    }

    fn events_since(&self, earlier: &PortView) -> u32 {
        let (now, then) = (&self.attributes, &earlier.attributes);
        let manager = |it: &PortAttributes| (it.sm_lid, it.sm_sl);
        let lids = |it: &PortAttributes| (it.lid, it.lmc);
        let when = |has_changed: bool, event: u32| u32::from(has_changed) * event;
        when(now.state != then.state, EVENT_STATE)
            | when(self.gids != earlier.gids, EVENT_ADDRESS)
            | when(lids(now) != lids(then), EVENT_LINK_ADDRESS)
            | when(self.pkeys != earlier.pkeys, EVENT_PARTITION)
            | when(manager(now) != manager(then), EVENT_MANAGEMENT)
    }
}

pub struct Ports {
    device: Device,
    /// The simulator has no events for its tables.
    is_simulated: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    ports: Vec<Watched>,
    /// Subscribed at the first request, since an open context can hold up a device's removal.
    events: Option<Events>,
    has_asked: bool,
}

struct Watched {
    port: Port,
    reported: PortView,
    /// What only events have shown, and no request has been told.
    unreported: u32,
    /// Reading the tables takes a system call for each entry, so it waits for a reason.
    are_tables_stale: bool,
    /// How many reports there have been, and the latest.
    latest: (u64, u32),
}

impl Ports {
    pub fn new(device: &Device) -> Result<Ports, DeviceError> {
        let ports = device.ports().map(|port| {
            Ok(Watched {
                reported: PortView::of(&port)?,
                port,
                unreported: 0,
                are_tables_stale: true,
                latest: (0, 0),
            })
        });
        let ports = ports.collect::<Result<_, DeviceError>>()?;
        let state = Mutex::new(State {
            ports,
            ..State::default()
        });
        Ok(Ports {
            device: device.clone(),
            is_simulated: device.query()?.driver == "sim",
            state,
        })
    }

    /// Begins a request, and gives the number of the reports that came before it.
    pub fn begin(&self, port: u8) -> u64 {
        let mut state = lock(&self.state);
        if !std::mem::replace(&mut state.has_asked, true) {
            let context = crate::verbs::open(&self.device);
            state.events = context.and_then(|it| it.events()).ok();
        }
        state.port(port).map_or(0, |it| it.latest.0)
    }

    /// The flags of a later report than the first `before`. All who wait on a port get the same.
    pub fn report_after(&self, port: u8, before: u64) -> Option<u32> {
        let mut state = lock(&self.state);
        let has_no_events = self.is_simulated || state.events.is_none();
        let watched = state.port(port)?;
        watched.are_tables_stale |= has_no_events;
        if watched.latest.0 == before {
            watched.look();
        }
        let (count, flags) = watched.latest;
        (count > before).then_some(flags)
    }
}

impl State {
    fn port(&mut self, number: u8) -> Option<&mut Watched> {
        self.ports.iter_mut().find(|it| it.port.number() == number)
    }
}

impl Watched {
    /// An event that the last report has already covered adds nothing.
    fn note(&mut self, event: PortEvent) {
        let was_active = self.reported.attributes.state == PortState::Active;
        self.are_tables_stale = true;
        self.unreported |= match event {
            PortEvent::Down if was_active => EVENT_STATE,
            PortEvent::Active if !was_active => EVENT_STATE,
            PortEvent::Reregister => EVENT_MANAGEMENT,
            _ => 0,
        };
    }

    fn look(&mut self) {
        let now = if std::mem::take(&mut self.are_tables_stale) {
            PortView::of(&self.port)
        } else {
            self.port.query().map(|attributes| PortView {
                attributes,
                ..self.reported.clone()
            })
        };
        let flags = now.map_or(EVENT_ERROR, |now| {
            let earlier = std::mem::replace(&mut self.reported, now);
            self.reported.events_since(&earlier) | std::mem::take(&mut self.unreported)
        });
        if flags != 0 {
            self.latest = (self.latest.0 + 1, flags);
        }
    }
}

impl Source for Ports {
    fn descriptor(&self) -> Option<io::Result<OwnedFd>> {
        let events = &lock(&self.state).events;
        Some(events.as_ref()?.as_fd().try_clone_to_owned())
    }

    fn refresh(&self) {
        let mut state = lock(&self.state);
        while let Some(next) = state.events.as_ref().map(|it| it.wait(Duration::ZERO)) {
            match next {
                Ok(Event::Port(number, event)) => _ = state.port(number).map(|it| it.note(event)),
                Ok(_) => {}
                Err(VerbsError::TimedOut) => return,
                Err(_) => {
                    state.events = None;
                    for port in &mut state.ports {
                        port.latest = (port.latest.0 + 1, EVENT_ERROR);
                    }
                }
            }
        }
    }

    fn is_polled(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use madrigal::{Lid, Simulator};

    use super::*;

    #[test]
    fn each_kind_of_change_has_its_event() {
        let port = Simulator::start("fat-tree:4").unwrap().port().unwrap();
        let before = PortView::of(&port).unwrap();
        let after = |change: fn(&mut PortView)| {
            let mut now = before.clone();
            change(&mut now);
            now.events_since(&before)
        };
        assert_eq!(after(|_| ()), 0);
        assert_eq!(
            after(|now| now.attributes.state = PortState::Init),
            EVENT_STATE
        );
        assert_eq!(after(|now| now.gids[0].0[0] ^= 1), EVENT_ADDRESS);
        assert_eq!(after(|now| now.attributes.lmc = 2), EVENT_LINK_ADDRESS);
        assert_eq!(after(|now| now.pkeys[1] = 0x8001), EVENT_PARTITION);
        assert_eq!(
            after(|now| now.attributes.sm_lid = Lid(99)),
            EVENT_MANAGEMENT
        );
    }

    #[test]
    fn a_flap_between_two_looks_is_told_once() {
        let port = Simulator::start("fat-tree:4").unwrap().port().unwrap();
        let ports = Ports::new(port.device()).unwrap();
        let hear = |event| lock(&ports.state).ports[0].note(event);
        assert_eq!(ports.report_after(1, 0), None);
        hear(PortEvent::Down);
        assert_eq!(ports.report_after(1, 0), Some(EVENT_STATE));
        assert_eq!(ports.report_after(1, 0), Some(EVENT_STATE));
        hear(PortEvent::Active);
        assert_eq!(ports.report_after(1, 1), None);
    }
}
