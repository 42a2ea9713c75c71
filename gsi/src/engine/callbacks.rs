//! Runs the callbacks for queued work, with the engine unlocked.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, TryLockError};

use madrigal_wire::{Class, Method, Status};

use super::{Callbacks, Disposition, Engine, Entry, Incoming, Work, WorkQueue};
use crate::Response;

/// The most boxes for datagrams that are kept after a burst.
const MAX_SPARE: usize = 1024;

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

fn run(engine: &Arc<Engine>, queue: &mut WorkQueue) {
    let spare = queue.datagrams.len() > queue.delivered;
    let spare = spare.then(|| queue.datagrams.pop()).flatten();
    let mut incoming = Incoming {
        message: spare.unwrap_or_else(Response::blank),
        payload: None,
        local_port: 0,
        engine: Arc::clone(engine),
    };
    let mut datagrams = queue.datagrams.iter_mut();
    let mut take_next = |incoming: &mut Incoming, port| {
        let next = datagrams.next().expect("each delivery has a datagram");
        std::mem::swap(&mut incoming.message, next);
        // A callback may write anywhere in it.
        incoming.message.is_half = false;
        incoming.payload = incoming.message.payload.take().map(Arc::new);
        incoming.local_port = port;
    };
    for work in queue.work.drain(..) {
        match work {
            Work::Complete(callback, result) => {
                catch_panic(engine, || callback(result.map(|response| *response)));
            }
            Work::Deliver(entries, port) => {
                take_next(&mut incoming, port);
                deliver(engine, &entries, &mut incoming);
            }
            Work::Respond(place, tid, port) => {
                take_next(&mut incoming, port);
                incoming.mad_mut().set_tid(tid);
                offer(engine, &queue.entries[place], &mut incoming);
            }
            Work::Sent(place, sent) => {
                call(engine, &queue.entries[place], |callbacks| {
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
    queue.datagrams.truncate(MAX_SPARE);
    queue.datagrams.push(incoming.message);
    queue.delivered = 0;
    queue.entries.clear();
}

/// Keeps a callback's panic from reaching any other client.
#[inline(always)]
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

fn deliver(engine: &Engine, entries: &[Arc<Entry>], incoming: &mut Incoming) {
    let method = incoming.mad().method();
    let fans_out = matches!(method, Method::TRAP | Method::REPORT);
    let mut is_claimed = false;
    for entry in entries.iter().filter(|entry| entry.interest.takes(method)) {
        let before = *incoming.mad();
        match offer(engine, entry, incoming) {
            Some(Disposition::Kept) => return,
            Some(Disposition::Completed) if !fans_out => return,
            Some(Disposition::Completed | Disposition::Rejected) => is_claimed = true,
            Some(Disposition::NotFound) => {}
            // A client that is gone, or panics, is as if it were absent.
            None => *incoming.mad_mut() = before,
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
