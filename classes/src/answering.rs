//! What the agents of all classes do alike.

use madrigal_gsi::Verdict;
use madrigal_wire::{Class, FirmwareVersion, Kind, Mad, Method, Status};

/// What an agent reports until it is told otherwise.
pub(crate) const DEFAULT_FIRMWARE: FirmwareVersion = FirmwareVersion::new(1, 0, 0);

/// Disposes of a MAD that is not a request for the agent to carry out: a Get, a Set or a baseboard
/// Send, of one of its `classes` and in a version that it knows.
#[inline(always)]
pub(crate) fn screen(mad: &mut Mad, classes: &[Class]) -> Option<Verdict> {
    let known = mad.base_version() == Mad::BASE_VERSION && mad.class_version() == 1;
    match mad.method() {
        _ if !classes.contains(&mad.class()) => Some(Verdict::Pass),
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
