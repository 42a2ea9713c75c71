//! The library, an open device, and the ownership of what is made on it.

#![allow(unsafe_code)]

use std::any::Any;
use std::ffi::{CStr, OsStr, c_int};
use std::os::unix::ffi::OsStrExt;
use std::ptr::{self, NonNull};
use std::sync::{Arc, OnceLock};
use std::{io, slice};

use madrigal_device::verbs::VerbsError;
use madrigal_device::verbs::backend::{EventSink, Result};

use super::bindings::{
    Library, ibv_context, ibv_context_ops, ibv_device, ibv_device_attr, ibv_port_attr,
};
use super::watcher::{SysfsEntry, Watcher};

/// Loads libibverbs for good: its drivers cannot be unloaded.
fn library() -> Result<&'static Library> {
    static LIBRARY: OnceLock<Library> = OnceLock::new();
    if let Some(library) = LIBRARY.get() {
        return Ok(library);
    }
    let loaded = load("libibverbs.so.1")?;
    // Before Linux 5.12, a fork stops the parent's queues without this. It fails only if the
    // program has used the library already, and so has made that choice itself.
    // SAFETY: it takes no argument, and may be called any number of times.
    _ = unsafe { loaded.ibv_fork_init() };
    Ok(LIBRARY.get_or_init(|| loaded))
}

fn load(name: &str) -> Result<Library> {
    // SAFETY: a library of this name has the functions that the bindings declare.
    unsafe { Library::new(name) }.map_err(|error| {
        let cause = std::error::Error::source(&error).unwrap_or(&error);
        VerbsError::Unavailable(format!(
            "cannot load {name} ({cause}): install rdma-core, which Debian packages as \
             libibverbs1 and ibverbs-providers"
        ))
    })
}

/// A device's context.
pub struct Adapter {
    // Joined before the context that it reads from is closed.
    watcher: Option<Watcher>,
    pub context: NonNull<ibv_context>,
    pub library: &'static Library,
    pub vendor: u32,
    sysfs: SysfsEntry,
}

// SAFETY: libibverbs lets any thread call any verb at any time.
unsafe impl Send for Adapter {}
// SAFETY: libibverbs locks what its verbs share, so threads may call them at once.
unsafe impl Sync for Adapter {}

impl Adapter {
    pub fn open(name: &str, events: EventSink) -> Result<Arc<Adapter>> {
        let library = library()?;
        let context = open_named(library, name)?;
        // SAFETY: a context keeps its device, whose path is a C string.
        let node = unsafe { CStr::from_ptr((*(*context.as_ptr()).device).dev_path.as_ptr()) };
        let mut adapter = Adapter {
            watcher: None,
            context,
            library,
            vendor: 0,
            sysfs: SysfsEntry::of(OsStr::from_bytes(node.to_bytes()).as_ref()),
        };
        // SAFETY: the context is open, and this field does not change.
        if unsafe { (*context.as_ptr()).cmd_fd } < 0 {
            return Err(VerbsError::Unavailable(format!(
                "this process has the simulator's libibverbs, whose {name} is not the adapter"
            )));
        }
        adapter.vendor = adapter.query()?.vendor_id;
        let sysfs = adapter.sysfs.clone();
        // SAFETY: only `drop` closes the context, and that joins the watcher first.
        adapter.watcher = Some(unsafe { Watcher::start(library, context, sysfs, events) }?);
        Ok(Arc::new(adapter))
    }

    pub fn query(&self) -> Result<ibv_device_attr> {
        let (context, mut raw) = (self.context.as_ptr(), ibv_device_attr::default());
        // SAFETY: the context is open until `self` is dropped, and `raw` is the struct that it fills.
        let code = unsafe { self.library.ibv_query_device(context, &mut raw) };
        self.check("query the device", code).map(|()| raw)
    }

    pub fn operations(&self) -> &ibv_context_ops {
        // SAFETY: the table does not change while the context is open.
        unsafe { &(*self.context.as_ptr()).ops }
    }

    /// For a verb that returns 0, an error number of either sign, or -1 and sets `errno`.
    #[inline]
    pub fn check(&self, action: &str, code: c_int) -> Result<()> {
        match code {
            0 => Ok(()),
            _ => Err(self.failure(action, code)),
        }
    }

    #[cold]
    pub fn failure(&self, action: &str, code: c_int) -> VerbsError {
        match cause(code) {
            _ if self.sysfs.is_gone() => VerbsError::Removed,
            libc::EOPNOTSUPP | libc::ENOSYS => VerbsError::Unsupported(format!("to {action}")),
            errno => VerbsError::os(action)(io::Error::from_raw_os_error(errno)),
        }
    }

    /// Takes over what a verb has just returned, or explains why that is null.
    ///
    /// # Safety
    /// `destroy` frees it, and it needs nothing but this context and `parents`.
    pub unsafe fn own<T>(
        self: &Arc<Self>,
        action: &str,
        made: *mut T,
        destroy: unsafe extern "C" fn(*mut T) -> c_int,
        parents: &[Parent],
    ) -> Result<Owned<T>> {
        Ok(Owned {
            object: NonNull::new(made).ok_or_else(|| self.failure(action, -1))?,
            destroy: Some(destroy),
            _parents: parents.to_vec(),
            adapter: self.clone(),
        })
    }
}

impl Drop for Adapter {
    fn drop(&mut self) {
        self.watcher = None;
        // SAFETY: each object made on the context holds this value, so none is left.
        unsafe { self.library.ibv_close_device(self.context.as_ptr()) };
    }
}

fn cause(code: c_int) -> c_int {
    match code {
        -1 => nix::errno::Errno::last_raw(),
        _ => code.saturating_abs(),
    }
}

/// Whether the kernel sends nothing from a port without a GRH.
pub fn needs_grh(name: &str, port: u8) -> Result<bool> {
    /// `IBV_QPF_GRH_REQUIRED`, among the port's flags.
    const GRH_REQUIRED: u8 = 1;
    let (library, mut raw) = (library()?, ibv_port_attr::default());
    let context = open_named(library, name)?.as_ptr();
    // SAFETY: the context is ours until it is closed here. The exported function fills the older,
    // shorter form of the struct, which has the flags.
    unsafe {
        library.ibv_query_port(context, port, (&raw mut raw).cast());
        library.ibv_close_device(context);
    }
    Ok(raw.flags & GRH_REQUIRED != 0)
}

fn open_named(library: &Library, name: &str) -> Result<NonNull<ibv_context>> {
    let unlisted = || {
        VerbsError::Unavailable(format!(
            "libibverbs does not find {name}: run `modprobe ib_uverbs` as root, install the \
             device's driver (ibverbs-providers), and in a container pass its uverbs node in"
        ))
    };
    let mut count = 0;
    // SAFETY: the list has `count` devices with names, and stays until it is freed. An open
    // context outlives the list.
    let (context, errno) = unsafe {
        let list = NonNull::new(library.ibv_get_device_list(&mut count)).ok_or_else(unlisted)?;
        let is_wanted = |device: &&*mut ibv_device| {
            CStr::from_ptr(library.ibv_get_device_name(**device)).to_bytes() == name.as_bytes()
        };
        let devices = slice::from_raw_parts(list.as_ptr(), count as usize);
        let opened = match devices.iter().find(is_wanted) {
            Some(device) => (library.ibv_open_device(*device), cause(-1)),
            None => (ptr::null_mut(), libc::ENOENT),
        };
        library.ibv_free_device_list(list.as_ptr());
        opened
    };
    NonNull::new(context).ok_or_else(|| match errno {
        libc::ENOENT => unlisted(),
        libc::EACCES | libc::EPERM => VerbsError::Unavailable(format!(
            "no permission to open the uverbs node of {name} in /dev/infiniband: run as root, or \
             give a group of yours access with a udev rule"
        )),
        _ => VerbsError::os(format!("open {name} for verbs"))(io::Error::from_raw_os_error(errno)),
    })
}

/// Something that must outlive an object.
pub type Parent = Arc<dyn Any + Send + Sync>;

/// An object of libibverbs.
pub struct Owned<T> {
    object: NonNull<T>,
    destroy: Option<unsafe extern "C" fn(*mut T) -> c_int>,
    _parents: Vec<Parent>,
    pub adapter: Arc<Adapter>,
}

// SAFETY: libibverbs ties no object to the thread that made it.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: libibverbs locks what its verbs share, and our own writes to a field take a mutex.
unsafe impl<T> Sync for Owned<T> {}

impl<T> Owned<T> {
    /// Valid until [`destroy`](Self::destroy) succeeds.
    #[inline]
    pub fn get(&self) -> *mut T {
        self.object.as_ptr()
    }

    /// Runs a verb on the object, which is alive meanwhile, and explains its failure.
    pub fn run(&self, action: &str, verb: impl FnOnce(&Library, *mut T) -> c_int) -> Result<()> {
        self.adapter.check(action, verb(self.library(), self.get()))
    }

    pub fn library(&self) -> &'static Library {
        self.adapter.library
    }

    pub fn destroy(&mut self, action: &str) -> Result<()> {
        if let Some(destroy) = self.destroy {
            // SAFETY: it has not been freed, and its children held it.
            let code = unsafe { destroy(self.get()) };
            // EIO says that the kernel destroyed it when it took the device away.
            if cause(code) != libc::EIO {
                self.adapter.check(action, code)?;
            }
            self.destroy = None;
        }
        Ok(())
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if let Err(error) = self.destroy("destroy a verbs object") {
            tracing::warn!(%error, "it stays until its context closes");
        }
    }
}

/// One of our own objects, from behind its trait.
pub fn ours<T: Any>(object: &dyn Any) -> Result<&T> {
    (object.downcast_ref()).ok_or_else(|| VerbsError::invalid("the object is another driver's"))
}

/// An entry of the table of operations.
pub fn operation<F>(entry: Option<F>, what: &str) -> Result<F> {
    entry.ok_or_else(|| VerbsError::unsupported(what))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_or_wrong_library_is_an_error_with_the_remedy() {
        for (name, cause) in [("libibverbs.so.99", "No such file"), ("libm.so.6", "ibv_")] {
            let Err(VerbsError::Unavailable(text)) = load(name) else {
                panic!("{name} loaded");
            };
            assert!(
                text.contains(cause) && text.contains("install rdma-core"),
                "{text}"
            );
        }
    }

    #[test]
    fn the_installed_library_has_every_function_and_names_an_unknown_device() {
        if let Err(absent) = library() {
            return madrigal_test_support::skip(&absent.to_string());
        }
        let Err(VerbsError::Unavailable(text)) = Adapter::open("none_0", EventSink::default())
        else {
            panic!("a device that does not exist was opened");
        };
        assert!(
            text.starts_with("libibverbs does not find none_0"),
            "{text}"
        );
    }
}
