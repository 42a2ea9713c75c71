//! Who moves the traffic of connected queue pairs.
//!
//! A program that polls moves it in its own calls, with no system call at either end. A thread
//! does so whenever the program does not, since a peer's reads and writes must not wait for it.
//! That thread also keeps the time.

use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering, fence};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use madrigal_device::ring::spin_until;
use madrigal_device::verbs::VerbsError;
use madrigal_device::verbs::backend::Result;
use madrigal_device::{lock, poll};
use nix::sys::epoll::{Epoll, EpollEvent};
use nix::sys::eventfd::EventFd;

use super::connected::Progress;
use super::{Adapter, Tables};
use crate::circuit::Attention;

/// How often, in milliseconds, timers and closed routes are looked at.
const TICK: u8 = 10;
/// The thread takes over from a program that has not polled for this long.
const HANDOVER: Duration = Duration::from_millis(1);

/// What the thread sleeps on: the doorbells, each under its queue pair's number, and a waker.
pub struct Alarm {
    pub epoll: Epoll,
    waker: EventFd,
    is_stopped: AtomicBool,
}

impl Alarm {
    pub fn new() -> Result<Arc<Alarm>> {
        let waker = poll::event().map_err(VerbsError::os("create an eventfd"))?;
        let epoll = poll::any_of([waker.as_fd()]).map_err(VerbsError::os("watch doorbells"))?;
        Ok(Arc::new(Alarm {
            epoll,
            waker,
            is_stopped: false.into(),
        }))
    }
}

/// What the thread and the program's calls tell each other.
#[derive(Default)]
pub struct Schedule {
    /// What the peers have been told.
    attention: Attention,
    pub was_polled: bool,
    alarm: Option<Arc<Alarm>>,
}

/// The thread, which starts with the first connected queue pair and ends when this is dropped.
#[derive(Default)]
pub struct Engine(Mutex<Option<(Arc<Alarm>, jod_thread::JoinHandle)>>);

impl Engine {
    pub fn start(&self, adapter: &Arc<Adapter>) -> Result<Arc<Alarm>> {
        let mut running = lock(&self.0);
        if let Some((alarm, _)) = &*running {
            return Ok(Arc::clone(alarm));
        }
        let alarm = Alarm::new()?;
        let (own_adapter, own_alarm) = (Arc::clone(adapter), Arc::clone(&alarm));
        let thread = jod_thread::Builder::new().name("madrigal-verbs".into());
        let thread = thread.spawn(move || run(&own_adapter, &own_alarm));
        let thread = thread.map_err(VerbsError::os("start a thread"))?;
        adapter.tables().schedule.alarm = Some(Arc::clone(&alarm));
        *running = Some((Arc::clone(&alarm), thread));
        Ok(alarm)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if let Some((alarm, _)) = &*lock(&self.0) {
            alarm.is_stopped.store(true, Ordering::Release);
            let _ = alarm.waker.write(1);
        }
    }
}

fn run(adapter: &Adapter, alarm: &Alarm) {
    let (mut events, mut polled_at) = ([EpollEvent::empty(); 64], None);
    while !alarm.is_stopped.load(Ordering::Acquire) {
        let pause = turn(adapter, &mut polled_at);
        let count = alarm.epoll.wait(&mut events, pause).unwrap_or(0);
        for event in &events[..count] {
            match event.data() as u32 {
                0 => _ = alarm.waker.read(),
                number => {
                    if let Some(pair) = adapter.tables().connected.get_mut(&number) {
                        pair.answer_doorbell();
                    }
                }
            }
        }
    }
}

/// Does what there is to do, and says for how many milliseconds the thread may then sleep.
fn turn(adapter: &Adapter, polled_at: &mut Option<Instant>) -> u8 {
    let (mut tables, now) = (adapter.tables_in_turn(), Instant::now());
    if std::mem::take(&mut tables.schedule.was_polled) {
        *polled_at = Some(now);
    }
    let is_polled = polled_at.is_some_and(|time| now < time + HANDOVER) && !tables.is_armed();
    tables.attend(if is_polled {
        Attention::Polled
    } else {
        Attention::Awake
    });
    let has_moved = tables.advance().has_moved;
    let Tables {
        connected,
        resources,
        ..
    } = &mut *tables;
    (connected.values_mut()).for_each(|pair| pair.keep_time(now, resources));
    if is_polled {
        return HANDOVER.as_millis() as u8;
    }
    if has_moved {
        drop(tables);
        while spin_until(|| adapter.tables_in_turn().advance().has_moved, || false) {
            if now.elapsed() > HANDOVER {
                return 0;
            }
        }
        tables = adapter.tables();
    }
    tables.attend(Attention::Asleep);
    if tables.advance().has_moved { 0 } else { TICK }
}

impl Tables {
    fn is_armed(&self) -> bool {
        let mut queues = self.resources.queues.values();
        queues.any(|queue| queue.armed.is_some())
    }

    /// Tells the peers when to ring. A look at the streams must follow.
    fn attend(&mut self, attention: Attention) {
        self.schedule.attention = attention;
        (self.connected.values()).for_each(|pair| pair.attend(attention));
        fence(Ordering::SeqCst);
    }

    /// Gives each connected queue pair one turn.
    fn advance(&mut self) -> Progress {
        let pairs = self.connected.values_mut();
        pairs.fold(Progress::default(), |all, pair| {
            all | pair.advance(&mut self.resources)
        })
    }

    /// The same in one of the program's calls, which may be its last for a long time.
    pub(super) fn advance_for_caller(&mut self) -> bool {
        let progress = self.advance();
        self.schedule.leave(progress);
        progress.has_moved
    }

    /// Hands over to the thread, since the program is about to sleep.
    pub(super) fn expect_sleep(&mut self) {
        if self.schedule.attention == Attention::Polled {
            self.attend(Attention::Asleep);
        }
        self.advance_for_caller();
    }
}

impl Schedule {
    /// Wakes the thread if a caller leaves work of which no doorbell will tell.
    pub fn leave(&mut self, progress: Progress) {
        if progress.is_unfinished
            && self.attention == Attention::Asleep
            && let Some(alarm) = &self.alarm
        {
            self.attention = Attention::Awake;
            let _ = alarm.waker.write(1);
        }
    }
}
