//! Both ends of the socket against each other, and each against a peer that misbehaves.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use madrigal_device::driver::{DeviceDriver, Driver, Listen, Rings};
use madrigal_device::{Address, Datagram, DeviceError};
use madrigal_wire::{AttributeId, Class, Gid, Lid, Mad, Method};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};

use super::listener::Listener;
use super::*;
use crate::device::{Connection, SimDevice};
use crate::protocol::{
    MAX_MESSAGE, NodeReply, Request, decode, decode_reply, encode, encode_reply, frame,
};
use crate::{SimulatedNode, Simulator, attach};

const LONG: Duration = Duration::from_secs(30);

struct Daemon {
    simulator: Simulator,
    path: PathBuf,
    _folder: tempfile::TempDir,
}

fn start_at(path: &Path) -> Simulator {
    let builder = Simulator::builder().socket(path);
    builder.start("fat-tree:8").unwrap()
}

fn start() -> Daemon {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fabric");
    Daemon {
        simulator: start_at(&path),
        path,
        _folder: folder,
    }
}

impl Daemon {
    fn node(&self, name: &str) -> SimulatedNode {
        SimulatedNode::served_at(&self.path).named(name)
    }

    fn rings(&self, name: &str) -> Rings {
        attach(&self.node(name)).unwrap().0.open_rings(1).unwrap()
    }

    fn client(&self) -> Box<dyn Connection> {
        Box::new(Client::connect(&self.path).unwrap())
    }

    fn raw_socket(&self) -> OwnedFd {
        listener::connect(&self.path, LONG).unwrap()
    }
}

fn wait_for_doorbell(rings: &Rings) -> Result<(), DeviceError> {
    rings.driver.descriptors(&mut |fd| {
        assert_eq!(
            poll(&mut [PollFd::new(fd, PollFlags::POLLIN)], 30_000u16),
            Ok(1)
        );
    });
    rings.driver.woken()
}

fn complaint(path: &Path) -> String {
    let devices = SimulatedNode::served_at(path).devices();
    devices.unwrap_err().to_string()
}

#[test]
fn a_client_sees_the_node_that_it_named() {
    let daemon = start();
    let (device, preferred) = attach(&daemon.node("7")).unwrap();
    let description = device.query().unwrap().description;
    assert_eq!((&*description, preferred), ("host00007 HCA-1", 1));
    let port = device.query_port(1).unwrap();
    assert_eq!(port.lid, Lid(7));
    assert!(port.width.is_some() && port.speed.is_some());
    let gid = Gid::new(Gid::DEFAULT_PREFIX, port.guid);
    assert_eq!(device.gids(1).unwrap()[0], gid);
    assert_eq!(device.pkeys(1).unwrap()[..2], [0xffff, 0]);
    for absent in [0, 3] {
        let refused = device.query_port(absent).unwrap_err().to_string();
        assert_eq!(refused, format!("sim0 has no port {absent}"));
    }
    let unknown = daemon.node("x").devices();
    assert!(matches!(unknown, Err(DeviceError::Unusable(_))));
}

#[test]
fn datagrams_and_doorbells_cross_a_socket_with_a_long_path() {
    let folder = tempfile::tempdir().unwrap();
    let deep = folder.path().join("d".repeat(200));
    std::fs::create_dir(&deep).unwrap();
    let simulator = start_at(&deep.join("fabric"));
    let (device, _) = attach(&SimulatedNode::served_at(deep.join("fabric"))).unwrap();
    let mut rings = device.open_rings(1).unwrap();
    let asked = AttributeId::CLASS_PORT_INFO;
    let mad = Mad::new(Class::PERFORMANCE, Method::GET, asked);
    let sent = Datagram::new(Address::gsi(Lid(5)), mad);
    assert!(rings.receive.watch().arm() && rings.send.push(&sent));
    rings.driver.transmit(rings.send.publish()).unwrap();
    wait_for_doorbell(&rings).unwrap();
    let mut received = Datagram::default();
    assert!(rings.receive.refresh().unwrap() == 1 && rings.receive.pop(&mut received));
    assert_eq!(received.address.lid, Lid(5));
    assert_eq!(received.mad.method(), Method::GET_RESP);
    drop(simulator);
    assert_eq!(std::fs::read_dir(deep).unwrap().count(), 0);
}

#[test]
fn capabilities_add_up_and_end_with_the_connection() {
    let daemon = start();
    let (device, _) = attach(&daemon.node("7")).unwrap();
    let mask = || device.query_port(1).unwrap().capability_mask;
    let (before, rings, rival) = (mask(), daemon.rings("7"), daemon.rings("7"));
    let [one, other] = [1 << 19, 1 << 17];
    for (bits, on, held) in [
        (one, true, one),
        (other, true, one | other),
        (one, false, other),
    ] {
        rings.driver.set_capabilities(bits, on).unwrap();
        assert_eq!(mask() ^ before, held);
    }
    let listen = Listen {
        class: Class(9),
        version: 1,
        oui: 0,
        methods: 6,
        any_version: false,
    };
    rings.driver.listen(listen).unwrap();
    let taken = rival.driver.listen(listen);
    assert!(matches!(taken, Err(DeviceError::ClassTaken(Class(9)))));
    drop(rings);
    assert_eq!(mask(), before);
    rival.driver.listen(listen).unwrap();
}

#[test]
fn the_end_of_the_simulator_removes_the_device() {
    let daemon = start();
    let (rings, (device, _)) = (daemon.rings("7"), attach(&daemon.node("7")).unwrap());
    drop(daemon.simulator);
    let woken = wait_for_doorbell(&rings);
    assert!(matches!(woken, Err(DeviceError::Removed)));
    assert!(matches!(device.query(), Err(DeviceError::Removed)));
    let _successor = start_at(&daemon.path);
    assert!(matches!(device.open_rings(1), Err(DeviceError::Removed)));
}

#[test]
fn each_wrong_path_is_explained_and_only_a_stale_socket_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let [file, stream, stale] = ["file", "stream", "stale"].map(|name| folder.path().join(name));
    assert!(complaint(&file).contains("no simulator's socket"));
    std::fs::write(&file, "precious").unwrap();
    let _stream = UnixListener::bind(&stream).unwrap();
    drop(UnixListener::bind(&stale).unwrap());
    assert!(complaint(&file).ends_with("is not a madrigal simulator"));
    assert!(complaint(&stream).ends_with("is not a madrigal simulator"));
    assert!(complaint(&stale).contains("has ended"));

    let _simulator = start_at(&stale);
    let bind = |path: &PathBuf| Server::new().unwrap().bind(path).unwrap_err().to_string();
    assert!(bind(&file).ends_with("is not a socket"));
    assert!(bind(&stream).ends_with("is listening there"));
    assert!(bind(&stale).ends_with("is listening there"));
    assert_eq!(std::fs::read(file).unwrap(), b"precious");
}

#[test]
fn a_silent_late_or_foreign_server_is_explained() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fabric");
    let listener = Listener::bind(&path).unwrap();
    let mut client = Client::connect(&path).unwrap();
    let server = listener.socket.accept().unwrap().0.into();
    let ask = |client: &(dyn Connection + 'static)| {
        let reply = client.call::<u8>(Request::Node { node: 0 });
        reply.map_err(|error| error.to_string())
    };
    client.timeout = Duration::from_millis(10);
    let silence = ask(&client).unwrap_err();
    assert!(silence.contains("did not answer within 10ms"));

    client.timeout = LONG;
    let answer = |replies: &[&[u8]]| {
        for reply in replies {
            transport::send(&server, reply, &[]).unwrap();
        }
        ask(&client)
    };
    let [late, due] = [1, 2].map(|call| frame(call, &encode_reply(Ok(call as u8))));
    assert_eq!(answer(&[&late, &due]), Ok(2));
    let padded = answer(&[&frame(3, &[0, 2, 0])]).unwrap_err();
    assert!(padded.ends_with("is malformed"));
    let older = answer(&[b"madrigal\x01\0\0\0\0\0\0\0"]).unwrap_err();
    assert!(older.contains("version 1 of its protocol and this program version 2; restart"));
    let foreign = answer(&[b"HTTP/1.1 400"]).unwrap_err();
    assert!(foreign.ends_with("not a madrigal simulator"));
}

#[test]
fn a_client_of_another_version_is_told_this_one_and_cut_off() {
    let daemon = start();
    let socket = daemon.raw_socket();
    transport::send(&socket, b"madrigal\x01\0\0\0\x01\0\0\0\0\0", &[]).unwrap();
    let receive = || {
        let mut buffer = [0; 64];
        poll(
            &mut [PollFd::new(socket.as_fd(), PollFlags::POLLIN)],
            30_000u16,
        )
        .unwrap();
        transport::receive(&socket, &mut buffer).map(|(length, _)| buffer[..length].to_vec())
    };
    assert_eq!(receive().unwrap(), b"madrigal\x02\0\0\0\0\0\0\0");
    assert_eq!(receive(), Err(Errno::ECONNRESET));
}

#[test]
fn clients_that_babble_or_never_read_do_not_hold_up_others() {
    let daemon = start();
    let [babbler, deaf] = [(); 2].map(|()| daemon.raw_socket());
    transport::send(&babbler, b"hello", &[]).unwrap();
    let request = frame(1, &encode(&Request::Command(vec!["stats".into()])).unwrap());
    while let Ok(()) | Err(Errno::EAGAIN) = transport::send(&deaf, &request, &[]) {
        std::thread::yield_now();
    }
    let client = daemon.client();
    let (node, port) = (u32::MAX, 1);
    for (request, cause) in [
        (Request::Open { node, port }, "has no node 4294967295"),
        (Request::Host { node }, "has no node 4294967295"),
        (Request::Counters { node, port }, "has no node 4294967295"),
        (Request::Privilege { node }, "has no node 4294967295"),
        (Request::Capabilities { bits: 2, on: true }, "no port open"),
        (Request::Bind { port }, "no port open"),
    ] {
        let refusal = client.call::<()>(request).unwrap_err();
        assert!(refusal.to_string().ends_with(cause), "{refusal}");
    }
    assert_eq!(daemon.node("7").devices().unwrap()[0].name, "sim0");
}

#[test]
fn a_cut_or_padded_request_is_refused() {
    let request = Request::Command(vec!["link-down".into(), "7".into()]);
    let mut bytes = encode(&request).unwrap();
    assert!((0..bytes.len()).all(|length| decode::<Request>(&bytes[..length]).is_none()));
    assert_eq!(decode(&bytes), Some(request));
    bytes.push(0);
    assert_eq!(decode::<Request>(&bytes), None);
    // A list that claims 2^62 words.
    let endless = [&bytes[..1], &[0x80; 8], &[0x40]].concat();
    assert_eq!(decode::<Request>(&endless), None);
}

const HOSTILE: &str = "a\x1b[2J";

/// A simulator that puts an escape sequence wherever it may put text.
struct Hostile;

impl Connection for Hostile {
    fn exchange(&self, request: Request) -> Result<(Vec<u8>, Vec<OwnedFd>), DeviceError> {
        let body = match request {
            Request::Attach(_) => encode_reply(Ok((0, 1u8))),
            Request::Host { .. } => encode_reply(Ok(vec![(0u32, 1u8, HOSTILE)])),
            Request::Node { .. } => encode_reply(Ok(NodeReply {
                node_type: 1,
                guid: 1,
                system_guid: 1,
                description: HOSTILE.into(),
                vendor_id: 0,
                device_id: 0,
                firmware: HOSTILE.into(),
                port_count: 1,
            })),
            Request::Gids { .. } => {
                encode_reply(Err::<(), _>(DeviceError::Unusable(HOSTILE.into())))
            }
            _ => encode_reply(Err::<(), _>(DeviceError::Protocol(HOSTILE.into()))),
        };
        Ok((body, Vec::new()))
    }
}

#[test]
fn text_from_the_simulator_stays_text() {
    let harmless = r"a\x1b[2J";
    let host = SimDevice::attach(Arc::new(|| Ok(Arc::new(Hostile))), None).unwrap();
    let device = &host[0].0;
    let info = device.query().unwrap();
    assert_eq!([info.name, info.description, info.firmware], [harmless; 3]);
    let refusals = [device.gids(1).unwrap_err(), device.pkeys(1).unwrap_err()];
    assert_eq!(refusals.map(|it| it.to_string()), [harmless; 2]);

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fabric");
    let listener = Listener::bind(&path).unwrap();
    listener.socket.set_nonblocking(false).unwrap();
    let command = std::thread::spawn(move || Simulator::control_at(path, &["stats"]));
    let server = listener.socket.accept().unwrap().0.into();
    let reply = encode_reply(Ok(format!("{HOSTILE}\n").repeat(2)));
    transport::send(&server, &frame(1, &reply), &[]).unwrap();
    let printed = command.join().unwrap().unwrap();
    assert_eq!(printed, format!("{harmless}\n").repeat(2));
}

#[test]
fn the_limit_on_a_message_is_exact() {
    let daemon = start();
    let refusal = |length| {
        let request = Request::Attach(Some("x".repeat(length)));
        let refusal = daemon.client().call::<(u32, u8)>(request).unwrap_err();
        refusal.to_string()
    };
    // The header, then the request's kind, the option and three bytes of length.
    let fitting = (128 << 10) - 16 - 5;
    assert!(!refusal(fitting).contains("limited to"));
    assert!(refusal(fitting + 1).contains("limited to 131072 bytes"));

    let reply = |length| decode_reply::<String>(&encode_reply(Ok("x".repeat(length))));
    let fitting = MAX_MESSAGE - 16 - 4;
    assert_eq!(reply(fitting).unwrap().len(), fitting);
    let too_long = reply(fitting + 1).unwrap_err();
    assert!(too_long.to_string().contains("reply is longer"));
}
