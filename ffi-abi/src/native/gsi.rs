//! Dispatchers.

use std::ffi::{c_char, c_int};
use std::os::fd::AsRawFd;
use std::sync::Arc;

use madrigal::{Gsi, Options};
use zerocopy::{FromZeros, Immutable, IntoBytes};

use super::access::mdg_access;
use super::device::mdg_port;
use super::request;
use super::{
    Failure, Handle, Lookup, Required, call, check_known, create, file_failure, give, growable,
    handle, invalid, mdg_result, optional_path, query, size,
};
use crate::boundary::ports::open_gsi;
use crate::boundary::{In, Out};

/// A dispatcher: it routes the MADs of one or more ports to clients and registrations.
pub struct mdg_gsi;
handle!(mdg_gsi => Arc<Dispatcher>);

/// Held by the dispatcher's handle and by those of its children, but by no callback.
pub struct Dispatcher {
    pub gsi: Gsi,
    is_manual: bool,
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.gsi.stop_callbacks();
    }
}

/// Callbacks run only inside mdg_gsi_run_callbacks, for a program with its own event loop.
pub const MDG_GSI_MANUAL_CALLBACKS: u32 = 0x1;

/// How a dispatcher treats its ports. The defaults suit a production fabric.
#[derive(Clone, Copy, FromZeros)]
#[repr(C)]
pub struct mdg_gsi_options {
    pub size: u32,
    /// MDG_GSI_MANUAL_CALLBACKS, or 0.
    pub flags: u32,
    /// The wait for each try, up to an hour. Default: 500 ms.
    pub timeout_us: u32,
    /// How often a request is sent at most, up to 256. Default: 4.
    pub tries: u16,
    pub reserved: [u8; 2],
    /// The most SMPs in flight on a port, and to one destination. Set both or neither.
    /// Default: 8 and 4.
    pub smp_window: u16,
    pub smp_destination_window: u16,
    /// The same for all other classes.
    pub window: u16,
    pub destination_window: u16,
    /// The most data in an RMPP message, and the most open transfers. Set both or neither.
    pub rmpp_bytes: u32,
    pub rmpp_transfers: u32,
}
growable!(mdg_gsi_options: flags timeout_us tries reserved smp_window smp_destination_window window destination_window rmpp_bytes rmpp_transfers);

fn both<T: Default + PartialEq>(pair: (T, T), name: &str) -> Result<Option<(T, T)>, Failure> {
    let is_set = pair.0 != T::default();
    if is_set != (pair.1 != T::default()) {
        let message = format!("set both `{name}` and the field after it, or neither");
        return Err(invalid(message));
    }
    Ok(is_set.then_some(pair))
}

impl mdg_gsi_options {
    fn apply(self, mut options: Options) -> Result<Options, Failure> {
        let known = MDG_GSI_MANUAL_CALLBACKS;
        check_known("options", self.flags, known, &self.reserved)?;
        if self.flags & MDG_GSI_MANUAL_CALLBACKS != 0 {
            options = options.manual_callbacks();
        }
        if let Some(timeout) = request::timeout(self.timeout_us)? {
            options = options.timeout(timeout);
        }
        if let Some(retries) = request::retries(self.tries)? {
            options = options.retries(retries);
        }
        let smp_windows = (self.smp_window, self.smp_destination_window);
        if let Some((port, each)) = both(smp_windows, "smp_window")? {
            options = options.smp_window(port, each);
        }
        if let Some((port, each)) = both((self.window, self.destination_window), "window")? {
            options = options.window(port, each);
        }
        let rmpp_limits = (self.rmpp_bytes, self.rmpp_transfers);
        if let Some((bytes, transfers)) = both(rmpp_limits, "rmpp_bytes")? {
            options = options.rmpp_limits(bytes as usize, transfers as usize);
        }
        Ok(options)
    }
}

/// What a dispatcher has counted, over all its ports.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
pub struct mdg_gsi_statistics {
    pub size: u32,
    pub reserved: u32,
    /// Datagrams sent.
    pub sent: u64,
    /// Datagrams received.
    pub received: u64,
    /// Tries that went unanswered.
    pub timeouts: u64,
    /// Responses that nobody awaited.
    pub stray: u64,
    /// Datagrams dropped as short or malformed.
    pub malformed: u64,
    /// Datagrams dropped because the callbacks fell too far behind.
    pub overflowed: u64,
}

/// Opens a dispatcher on 1 to 65,535 ports. `options` may be NULL.
///
/// Ownership: release `*gsi`, which keeps the ports alive. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_gsi_new(
    ports: In<*mut mdg_port>,
    count: usize,
    options: In<mdg_gsi_options>,
    gsi: Out<*mut mdg_gsi>,
) -> mdg_result {
    mdg_gsi_new_with_access(ports, count, options, In::new_zeroed(), gsi)
}

/// Like mdg_gsi_new, for a fabric with keys or partitions. `access` may be NULL.
///
/// Ownership: release `*gsi`, which keeps the ports alive. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_gsi_new_with_access(
    ports: In<*mut mdg_port>,
    count: usize,
    options: In<mdg_gsi_options>,
    access: In<mdg_access>,
    gsi: Out<*mut mdg_gsi>,
) -> mdg_result {
    create(gsi, "gsi", || {
        if !matches!(u16::try_from(count), Ok(1..)) {
            return Err(invalid("a dispatcher needs 1 to 65,535 ports"));
        }
        let options = options.read_options()?;
        let access = if access.is_null() {
            mdg_access::new_zeroed()
        } else {
            access.read("access")?
        };
        let ports = ports.array(count, "ports")?.iter().map(|port| port.get());
        let ports = ports.collect::<Result<Vec<_>, _>>()?;
        Ok(Arc::new(Dispatcher {
            gsi: open_gsi(&ports, options.apply(access.try_into()?)?)?,
            is_manual: options.flags & MDG_GSI_MANUAL_CALLBACKS != 0,
        }))
    })
}

/// Adds a reference.
///
/// Ownership: release it once more. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_gsi_retain(gsi: *mut mdg_gsi) -> mdg_result {
    Handle::retain(gsi)
}

/// Drops a reference. The dispatcher's clients and registrations stay usable.
///
/// Ownership: the last ends the handle. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_gsi_release(gsi: *mut mdg_gsi) -> mdg_result {
    Handle::release(gsi)
}

/// What the dispatcher has counted so far.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_gsi_query(
    gsi: *mut mdg_gsi,
    statistics: Out<mdg_gsi_statistics>,
) -> mdg_result {
    query(statistics, "statistics", || {
        let counted = gsi.get()?.gsi.statistics();
        Ok(mdg_gsi_statistics {
            size: size::<mdg_gsi_statistics>(),
            reserved: 0,
            sent: counted.sent,
            received: counted.received,
            timeouts: counted.timeouts,
            stray: counted.stray,
            malformed: counted.malformed,
            overflowed: counted.overflowed,
        })
    })
}

fn manual(gsi: *mut mdg_gsi) -> Result<Arc<Dispatcher>, Failure> {
    let message = "the dispatcher was opened without MDG_GSI_MANUAL_CALLBACKS";
    let manual = Some(gsi.get()?).filter(|dispatcher| dispatcher.is_manual);
    manual.ok_or_else(|| Failure::new(mdg_result::MDG_ERROR_STATE, message))
}

/// A descriptor that is readable while mdg_gsi_run_callbacks has work, timeouts included.
/// It needs MDG_GSI_MANUAL_CALLBACKS.
///
/// Ownership: it is the dispatcher's; poll it, but neither read nor close it. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_gsi_descriptor(gsi: *mut mdg_gsi, descriptor: Out<c_int>) -> mdg_result {
    give(descriptor, "descriptor", || {
        Ok(manual(gsi)?.gsi.callback_descriptor().as_raw_fd())
    })
}

/// Runs the callbacks that are due, without waiting for more. It needs
/// MDG_GSI_MANUAL_CALLBACKS.
///
/// Ownership: nothing is kept. Threads: any; while one is inside, it does nothing on others.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_gsi_run_callbacks(gsi: *mut mdg_gsi) -> mdg_result {
    call(|| {
        manual(gsi)?.gsi.run_callbacks();
        Ok(())
    })
}

/// Writes every MAD from now on, keys included, to a capture that Wireshark reads. The file
/// is private to its owner. A read-only one is refused, and a pipe or /dev/stdout is written through.
///
/// Ownership: the file is replaced, and stays open until the capture ends. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_gsi_start_capture(gsi: *mut mdg_gsi, path: In<c_char>) -> mdg_result {
    call(|| {
        let path = optional_path(&path).required("path")?;
        let dispatcher = gsi.get()?;
        let started =
            madrigal::file::create(path, 0o600).and_then(|file| dispatcher.gsi.start_capture(file));
        started.map_err(file_failure(path))
    })
}

/// Ends the capture, if there is one, and fails unless all of it was written.
///
/// Ownership: closes the file. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_gsi_finish_capture(gsi: *mut mdg_gsi) -> mdg_result {
    call(|| {
        let finished = gsi.get()?.gsi.finish_capture();
        finished.map_err(file_failure("the capture".as_ref()))
    })
}
