//! Removing a device that is in use.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use madrigal::{
    Address, AttributeId, Client, DeviceError, Disposition, ErrorKind, Gsi, Provider, RequestError,
};

use super::exchanges::{AGENTS, counters_request};
use super::own_class;
use crate::{Holdings, Lab, Role, Suite, say, tests, wait_for_end, wait_until};

pub const SUITE: Suite = Suite {
    name: "removal",
    tests: tests![
        under_load_every_waiter_learns_why: [Peer, Removal],
        an_idle_agent_learns_of_it: [Removal],
    ],
    roles: &[SILENT],
    rows: &[],
};

/// Takes the tests' own class, and answers nothing.
const SILENT: Role = Role {
    name: "silent",
    run: |lab, _| {
        let gsi = lab.gsi()?;
        let registrar = own_class::register(&gsi).responder();
        let _agent = registrar.on_receive(|_| Disposition::Completed)?;
        say("ready");
        wait_for_end()
    },
};

fn assert_removed(error: &RequestError) {
    let is_removed = matches!(error.kind(), ErrorKind::Port(DeviceError::Removed));
    assert!(is_removed, "{error}");
}

/// Keeps requests in flight until one fails. So must all the rest.
fn load(client: &Client, agent: Address, answered: &AtomicUsize) {
    let (mut batch, mut has_failed) = (client.batch().limit(32), false);
    loop {
        while !has_failed && batch.len() < 32 {
            batch.push((), &counters_request(agent, 1));
        }
        match batch.next_result() {
            Some((_, Ok(_))) => _ = answered.fetch_add(1, Ordering::Relaxed),
            Some((_, Err(error))) => {
                assert_removed(&error);
                has_failed = true;
            }
            None => return,
        }
    }
}

fn under_load_every_waiter_learns_why(lab: &Lab) -> Result<()> {
    check_removal_under_load(lab, lab.provider())
}

/// Removes the device under a batch, blocking callers and a callback, whatever its driver.
pub fn check_removal_under_load(lab: &Lab, provider: Provider) -> Result<()> {
    let _peers =
        [&AGENTS, &SILENT].map(|role| lab.start(role, &[]).and_then(|it| it.ready()).unwrap());
    let before = Holdings::now()?;
    let (port, agent) = (lab.port_of(&provider)?, lab.remote()?);
    let options = lab.options().window(64, 64);
    let client = Gsi::open_with(std::slice::from_ref(&port), options)?.client()?;
    // Only the removal can end this before the test's time is up.
    let unanswered = own_class::get(agent, AttributeId(0xff00)).timeout(Duration::from_secs(3600));
    let (tell, called_back) = mpsc::channel();
    let pending = client.request_with(&unanswered, move |result| _ = tell.send(result));

    let answered = AtomicUsize::new(0);
    let removal = thread::scope(|scope| {
        scope.spawn(|| load(&client, agent, &answered));
        for _ in 0..2 {
            scope.spawn(|| assert_removed(&client.request(&unanswered).unwrap_err()));
        }
        let is_loaded = || answered.load(Ordering::Relaxed) > 100;
        wait_until("the load was running", is_loaded).and_then(|()| lab.remove_device())
    })?;
    assert_removed(&called_back.recv()?.unwrap_err());
    assert_removed(&client.request(&unanswered).unwrap_err());

    // The handles are still held, and must not hold the removal up.
    removal.wait()?;
    assert!(matches!(port.query(), Err(DeviceError::Removed)));
    assert!(matches!(Gsi::open(&port), Err(DeviceError::Removed)));
    drop((pending, client, port, provider));
    before.check_restored()
}

fn an_idle_agent_learns_of_it(lab: &Lab) -> Result<()> {
    let (gsi, (tell, lost)) = (lab.gsi()?, mpsc::channel());
    let _agent = own_class::register(&gsi)
        .responder()
        .on_port_lost(move |_, error| _ = tell.send(error.clone()))
        .on_receive(|_| Disposition::Completed)?;
    let removal = lab.remove_device()?;
    assert!(matches!(lost.recv()?, DeviceError::Removed));
    removal.wait()
}
