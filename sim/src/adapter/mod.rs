//! The verbs of a simulated node: an adapter for datagrams that runs in the client.
//!
//! Each queue pair is a pair of rings to the simulator, which only routes. Keys, bounds, states
//! and queues are checked here. What has arrived is taken in before any verb that could tell.

mod completions;
mod context;
#[cfg(test)]
mod limits;
mod memory;
mod objects;
mod packet;
mod pair;
mod watcher;

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use madrigal_device::lock;
use madrigal_device::verbs::AddressVector;
use madrigal_device::verbs::raw::Token;

use self::completions::Queues;
use self::memory::Regions;
use self::pair::PairState;
use crate::device::SimDevice;

pub use context::open_verbs;
pub use packet::{FRAGMENT, SOLICITED};

/// Names a domain, region, handle or completion queue. None is used twice.
type Id = u32;

/// The objects of one context.
#[derive(Default)]
struct Tables {
    last_id: Id,
    regions: Regions,
    handles: BTreeMap<Token, (Id, AddressVector)>,
    queues: Queues,
    pairs: BTreeMap<u32, PairState>,
}

impl Tables {
    fn new_id(&mut self) -> Id {
        self.last_id = self.last_id.wrapping_add(1);
        self.last_id
    }
}

struct Adapter {
    node: SimDevice,
    tables: Mutex<Tables>,
}

impl Adapter {
    fn tables(&self) -> MutexGuard<'_, Tables> {
        lock(&self.tables)
    }
}
