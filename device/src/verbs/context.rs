//! A device that is open for verbs.

#![forbid(unsafe_code)]

use std::sync::{Arc, Mutex, Weak};

use super::backend::{self, EventSink};
use super::raw::{PostError, PostResult, WorkCompletion};
use super::{
    AddressVector, CompletionQueue, DeviceLimits, Events, GRH_BYTES, PortLimits, ProtectionDomain,
    VerbsError,
};
use crate::fork::ProcessBound;
use crate::{Device, lock};

/// A device that is open for verbs, from [`Device::verbs`].
///
/// It closes when the last clone and the last object made from it are dropped.
///
/// ```
/// # let port = madrigal::Simulator::start("fat-tree:4")?.port()?;
/// let context = port.device().verbs()?;
/// assert!(context.limits()?.max_queue_pairs > 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, derive_more::Debug)]
#[debug("Context({:?})", self.device())]
pub struct Context(Arc<Open>);

struct Open {
    backend: ProcessBound<Box<dyn backend::Context>>,
    sink: EventSink,
    device: Device,
}

/// A device's context, for as long as anything else holds it. An open context can hold up
/// the device's removal, so the device itself does not.
#[derive(Default)]
pub(crate) struct ContextSlot(Mutex<Weak<Open>>);

impl Device {
    /// Opens it for verbs, which on an adapter loads libibverbs. While any of its verbs
    /// objects lives, this gives the same context again.
    ///
    /// # Errors
    /// [`VerbsError::Unavailable`], with the remedy, if a library, module or permission is missing.
    pub fn verbs(&self) -> Result<Context, VerbsError> {
        let driver = self.driver()?;
        let mut slot = lock(&self.context_slot().0);
        if let Some(open) = slot.upgrade() {
            return open.sink.check().map(|()| Context(open));
        }
        crate::biased_mutex::prepare_barriers();
        let sink = EventSink::default();
        let open = Arc::new(Open {
            backend: ProcessBound::new(driver.open_verbs(sink.clone())?),
            sink,
            device: self.clone(),
        });
        *slot = Arc::downgrade(&open);
        Ok(Context(open))
    }
}

impl Context {
    /// The device.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// What the device can do.
    ///
    /// # Errors
    /// If the device is gone.
    pub fn limits(&self) -> Result<DeviceLimits, VerbsError> {
        self.call(|| self.0.backend.limits())
    }

    /// The MTUs, table lengths and key violations of a port.
    ///
    /// # Errors
    /// If the device has no such port, or is gone.
    pub fn port_limits(&self, port: u8) -> Result<PortLimits, VerbsError> {
        self.device().port(port)?;
        self.call(|| self.0.backend.port_limits(port))
    }

    /// A new protection domain.
    ///
    /// # Errors
    /// If the device refuses, or is gone.
    pub fn protection_domain(&self) -> Result<ProtectionDomain, VerbsError> {
        let domain = self.call(|| self.0.backend.protection_domain())?;
        Ok(ProtectionDomain::new(self, domain))
    }

    /// A new completion queue of at least `entries`.
    ///
    /// # Errors
    /// If the device refuses, or is gone.
    pub fn completion_queue(&self, entries: u32) -> Result<CompletionQueue, VerbsError> {
        let queue = self.call(|| self.0.backend.completion_queue(entries))?;
        CompletionQueue::new(self, queue)
    }

    /// Subscribes to the events of the device, its ports and this context's queues.
    ///
    /// # Errors
    /// If the process has no descriptor left, or the device is gone.
    pub fn events(&self) -> Result<Events, VerbsError> {
        self.call(|| Events::new(self))
    }

    /// The way back to the sender of a datagram. `grh` is the start of its buffer.
    pub(super) fn reply_vector(
        &self,
        port: u8,
        received: &WorkCompletion,
        grh: &[u8; GRH_BYTES],
    ) -> Result<AddressVector, VerbsError> {
        self.device().port(port)?;
        self.call(|| self.0.backend.reply_vector(port, received, grh))
    }

    #[inline]
    pub(super) fn sink(&self) -> &EventSink {
        &self.0.sink
    }

    /// Runs a verb unless the device is gone. If the verb finds that it is, all waiters hear.
    pub(super) fn call<T>(
        &self,
        verb: impl FnOnce() -> Result<T, VerbsError>,
    ) -> Result<T, VerbsError> {
        self.sink().check()?;
        verb().map_err(|error| self.explain(error))
    }

    /// Lets all waiters hear if a post has found that the device is gone.
    #[inline(always)]
    pub(super) fn posted(&self, result: PostResult) -> PostResult {
        result.map_err(|PostError { posted, error }| PostError {
            posted,
            error: self.explain(error),
        })
    }

    #[cold]
    pub(super) fn explain(&self, error: VerbsError) -> VerbsError {
        if matches!(error, VerbsError::Removed) {
            self.sink().report_removal();
        }
        self.sink().check().err().unwrap_or(error)
    }

    pub(super) fn is(&self, other: &Context) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
