//! Objects that a call waits on.

#![forbid(unsafe_code)]

use std::sync::Arc;
use std::time::Duration;

use madrigal::verbs::{Canceller, Wait};

use crate::native::{Failure, Handle, mdg_result};

/// Freeing its handle ends the waits on other threads.
#[derive(derive_more::Deref)]
pub struct Awaited<T> {
    #[deref]
    object: T,
    canceller: Canceller,
}

impl<T> Awaited<T> {
    pub fn new(object: T) -> Result<Arc<Awaited<T>>, Failure> {
        let canceller = Canceller::new()?;
        Ok(Arc::new(Awaited { object, canceller }))
    }

    pub fn within(&self, timeout_ms: u32) -> Wait<'_> {
        Wait::within(Duration::from_millis(timeout_ms.into())).or_until(&self.canceller)
    }

    pub fn free<H: Handle<Object = Arc<Self>>>(handle: *mut H) -> mdg_result {
        H::release_then(handle, |awaited| awaited.canceller.cancel())
    }
}
