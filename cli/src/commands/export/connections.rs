//! The open connections. At a limit the oldest is evicted, so that stalled clients can neither
//! lock others out nor fill the memory.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use tokio::task::{AbortHandle, Id};

const MAX_CONNECTIONS: usize = 64;
/// A response holds on to the sweep that it began with, which can be megabytes.
const MAX_SWEEPS_HELD: usize = 4;
/// A response that is younger is not slow, however quickly sweeps follow each other.
const GRACE: Duration = Duration::from_secs(2);

struct Connection {
    task: AbortHandle,
    /// The sweep that it is being sent, and since when.
    sending: Option<(u64, Instant)>,
}

/// Oldest first.
#[derive(Default)]
pub struct Connections(Vec<Connection>);

impl Connections {
    pub fn add(&mut self, task: AbortHandle) {
        self.0.retain(|it| !it.task.is_finished());
        if self.0.len() >= MAX_CONNECTIONS {
            let idle = self.0.iter().position(|it| it.sending.is_none());
            self.0.remove(idle.unwrap_or(0)).task.abort();
        }
        let sending = None;
        self.0.push(Connection { task, sending });
    }

    /// Records that `task` sends `sweep`, and evicts the slow readers of older ones.
    pub fn start_response(&mut self, task: Id, sweep: u64, now: Instant) {
        self.0.retain(|it| !it.task.is_finished());
        if let Some(connection) = self.0.iter_mut().find(|it| it.task.id() == task) {
            connection.sending = Some((sweep, now));
        }
        let held = BTreeSet::from_iter(self.0.iter().filter_map(|it| Some(it.sending?.0)));
        let oldest_kept = held.into_iter().nth_back(MAX_SWEEPS_HELD - 1).unwrap_or(0);
        let is_slow = |(sweep, since)| sweep < oldest_kept && now - since > GRACE;
        for slow in self.0.extract_if(.., |it| it.sending.is_some_and(is_slow)) {
            slow.task.abort();
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::runtime::{Builder, Runtime};

    use super::*;

    fn task(runtime: &Runtime) -> AbortHandle {
        runtime.spawn(std::future::pending::<()>()).abort_handle()
    }

    #[test]
    fn a_slow_reader_gives_way_to_the_readers_of_newer_sweeps() {
        let runtime = Builder::new_current_thread().build().unwrap();
        let (mut connections, start) = (Connections::default(), Instant::now());
        let mut read = |sweep, after| {
            let task = task(&runtime);
            connections.add(task.clone());
            connections.start_response(task.id(), sweep, start + after);
            Vec::from_iter(connections.0.iter().map(|it| it.sending.unwrap().0))
        };
        for sweep in [1, 2, 3] {
            read(sweep, Duration::ZERO);
        }
        assert_eq!(read(4, 2 * GRACE), [1, 2, 3, 4]);
        assert_eq!(read(4, 2 * GRACE), [1, 2, 3, 4, 4]);
        assert_eq!(read(5, 2 * GRACE), [2, 3, 4, 4, 5]);
        for sweep in [6, 7] {
            read(sweep, 2 * GRACE);
        }
        assert_eq!(read(8, 2 * GRACE), [4, 4, 5, 6, 7, 8]);
    }

    #[test]
    fn the_65th_connection_closes_the_oldest_idle_one() {
        let runtime = Builder::new_current_thread().build().unwrap();
        let tasks = Vec::from_iter((0..65).map(|_| task(&runtime)));
        let closed = || {
            runtime.block_on(runtime.spawn(async {})).unwrap();
            Vec::from_iter((0..65).filter(|&index| tasks[index].is_finished()))
        };
        let mut connections = Connections::default();
        for task in &tasks[..64] {
            connections.add(task.clone());
        }
        connections.start_response(tasks[0].id(), 1, Instant::now());
        assert!(closed().is_empty());
        connections.add(tasks[64].clone());
        assert_eq!(closed(), [1]);
    }
}
