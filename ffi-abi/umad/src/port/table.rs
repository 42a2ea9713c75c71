//! The process's open ports, found by id without a lock that they share.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use madrigal_device::driver::Rings;
use nix::errno::Errno;

use super::Port;
use crate::system::{MILLISECOND, Nanos, lock, now};

const VACANT: i32 = -1;

/// How long closing waits for the simulator to take what was sent.
const LINGER: Nanos = 1000 * MILLISECOND;

/// A link of a list that only grows. Closed ports leave their places to later ones.
struct Place {
    id: AtomicI32,
    port: Mutex<Option<Port>>,
    next: OnceLock<Box<Place>>,
}

static FIRST: Place = Place::vacant();

impl Place {
    const fn vacant() -> Place {
        Place {
            id: AtomicI32::new(VACANT),
            port: Mutex::new(None),
            next: OnceLock::new(),
        }
    }

    #[inline]
    fn of(id: i32) -> Option<&'static Place> {
        let mut places =
            std::iter::successors(Some(&FIRST), |at| at.next.get().map(|next| &**next));
        places.find(|place| place.id.load(Relaxed) == id)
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
    let (id, mut place) = (port.id(), &FIRST);
    while place
        .id
        .compare_exchange(VACANT, id, Relaxed, Relaxed)
        .is_err()
    {
        place = place.next.get_or_init(|| Box::new(Place::vacant()));
    }
    *lock(&place.port) = Some(port);
    Ok(id)
}

#[inline]
pub fn find(id: i32) -> Result<Locked, Errno> {
    let port = Place::of(id).map(|place| lock(&place.port));
    let is_open = |port: &MutexGuard<Option<Port>>| port.as_ref().is_some_and(|it| it.id() == id);
    port.filter(is_open).map(Locked).ok_or(Errno::EBADF)
}

pub fn close(id: i32) -> Result<(), Errno> {
    let mut port = find(id)?.0.take().ok_or(Errno::EBADF)?;
    if let Some(place) = Place::of(id) {
        place.id.store(VACANT, Relaxed);
    }
    // `umad_send` has already reported the backlog as sent.
    let deadline = now() + LINGER;
    while !port.backlog.is_empty() && !port.is_dead && now() < deadline {
        std::thread::sleep(Duration::from_micros(100));
        port.pump(now());
    }
    Ok(())
}
