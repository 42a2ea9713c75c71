//! Both ends of the link against each other, with a host that echoes.

use std::collections::HashMap;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use madrigal_wire::{Class, Gid, Guid, Lid, LinkSpeed, LinkWidth, Mad};
use nix::poll::{PollFd, PollFlags, poll};

use super::client::Connection;
use super::codec::Codec;
use super::message::{MAX_MESSAGE, Request, frame};
use super::socket::Listener;
use super::*;
use crate::driver::{Driver, Listen, Rings};
use crate::{Address, Datagram, DeviceError, DeviceInfo, PortAttributes};

const LONG: Duration = Duration::from_secs(30);

struct Echo {
    clients: HashMap<u32, ClientRings>,
    log: mpsc::Sender<String>,
}

fn attributes(node: u32, port: u8) -> PortAttributes {
    PortAttributes {
        lid: Lid(node as u16),
        width: Some(LinkWidth::X2),
        speed: Some(LinkSpeed::Fdr10),
        ..PortAttributes::new(Guid(port.into()))
    }
}

impl Host for Echo {
    fn attach(&mut self, node: Option<&str>) -> Result<Attachment, String> {
        let name = node.unwrap_or("1");
        let node = u32::from_str_radix(name.trim_start_matches("0x"), 16);
        Ok(Attachment {
            node: node.map_err(|_| format!("no node is {name}"))?,
            port: 2,
        })
    }

    fn device(&mut self, node: u32) -> Result<DeviceInfo, DeviceError> {
        Ok(DeviceInfo {
            port_count: 2,
            ..DeviceInfo::new("sim0".into(), "sim", Guid(node.into()))
        })
    }

    fn port(&mut self, node: u32, port: u8) -> Result<PortAttributes, DeviceError> {
        Ok(attributes(node, port))
    }

    fn gids(&mut self, _: u32, port: u8) -> Result<Vec<Gid>, DeviceError> {
        Ok(vec![Gid::new(Gid::DEFAULT_PREFIX, Guid(port.into()))])
    }

    fn pkeys(&mut self, _: u32, _: u8) -> Result<Vec<u16>, DeviceError> {
        Ok(vec![0xffff, 0x8001])
    }

    fn open(&mut self, node: u32, _: u8, rings: ClientRings) -> Result<u32, DeviceError> {
        assert!(rings.receive.watch().arm());
        self.clients.insert(node, rings);
        Ok(node)
    }

    fn listen(&mut self, _: u32, listen: Listen) -> Result<(), DeviceError> {
        Err(DeviceError::ClassTaken(listen.class))
    }

    fn set_capabilities(&mut self, client: u32, bits: u32) {
        let _ = self.log.send(format!("{client} holds {bits:#x}"));
    }

    fn woken(&mut self, client: u32) {
        let (rings, mut datagram) = (self.clients.get_mut(&client).unwrap(), Datagram::default());
        rings.receive.refresh().unwrap();
        if rings.receive.pop(&mut datagram) && rings.send.push(&datagram) && rings.send.publish() {
            rings.doorbell.ring();
        }
    }

    fn close(&mut self, client: u32) {
        self.clients.remove(&client);
        let _ = self.log.send(format!("{client} closed"));
    }

    fn command(&mut self, words: &[String]) -> Result<String, String> {
        match words {
            [] => Err("no verb".into()),
            _ => Ok(words.join("+").repeat(2)),
        }
    }
}

struct Running {
    endpoint: Endpoint,
    log: mpsc::Receiver<String>,
    stop: (Arc<AtomicBool>, Waker),
    thread: Option<JoinHandle<()>>,
}

fn start(path: Option<&Path>) -> Running {
    let mut server = Server::new().unwrap();
    path.inspect(|path| server.bind(path).unwrap());
    let endpoint = path.map_or(server.connector().into(), |path| path.to_owned().into());
    let (sender, log) = mpsc::channel();
    let stop = (Arc::new(AtomicBool::new(false)), server.waker());
    let stopped = Arc::clone(&stop.0);
    let thread = std::thread::spawn(move || {
        let mut host = Echo {
            clients: HashMap::new(),
            log: sender,
        };
        while !stopped.load(Ordering::SeqCst) {
            server.poll(&mut host, None).unwrap();
        }
    });
    Running {
        endpoint,
        log,
        stop,
        thread: Some(thread),
    }
}

impl Running {
    fn driver(&self, node: &str) -> SimDriver {
        SimDriver::new(self.endpoint.clone(), Some(node.into()))
    }

    fn rings(&self, node: &str) -> Rings {
        self.driver(node)
            .open("sim0")
            .unwrap()
            .open_rings(1)
            .unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop.0.store(true, Ordering::SeqCst);
        self.stop.1.wake();
        self.thread.take().unwrap().join().unwrap();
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
    SimDriver::new(path.to_owned(), None)
        .devices()
        .unwrap_err()
        .to_string()
}

#[test]
fn a_client_sees_the_node_that_it_named() {
    let running = start(None);
    let (device, preferred) = running.driver("7").attach().unwrap();
    assert_eq!((device.query().unwrap().node_guid, preferred), (Guid(7), 2));
    assert_eq!(device.query_port(2).unwrap(), attributes(7, 2));
    assert_eq!(
        device.gids(2).unwrap(),
        [Gid::new(Gid::DEFAULT_PREFIX, Guid(2))]
    );
    assert_eq!(device.pkeys(1).unwrap(), [0xffff, 0x8001]);
    let refused = device.query_port(3).unwrap_err().to_string();
    assert_eq!(refused, "sim0 has no port 3; its last port is 2");
    assert_eq!(
        running.driver("x").devices().unwrap_err().to_string(),
        "no node is x"
    );
    assert!(matches!(
        running.driver("7").open("mlx5_0"),
        Err(DeviceError::UnknownDevice { .. })
    ));
}

#[test]
fn datagrams_and_doorbells_cross_a_socket_with_a_long_path() {
    let folder = tempfile::tempdir().unwrap();
    let deep = folder.path().join("d".repeat(200));
    std::fs::create_dir(&deep).unwrap();
    let running = start(Some(&deep.join("fabric")));
    let mut rings = running.rings("7");
    let sent = Datagram::new(Address::gsi(Lid(9)), Mad::from_bytes([5; Mad::SIZE]));
    assert!(rings.receive.watch().arm() && rings.send.push(&sent));
    rings.driver.transmit(rings.send.publish()).unwrap();
    wait_for_doorbell(&rings).unwrap();
    let mut received = Datagram::default();
    assert!(rings.receive.refresh().unwrap() == 1 && rings.receive.pop(&mut received));
    assert_eq!(received, sent);
    drop(running);
    assert_eq!(std::fs::read_dir(deep).unwrap().count(), 0);
}

#[test]
fn capabilities_add_up_and_end_with_the_connection() {
    let running = start(None);
    let rings = running.rings("7");
    for (bits, on) in [(2, true), (0x10, true), (2, false)] {
        rings.driver.set_capabilities(bits, on).unwrap();
    }
    let listen = Listen {
        class: Class(9),
        version: 1,
        oui: 0,
        methods: 6,
        any_version: false,
    };
    assert!(matches!(
        rings.driver.listen(listen),
        Err(DeviceError::ClassTaken(Class(9)))
    ));
    drop(rings);
    for expected in ["7 holds 0x2", "7 holds 0x12", "7 holds 0x10", "7 closed"] {
        assert_eq!(running.log.recv_timeout(LONG).unwrap(), expected);
    }
}

#[test]
fn a_command_gets_its_reply_or_refusal_whole() {
    let running = start(None);
    let run = |words: &[String]| command(&running.endpoint, words).map_err(|e| e.to_string());
    assert_eq!(run(&["a b".into(), "c".into()]).unwrap(), "a b+ca b+c");
    assert_eq!(run(&[]).unwrap_err(), "no verb");
    assert_eq!(run(&["x".repeat(60_000)]).unwrap().len(), 120_000);
    assert!(
        run(&["x".repeat(70_000)])
            .unwrap_err()
            .contains("reply is longer")
    );
    assert!(
        run(&["x".repeat(MAX_MESSAGE)])
            .unwrap_err()
            .contains("limited to")
    );
}

#[test]
fn the_end_of_the_simulator_removes_the_device() {
    let running = start(None);
    let (rings, driver) = (running.rings("7"), running.driver("7"));
    let device = driver.open("sim0").unwrap();
    drop(running);
    assert!(matches!(
        wait_for_doorbell(&rings),
        Err(DeviceError::Removed)
    ));
    assert!(matches!(device.query(), Err(DeviceError::Removed)));
    assert!(matches!(driver.devices(), Err(DeviceError::Removed)));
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

    let _running = start(Some(&stale));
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
    let mut connection = Connection::open(&path.into()).unwrap();
    let server = listener.socket.accept().unwrap().0.into();
    connection.patience = Duration::from_millis(10);
    let silence = connection.call::<u8>(&Request::Device).unwrap_err();
    assert!(silence.to_string().contains("did not answer within 10ms"));

    connection.patience = LONG;
    let mut answer = |replies: &[&[u8]]| {
        replies
            .iter()
            .for_each(|reply| transport::send(&server, reply, &[]).unwrap());
        connection
            .call::<u8>(&Request::Device)
            .map_err(|error| error.to_string())
    };
    let [late, due] = [1, 2].map(|call| frame(call, &Ok::<_, DeviceError>(call as u8)));
    assert_eq!(answer(&[&late, &due]), Ok(2));
    assert!(
        answer(&[b"madrigal\x63\0\0\0"])
            .unwrap_err()
            .contains("version 99")
    );
    assert!(
        answer(&[b"HTTP/1.1 400"])
            .unwrap_err()
            .ends_with("not a madrigal simulator")
    );
}

#[test]
fn clients_that_babble_or_never_read_do_not_hold_up_others() {
    let running = start(None);
    let Endpoint::InProcess(connector) = &running.endpoint else {
        unreachable!()
    };
    let [babbler, deaf] = [(); 2].map(|()| connector.connect().unwrap());
    transport::send(&babbler, b"hello", &[]).unwrap();
    let request = frame(1, &Request::Command(vec!["x".repeat(1000)]));
    while let Ok(()) | Err(nix::Error::EAGAIN) = transport::send(&deaf, &request, &[]) {
        std::thread::yield_now();
    }
    let mut unattached = Connection::open(&running.endpoint).unwrap();
    assert!(unattached.call::<()>(&Request::Open(1)).is_err());
    assert!(
        unattached
            .call::<()>(&Request::Capabilities((2, true)))
            .is_err()
    );
    assert_eq!(running.driver("7").devices().unwrap()[0].name, "sim0");
}

#[test]
fn a_cut_or_padded_request_is_refused() {
    let request = Request::Command(vec!["link-down".into(), "7".into()]);
    let mut bytes = Vec::new();
    request.put(&mut bytes);
    assert!((0..bytes.len()).all(|length| Request::decode(&bytes[..length]).is_none()));
    assert_eq!(Request::decode(&bytes), Some(request));
    bytes.push(0);
    assert_eq!(Request::decode(&bytes), None);
    assert_eq!(Request::decode(&[8, 0xff, 0xff, 0xff, 0xff]), None);
}

#[test]
fn text_from_the_simulator_stays_text() {
    let (hostile, harmless) = ("a\x1b[2J", r"a\x1b[2J");
    let mut info = DeviceInfo::new(hostile.into(), "sim", Guid(1));
    (info.description, info.firmware) = (hostile.into(), hostile.into());
    let mut bytes = Vec::new();
    info.put(&mut bytes);
    let info = DeviceInfo::decode(&bytes).unwrap();
    assert_eq!([info.name, info.description, info.firmware], [harmless; 3]);

    let running = start(None);
    let refusal = running.driver(hostile).devices().unwrap_err();
    assert_eq!(refusal.to_string(), format!("no node is {harmless}"));
    let reply = command(&running.endpoint, &[format!("{hostile}\n")]);
    assert_eq!(reply.unwrap(), format!("{harmless}\n").repeat(2));
}

#[test]
fn the_limit_on_a_message_is_exact() {
    let running = start(None);
    // The test's host answers with twice the request, so a request that arrives fails there.
    let refusal = |length| {
        let error = command(&running.endpoint, &["x".repeat(length)]).unwrap_err();
        error.to_string()
    };
    let fitting = (128 << 10) - frame(0, &Request::Command(vec![String::new()])).len();
    assert!(refusal(fitting).contains("reply is longer"));
    assert!(refusal(fitting + 1).contains("limited to 131072 bytes"));
}
