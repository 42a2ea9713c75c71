//! The simulator on real time: one thread that serves every connection.

use std::path::Path;
use std::sync::mpsc::{self, TryRecvError};
use std::thread::JoinHandle;
use std::time::Duration;

use madrigal_device::DeviceError;
use madrigal_device::ring::spin_until;

use super::Switchboard;
use crate::socket::{Connector, Server, Waker};

/// How often a busy server looks for doorbells and control requests.
const POLL_EVERY: Duration = Duration::from_micros(100);
/// A sleep ends this long before a timer, and the rest is spun: waking takes about as long.
const EARLY: Duration = Duration::from_micros(40);

type Job = Box<dyn FnOnce(&mut Switchboard) + Send>;

/// The thread ends, and its socket goes, when this is dropped.
pub(crate) struct ServerThread {
    jobs: Option<mpsc::Sender<Job>>,
    waker: Waker,
    pub connector: Connector,
    thread: Option<JoinHandle<()>>,
}

impl ServerThread {
    pub fn start(board: Switchboard, socket: Option<&Path>) -> Result<ServerThread, DeviceError> {
        let mut server = Server::new()?;
        if let Some(path) = socket {
            server.bind(path)?;
        }
        let (waker, connector) = (server.waker(), server.connector());
        let (sender, jobs) = mpsc::channel();
        let thread = std::thread::Builder::new()
            .name("madrigal-sim".into())
            .spawn(move || {
                if let Err(error) = (Running {
                    board,
                    server,
                    jobs,
                })
                .run()
                {
                    tracing::error!("the simulator has ended: {error}");
                }
            });
        let thread = thread.map_err(DeviceError::os("start the simulator's thread"))?;
        Ok(ServerThread {
            jobs: Some(sender),
            waker,
            connector,
            thread: Some(thread),
        })
    }

    /// Runs `job` on the server's thread, and waits for it.
    pub fn with<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Switchboard) -> T + Send + 'static,
    ) -> Result<T, DeviceError> {
        if self.is_current() {
            return Err(DeviceError::Unusable(
                "an agent cannot control the simulator that it runs in".into(),
            ));
        }
        let (sender, result) = mpsc::sync_channel(1);
        if let Some(jobs) = &self.jobs {
            // A failure drops the job and its sender, which the receiver reports.
            let _ = jobs.send(Box::new(move |board| drop(sender.send(job(board)))));
        }
        self.waker.wake();
        result.recv().map_err(|_| DeviceError::Removed)
    }

    fn is_current(&self) -> bool {
        self.thread
            .as_ref()
            .is_some_and(|thread| thread.thread().id() == std::thread::current().id())
    }
}

impl Drop for ServerThread {
    fn drop(&mut self) {
        self.jobs = None;
        self.waker.wake();
        if !self.is_current() {
            let _ = self.thread.take().map(JoinHandle::join);
        }
    }
}

struct Running {
    board: Switchboard,
    server: Server,
    jobs: mpsc::Receiver<Job>,
}

impl Running {
    fn run(&mut self) -> Result<(), DeviceError> {
        // The default slack of 50 µs would be half of a typical service time.
        let _ = nix::sys::prctl::set_timerslack(1);
        loop {
            let timeout = if self.work() {
                Some(Duration::ZERO)
            } else {
                self.prepare_to_sleep()
            };
            self.server.poll(&mut self.board, timeout)?;
            loop {
                match self.jobs.try_recv() {
                    Ok(job) => job(&mut self.board),
                    Err(TryRecvError::Empty) => break,
                    Err(TryRecvError::Disconnected) => return Ok(()),
                }
            }
            self.board.tick();
            self.board.retire_quiet();
        }
    }

    /// Serves until it is time to poll (true), or there is nothing to do (false).
    fn work(&mut self) -> bool {
        let until = self.board.fabric.now() + POLL_EVERY;
        let is_busy = loop {
            self.board.round();
            if self.board.fabric.now() >= until {
                break true;
            }
            if !self.spin() {
                break false;
            }
        };
        for client in self.board.evicted.drain(..) {
            self.server.disconnect(client);
        }
        is_busy
    }

    /// Waits briefly for a datagram or a timer.
    fn spin(&mut self) -> bool {
        let now = self.board.fabric.now();
        let timer = self
            .board
            .fabric
            .next_deadline()
            .filter(|&time| time <= now + 2 * EARLY);
        if timer.is_none() && !self.board.has_active() {
            return false;
        }
        let (shares_cpu, board) = (self.board.shares_cpu(), &mut self.board);
        spin_until(
            || board.is_ready() || timer.is_some_and(|time| time <= board.now()),
            || shares_cpu,
        )
    }

    /// How long the server may sleep. `None` is until it is woken.
    fn prepare_to_sleep(&mut self) -> Option<Duration> {
        if !self.board.arm() {
            return Some(Duration::ZERO);
        }
        let timer = self.board.fabric.next_deadline();
        let timer = timer.map(|time| time.saturating_sub(self.board.now() + EARLY));
        timer.into_iter().chain(self.board.retry_in()).min()
    }
}
