//! What the agents of all classes do alike.

use madrigal_gsi::Verdict;
use madrigal_wire::{FirmwareVersion, Kind, Mad, Method, Status};

/// What an agent reports until it is told otherwise.
pub(crate) const DEFAULT_FIRMWARE: FirmwareVersion = FirmwareVersion::new(1, 0, 0);

/// Disposes of a MAD of the agent's class that is not a request for it to carry out: a Get, a Set
/// or a baseboard Send, in a version that it knows.
#[inline(always)]
pub(crate) fn screen(mad: &mut Mad) -> Option<Verdict> {
    let known = mad.base_version() == Mad::BASE_VERSION && mad.class_version() == 1;
    match mad.method() {
        Method::GET | Method::SET if known => None,
        Method::TRAP | Method::REPORT => Some(Verdict::Pass),
        _ if mad.kind() != Kind::Request => Some(Verdict::Pass),
        _ if !known => Some(reply(mad, Err(Status::UNSUPPORTED_VERSION))),
        Method::SEND => None,
        _ => Some(reply(mad, Err(Status::UNSUPPORTED_METHOD))),
    }
}

/// Turns `mad` into the response that tells `outcome`.
#[inline(always)]
pub(crate) fn reply(mad: &mut Mad, outcome: Result<(), Status>) -> Verdict {
    mad.make_response(outcome.err().unwrap_or(Status::OK));
    Verdict::Reply
}
