//! `IWVCompletionQueue`.

#![forbid(unsafe_code)]

use std::collections::{BTreeMap, VecDeque};
use std::ffi::c_void;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex};

use madrigal::verbs::{CompletionStatus, Notify};
use madrigal_device::verbs::raw::{RawCompletionQueue, WorkCompletion};

use super::com::{Class, IID_OVERLAPPED, Reference, This, class};
use super::device::WvDevice;
use super::overlapped::{Overlapped, Promise};
use super::requests::Source;
use super::status::{Status, method, narrow};
use crate::boundary::{Context, In, InOut, Out, guard, lock};
use crate::verbs;

const WC_IMMEDIATE: u32 = 1;
const WC_GRH_VALID: u32 = 4;

/// `WV_COMPLETION`.
#[repr(C)]
pub struct Completion {
    context: *mut c_void,
    id: u64,
    opcode: u32,
    length: u32,
    vendor_code: u64,
    status: u32,
    flags: u32,
    immediate: u32,
    source_qp: u32,
    pkey_index: u16,
    source_lid: u16,
    sl: u8,
    path_bits: u8,
}

impl Completion {
    #[inline]
    fn of(entry: &WorkCompletion, contexts: &BTreeMap<u32, Context>) -> Completion {
        let flag = |theirs, ours| if entry.flags & theirs == 0 { 0 } else { ours };
        let context = contexts.get(&entry.qp);
        Completion {
            context: context.map_or(std::ptr::null_mut(), |it| it.pointer()),
            id: entry.id,
            // WinVerbs numbers them as libibverbs does.
            opcode: entry.opcode,
            length: entry.length,
            vendor_code: entry.vendor_error.into(),
            status: status_number(entry.status()),
            flags: flag(WorkCompletion::HAS_IMMEDIATE, WC_IMMEDIATE)
                | flag(WorkCompletion::HAS_GRH, WC_GRH_VALID),
            immediate: entry.immediate,
            source_qp: entry.source_qp.to_be(),
            pkey_index: entry.pkey_index,
            source_lid: entry.source_lid.to_be(),
            sl: entry.sl,
            path_bits: entry.path_bits,
        }
    }
}

/// As `WV_WC_STATUS` numbers them.
#[inline]
fn status_number(status: CompletionStatus) -> u32 {
    use CompletionStatus::*;
    match status {
        Success => 0,
        LocalLength => 1,
        LocalOperation => 2,
        LocalProtection => 3,
        Flushed => 4,
        WindowBind => 5,
        RemoteAccess => 6,
        RemoteOperation => 7,
        RnrRetriesExceeded => 8,
        RetriesExceeded => 9,
        RemoteInvalidRequest => 10,
        BadResponse => 11,
        LocalAccess => 12,
        _ => 13,
    }
}

pub struct WvCompletions(Arc<Queue>);

struct Queue {
    verbs: RawCompletionQueue,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Taken from the device only to be counted, since it cannot tell how many it has.
    counted: VecDeque<WorkCompletion>,
    /// Of its queue pairs, by their numbers.
    contexts: BTreeMap<u32, Context>,
    notifications: u64,
    failure: Option<Status>,
}

impl Queue {
    /// How many completions wait, up to at least `enough`.
    fn count(&self, enough: usize) -> Result<usize, Status> {
        let counted = &mut lock(&self.state).counted;
        let more = enough.saturating_sub(counted.len());
        verbs::poll(&self.verbs, more, |_, entry| counted.push_back(*entry))?;
        Ok(counted.len())
    }

    fn notifications(&self) -> Result<u64, Status> {
        let state = lock(&self.state);
        state.failure.map_or(Ok(state.notifications), Err)
    }

    /// Armed first, so that no completion comes unseen after the count.
    fn has(&self, wanted: usize) -> Result<bool, Status> {
        self.notifications()?;
        self.verbs.arm(Notify::Next)?;
        Ok(self.count(wanted)? >= wanted)
    }
}

impl Source for Queue {
    fn descriptor(&self) -> Option<io::Result<OwnedFd>> {
        Some(self.verbs.as_fd().try_clone_to_owned())
    }

    fn refresh(&self) {
        match self.verbs.acknowledge() {
            Ok(was_notified) => lock(&self.state).notifications += u64::from(was_notified),
            Err(error) => lock(&self.state).failure = Some(error.into()),
        }
    }
}

class! {
    WvCompletions,
    parent: Reference<WvDevice>,
    interfaces: [IID_OVERLAPPED, 0xa5f6a8de_18a6_4086_aa93_7b66607a290a],
    methods: [Self::cancel, Self::result, resize, peek, notify, batch_notify, poll],
}

impl WvCompletions {
    /// A method of the device.
    pub extern "C" fn create(this: This, entries: InOut<usize>, out: Out<This>) -> Status {
        WvDevice::create_child(this, out, 2, |parent| {
            let entries = entries.get(1)?;
            let wanted = narrow(*entries, 1)?;
            let verbs = RawCompletionQueue::new(&verbs::open(&parent.device)?, wanted)?;
            *entries = verbs.capacity() as usize;
            let state = Mutex::default();
            Ok(WvCompletions(Arc::new(Queue { verbs, state })))
        })
    }

    pub fn verbs(&self) -> &RawCompletionQueue {
        &self.0.verbs
    }

    /// Sets what the completions of a queue pair carry, or forgets it.
    pub fn set_context(&self, pair: u32, context: Option<Context>) {
        let contexts = &mut lock(&self.0.state).contexts;
        match context {
            Some(context) => contexts.insert(pair, context),
            None => contexts.remove(&pair),
        };
    }
}

extern "C" fn resize(this: This, entries: InOut<usize>) -> Status {
    method(|| {
        let (entries, queue) = (entries.get(1)?, WvCompletions::of(this)?);
        queue.verbs().resize(narrow(*entries, 1)?)?;
        *entries = queue.verbs().capacity() as usize;
        Ok(())
    })
}

extern "C" fn peek(this: This, count: Out<usize>) -> Status {
    method(|| {
        let queue = &WvCompletions::of(this)?.0;
        count.set(queue.count(queue.verbs.capacity() as usize)?, 1)
    })
}

extern "C" fn notify(this: This, kind: u32, overlapped: In<Overlapped>) -> Status {
    method(|| {
        let kinds = [None, Some(Notify::Next), Some(Notify::Solicited)];
        let kind = *kinds.get(kind as usize).ok_or(Status::parameter(1))?;
        let object = WvCompletions::of(this)?;
        let (promise, queue) = (Promise::new(&overlapped, 2)?, Arc::clone(&object.0));
        object.requests.start(promise, queue.clone(), || {
            let before = queue.notifications()?;
            kind.map_or(Ok(()), |kind| queue.verbs.arm(kind))?;
            let outcome = move |now| (kind.is_some() && now > before).then_some(0);
            Ok(move || queue.notifications().map(outcome).transpose())
        })
    })
}

extern "C" fn batch_notify(this: This, wanted: usize, overlapped: In<Overlapped>) -> Status {
    method(|| {
        let object = WvCompletions::of(this)?;
        if !(1..=object.verbs().capacity() as usize).contains(&wanted) {
            return Err(Status::parameter(1));
        }
        let (promise, queue) = (Promise::new(&overlapped, 2)?, Arc::clone(&object.0));
        object.requests.start(promise, queue.clone(), || {
            Ok(move || queue.has(wanted).map(|has| has.then_some(0)).transpose())
        })
    })
}

extern "C" fn poll(this: This, out: Out<Completion>, room: usize) -> usize {
    let body = || {
        let out = out.array(room, 1).ok()?;
        let queue = &WvCompletions::of(this).ok()?.0;
        let state = &mut *lock(&queue.state);
        let (counted, contexts) = (&mut state.counted, &state.contexts);
        let (first, rest) = out.split_at_mut(room.min(counted.len()));
        let count = first.len();
        for (place, entry) in first.iter_mut().zip(counted.drain(..count)) {
            place.write(Completion::of(&entry, contexts));
        }
        let more = verbs::poll(&queue.verbs, rest.len(), |index, entry| {
            rest[index].write(Completion::of(entry, contexts));
        });
        Some(count + more.unwrap_or(0))
    };
    guard(None, body).unwrap_or(0)
}
