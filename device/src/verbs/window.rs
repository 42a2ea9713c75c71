//! Memory windows: keys to parts of a region, granted and revoked through a send queue.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::memory::Extent;
use super::raw::{Kind, SendWork, WindowBinding, WindowRange, flag, opcode};
use super::slot::{Held, Slot};
use super::{
    Access, MemoryRegion, ProtectionDomain, QueuePair, RemoteMemory, Transport, VerbsError,
    WindowKind, backend,
};
use crate::fork::ProcessBound;
use crate::lock;

/// A key that [`QueuePair::bind_window`] points at part of a region. Clones share it.
///
/// It keeps alive the region that it was last bound to, and one of type 2 the queue pair too.
#[derive(Clone, derive_more::Debug)]
#[debug("MemoryWindow({:?})", _0.kind)]
pub struct MemoryWindow(Arc<Window>);

struct Window {
    core: Arc<Core>,
    kind: WindowKind,
    /// Locked for the whole of a binding.
    last_key: Mutex<u32>,
    queue_pair: Mutex<Option<QueuePair>>,
}

/// What a posted binding holds. With the queue pair in it, that would be a cycle.
pub(super) struct Core {
    backend: ProcessBound<Box<dyn backend::Window>>,
    pub region: Mutex<Option<MemoryRegion>>,
    domain: ProtectionDomain,
}

impl MemoryWindow {
    pub(super) fn backend(&self) -> &dyn backend::Window {
        &**self.0.core.backend
    }
}

impl ProtectionDomain {
    /// A new memory window, not yet bound.
    ///
    /// # Errors
    /// If the device has no windows of that kind, or none left.
    pub fn window(&self, kind: WindowKind) -> Result<MemoryWindow, VerbsError> {
        let backend = self.call(|domain| domain.window(kind))?;
        Ok(MemoryWindow(Arc::new(Window {
            kind,
            last_key: Mutex::new(backend.first_key()),
            queue_pair: Mutex::default(),
            core: Arc::new(Core {
                backend: ProcessBound::new(backend),
                region: Mutex::default(),
                domain: self.clone(),
            }),
        })))
    }
}

impl QueuePair {
    /// Posts a request that opens `range` of `region` to the peer, and gives the place to name.
    ///
    /// The region needs [`Access::BIND_WINDOW`]. The key works once the request, which is
    /// signalled, has completed. To revoke it, bind a type 1 window again, perhaps to an empty
    /// range, or [invalidate](super::SendRequest::invalidate) the key of a type 2 window.
    ///
    /// # Errors
    /// If the queue is full, the range is not within the region, or an object is another domain's.
    pub fn bind_window(
        &self,
        id: u64,
        window: &MemoryWindow,
        region: &MemoryRegion,
        range: Range<usize>,
        access: Access,
    ) -> Result<RemoteMemory, VerbsError> {
        self.check_can_bind(window)?;
        self.domain().check_owns("region", region.domain())?;
        let range = region.window_range(range, access)?;
        let mut last_key = lock(&window.0.last_key);
        // Only the low byte of a key is ours to choose.
        let next_key = *last_key & !0xff | last_key.wrapping_add(1) & 0xff;
        let mut slot = Slot::new(Extent::none());
        slot.begin(id, Kind::BindWindow);
        slot.held = Some(Held::Binding(Box::new((
            window.0.core.clone(),
            region.clone(),
        ))));
        let key = self.post_binding_of(slot, |tag| match window.0.kind {
            // SAFETY: the slot holds the window and the region until `tag` completes.
            WindowKind::Type1 => unsafe { self.post_binding(window, tag, flag::SIGNALED, range) },
            WindowKind::Type2 => {
                let (key, window) = (next_key, window.0.core.backend.token());
                let mut work = SendWork::new(tag, opcode::BIND_WINDOW, &[]);
                (work.flags, work.binding) = (flag::SIGNALED, WindowBinding { window, key, range });
                // SAFETY: the request has no segment or successor, and the slot holds what its two tokens name.
                let posted = unsafe { self.post_send_list(&raw mut work) };
                posted.map(|()| key).map_err(|refused| refused.error)
            }
        })?;
        *last_key = key;
        if window.0.kind == WindowKind::Type2 {
            window.0.core.backend.set_key(key);
            lock(&window.0.queue_pair).replace(self.clone());
        }
        Ok(RemoteMemory::new(range.address, key))
    }

    /// Posts the binding of a type 1 window, and gives its new key.
    ///
    /// # Safety
    /// The region's token is of a live registration in this domain. `id` is a tag of the tracker,
    /// unless the completion queue is a raw one.
    pub(super) unsafe fn post_binding(
        &self,
        window: &MemoryWindow,
        id: u64,
        flags: u32,
        range: WindowRange,
    ) -> Result<u32, VerbsError> {
        self.check_can_bind(window)?;
        let window = &**window.0.core.backend;
        // SAFETY: the window was just found to be of this domain, and the region is required to be.
        self.call(|pair| unsafe { pair.bind_window(window, id, flags, range) })
    }

    fn check_can_bind(&self, window: &MemoryWindow) -> Result<(), VerbsError> {
        if self.transport() == Transport::Datagram {
            let why = "only a connected queue pair binds windows";
            return Err(VerbsError::invalid(why));
        }
        self.domain().check_owns("window", &window.0.core.domain)
    }
}
