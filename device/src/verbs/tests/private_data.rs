//! How much private data an endpoint hands to its connection manager.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex};

use madrigal_wire::{Guid, Lid};
use nix::sys::eventfd::EventFd;

use super::*;
use crate::driver::{DeviceDriver, Driver, Found, connect_endpoint, datagram_endpoint};
use crate::verbs::backend::{Addresses, Endpoint, EndpointEvent, Offer, Result};
use crate::verbs::endpoint::Opener;
use crate::{Address, DeviceError};

const PEER: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 1));
const AT_ONCE: Duration = Duration::ZERO;

/// A connection manager that finds any peer at once, gives a listener a request, and sends nothing.
#[derive(Clone)]
struct Manager {
    bell: Arc<EventFd>,
    event: Arc<Mutex<Option<EndpointEvent>>>,
    /// The private data of each message that it was to send.
    sent: Arc<Mutex<Vec<Vec<u8>>>>,
}

impl Manager {
    fn report(&self, event: EndpointEvent) -> Result<()> {
        *self.event.lock().unwrap() = Some(event);
        Ok(())
    }

    fn send(&self, data: &[u8]) -> Result<()> {
        self.sent.lock().unwrap().push(data.into());
        Ok(())
    }
}

impl Driver for Manager {
    fn devices(&self) -> std::result::Result<Vec<Found>, DeviceError> {
        unreachable!()
    }

    fn open(&self, _: &str) -> std::result::Result<Box<dyn DeviceDriver>, DeviceError> {
        unreachable!()
    }

    fn endpoint(&self, _: Transport) -> Result<Box<dyn Endpoint>> {
        Ok(Box::new(self.clone()))
    }
}

impl Endpoint for Manager {
    fn descriptor(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }

    fn next_event(&self) -> Result<Option<EndpointEvent>> {
        Ok(self.event.lock().unwrap().take())
    }

    fn bind(&self, _: SocketAddr) -> Result<()> {
        unreachable!()
    }

    fn listen(&self, _: u32) -> Result<()> {
        let asked = ConnectParameters::default();
        self.report(EndpointEvent::Request(Box::new(self.clone()), asked))
    }

    fn resolve_address(&self, _: SocketAddr) -> Result<()> {
        self.report(EndpointEvent::AddressResolved)
    }

    fn resolve_route(&self) -> Result<()> {
        self.report(EndpointEvent::RouteResolved)
    }

    fn addresses(&self) -> Result<Addresses> {
        Ok(Addresses {
            local: None,
            peer: None,
            device: Some(DeviceAddress::new(Guid(1), 1, 0xffff)),
        })
    }

    fn attributes(&self, state: QueuePairState) -> Result<QueuePairAttributes> {
        let change = QueuePairAttributes::to(state);
        Ok(match state {
            QueuePairState::Init => change.port(1).pkey_index(0).access(Access::NONE),
            QueuePairState::ReadyToReceive => (change
                .path(AddressVector::new(1, &Address::gsi(Lid(1)))))
            .path_mtu(256)
            .remote_qp(7)
            .receive_psn(0)
            .min_rnr_timer(0),
            _ => change.send_psn(0).ack_timeout(0).retries(0).rnr_retries(0),
        })
    }

    fn connect(&self, offer: &Offer) -> Result<()> {
        self.send(&offer.parameters.data)
    }

    fn accept(&self, offer: Option<&Offer>) -> Result<()> {
        self.send(&offer.unwrap().parameters.data)
    }

    fn reject(&self, data: &[u8]) -> Result<()> {
        self.send(data)
    }

    fn disconnect(&self) -> Result<()> {
        unreachable!()
    }
}

/// Asserts that `send` hands over `most` bytes whole, and of one more nothing.
#[track_caller]
fn assert_holds(most: usize, send: impl Fn(&Rig, &Manager, &[u8]) -> Result<()>) {
    let manager = Manager {
        bell: Arc::new(EventFd::new().unwrap()),
        event: Arc::default(),
        sent: Arc::default(),
    };
    let data = Vec::from_iter(0..=most as u8);
    let refusal = send(&Rig::new(), &manager, &data).unwrap_err().to_string();
    assert!(refusal.ends_with(&format!("holds {most}")), "{refusal}");
    send(&Rig::new(), &manager, &data[..most]).unwrap();
    assert_eq!(*manager.sent.lock().unwrap(), [&data[..most]]);
}

fn opener(rig: &Rig) -> Opener {
    let device = rig.domain.context().device().clone();
    Arc::new(move |_| Ok(device.clone()))
}

#[test]
fn a_connection_takes_56_196_and_148_bytes_of_private_data() {
    let request = |rig: &Rig, manager: &Manager| {
        let listener = connect_endpoint(manager, opener(rig))?;
        listener
            .listen(1)
            .and_then(|()| listener.next_request(AT_ONCE))
    };
    assert_holds(56, |rig, manager, data| {
        let endpoint = connect_endpoint(manager, opener(rig))?;
        endpoint.resolve(PEER, AT_ONCE)?;
        endpoint.connect(&rig.pair(1), PEER, &ConnectParameters::with_data(data))
    });
    assert_holds(196, |rig, manager, data| {
        rig.adapter.desk().state = Some(QueuePairState::Reset);
        request(rig, manager)?.accept(&rig.pair(1), &ConnectParameters::with_data(data))
    });
    assert_holds(148, |rig, manager, data| {
        request(rig, manager)?.reject(data)
    });
}

#[test]
fn a_lookup_takes_180_bytes_of_private_data_and_its_answers_136() {
    let request = |rig: &Rig, manager: &Manager| {
        let listener = datagram_endpoint(manager, opener(rig))?;
        listener
            .listen(1)
            .and_then(|()| listener.next_request(AT_ONCE))
    };
    assert_holds(180, |rig, manager, data| {
        let endpoint = datagram_endpoint(manager, opener(rig))?;
        endpoint.resolve(PEER, AT_ONCE)?;
        endpoint.lookup(PEER, data)
    });
    assert_holds(136, |rig, manager, data| {
        let (room, queue) = (Capacity::new(1, 1), &rig.queue);
        let pair = (rig.domain).queue_pair(Transport::Datagram, room, queue, queue)?;
        request(rig, manager)?.accept(&pair, data)
    });
    assert_holds(136, |rig, manager, data| {
        request(rig, manager)?.reject(data)
    });
}
