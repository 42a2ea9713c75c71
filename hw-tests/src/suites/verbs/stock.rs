//! Both roles of `rping` and `ibv_rc_pingpong`, played against the stock programs.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};

use anyhow::{Context, Result};
use madrigal::verbs::{
    Completion, ConnectParameters, Operation, QueuePair, RemoteMemory, SendRequest, VerbsError,
};

use super::endpoints::{bound, listener, socket};
use super::side::{PATIENCE, Side, everything, pattern};
use crate::{Lab, Process, Suite, tests, wait_until};

pub const SUITE: Suite = Suite {
    name: "verbs_stock",
    tests: tests![
        we_ping_rping: [Peer, Connected, Ip, Kernel, Stock("rping")],
        rping_pings_us: [Peer, Connected, Ip, Kernel, Stock("rping")],
        we_call_ibv_rc_pingpong: [Peer, Connected, Ip, Stock("ibv_rc_pingpong")],
        ibv_rc_pingpong_calls_us: [Peer, Connected, Ip, Stock("ibv_rc_pingpong")],
    ],
    roles: &[],
    rows: &[],
};

const ROUNDS: u64 = 5;
const SIZE: usize = 3000;

fn start(lab: &Lab, program: &str, line: String) -> Result<Process> {
    lab.start_program(program, &line.split(' ').collect::<Vec<_>>())
}

/// Sends `bytes`, and gives the next message, which may overtake the send's completion.
fn exchange(side: &Side, pair: &QueuePair, bytes: &[u8]) -> Result<Completion> {
    pair.post_send(SendRequest::send(0, side.holding(bytes)?))?;
    let both = [side.next()?, side.next()?].into_iter();
    (both
        .into_iter()
        .find(|done| done.operation() == Operation::Receive))
    .context("no answer")
}

/// rping's one message: an address, a key and a size, in network order.
fn offer(place: RemoteMemory) -> Vec<u8> {
    let (key, size) = (place.key.to_be_bytes(), (SIZE as u32).to_be_bytes());
    [&place.address.to_be_bytes()[..], &key, &size].concat()
}

fn offered(message: &Completion) -> Result<RemoteMemory> {
    let whole = u128::from_be_bytes(message.bytes().try_into()?);
    assert_eq!(whole as u32, SIZE as u32);
    Ok(RemoteMemory::new(
        (whole >> 64) as u64,
        (whole >> 32) as u32,
    ))
}

/// The server reads a string from one place, and writes it to another.
fn we_ping_rping(lab: &Lab) -> Result<()> {
    let (side, mut address) = (Side::open(lab)?, socket(lab.peer()?));
    address.set_port(17174);
    let server = start(
        lab,
        "rping",
        format!("-s -a {} -p 17174 -S {SIZE}", address.ip()),
    )?;
    let (pair, mut outcome) = (side.reliable()?, Err(VerbsError::TimedOut));
    let mut parameters = ConnectParameters::default();
    (parameters.responder_resources, parameters.initiator_depth) = (1, 1);
    // It does not say when it listens.
    wait_until("rping listened", || {
        let endpoint = bound(lab, &side.end).unwrap();
        let started = endpoint.connect(&pair, address, &parameters);
        outcome = started
            .and_then(|()| endpoint.wait_connected(PATIENCE))
            .map(|()| endpoint);
        !matches!(outcome, Err(VerbsError::Rejected { reason: 8, .. }))
    })?;
    let endpoint = outcome?;
    side.expect(&pair, 2 * ROUNDS as usize, 16)?;
    let [source, sink] = [(); 2].map(|()| side.domain.region(SIZE, everything()).unwrap());
    for round in 0..ROUNDS {
        let mut text: Vec<_> = pattern(SIZE, round)
            .iter()
            .map(|byte| b'a' + byte % 26)
            .collect();
        text[SIZE - 1] = 0;
        source.write(0, &text)?;
        for region in [&source, &sink] {
            pause();
            exchange(&side, &pair, &offer(region.remote()))?;
        }
        let mut echo = vec![0; SIZE];
        sink.read(0, &mut echo)?;
        assert!(echo == text, "round {round} came back changed");
    }
    pause();
    endpoint.disconnect()?;
    server.finish().map(drop)
}

/// rping's threads share one state variable, and it gives up if an event overwrites the last
/// before the other thread has seen that.
fn pause() {
    std::thread::sleep(std::time::Duration::from_millis(100));
}

/// With `-V` the client checks what we write back.
fn rping_pings_us(lab: &Lab) -> Result<()> {
    let (side, listener) = (Side::open(lab)?, listener(lab, lab.local())?);
    let (ours, theirs) = (listener.local_address()?, socket(lab.peer()?).ip());
    let line = format!(
        "-c -V -I {theirs} -a {} -p {} -S {SIZE} -C {ROUNDS}",
        ours.ip(),
        ours.port()
    );
    let client = start(lab, "rping", line)?;
    let (endpoint, pair) = (listener.next_request(PATIENCE)?, side.reliable()?);
    endpoint.prepare(&pair)?;
    side.expect(&pair, 2 * ROUNDS as usize, 16)?;
    endpoint.accept(&pair, &ConnectParameters::default())?;
    endpoint.wait_connected(PATIENCE)?;
    let mut message = side.next()?;
    for round in 0..ROUNDS {
        let read = SendRequest::read(0, side.domain.buffer(SIZE)?, offered(&message)?);
        let text = side
            .perform(&pair, read)?
            .into_buffer()
            .context("no buffer")?;
        assert!(text.starts_with(format!("rdma-ping-{round}: ").as_bytes()));
        let sink = offered(&exchange(&side, &pair, &[0; 16])?)?;
        side.perform(&pair, SendRequest::write(0, text, sink))?;
        if round + 1 < ROUNDS {
            message = exchange(&side, &pair, &[0; 16])?;
        }
    }
    pair.post_send(SendRequest::send(0, side.holding(&[0; 16])?))?;
    endpoint.wait_disconnected(PATIENCE)?;
    client.finish().map(drop)
}

const OUR_PSN: u32 = 0xab_cdef;

fn pingpong(lab: &Lab, port: u16, server: &str) -> Result<Process> {
    let peer = lab.peer()?;
    let gid = if peer.is_infiniband { "" } else { " -g 0" };
    let line = format!(
        "-d {} -i {}{gid} -p {port} -s {SIZE} -n {ROUNDS}{server}",
        peer.device, peer.port
    );
    start(lab, "ibv_rc_pingpong", line)
}

/// Its greeting is `LID:QPN:PSN:GID` in hex, and a NUL. A GID of zeros asks for no GRH.
fn greet(stream: &mut TcpStream, side: &Side, pair: &QueuePair) -> Result<()> {
    let gid = side
        .end
        .address()
        .grh
        .map_or(0, |grh| u128::from_be_bytes(grh.gid.0));
    let (lid, qp) = (side.end.lid().0, pair.number());
    Ok(stream.write_all(format!("{lid:04x}:{qp:06x}:{OUR_PSN:06x}:{gid:032x}\0").as_bytes())?)
}

fn join_greeter(lab: &Lab, stream: &mut TcpStream, side: &Side, pair: &QueuePair) -> Result<()> {
    let mut greeting = [0; 52];
    stream.read_exact(&mut greeting)?;
    let text = std::str::from_utf8(&greeting)?;
    let [qp, psn] = [5..11, 12..18].map(|digits| u32::from_str_radix(&text[digits], 16));
    side.join(pair, lab.peer()?, qp?, [OUR_PSN, psn?])?;
    side.expect(pair, ROUNDS as usize, SIZE)
}

/// It sends from the buffer that it receives into, and so echoes.
fn we_call_ibv_rc_pingpong(lab: &Lab) -> Result<()> {
    let side = Side::open(lab)?;
    let (pair, server) = (side.reliable()?, pingpong(lab, 18515, "")?);
    let (address, mut stream) = (SocketAddr::new(socket(lab.peer()?).ip(), 18515), None);
    wait_until("ibv_rc_pingpong listened", || {
        stream = TcpStream::connect(address).ok();
        stream.is_some()
    })?;
    let mut stream = stream.context("no connection")?;
    greet(&mut stream, &side, &pair)?;
    join_greeter(lab, &mut stream, &side, &pair)?;
    stream.write_all(b"done\0")?;
    for round in 0..ROUNDS {
        let message = pattern(SIZE, round);
        assert!(exchange(&side, &pair, &message)?.bytes() == message);
    }
    assert!(server.finish()?.contains(&format!("{ROUNDS} iters in")));
    Ok(())
}

fn ibv_rc_pingpong_calls_us(lab: &Lab) -> Result<()> {
    let (side, listener) = (Side::open(lab)?, TcpListener::bind(socket(lab.local()))?);
    let (pair, address) = (side.reliable()?, listener.local_addr()?);
    let client = pingpong(lab, address.port(), &format!(" {}", address.ip()))?;
    let (mut stream, _) = listener.accept()?;
    join_greeter(lab, &mut stream, &side, &pair)?;
    greet(&mut stream, &side, &pair)?;
    assert!(side.next()?.bytes() == [0x7b; SIZE]);
    for round in 1..ROUNDS {
        let message = pattern(SIZE, round);
        assert!(exchange(&side, &pair, &message)?.bytes() == message);
    }
    // It may be gone before it has acknowledged the last.
    pair.post_send(SendRequest::send(0, side.domain.buffer(SIZE)?))?;
    assert!(client.finish()?.contains(&format!("{ROUNDS} iters in")));
    Ok(())
}
