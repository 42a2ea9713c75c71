//! Protection domains and address handles.

#![forbid(unsafe_code)]

use std::sync::Arc;

use super::raw::Token;
use super::states::check_vector;
use super::{AddressVector, Context, VerbsError, backend};
use crate::fork::ProcessBound;

/// The memory, address handles and queue pairs that may be used together. Clones share it.
///
/// ```
/// # let port = madrigal::Simulator::start("fat-tree:4")?.port()?;
/// let domain = port.device().verbs()?.protection_domain()?;
/// assert_eq!(domain.buffers(16, 256)?.len(), 16);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, derive_more::Debug)]
#[debug("ProtectionDomain({:?})", self.context().device())]
pub struct ProtectionDomain(Arc<ProcessBound<Domain>>);

struct Domain {
    backend: Box<dyn backend::Domain>,
    context: Context,
}

impl ProtectionDomain {
    pub(super) fn new(context: &Context, backend: Box<dyn backend::Domain>) -> ProtectionDomain {
        let context = context.clone();
        ProtectionDomain(Arc::new(ProcessBound::new(Domain { backend, context })))
    }

    /// The context that it was made from.
    #[inline]
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// A handle for sending datagrams along `vector`.
    ///
    /// # Errors
    /// If the port does not exist, a field is out of range, or the device refuses the way.
    pub fn address_handle(&self, vector: &AddressVector) -> Result<AddressHandle, VerbsError> {
        self.context().device().port(vector.port)?;
        check_vector(vector)?;
        let backend = self.call(|domain| domain.address_handle(vector))?;
        Ok(AddressHandle(Arc::new(Handle {
            token: backend.token(),
            _backend: ProcessBound::new(backend),
            domain: self.clone(),
        })))
    }

    pub(super) fn call<T>(
        &self,
        verb: impl FnOnce(&dyn backend::Domain) -> Result<T, VerbsError>,
    ) -> Result<T, VerbsError> {
        self.context().call(|| verb(&*self.0.backend))
    }

    #[inline(always)]
    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Fails unless `what`, which belongs to `other`, belongs to this domain.
    #[inline]
    pub(super) fn check_owns(&self, what: &str, other: &Self) -> Result<(), VerbsError> {
        if self.is(other) {
            return Ok(());
        }
        Err(foreign(what))
    }
}

#[cold]
fn foreign(what: &str) -> VerbsError {
    VerbsError::invalid(format!("the {what} belongs to another protection domain"))
}

/// A remote port, made ready for datagrams. Clones share it.
#[derive(Clone, derive_more::Debug)]
#[debug("AddressHandle {{ .. }}")]
pub struct AddressHandle(Arc<Handle>);

struct Handle {
    token: Token,
    _backend: ProcessBound<Box<dyn backend::Handle>>,
    domain: ProtectionDomain,
}

impl AddressHandle {
    #[inline]
    pub(super) fn token(&self) -> Token {
        self.0.token
    }

    #[inline]
    pub(super) fn domain(&self) -> &ProtectionDomain {
        &self.0.domain
    }
}
