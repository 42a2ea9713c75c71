//! Objects that a call waits on.

#![forbid(unsafe_code)]

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;
use std::time::Duration;

use madrigal::verbs::{Canceller, Wait};

use crate::native::arguments::{Handle, Required};
use crate::native::failure::Failure;
use crate::native::result::{call, mdg_result};

/// Freeing its handle ends the waits on other threads.
pub struct Awaited<T> {
    pub object: T,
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

impl<T: AsFd> Awaited<T> {
    pub fn descriptor<H: Handle<Object = Arc<Self>>>(
        handle: *mut H,
        out: Option<&mut MaybeUninit<i32>>,
    ) -> mdg_result {
        call(|| {
            out.required("descriptor")?
                .write(H::object(handle)?.object.as_fd().as_raw_fd());
            Ok(())
        })
    }
}
