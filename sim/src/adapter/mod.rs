//! The verbs of a simulated node: an adapter that runs in the client.
//!
//! Keys, bounds, states and queues are checked here. A datagram queue pair is a pair of rings to
//! the simulator, which only routes. A connected one shares a [circuit](crate::circuit) with its
//! peer. What has arrived is taken in before any verb that could tell.

mod completions;
mod connected;
mod context;
mod datagram;
mod endpoint;
mod engine;
#[cfg(test)]
mod limits;
mod memory;
mod objects;
mod packet;
mod pair;
mod requests;
mod shared;
mod watcher;
mod work;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard};

use madrigal_device::lock;
use madrigal_device::verbs::AddressVector;
use madrigal_device::verbs::backend::{EventSink, Result};
use madrigal_device::verbs::raw::Token;

use self::completions::Queues;
use self::connected::Connected;
use self::engine::Schedule;
use self::memory::Regions;
use self::pair::PairState;
use self::shared::SharedQueue;
use self::work::Place;
use crate::device::SimDevice;

pub use context::open_verbs;
pub use endpoint::open_endpoint;
pub use packet::{FRAGMENT, SOLICITED};

/// Names a domain, handle, completion queue or shared queue. None is used twice.
type Id = u32;

/// What the queue pairs of a context work on.
#[derive(Default)]
struct Resources {
    regions: Regions,
    queues: Queues,
    shared: BTreeMap<Id, SharedQueue>,
    sink: EventSink,
}

/// The objects of one context.
#[derive(Default)]
struct Tables {
    last_id: Id,
    resources: Resources,
    handles: BTreeMap<Token, (Id, AddressVector)>,
    pairs: BTreeMap<u32, PairState>,
    connected: BTreeMap<u32, Connected>,
    schedule: Schedule,
}

impl Tables {
    fn new_id(&mut self) -> Id {
        self.last_id = self.last_id.wrapping_add(1);
        self.last_id
    }

    /// Has some of the datagram queue pairs take in what has arrived.
    fn take_in(&mut self, is_wanted: impl Fn(&Place) -> bool) -> Result<()> {
        let pairs = self.pairs.values_mut();
        pairs
            .filter(|pair| is_wanted(&pair.work.place))
            .try_for_each(|pair| pair.take_in(&mut self.resources))
    }
}

struct Adapter {
    node: SimDevice,
    tables: Mutex<Tables>,
    /// How many threads wait for the tables.
    waiting: AtomicU32,
}

impl Adapter {
    fn tables(&self) -> MutexGuard<'_, Tables> {
        self.tables.try_lock().unwrap_or_else(|_| {
            self.waiting.fetch_add(1, Ordering::Relaxed);
            let tables = lock(&self.tables);
            self.waiting.fetch_sub(1, Ordering::Relaxed);
            tables
        })
    }

    /// The lock is not fair, so a thread that takes it again and again lets the others go first.
    fn tables_in_turn(&self) -> MutexGuard<'_, Tables> {
        if self.waiting.load(Ordering::Relaxed) != 0 {
            std::thread::yield_now();
        }
        self.tables()
    }
}
