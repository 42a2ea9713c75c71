//! One VPD command: its request, and the reading of its result in either dialect.

use std::sync::atomic::{AtomicU16, Ordering};

use madrigal_gsi::{Destination, Request, RequestError, Response};
use madrigal_wire::{
    AttributeId, Class, Completion, Dialect, Mad, Method, Status, VpdCommand, VpdDevice, VpdReply,
};

use crate::{ClassError, ClassErrorKind};

const SEQUENCE: usize = Class::BASEBOARD.data_offset();

/// The bytes that one MAD reads or writes.
#[derive(Clone, Copy, Debug, derive_more::Constructor)]
pub(super) struct Part {
    pub(super) device: VpdDevice,
    pub(super) offset: u16,
    pub(super) length: usize,
}

/// Gives a command the next sequence number, and takes no answer that has another.
pub(super) fn numbered(destination: Destination, mut mad: Mad) -> Request {
    static NEXT: AtomicU16 = AtomicU16::new(1);
    mad.data_as_mut::<VpdCommand>()
        .set_sequence(NEXT.fetch_add(1, Ordering::Relaxed));
    Request::new(destination, mad).echo(SEQUENCE..SEQUENCE + 2)
}

/// The dialect of a command or response that has `method`.
pub(super) fn dialect_of(method: Method) -> Dialect {
    if method == Method::SEND {
        Dialect::Send
    } else {
        Dialect::GetSet
    }
}

/// The Get/Set dialect has no completion byte, so our agent puts it in the status's upper half.
pub(super) fn refusal_status(completion: Completion) -> Status {
    Status(u16::from(u8::from(completion)) << 8 | Status::INVALID_VALUE.0)
}

/// The error for a command whose request failed.
pub(super) fn failure(error: RequestError) -> ClassError {
    use Completion::*;
    let is_given = |completion| error.status() == Some(refusal_status(completion));
    match error.status().map(|it| it.class_specific().into()) {
        Some(completion @ (WriteProtected | InvalidDevice | IllegalOffset | IllegalByteCount))
            if is_given(completion) =>
        {
            ClassError::of_request(ClassErrorKind::Refused(completion), error)
        }
        _ if error.attribute() == AttributeId::WRITE_VPD => ClassError::of_change(error),
        _ => error.into(),
    }
}

fn flaw(kind: ClassErrorKind, response: &Response) -> ClassError {
    ClassError::about(kind, (*response.source()).into(), response.mad())
}

/// Whether the agent carried out the command that `response` answers.
pub(super) fn check(response: &Response) -> Result<(), ClassError> {
    let completion = response.mad().data_as::<VpdReply>().completion();
    match (dialect_of(response.mad().method()), completion) {
        (Dialect::GetSet, _) | (Dialect::Send, Completion::Ok) => Ok(()),
        (Dialect::Send, refusal) => Err(flaw(ClassErrorKind::Refused(refusal), response)),
    }
}

/// Exactly the bytes of `part`, from the result of reading it.
pub(super) fn bytes_read(
    result: Result<&Response, RequestError>,
    part: Part,
) -> Result<&[u8], ClassError> {
    let response = result.map_err(failure)?;
    check(response)?;
    let malformed = |reason| flaw(ClassErrorKind::Malformed(reason), response);
    let mad = response.mad();
    let data = match dialect_of(mad.method()) {
        Dialect::Send => mad.data_as::<VpdReply>().data().unwrap_or_default(),
        Dialect::GetSet => {
            let echo = mad.data_as::<VpdCommand>();
            if (echo.device(), echo.offset()) != (part.device, part.offset) {
                return Err(malformed("is for another device or offset"));
            }
            &echo.data()[..usize::from(echo.byte_count()).min(VpdCommand::CAPACITY)]
        }
    };
    data.get(..part.length)
        .ok_or_else(|| malformed("holds fewer bytes than were asked for"))
}
