//! The thread that serves a port while the program is not calling the library.
//!
//! The kernel carries on with a transfer or a full queue by itself, and makes its descriptor
//! readable. So a thread is started for those cases alone. Unless the descriptor was exported,
//! it idles while the program's own threads do the work, and ends when none is left.

use std::sync::Arc;
use std::time::Duration;

use nix::errno::Errno;

use super::Port;
use super::table::{Locked, find};
use crate::system::{NEVER, now, spawn};

/// How long the program may go without a call before the thread takes over.
const IDLE_TIME: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(super) struct Background {
    /// Tells this port's thread from that of an earlier port with the same id.
    thread: Option<Arc<()>>,
    pub caller_came: bool,
}

impl Port {
    /// Starts the thread, unless it runs.
    pub(super) fn start_thread(&mut self) -> Result<(), Errno> {
        if self.background.thread.is_none() {
            let (id, mark) = (self.id(), Arc::new(()));
            let weak_mark = Arc::downgrade(&mark);
            let delay = self.exported.map_or(IDLE_TIME, |_| Duration::ZERO);
            spawn("umad-port", move || {
                std::thread::sleep(delay);
                while let Ok(port) = find(id)
                    && weak_mark.strong_count() != 0
                {
                    take_turn(port);
                }
            })?;
            self.background.thread = Some(mark);
        }
        Ok(())
    }

    fn is_unfinished(&self) -> bool {
        self.is_congested() || !self.transfers.is_empty() || !self.pending.is_empty()
    }
}

fn take_turn(mut port: Locked) {
    let is_exported = port.exported.is_some();
    let is_attended = std::mem::take(&mut port.background.caller_came) || !port.sleepers.is_empty();
    if !is_exported && is_attended && port.is_unfinished() && !port.is_dead {
        drop(port);
        return std::thread::sleep(IDLE_TIME);
    }
    port.pump(now());
    if port.is_dead || !(is_exported || port.is_unfinished()) {
        port.background.thread = None;
        return;
    }
    let sleeper = port.prepare_sleep(NEVER, false);
    drop(port);
    match sleeper {
        Ok(Some(sleeper)) => sleeper.sleep(),
        Ok(None) => {}
        Err(_) => std::thread::sleep(IDLE_TIME),
    }
}
