//! The process's open ports, found by id without a lock that they share.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use madrigal_device::driver::Rings;
use nix::errno::Errno;

use super::Port;
use crate::process_list::ProcessList;
use crate::system::{MILLISECOND, Nanos, lock, now};

const VACANT: i32 = -1;

/// How long closing waits for the simulator to take what was sent.
const LINGER: Nanos = 1000 * MILLISECOND;

/// Closed ports leave their places to later ones.
#[derive(derive_more::Constructor)]
struct Place {
    id: AtomicI32,
    port: Mutex<Option<Port>>,
}

static PLACES: ProcessList<Place> = ProcessList::new();

impl Place {
    #[inline]
    fn of(id: i32) -> Option<&'static Place> {
        PLACES.iter().find(|place| place.id.load(Relaxed) == id)
    }
}

/// An open port, held by this thread.
pub struct Locked(MutexGuard<'static, Option<Port>>);

impl Deref for Locked {
    type Target = Port;

    #[inline]
    fn deref(&self) -> &Port {
        self.0.as_ref().expect("only open ports are handed out")
    }
}

impl DerefMut for Locked {
    #[inline]
    fn deref_mut(&mut self) -> &mut Port {
        self.0.as_mut().expect("only open ports are handed out")
    }
}

/// Makes a port of `rings`, and gives its id.
pub fn open(rings: Rings) -> Result<i32, Errno> {
    let port = Port::new(rings)?;
    let id = port.id();
    let claim = |place: &&Place| (place.id.compare_exchange(VACANT, id, Relaxed, Relaxed)).is_ok();
    let add = || PLACES.push(Place::new(id.into(), Mutex::new(None)));
    let place = PLACES.iter().find(claim).unwrap_or_else(add);
    *lock(&place.port) = Some(port);
    Ok(id)
}

/// Fails with `EBADF` for a port that was opened before a fork, too.
#[inline]
pub fn find(id: i32) -> Result<Locked, Errno> {
    let place = Place::of(id).ok_or(Errno::EBADF)?;
    // After a panic the port's state is unknown, so it can only be closed.
    let port = place.port.lock().map_err(|_| Errno::EIO)?;
    let is_open = port.as_ref().is_some_and(|port| port.id() == id);
    is_open.then(|| Locked(port)).ok_or(Errno::EBADF)
}

pub fn close(id: i32) -> Result<(), Errno> {
    let place = Place::of(id).ok_or(Errno::EBADF)?;
    let port = lock(&place.port).take_if(|port| port.id() == id);
    let mut port = port.ok_or(Errno::EBADF)?;
    port.is_dead |= place.port.is_poisoned();
    place.port.clear_poison();
    place.id.store(VACANT, Relaxed);
    // `umad_send` has already reported the backlog as sent.
    let deadline = now() + LINGER;
    while !port.backlog.is_empty() && !port.is_dead && now() < deadline {
        std::thread::sleep(Duration::from_micros(100));
        port.pump(now());
    }
    Ok(())
}
