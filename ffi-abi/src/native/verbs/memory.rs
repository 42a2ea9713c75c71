//! Protection domains, memory regions and memory windows.

use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use madrigal::verbs::Access;
use zerocopy::FromZeros;

use crate::boundary::{InOut, Out, lock};
use crate::native::device::mdg_device;
use crate::native::{
    Failure, Handle, Lookup, Required, call, check_known, create, handle, mdg_result,
};
use crate::verbs::{Domain, Memory, Window};

/// A protection domain: the memory, address handles and queues that may be used together.
pub struct mdg_pd;
handle!(mdg_pd => Arc<Domain>);

/// A memory region: memory of yours that the device may use.
pub struct mdg_mr;
handle!(mdg_mr => Arc<Region>);

pub struct Region {
    pub domain: Arc<Domain>,
    /// Its local key, until it is freed and that may become another's.
    pub key: Mutex<Option<u32>>,
}

/// A memory window: a key that mdg_qp_bind points at part of a region.
pub struct mdg_mw;
handle!(mdg_mw => Arc<Window>);

/// Receives, reads and atomics may store their results in the memory.
pub const MDG_ACCESS_LOCAL_WRITE: u32 = 0x01;
/// A peer may write. This and MDG_ACCESS_REMOTE_ATOMIC allow local writes too.
pub const MDG_ACCESS_REMOTE_WRITE: u32 = 0x02;
pub const MDG_ACCESS_REMOTE_READ: u32 = 0x04;
pub const MDG_ACCESS_REMOTE_ATOMIC: u32 = 0x08;
/// Windows may be bound to the memory.
pub const MDG_ACCESS_BIND: u32 = 0x10;

/// The flags have the bits of [`Access`].
pub(super) fn access(flags: u32) -> Result<Access, Failure> {
    let known = MDG_ACCESS_LOCAL_WRITE
        | MDG_ACCESS_REMOTE_WRITE
        | MDG_ACCESS_REMOTE_READ
        | MDG_ACCESS_REMOTE_ATOMIC
        | MDG_ACCESS_BIND;
    check_known("access", flags, known, &[]).map(|()| Access::from_bits(flags))
}

/// The keys of a region. It never grows.
#[derive(Clone, Copy, FromZeros)]
#[repr(C)]
pub struct mdg_keys {
    /// For a segment.
    pub local: u32,
    /// For a peer.
    pub remote: u32,
}

/// Makes a protection domain.
///
/// Ownership: free `*pd`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_pd_new(device: *mut mdg_device, pd: Out<*mut mdg_pd>) -> mdg_result {
    create(pd, "pd", || Ok(Domain::new(&device.get()?)?))
}

/// What was made from the domain stays usable.
///
/// Ownership: ends the handle. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_pd_free(pd: *mut mdg_pd) -> mdg_result {
    Handle::release(pd)
}

/// Registers memory, with MDG_ACCESS_ flags.
///
/// Ownership: keep the memory mapped until you have freed `*mr`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_mr_new(
    pd: *mut mdg_pd,
    memory: InOut<c_void>,
    length: usize,
    access: u32,
    keys: Out<mdg_keys>,
    mr: Out<*mut mdg_mr>,
) -> mdg_result {
    create(mr, "mr", || {
        let (keys, domain) = (keys.get("keys")?, pd.get()?);
        let memory = Memory::new(memory.into_input(), length).required("memory")?;
        let (local, remote) = domain.register(memory, self::access(access)?)?;
        keys.write(mdg_keys { local, remote });
        let key = Mutex::new(Some(local));
        Ok(Arc::new(Region { domain, key }))
    })
}

/// Deregisters the memory. While a window is bound to it, this gives MDG_ERROR_STATE.
///
/// Ownership: ends the handle, if it succeeds. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_mr_free(mr: *mut mdg_mr) -> mdg_result {
    call(|| {
        if let Some(region) = mr.optional()? {
            let mut key = lock(&region.key);
            region.domain.deregister(key.ok_or_else(mdg_mr::refusal)?)?;
            *key = None;
            mdg_mr::table().remove(mr);
        }
        Ok(())
    })
}

/// Makes a window of type 1, which is not yet bound.
///
/// Ownership: free `*mw`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_mw_new(pd: *mut mdg_pd, mw: Out<*mut mdg_mw>) -> mdg_result {
    create(mw, "mw", || Ok(Arc::new(pd.get()?.window()?)))
}

/// Revokes the window's key.
///
/// Ownership: ends the handle. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_mw_free(mw: *mut mdg_mw) -> mdg_result {
    Handle::release(mw)
}
