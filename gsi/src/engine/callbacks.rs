//! Runs the callbacks for queued work, with the engine unlocked.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, TryLockError};

use madrigal_device::Datagram;
use madrigal_wire::{Class, Method, Status};

use super::{
    Audience, Callbacks, Disposition, Engine, Entry, Incoming, Receipt, Sent, Work, WorkQueue,
};

/// Runs all the work that is queued now, and says how much that was. If callbacks are
/// already running, here or on another thread, it runs none.
pub fn run_work(engine: &Arc<Engine>) -> usize {
    let mut queue = match engine.running.try_lock() {
        Ok(queue) => queue,
        Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
        Err(TryLockError::WouldBlock) => return 0,
    };
    engine.lock().mail.take_work(&mut queue);
    let count = queue.work.len();
    run(engine, &mut queue);
    // Sends that callbacks have gathered leave now.
    engine.finish(engine.lock());
    count
}

fn run(engine: &Arc<Engine>, WorkQueue { work, datagrams }: &mut WorkQueue) {
    let mut incoming = Incoming {
        datagram: Datagram::default(),
        payload: None,
        local_port: 0,
        engine: Arc::clone(engine),
    };
    let mut delivered = 0;
    for work in work.drain(..) {
        match work {
            Work::Complete(callback, result) => {
                catch_panic(engine, || callback(result.map(|response| *response)));
            }
            Work::Deliver {
                audience,
                port,
                payload,
            } => {
                incoming.datagram.mad.copy_from(&datagrams[delivered].mad);
                incoming.datagram.address = datagrams[delivered].address;
                incoming.local_port = port;
                incoming.payload = payload.map(Arc::new);
                delivered += 1;
                deliver(engine, audience, &mut incoming);
            }
            Work::Sent(Receipt { entry, token, tid }, result) => {
                let sent = Sent { token, tid, result };
                call(engine, &entry, |callbacks| {
                    callbacks.on_sent.as_mut().map(|on| on(&sent))
                });
            }
            Work::PortLost(entry, port, error) => {
                call(engine, &entry, |callbacks| {
                    callbacks.on_port_lost.as_mut().map(|on| on(port, &error))
                });
            }
        }
    }
    datagrams.clear();
}

/// Keeps a callback's panic from reaching any other client.
#[inline]
fn catch_panic<R>(engine: &Engine, callback: impl FnOnce() -> R) -> Option<R> {
    let result = catch_unwind(AssertUnwindSafe(callback));
    if result.is_err() {
        engine.lock().mail.panics += 1;
    }
    result.ok()
}

#[inline]
fn call<R>(
    engine: &Engine,
    entry: &Entry,
    callback: impl FnOnce(&mut Callbacks) -> R,
) -> Option<R> {
    catch_panic(engine, || entry.callbacks.enter(callback)).flatten()
}

#[inline]
fn offer(engine: &Engine, entry: &Entry, incoming: &mut Incoming) -> Option<Disposition> {
    call(engine, entry, |callbacks| (callbacks.on_receive)(incoming))
}

#[inline]
fn deliver(engine: &Engine, audience: Audience, incoming: &mut Incoming) {
    let entries = match audience {
        Audience::Class(entries) => entries,
        Audience::Requester(entry, tid) => {
            incoming.datagram.mad.set_tid(tid);
            offer(engine, &entry, incoming);
            return;
        }
    };
    let method = incoming.mad().method();
    let fans_out = matches!(method, Method::TRAP | Method::REPORT);
    let mut is_claimed = false;
    for entry in entries.iter().filter(|entry| entry.interest.takes(method)) {
        let before = incoming.datagram.mad;
        match offer(engine, entry, incoming) {
            Some(Disposition::Kept) => return,
            Some(Disposition::Completed) if !fans_out => return,
            Some(Disposition::Completed | Disposition::Rejected) => is_claimed = true,
            Some(Disposition::NotFound) => {}
            // A client that is gone, or panics, is as if it were absent.
            None => incoming.datagram.mad = before,
        }
    }
    if !is_claimed && matches!(method, Method::GET | Method::SET) {
        refuse(method, incoming);
    }
}

fn refuse(method: Method, incoming: &mut Incoming) {
    let mad = incoming.mad_mut();
    mad.set_method(method);
    mad.make_response(Status::UNSUPPORTED_VERSION);
    // On a directed route these two bytes are the hop pointer and count, which must stay.
    if mad.class() != Class::SUBNET_DIRECTED {
        mad.bytes_mut()[6..8].fill(0);
    }
    if let Err(error) = incoming.reply() {
        tracing::debug!(%error, "cannot refuse an unclaimed request");
    }
}
