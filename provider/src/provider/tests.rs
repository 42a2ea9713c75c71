//! The life cycle of providers and devices, over a driver that counts what is alive.

use std::sync::Arc;

use madrigal_device::driver::{DeviceDriver, Driver, Found, Rings};
use madrigal_device::{DeviceError, DeviceInfo, PortAttributes};
use madrigal_wire::{Gid, Guid};

use super::{Provider, parse_guid};

const NODE: Guid = Guid(0x0002_c903_0000_1000);
const BROKEN: Guid = Guid(0x0002_c903_0000_2000);

/// Each field is shared with the test, which counts its references.
#[derive(Clone, Default)]
struct Counting {
    drivers: Arc<()>,
    devices: Arc<()>,
}

struct CountingDriver(Counting);

struct CountedDevice {
    info: DeviceInfo,
    _alive: Arc<()>,
}

impl Counting {
    fn provider(&self) -> Provider {
        Provider::with_driver(CountingDriver(self.clone()))
    }

    /// How many drivers and devices are alive.
    fn alive(&self) -> (usize, usize) {
        let drivers = Arc::strong_count(&self.drivers) - 1;
        (drivers, Arc::strong_count(&self.devices) - 1 - drivers)
    }
}

fn info(name: &str) -> DeviceInfo {
    let mut info = DeviceInfo::new(
        name.into(),
        "test",
        if name == "good" { NODE } else { BROKEN },
    );
    info.port_count = 2;
    info
}

impl Driver for CountingDriver {
    fn devices(&self) -> Result<Vec<Found>, DeviceError> {
        Ok(["broken", "good"]
            .map(|name| Found {
                name: name.into(),
                info: Ok(info(name)),
            })
            .into())
    }

    fn open(&self, name: &str) -> Result<Box<dyn DeviceDriver>, DeviceError> {
        Ok(Box::new(CountedDevice {
            info: info(name),
            _alive: self.0.devices.clone(),
        }))
    }
}

impl DeviceDriver for CountedDevice {
    fn query(&self) -> Result<DeviceInfo, DeviceError> {
        Some(self.info.clone())
            .filter(|info| info.node_guid != BROKEN)
            .ok_or(DeviceError::Removed)
    }

    fn query_port(&self, port: u8) -> Result<PortAttributes, DeviceError> {
        Ok(PortAttributes::new(Guid(NODE.0 + u64::from(port))))
    }

    fn gids(&self, port: u8) -> Result<Vec<Gid>, DeviceError> {
        Ok(vec![Gid::new(
            Gid::DEFAULT_PREFIX,
            self.query_port(port)?.guid,
        )])
    }

    fn pkeys(&self, _port: u8) -> Result<Vec<u16>, DeviceError> {
        Ok(vec![0x7fff, 0xffff])
    }

    fn open_rings(&self, _port: u8) -> Result<Rings, DeviceError> {
        Err(DeviceError::Removed)
    }
}

#[test]
fn open_looks_up_node_and_port_guids_and_names() {
    let provider = Counting::default().provider();
    assert_eq!(provider.open_device(NODE).unwrap().name(), "good");
    assert_eq!(provider.open_device(Guid(NODE.0 + 2)).unwrap().guid(), NODE);
    assert_eq!(provider.open_named("good").unwrap().guid(), NODE);
}

#[test]
fn an_unknown_guid_is_a_distinct_error_that_lists_the_known_ones() {
    let provider = Counting::default().provider();
    let error = provider.query_device(Guid(7)).unwrap_err();
    assert!(matches!(error, DeviceError::UnknownDevice { .. }));
    assert_eq!(
        error.to_string(),
        "no device is called 0x0000000000000007; the known devices are: \
         0x0002c90300002000 (broken), 0x0002c90300001000 (good)"
    );
    assert!(matches!(
        provider.open_named("../good"),
        Err(DeviceError::UnknownDevice { .. })
    ));
}

#[test]
fn a_guid_is_a_number_whose_bytes_are_never_swapped() {
    let provider = Counting::default().provider();
    assert!(provider.open_device(Guid(NODE.0.swap_bytes())).is_err());
    for text in ["0x2c90300001000", "0002c90300001000", "0002:c903:0000:1000"] {
        assert_eq!(parse_guid(text), Some(NODE));
    }
    for text in ["mlx5_0", "12", "0x", "0x+1", "0x10002c90300001000"] {
        assert_eq!(parse_guid(text), None);
    }
}

#[test]
fn a_device_keeps_its_provider_alive() {
    let counts = Counting::default();
    let port = counts
        .provider()
        .open_device(NODE)
        .unwrap()
        .port(1)
        .unwrap();
    assert_eq!(counts.alive(), (1, 1));
    assert_eq!(port.query().unwrap().guid, Guid(NODE.0 + 1));
    drop(port);
    assert_eq!(counts.alive(), (0, 0));
}

#[test]
fn a_failed_open_and_a_query_leave_nothing_behind() {
    let counts = Counting::default();
    let provider = counts.provider();
    assert!(matches!(
        provider.open_device(BROKEN),
        Err(DeviceError::Removed)
    ));
    assert!(provider.open_device(Guid(7)).is_err());
    assert_eq!(provider.query_device(NODE).unwrap(), info("good"));
    assert_eq!(counts.alive(), (1, 0));
    drop(provider);
    assert_eq!(counts.alive(), (0, 0));
}

#[test]
fn port_zero_and_ports_past_the_count_are_rejected() {
    let device = Counting::default().provider().open_device(NODE).unwrap();
    for number in [0, 3, 255] {
        assert!(matches!(
            device.port(number),
            Err(DeviceError::UnknownPort { last: 2, .. })
        ));
    }
    let port = device.port(2).unwrap();
    assert_eq!(
        (port.pkey(1).unwrap(), port.find_pkey(0xffff).unwrap()),
        (0xffff, Some(1))
    );
    assert!(matches!(
        port.pkey(2),
        Err(DeviceError::UnknownIndex { .. })
    ));
}

#[test]
fn an_absent_gid_is_reported_like_an_absent_pkey() {
    let port = Counting::default()
        .provider()
        .open_device(NODE)
        .unwrap()
        .port(1)
        .unwrap();
    assert_eq!(port.find_gid(port.gid(0).unwrap()).unwrap(), Some(0));
    assert_eq!(port.find_gid(Gid([9; 16])).unwrap(), None);
    assert_eq!(port.find_pkey(0x8001).unwrap(), None);
}

#[test]
fn a_missing_simulator_is_an_error_that_names_its_socket() {
    let folder = tempfile::tempdir().unwrap();
    let error = Provider::simulator(folder.path().join("nobody.sock"))
        .default_port()
        .unwrap_err();
    assert!(error.to_string().contains("nobody.sock"), "{error}");
}
