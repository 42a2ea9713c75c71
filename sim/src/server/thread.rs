//! The simulator on real time: one thread that serves every connection.

use std::path::Path;
use std::sync::mpsc::{self, TryRecvError};
use std::thread::JoinHandle;
use std::time::Duration;

use madrigal_device::DeviceError;
use madrigal_device::fork::ProcessBound;
use madrigal_device::ring::spin_until;

use super::Multiplexer;
use crate::socket::{Connector, Server};

/// How often a busy server looks for doorbells and control requests.
const POLL_EVERY: Duration = Duration::from_micros(100);
/// A sleep ends this long before a timer, and the rest is spun: waking takes about as long.
const EARLY: Duration = Duration::from_micros(40);

type Job = Box<dyn FnOnce(&mut Multiplexer) + Send>;

/// The thread ends, and its socket goes, when this is dropped.
pub(crate) struct ServerThread {
    jobs: Option<mpsc::Sender<Job>>,
    pub connector: Connector,
    thread: Option<JoinHandle<()>>,
}

impl ServerThread {
    /// A forked child has no such thread, and must not remove the socket.
    pub fn start(
        mux: Multiplexer,
        socket: Option<&Path>,
    ) -> Result<ProcessBound<ServerThread>, DeviceError> {
        let mut server = Server::new()?;
        if let Some(path) = socket {
            server.bind(path)?;
        }
        let connector = server.connector.clone();
        let (sender, jobs) = mpsc::channel();
        let mut running = Running { mux, server, jobs };
        let builder = std::thread::Builder::new().name("madrigal-sim".into());
        let thread = builder.spawn(move || {
            if let Err(error) = running.run() {
                tracing::error!("the simulator has ended: {error}");
            }
        });
        let thread = thread.map_err(DeviceError::os("start the simulator's thread"))?;
        Ok(ProcessBound::new(ServerThread {
            jobs: Some(sender),
            connector,
            thread: Some(thread),
        }))
    }

    /// Runs `job` on the server's thread, and waits for it.
    pub fn with<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Multiplexer) -> T + Send + 'static,
    ) -> Result<T, DeviceError> {
        if self.is_current() {
            return Err(DeviceError::Unusable(
                "an agent cannot control the simulator that it runs in".into(),
            ));
        }
        let (sender, result) = mpsc::sync_channel(1);
        if let Some(jobs) = &self.jobs {
            // A failure drops the job and its sender, which the receiver reports.
            let _ = jobs.send(Box::new(move |mux| drop(sender.send(job(mux)))));
        }
        self.connector.wake();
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
        self.connector.wake();
        if !self.is_current() {
            let _ = self.thread.take().map(JoinHandle::join);
        }
    }
}

struct Running {
    mux: Multiplexer,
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
            self.server.poll(&mut self.mux, timeout)?;
            loop {
                match self.jobs.try_recv() {
                    Ok(job) => job(&mut self.mux),
                    Err(TryRecvError::Empty) => break,
                    Err(TryRecvError::Disconnected) => return Ok(()),
                }
            }
            self.mux.tick();
            self.mux.retire_quiet();
        }
    }

    /// Serves until it is time to poll (true), or there is nothing to do (false).
    fn work(&mut self) -> bool {
        let until = self.mux.fabric.now() + POLL_EVERY;
        let is_busy = loop {
            self.mux.round();
            if self.mux.fabric.now() >= until {
                break true;
            }
            if !self.spin() {
                break false;
            }
        };
        while let Some(client) = self.mux.evicted.pop() {
            self.server.disconnect(&mut self.mux, client);
        }
        is_busy
    }

    /// Waits briefly for a datagram or a timer.
    fn spin(&mut self) -> bool {
        let now = self.mux.fabric.now();
        let timer = self
            .mux
            .fabric
            .next_deadline()
            .filter(|&time| time <= now + 2 * EARLY);
        if timer.is_none() && !self.mux.has_active() {
            return false;
        }
        let (shares_cpu, mux) = (self.mux.shares_cpu(), &mut self.mux);
        spin_until(
            || mux.is_ready() || timer.is_some_and(|time| time <= mux.now()),
            || shares_cpu,
        )
    }

    /// How long the server may sleep. `None` is until it is woken.
    fn prepare_to_sleep(&mut self) -> Option<Duration> {
        if !self.mux.arm() {
            return Some(Duration::ZERO);
        }
        let timer = self.mux.fabric.next_deadline();
        let timer = timer.map(|time| time.saturating_sub(self.mux.now() + EARLY));
        timer.into_iter().chain(self.mux.retry_in()).min()
    }
}
