//! The simulated adapter's limits in docs/limits.md, at their real values.

use std::sync::mpsc;
use std::time::Instant;

use madrigal_device::driver::{DeviceDriver, Rings};
use madrigal_device::{Address, DeviceError, DeviceInfo, PortAttributes};
use madrigal_wire::{Gid, Guid, Lid};

use super::packet::{Assembler, Packet};
use super::watcher::Watcher;

#[test]
fn a_257th_sender_makes_all_unfinished_datagrams_be_dropped() {
    let arrivals = |senders| {
        let packet = |lid| Packet {
            address: Address::gsi(Lid(lid)),
            bytes: vec![7; 400],
            immediate: None,
        };
        let halves = Vec::from_iter((1..=senders).map(|lid| packet(lid).slots(1)));
        let mut assembler = Assembler::default();
        assert!(halves.iter().all(|it| assembler.take(&it[0]).is_none()));
        let whole = halves.iter().filter_map(|it| assembler.take(&it[1]));
        whole.count()
    };
    assert_eq!([256, 257].map(arrivals), [256, 1]);
}

/// Tells when its port is looked at.
struct Watched(mpsc::Sender<Instant>);

impl DeviceDriver for Watched {
    fn query(&self) -> Result<DeviceInfo, DeviceError> {
        Ok(DeviceInfo::new("watched".into(), "test", Guid(1)))
    }

    fn query_port(&self, _: u8) -> Result<PortAttributes, DeviceError> {
        self.0.send(Instant::now()).unwrap();
        Ok(PortAttributes::new(Guid(2)))
    }

    fn gids(&self, _: u8) -> Result<Vec<Gid>, DeviceError> {
        unreachable!()
    }

    fn pkeys(&self, _: u8) -> Result<Vec<u16>, DeviceError> {
        unreachable!()
    }

    fn open_rings(&self, _: u8) -> Result<Rings, DeviceError> {
        unreachable!()
    }
}

#[test]
#[ignore = "measures real time"]
fn a_simulated_port_is_looked_at_every_20_ms() {
    let (sender, looks) = mpsc::channel();
    let _watcher = Watcher::start(Watched(sender), Default::default()).unwrap();
    let looks = Vec::from_iter(looks.iter().take(30));
    // A busy machine can only lengthen a pause.
    let shortest = looks.windows(2).map(|pair| pair[1] - pair[0]).min();
    assert_eq!(shortest.unwrap().as_millis(), 20);
}
