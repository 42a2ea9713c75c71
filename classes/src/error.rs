//! How an operation of a typed client failed.

use std::fmt;

use madrigal_gsi::{Destination, RequestError};
use madrigal_wire::{AttributeId, Class, Completion, Mad};

use crate::RegisterRefusal;

/// Why an operation of a typed client failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClassErrorKind {
    /// A request failed: see [`ClassError::request`].
    Request,
    /// A change was sent and not answered, so it may or may not have been made.
    OutcomeUnknown,
    /// A baseboard agent refused the command, for this reason.
    Refused(Completion),
    /// The device does not give the access register, for this reason.
    NoRegister(RegisterRefusal),
    /// The response does not hold what was asked for.
    Malformed(&'static str),
    /// The operation is impossible as it was given, and nothing was changed.
    Invalid(String),
}

/// A failed operation on counters, VPD, registers or a subnet management attribute.
#[derive(Clone, Debug)]
pub struct ClassError(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ClassErrorKind,
    destination: Destination,
    class: Class,
    attribute: AttributeId,
    request: Option<RequestError>,
    written: usize,
}

impl ClassError {
    #[cold]
    pub(crate) fn new(
        kind: ClassErrorKind,
        destination: Destination,
        class: Class,
        attribute: AttributeId,
    ) -> ClassError {
        ClassError(Box::new(Details {
            kind,
            destination,
            class,
            attribute,
            request: None,
            written: 0,
        }))
    }

    /// A failure of the exchange with `destination` that `mad` belongs to.
    #[cold]
    pub(crate) fn about(kind: ClassErrorKind, destination: Destination, mad: &Mad) -> ClassError {
        ClassError::new(kind, destination, mad.class(), mad.attribute_id())
    }

    #[cold]
    pub(crate) fn of_request(kind: ClassErrorKind, error: RequestError) -> ClassError {
        let mut failure =
            ClassError::new(kind, *error.destination(), error.class(), error.attribute());
        failure.0.request = Some(error);
        failure
    }

    /// The failure of a request that changes something.
    #[cold]
    pub(crate) fn of_change(error: RequestError) -> ClassError {
        if error.is_outcome_unknown() {
            ClassError::of_request(ClassErrorKind::OutcomeUnknown, error)
        } else {
            error.into()
        }
    }

    pub(crate) fn after_writing(mut self, written: usize) -> ClassError {
        self.0.written = written;
        self
    }

    /// Why it failed.
    pub fn kind(&self) -> &ClassErrorKind {
        &self.0.kind
    }

    /// The failed request behind it, with its status and tries, if there is one.
    pub fn request(&self) -> Option<&RequestError> {
        self.0.request.as_ref()
    }

    /// Whom the operation was for.
    pub fn destination(&self) -> &Destination {
        &self.0.destination
    }

    /// Of a write that took several MADs, the bytes or registers written before the one that failed.
    pub fn written(&self) -> usize {
        self.0.written
    }
}

impl From<RequestError> for ClassError {
    fn from(error: RequestError) -> ClassError {
        ClassError::of_request(ClassErrorKind::Request, error)
    }
}

impl fmt::Display for ClassError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let it = &*self.0;
        let (destination, class, attribute) = (it.destination, it.class, it.attribute);
        match &it.request {
            Some(request) => request.fmt(f)?,
            None => write!(f, "{destination} (class {class}, attribute {attribute})")?,
        }
        match &it.kind {
            ClassErrorKind::Request => {}
            ClassErrorKind::OutcomeUnknown => {
                f.write_str(": outcome unknown, the change may have been made")?
            }
            ClassErrorKind::Refused(completion) => write!(f, ": refused: {completion}")?,
            ClassErrorKind::NoRegister(refusal) => write!(f, ": {refusal}")?,
            ClassErrorKind::Malformed(flaw) => write!(f, ": the response {flaw}")?,
            ClassErrorKind::Invalid(reason) => write!(f, ": {reason}")?,
        }
        match (it.written, class) {
            (0, _) => Ok(()),
            (bytes, Class::BASEBOARD) => write!(f, "; the first {bytes} bytes were written"),
            (registers, _) => write!(f, "; the first {registers} registers were written"),
        }
    }
}

impl std::error::Error for ClassError {}
