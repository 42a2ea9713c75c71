//! One descriptor to sleep on, however many the port has.

#![forbid(unsafe_code)]

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender, TryRecvError};
use std::time::{Duration, Instant};

use madrigal_device::{DeviceError, poll};
use nix::sys::epoll::Epoll;
use nix::sys::eventfd::EventFd;
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};

use super::descriptor::Descriptor;

/// How long a [`Relay`] takes to notice that its port is closing.
const RELAY_POLL_MS: u16 = 5;

/// An epoll set of the port's descriptors, and of a timer for held sends.
pub struct Wakeup {
    pub epoll: Arc<Epoll>,
    timer: TimerFd,
    alarm: Option<Instant>,
    relays: Vec<Relay>,
}

impl Wakeup {
    pub fn new() -> Result<Wakeup, DeviceError> {
        let make = || {
            let timer = TimerFd::new(ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_CLOEXEC)?;
            nix::Result::Ok(Wakeup {
                epoll: Arc::new(poll::any_of([timer.as_fd()])?),
                timer,
                alarm: None,
                relays: Vec::new(),
            })
        };
        make().map_err(DeviceError::os("make an epoll set for the port"))
    }

    pub fn watch(&mut self, descriptor: &Arc<dyn Descriptor>) -> Result<(), DeviceError> {
        if descriptor.join(&self.epoll).is_err() {
            let relay = Relay::start(descriptor.clone(), &self.epoll);
            self.relays
                .push(relay.map_err(DeviceError::os("watch the umad descriptor"))?);
        }
        Ok(())
    }

    /// Makes the set readable from `alarm` on, in place of any earlier alarm.
    pub fn set_alarm(&mut self, alarm: Option<Instant>) -> Result<(), DeviceError> {
        if std::mem::replace(&mut self.alarm, alarm) == alarm {
            return Ok(());
        }
        let result = match alarm {
            Some(at) => {
                // A delay of zero would stop the timer.
                let delay = at
                    .saturating_duration_since(Instant::now())
                    .max(Duration::from_nanos(1));
                self.timer.set(
                    Expiration::OneShot(delay.into()),
                    TimerSetTimeFlags::empty(),
                )
            }
            None => self.timer.unset(),
        };
        result.map_err(DeviceError::os("set the port's timer"))
    }

    /// Called once the descriptors have been read after a wake-up.
    pub fn rearm(&self) {
        self.relays.iter().for_each(Relay::rearm);
    }
}

/// A thread that stands in for a descriptor which `poll` takes but epoll does not.
struct Relay {
    ready: Arc<EventFd>,
    // Dropping the first ends the thread, and dropping the second joins it.
    resume: SyncSender<()>,
    _thread: jod_thread::JoinHandle,
}

impl Relay {
    fn start(descriptor: Arc<dyn Descriptor>, epoll: &Epoll) -> io::Result<Relay> {
        let ready = Arc::new(poll::event()?);
        epoll.add(&*ready, poll::readable(0))?;
        let (resume, resumed) = mpsc::sync_channel(1);
        let signal = ready.clone();
        let _thread = jod_thread::Builder::new()
            .name("umad relay".into())
            .spawn(move || {
                while resumed.try_recv() != Err(TryRecvError::Disconnected) {
                    if descriptor.wait(RELAY_POLL_MS)
                        && (signal.write(1).is_err() || resumed.recv().is_err())
                    {
                        break;
                    }
                }
            })?;
        Ok(Relay {
            ready,
            resume,
            _thread,
        })
    }

    fn rearm(&self) {
        if self.ready.read().is_ok() {
            let _ = self.resume.try_send(());
        }
    }
}
