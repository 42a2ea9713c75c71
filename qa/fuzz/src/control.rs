//! Both ends of the simulator's control protocol, over a socket in a private folder.
//!
//! An input is a byte that says which end reads it, and then messages with [`BREAK`] after each.

use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use madrigal::{Gsi, Provider, Simulator};
use nix::sys::socket::{
    self, AddressFamily, Backlog, MsgFlags, Shutdown, SockFlag, SockType, UnixAddr,
};

use crate::input::Input;
use crate::{Target, assert_printable, start_lab};

pub const TARGET: Target = Target {
    name: "control",
    check,
    seeds,
    words: "\n--\n|madrigal\x02\0\0\0|\x01\0\0\0|spine|gate|0x00aa000000000020|4xHDR",
};

const BREAK: &[u8] = b"\n--\n";
const HEADER: &[u8] = b"madrigal\x02\0\0\0";
/// Few enough that nobody waits for room in a socket.
const MOST_MESSAGES: usize = 10;

fn check(input: &[u8]) {
    let mut input = Input(input);
    let is_for_client = input.byte() % 2 == 1;
    let messages = std::iter::from_fn(|| (!input.is_empty()).then(|| input.until(BREAK)));
    let messages: Vec<_> = messages.take(MOST_MESSAGES).collect();
    if is_for_client {
        check_client(&messages);
    } else {
        ask_simulator(&messages);
    }
}

fn new_socket() -> OwnedFd {
    let (family, kind) = (AddressFamily::Unix, SockType::SeqPacket);
    socket::socket(family, kind, SockFlag::empty(), None).unwrap()
}

fn connect(path: &Path) -> OwnedFd {
    let connection = new_socket();
    socket::connect(connection.as_raw_fd(), &UnixAddr::new(path).unwrap()).unwrap();
    connection
}

/// The other end may hang up at any point.
fn say(connection: &impl AsRawFd, messages: &[&[u8]]) {
    for message in messages {
        let _ = socket::send(connection.as_raw_fd(), message, MsgFlags::MSG_NOSIGNAL);
    }
    let _ = socket::shutdown(connection.as_raw_fd(), Shutdown::Write);
}

/// Gives the replies. They come in order, and afterwards the simulator holds nothing.
fn ask_simulator(requests: &[&[u8]]) -> Vec<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fabric");
    let fabric = start_lab(Simulator::builder().socket(&path));
    let connection = connect(&path);
    say(&connection, requests);
    let (mut replies, mut buffer) = (Vec::new(), [0; 4096]);
    while let Ok(length @ 1..) =
        socket::recv(connection.as_raw_fd(), &mut buffer, MsgFlags::empty())
    {
        let (request, reply) = (requests[replies.len()], &buffer[..length]);
        let is_refusal = reply == frame(0, &[]);
        assert!(is_refusal || reply.starts_with(&request[..HEADER.len() + 4]));
        replies.push(reply.to_vec());
    }
    assert_eq!(fabric.statistics().unwrap().clients, 0);
    replies
}

/// Every connection of the client gets the same replies.
fn check_client(replies: &[&[u8]]) {
    let folder = tempfile::tempdir().unwrap();
    let (path, listener) = (folder.path().join("fabric"), new_socket());
    socket::bind(listener.as_raw_fd(), &UnixAddr::new(&path).unwrap()).unwrap();
    socket::listen(&listener, Backlog::MAXCONN).unwrap();
    let (listener, is_done) = (UnixListener::from(listener), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let connections = listener.incoming().map(Result::unwrap);
            let wanted = connections.take_while(|_| !is_done.load(Ordering::SeqCst));
            let _kept_open: Vec<_> = wanted.inspect(|client| say(client, replies)).collect();
        });
        let outcome = std::panic::catch_unwind(|| use_device(&path));
        is_done.store(true, Ordering::SeqCst);
        connect(&path);
        outcome.unwrap();
    });
}

fn use_device(path: &Path) {
    match Provider::simulator(path).default_port() {
        Err(error) => assert_printable(format!("<{error}>")),
        Ok(port) => {
            assert_printable(format!("<{}>", port.device().name()));
            let _ = (port.query(), port.gids(), port.pkeys());
            // No reply brings descriptors.
            assert_printable(format!("<{}>", Gsi::open(&port).unwrap_err()));
        }
    }
}

fn frame(sequence: u32, body: &[u8]) -> Vec<u8> {
    [HEADER, &sequence.to_le_bytes(), body].concat()
}

fn frames(bodies: &[&[u8]]) -> Vec<Vec<u8>> {
    let numbered = (1..).zip(bodies);
    numbered.map(|(number, body)| frame(number, body)).collect()
}

/// A string of under 128 bytes, as postcard writes it.
fn counted(bytes: &[u8]) -> Vec<u8> {
    [&[bytes.len() as u8], bytes].concat()
}

fn command(line: &str) -> Vec<u8> {
    let words: Vec<_> = line.split(' ').map(str::as_bytes).map(counted).collect();
    [&[10, words.len() as u8], &words.concat()[..]].concat()
}

/// A line for each verb, with arguments that may suit the lab.
pub fn verb_lines() -> Vec<String> {
    let example = |word: &str| match word.trim_matches(['[', ']']) {
        "NODE" | "TARGET" => "spine".to_owned(),
        "NAME" => "SymbolErrorCounter".to_owned(),
        _ if word.contains(char::is_uppercase) => "2".to_owned(),
        _ => word.to_owned(),
    };
    let line = |help: &str| {
        let mut words = help.split_whitespace();
        let verb = words.next();
        let arguments = words.take_while(|word| !word.contains(char::is_lowercase));
        let words: Vec<_> = verb.into_iter().chain(arguments).map(example).collect();
        words.join(" ")
    };
    Simulator::verbs().lines().map(line).collect()
}

fn seeds() -> Vec<Vec<u8>> {
    let seed = |end: u8, messages: Vec<Vec<u8>>| [vec![end], messages.join(BREAK)].concat();
    // The reply to an attach ends with the numbers of the node and of its port.
    let node_of = |attach: &[u8]| *ask_simulator(&[&frame(1, attach)])[0].last_chunk().unwrap();
    let (attach, by_name): (&[u8], _) = (&[0, 0], [&[0, 1], &counted(b"gate")[..]].concat());
    let ([node, port], [gate, _]) = (node_of(attach), node_of(&by_name));
    let (open, listen): (&[u8], &[u8]) = (&[6, node, port], &[7, 9, 1, 0, 6, 0]);
    let queries: [&[u8]; 4] = [&[1, gate], &[2, gate, 8], &[3, gate, 8], &[4, gate, 8]];
    let mut seeds = vec![
        seed(0, frames(&[&[&by_name[..]][..], &queries].concat())),
        seed(0, frames(&[attach, open, listen, &[8, 2, 1], &[9, port]])),
    ];
    for line in verb_lines() {
        seeds.push(seed(0, frames(&[attach, open, &command(&line)])));
    }
    // What a client asks that opens a device and then a port.
    for devices in 1..=4 {
        let of_port = [2, 2, 3, 4].map(|request| [request, node, port]);
        let port = of_port.each_ref().map(|request| &request[..]);
        let requests = frames(&[&[attach][..], &vec![&[1, node][..]; devices], &port].concat());
        let requests: Vec<_> = requests.iter().map(Vec::as_slice).collect();
        seeds.push(seed(1, ask_simulator(&requests)));
    }
    seeds
}
