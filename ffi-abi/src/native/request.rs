//! What is sent.

use std::time::Duration;

use madrigal::{Batch, Destination, Mad, Request};
use zerocopy::FromZeros;

use super::mad::{mdg_address, mdg_mad};
use super::message::Label;
use super::result::mdg_result::MDG_ERROR_EXHAUSTED;
use super::{Failure, check_known, growable, invalid};
use crate::boundary::In;

/// An SMP follows the request's route, and of its address only local_port counts.
pub const MDG_REQUEST_DIRECTED: u32 = 0x1;
/// The request's payload is sent by RMPP, in place of the MAD's data.
pub const MDG_REQUEST_RMPP: u32 = 0x2;

/// A MAD to send, and how to send it. All that it points to is copied.
#[derive(FromZeros)]
#[repr(C)]
pub struct mdg_request {
    pub size: u32,
    /// MDG_REQUEST_ flags.
    pub flags: u32,
    /// Comes back with the result.
    pub tag: u64,
    pub to: mdg_address,
    /// A client fills in the TID of its copy.
    pub mad: In<mdg_mad>,
    /// The ports to leave by in turn: none for the local node, and at most 63.
    pub route: In<u8>,
    pub route_length: usize,
    pub payload: In<u8>,
    pub payload_length: usize,
    /// Bytes of the MAD, such as a port number, that a successful response must repeat.
    pub echo_offset: usize,
    pub echo_length: u16,
    /// How often it is sent at most, up to 256; 0 is the dispatcher's number.
    pub tries: u16,
    /// The wait for each try, up to an hour; 0 is the dispatcher's.
    pub timeout_us: u32,
}
growable!(mdg_request: flags tag to mad route route_length payload payload_length echo_offset echo_length tries timeout_us);

const MAX_TRIES: u16 = 256;
const MAX_TIMEOUT_US: u32 = 3_600_000_000;

/// The retries that make `tries`, unless that is 0.
pub(super) fn retries(tries: u16) -> Result<Option<u8>, Failure> {
    match tries {
        0..=MAX_TRIES => Ok(fitting_retries(tries)),
        _ => Err(invalid(format!(
            "`tries` is {tries}, and may be at most {MAX_TRIES}"
        ))),
    }
}

#[inline(always)]
fn fitting_retries(tries: u16) -> Option<u8> {
    tries.checked_sub(1).map(|retries| retries as u8)
}

/// The wait that `timeout_us` asks for, unless it is 0.
pub(super) fn timeout(timeout_us: u32) -> Result<Option<Duration>, Failure> {
    match timeout_us {
        0..=MAX_TIMEOUT_US => Ok(fitting_timeout(timeout_us)),
        _ => Err(invalid("`timeout_us` is more than an hour")),
    }
}

#[inline(always)]
fn fitting_timeout(timeout_us: u32) -> Option<Duration> {
    (timeout_us != 0).then(|| Duration::from_micros(timeout_us.into()))
}

impl mdg_request {
    #[inline(always)]
    fn is_plain(&self) -> bool {
        self.flags == 0 && self.route_length | self.payload_length == 0
    }

    /// Where the bytes to echo end, if that is within a MAD.
    #[inline(always)]
    fn echo_end(&self) -> Option<usize> {
        let end = self.echo_offset.checked_add(self.echo_length.into());
        end.filter(|end| *end <= Mad::SIZE)
    }

    /// Whether it is one well-formed MAD to a LID, so that nothing is left to check.
    #[inline(always)]
    fn takes_fast_path(&self) -> bool {
        self.is_plain()
            && self.to.is_by_lid()
            && self.echo_end().is_some()
            && self.tries <= MAX_TRIES
            && self.timeout_us <= MAX_TIMEOUT_US
    }

    #[inline(always)]
    fn label(&self) -> Label {
        Label {
            tag: self.tag,
            local_port: self.to.local_port,
        }
    }
}

/// The label and a copy of the caller's request.
pub(super) fn read(request: &In<mdg_request>) -> Result<(Label, Request), Failure> {
    let given = &request.read("request")?;
    let mad = given.mad.get("request->mad")?.as_mad();
    let mut request = if given.is_plain() {
        Request::new(given.to.destination()?, *mad)
    } else {
        with_flags(given, mad)?
    };
    if given.echo_length != 0 {
        let outside = || invalid("the bytes to echo do not lie within a MAD");
        request = request.echo(given.echo_offset..given.echo_end().ok_or_else(outside)?);
    }
    if let Some(retries) = retries(given.tries)? {
        request = request.retries(retries);
    }
    if let Some(timeout) = timeout(given.timeout_us)? {
        request = request.timeout(timeout);
    }
    Ok((given.label(), request))
}

/// Like pushing what [`read`] gives, but a plain request is copied only once.
#[inline(always)]
pub(super) fn push(request: &In<mdg_request>, batch: &mut Batch<Label>) -> Result<(), Failure> {
    if let Some(given) = request.whole()
        && given.takes_fast_path()
        && let Some(mad) = given.mad.optional()
    {
        let destination = Destination::from(given.to.by_lid()).via(given.to.local_port);
        let start = given.echo_offset;
        batch
            .push_mad(given.label(), destination, mad.as_mad())
            .echo(start..start + usize::from(given.echo_length))
            .retries(fitting_retries(given.tries))
            .timeout(fitting_timeout(given.timeout_us));
        return Ok(());
    }
    push_copy(request, batch)
}

#[inline(never)]
fn push_copy(request: &In<mdg_request>, batch: &mut Batch<Label>) -> Result<(), Failure> {
    read(request).map(|(label, request)| batch.push(label, &request))
}

fn with_flags(given: &mdg_request, mad: &Mad) -> Result<Request, Failure> {
    let known = MDG_REQUEST_DIRECTED | MDG_REQUEST_RMPP;
    check_known("request", given.flags, known, &[])?;
    let route = given.route.array(given.route_length, "request->route")?;
    let length = given.payload_length;
    let payload = given.payload.array(length, "request->payload")?;
    let destination = match given.flags & MDG_REQUEST_DIRECTED {
        0 if route.is_empty() => given.to.destination()?,
        0 => return Err(invalid("a route needs MDG_REQUEST_DIRECTED")),
        _ => Destination::directed(route)
            .ok_or_else(|| invalid("a directed route has at most 63 hops"))?
            .via(given.to.local_port),
    };
    let request = Request::new(destination, *mad);
    match given.flags & MDG_REQUEST_RMPP {
        0 if payload.is_empty() => Ok(request),
        0 => Err(invalid("a payload needs MDG_REQUEST_RMPP")),
        _ => Ok(request.payload(copy(payload)?)),
    }
}

/// A wild length is an error before any of it is read.
fn copy(payload: &[u8]) -> Result<Vec<u8>, Failure> {
    if u32::try_from(payload.len()).is_err() {
        return Err(invalid("RMPP cannot carry 4 GiB or more"));
    }
    let mut copy = Vec::new();
    let room = copy.try_reserve_exact(payload.len());
    room.map_err(|_| Failure::new(MDG_ERROR_EXHAUSTED, "no memory for a copy of the payload"))?;
    copy.extend_from_slice(payload);
    Ok(copy)
}
