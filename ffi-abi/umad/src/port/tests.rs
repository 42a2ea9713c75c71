//! A port's limits in docs/limits.md, at their real values. The test is the far end of its rings.

use std::os::fd::BorrowedFd;

use madrigal_device::Address;
use madrigal_device::driver::Listen;
use madrigal_device::ring::Channel;
use madrigal_device::umad::Header;
use madrigal_wire::{AttributeId, Class, Lid, Mad, Method, RmppHeader, RmppType};

use super::*;
use crate::system::now;

const CLASS: Class = Class::SUBNET_ADMIN;

struct Idle;

impl PortDriver for Idle {
    fn transmit(&self, _: bool) -> Result<(), DeviceError> {
        Ok(())
    }

    fn fills_unprompted(&self) -> bool {
        true
    }

    fn descriptors<'a>(&'a self, _: &mut dyn FnMut(BorrowedFd<'a>)) {}

    fn woken(&self) -> Result<(), DeviceError> {
        Ok(())
    }

    fn listen(&self, _: Listen) -> Result<(), DeviceError> {
        Ok(())
    }

    fn set_capabilities(&self, _: u32, _: bool) -> Result<(), DeviceError> {
        Ok(())
    }
}

/// A port with an agent that takes Gets, a header for that agent, and the far end.
fn open_port() -> (Port, Header, Channel) {
    let (far, handoff) = Channel::create().unwrap();
    let (port, header) = port_on(Channel::join(handoff).unwrap());
    (port, header, far)
}

fn port_on(Channel { send, receive, .. }: Channel) -> (Port, Header) {
    let driver = Arc::new(Idle);
    let mut port = Port::new(Rings {
        send,
        receive,
        driver,
    })
    .unwrap();
    let agent = port.register(Registration {
        class: CLASS,
        version: CLASS.current_version(),
        oui: 0,
        methods: 1 << Method::GET.0,
        rmpp_version: 1,
        user_rmpp: false,
    });
    (
        port,
        Header::new(agent.unwrap().into(), &Address::gsi(Lid(1)), 0),
    )
}

fn get() -> Mad {
    Mad::new(CLASS, Method::GET, AttributeId::CLASS_PORT_INFO)
}

#[test]
fn past_a_full_ring_1048576_mads_wait() {
    let ((mut port, header, _far), mad) = (open_port(), get());
    (0..1024 + 1_048_576).for_each(|_| port.send(&header, mad.bytes()).unwrap());
    assert_eq!(port.send(&header, mad.bytes()), Err(Errno::ENOMEM));
}

#[test]
fn past_200000_unread_messages_requests_are_dropped() {
    let (mut port, _, mut far) = open_port();
    let request = Datagram::new(Address::gsi(Lid(1)), get());
    for _ in 0..200_001 {
        assert!(far.send.push(&request));
        let _ = far.send.publish();
        port.pump(0);
    }
    assert_eq!(
        std::iter::from_fn(|| port.read(|_| Ok(())).ok()).count(),
        200_000
    );
}

#[test]
fn an_rmpp_message_holds_256_mib() {
    let ((mut port, header, far), mut first) = (open_port(), get());
    RmppHeader::new(RmppType::DATA).emit(&mut first);
    let fitting = CLASS.data_offset() + (256 << 20);
    let mut message = vec![0; fitting + 1];
    message[..Mad::SIZE].copy_from_slice(first.bytes());
    message[fitting - 1] = 7;
    assert_eq!(port.send(&header, &message), Err(Errno::ENOMEM));
    assert_eq!(port.send(&header, &message[..fitting]), Ok(()));

    let (mut peer, _) = port_on(far);
    while !port.transfers.is_empty() {
        peer.pump(now());
        port.pump(now());
    }
    let data = &message[CLASS.data_offset()..fitting];
    assert_eq!(peer.read(|it| Ok(it.rest == data)), Ok(true));
}
