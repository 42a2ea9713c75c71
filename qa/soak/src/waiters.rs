//! Every kind of waiter, on a simulator that is killed.

use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use madrigal::wire::InformInfo;
use madrigal::{
    Client, DeviceError, Disposition, ErrorKind, Gsi, Options, Provider, Request, RequestError,
    Response, SaClient, SaError,
};

use crate::child::PATIENCE;
use crate::fabric::{self, control};
use crate::question::{self, CLASS, TARGETS};

const FOR_EVER: Duration = Duration::from_secs(3600);

/// Waits, and tells whether the wait ended with the device's removal.
type Waiter = fn(&Client, &Request) -> bool;

/// Each has one request in flight.
const WAITERS: [(&str, Waiter); 5] = [
    ("a blocking call", |client, request| {
        is_removal(client.request(request))
    }),
    ("another blocking call", |client, request| {
        is_removal(client.request(request))
    }),
    ("a batch", |client, request| {
        let results = client.request_all(std::slice::from_ref(request));
        results.into_iter().map(is_removal).eq([true])
    }),
    ("a callback", |client, request| {
        let (sender, result) = mpsc::channel();
        client.request_with(request, move |end| drop(sender.send(end)));
        result.recv().is_ok_and(is_removal)
    }),
    ("a future", |client, request| {
        is_removal(pollster::block_on(client.request_async(request)))
    }),
];

fn is_removal(result: Result<Response, RequestError>) -> bool {
    result.is_err_and(|error| matches!(error.kind(), ErrorKind::Port(DeviceError::Removed)))
}

/// Gives the time from the kill until the last waiter had its error.
pub fn outlive_simulator(socket: &Path) -> Result<Duration> {
    let mut fabric = fabric::start(socket, "")?;
    control(socket, &format!("silence {}", TARGETS[0]))?;
    let port = Provider::simulator(socket).default_port()?;
    let gsi = Gsi::open_with(&[port], Options::default().timeout(FOR_EVER))?;
    let (client, (sender, ends)) = (gsi.client()?, mpsc::channel());

    let mut notices = SaClient::new(&client)?.subscribe(&[InformInfo::trap(65)])?;
    spawn(&sender, "a subscriber", move || {
        matches!(notices.next_timeout(FOR_EVER), Err(SaError::Port(_)))
    });
    for (name, waiter) in WAITERS {
        let (client, request) = (client.clone(), Request::new(TARGETS[0], question::ask(0)));
        spawn(&sender, name, move || waiter(&client, &request));
    }
    let agent = gsi
        .register(CLASS)
        .responder()
        .on_port_lost(move |_, error| {
            let _ = sender.send(("an agent", matches!(error, DeviceError::Removed)));
        });
    let _agent = agent.on_receive(|_| Disposition::Rejected)?;

    fabric.wait_until("all wait", |now| {
        now.get("silenced") == WAITERS.len() as u64
    })?;
    let start = Instant::now();
    fabric.kill()?;
    // The subscriber and the agent wait too.
    for _ in 0..WAITERS.len() + 2 {
        let (name, is_told) = ends
            .recv_timeout(PATIENCE)
            .context("a waiter still waits")?;
        ensure!(is_told, "{name} was not told that the device is gone");
    }
    Ok(start.elapsed())
}

fn spawn(
    ends: &Sender<(&'static str, bool)>,
    name: &'static str,
    wait: impl FnOnce() -> bool + Send + 'static,
) {
    let ends = ends.clone();
    std::thread::spawn(move || ends.send((name, wait())));
}
