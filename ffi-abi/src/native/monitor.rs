//! Watching a fabric.

use std::ffi::c_char;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use madrigal::monitor::{Frame, LinkState, Monitor, Sample, Stop, WatchedPort};
use zerocopy::{Immutable, IntoBytes};

use super::gsi::{Dispatcher, mdg_gsi};
use super::provider::mdg_provider;
use super::result::mdg_result::{self, *};
use super::snapshot::mdg_fact;
use super::{Failure, Handle, Lookup, c_array, create, give, handle, query, size, text};
use crate::boundary::{In, Out, lock, without_signals};

/// Sweeps the counters of a fabric at an interval, and follows its changes. It only reads.
pub struct mdg_monitor;
handle!(mdg_monitor => Arc<Watcher>);

pub struct Watcher {
    monitor: Mutex<Monitor>,
    stop: Stop,
    frame: Mutex<Option<Arc<Frame>>>,
    _dispatcher: Option<Arc<Dispatcher>>,
}

impl Watcher {
    fn read<T>(&self, index: u32, read: impl Fn(&WatchedPort, &Sample) -> T) -> Result<T, Failure> {
        let (frame, at) = (lock(&self.frame), index as usize);
        let frame = frame.as_ref().filter(|frame| at < frame.samples.len());
        let absent = || format!("the last sweep has no sample {index}");
        let frame = frame.ok_or_else(|| Failure::new(MDG_ERROR_NOT_FOUND, absent()))?;
        Ok(read(&frame.ports[at], &frame.samples[at]))
    }
}

/// A watched port after a sweep. A rate that cannot be known is NaN.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
pub struct mdg_sample {
    pub size: u32,
    pub lid: u16,
    pub port: u8,
    /// 1 if its link is up, 0 if it is down, and -1 if neither end could be asked.
    pub link: i8,
    pub node_guid: u64,
    /// Its errors of all kinds since it was first read. No reset lowers this.
    pub new_errors: u64,
    pub transmit_bytes_per_second: f32,
    pub receive_bytes_per_second: f32,
    pub transmit_packets_per_second: f32,
    pub receive_packets_per_second: f32,
    pub wait_ticks_per_second: f32,
    pub reserved: u32,
    pub description: [c_char; 264],
}

/// Discovers a fabric, to sweep it every `interval_ms`, or with 0 every 5 s. It uses the first
/// port of `gsi`, which is one of `provider`'s, or with NULL the provider's best port.
///
/// Ownership: free `*monitor`. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_monitor_new(
    provider: *mut mdg_provider,
    gsi: *mut mdg_gsi,
    interval_ms: u32,
    monitor: Out<*mut mdg_monitor>,
) -> mdg_result {
    create(monitor, "monitor", || {
        let (stop, dispatcher) = (Stop::default(), gsi.optional()?);
        let mut builder = Monitor::builder(provider.get()?).stopped_by(&stop);
        if let Some(dispatcher) = &dispatcher {
            builder = builder.on(dispatcher.gsi.clone());
        }
        if interval_ms != 0 {
            builder = builder.interval(Duration::from_millis(interval_ms.into()));
        }
        Ok(Arc::new(Watcher {
            monitor: Mutex::new(without_signals(|| builder.start())?),
            stop,
            frame: Mutex::default(),
            _dispatcher: dispatcher,
        }))
    })
}

/// Frees a monitor. A wait for a sweep on another thread ends with MDG_ERROR_CANCELLED.
///
/// Ownership: ends the handle. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_monitor_free(monitor: *mut mdg_monitor) -> mdg_result {
    Handle::release_then(monitor, |watcher| watcher.stop.ask())
}

/// Waits for the next sweep, and gives the number of its samples. While the local port is lost,
/// the result is MDG_ERROR_UNUSABLE, and each call tries to get it back.
///
/// Ownership: the monitor keeps the samples until the next sweep. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_monitor_next(monitor: *mut mdg_monitor, samples: Out<u32>) -> mdg_result {
    give(samples, "samples", || {
        let watcher = monitor.get()?;
        // A sweep may start threads, which must take no signals, while the caller still does.
        let frame = thread::scope(|scope| {
            without_signals(|| scope.spawn(|| lock(&watcher.monitor).next())).join()
        });
        let frame = frame.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let freed = || Failure::new(MDG_ERROR_CANCELLED, "the monitor was freed");
        let frame = frame.ok_or_else(freed)?;
        *lock(&watcher.frame) = Some(Arc::clone(&frame));
        match &frame.lost {
            Some(why) => Err(Failure::new(MDG_ERROR_UNUSABLE, why)),
            None => Ok(frame.samples.len() as u32),
        }
    })
}

/// A sample of the last sweep. They count from 0, in the order of their GUIDs and ports.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_monitor_sample(
    monitor: *mut mdg_monitor,
    index: u32,
    sample: Out<mdg_sample>,
) -> mdg_result {
    query(sample, "sample", || {
        let rate = |rate: Option<f32>| rate.unwrap_or(f32::NAN);
        monitor.get()?.read(index, |port, sample| mdg_sample {
            size: size::<mdg_sample>(),
            lid: port.lid().0,
            port: port.end.port,
            link: port.link.map_or(-1, |link| (link == LinkState::Up).into()),
            node_guid: port.end.guid.0,
            new_errors: sample.new_errors(),
            transmit_bytes_per_second: rate(sample.throughput().transmit_bytes),
            receive_bytes_per_second: rate(sample.throughput().receive_bytes),
            transmit_packets_per_second: rate(sample.throughput().transmit_packets),
            receive_packets_per_second: rate(sample.throughput().receive_packets),
            wait_ticks_per_second: rate(sample.throughput().wait_ticks),
            reserved: 0,
            description: c_array(&port.end.name),
        })
    })
}

/// The fact with this `name` in a sample. A monitor reads only the facts that change all the time.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_monitor_fact(
    monitor: *mut mdg_monitor,
    index: u32,
    name: In<c_char>,
    fact: Out<mdg_fact>,
) -> mdg_result {
    query(fact, "fact", || {
        let (name, watcher) = (text(&name, "name")?, monitor.get()?);
        watcher.read(index, |_, sample| sample.fact(name).into())
    })
}
