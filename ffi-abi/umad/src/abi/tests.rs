//! What a program sees of a bug in the library.

use std::ffi::c_int;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use madrigal_device::DeviceError;
use madrigal_device::driver::{Listen, PortDriver, Rings};
use madrigal_device::ring::Channel;
use nix::errno::Errno;

unsafe extern "C" {
    safe fn umad_register(
        id: c_int,
        class: c_int,
        version: c_int,
        rmpp: u8,
        methods: &[u64; 2],
    ) -> c_int;
    safe fn umad_send(
        id: c_int,
        agent: c_int,
        umad: &mut [u8; 320],
        length: c_int,
        timeout: c_int,
        retries: c_int,
    ) -> c_int;
    safe fn umad_recv(id: c_int, umad: &mut [u8; 320], length: &mut c_int, timeout: c_int)
    -> c_int;
    safe fn umad_poll(id: c_int, timeout: c_int) -> c_int;
    safe fn umad_close_port(id: c_int) -> c_int;
}

const EIO: c_int = -(Errno::EIO as c_int);

struct Buggy;

impl PortDriver for Buggy {
    fn transmit(&self, _: bool) -> Result<(), DeviceError> {
        panic!("a bug")
    }

    fn fills_unprompted(&self) -> bool {
        true
    }

    fn descriptors<'a>(&'a self, _: &mut dyn FnMut(BorrowedFd<'a>)) {
        panic!("a bug")
    }

    fn woken(&self) -> Result<(), DeviceError> {
        panic!("a bug")
    }

    fn listen(&self, _: Listen) -> Result<(), DeviceError> {
        panic!("a bug")
    }

    fn set_capabilities(&self, _: u32, _: bool) -> Result<(), DeviceError> {
        panic!("a bug")
    }
}

/// A port whose far end sleeps, so that a send calls the driver.
fn open() -> (c_int, Channel) {
    let (far, handoff) = Channel::create().unwrap();
    let Channel { send, receive, .. } = Channel::join(handoff).unwrap();
    assert!(far.receive.watch().arm());
    let driver = Arc::new(Buggy);
    let rings = Rings {
        send,
        receive,
        driver,
    };
    (crate::port::open(rings).unwrap(), far)
}

#[test]
fn a_panic_becomes_an_error_code_and_costs_only_its_port() {
    let mut buffer = [0; 320];
    let ((registering, _far), (sending, _other)) = (open(), open());
    assert!(umad_register(registering, 9, 1, 0, &[2, 0]) < 0);
    assert_eq!(Errno::last(), Errno::EIO);
    assert_eq!(umad_poll(registering, 0), EIO);
    assert_eq!(umad_close_port(registering), 0);

    assert_eq!(umad_register(sending, 9, 1, 0, &[0, 0]), 0);
    assert_eq!(umad_send(sending, 0, &mut buffer, 256, 0, 0), EIO);
    assert_eq!(umad_close_port(sending), 0);

    let (waiting, _far) = open();
    assert_eq!(umad_poll(waiting, 0), -(Errno::ETIMEDOUT as c_int));
    assert_eq!(umad_poll(waiting, 60_000), EIO);
    assert_eq!(umad_recv(waiting, &mut buffer, &mut 256, 60_000), EIO);
    assert_eq!(umad_close_port(waiting), 0);
}
