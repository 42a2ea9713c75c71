//! What callbacks are told.

#![forbid(unsafe_code)]

use std::ffi::{c_char, c_void};

use madrigal::{Mad, RequestError, Response};
use zerocopy::FromZeros;

use super::mad::{mdg_address, mdg_mad};
use super::{Failure, mdg_result, size};

/// The message came by RMPP, so the length of its data is exact.
pub const MDG_MESSAGE_RMPP: u32 = 0x1;
/// The request failed, but may have been carried out, since a try of it went unanswered.
pub const MDG_MESSAGE_OUTCOME_UNKNOWN: u32 = 0x2;

/// The end of a request, or something received.
#[derive(FromZeros)]
#[repr(C)]
pub struct mdg_message {
    pub size: u32,
    pub result: mdg_result,
    /// The request's.
    pub tag: u64,
    /// From the request's first sending to its response.
    pub elapsed_ns: u64,
    /// Why it failed; empty if it did not.
    pub error: *const c_char,
    /// The MAD, the first of several, or NULL if none came. A bad status comes with its MAD.
    pub mad: *const mdg_mad,
    /// All the data of an RMPP message, or else the MAD's data area.
    pub data: *const u8,
    pub data_length: usize,
    /// Who sent it. If no MAD came, where the request was going.
    pub from: mdg_address,
    /// MDG_MESSAGE_ flags.
    pub flags: u32,
    /// The MAD's attribute modifier.
    pub modifier: u32,
    /// The MAD's attribute.
    pub attribute: u16,
    /// The MAD's status, without the direction bit of a directed route.
    pub status: u16,
    pub reserved: u32,
}

/// Takes a message, which is lent with all that it points to.
pub type mdg_message_fn = Option<extern "C" fn(context: *mut c_void, message: *const mdg_message)>;

impl mdg_message {
    /// One with no MAD, which `failure` must outlive.
    #[inline]
    pub(super) fn bare(tag: u64, failure: &Option<Failure>) -> mdg_message {
        let (result, error) = Failure::fields(failure);
        mdg_message {
            size: size::<Self>(),
            result,
            tag,
            error,
            ..mdg_message::new_zeroed()
        }
    }

    #[inline]
    pub(super) fn set_contents(&mut self, mad: &Mad, data: &[u8], is_rmpp: bool) {
        self.mad = mdg_mad::of(mad);
        self.data = data.as_ptr();
        self.data_length = data.len();
        self.attribute = mad.attribute_id().0;
        self.modifier = mad.modifier();
        self.status = mad.status().0;
        self.flags |= if is_rmpp { MDG_MESSAGE_RMPP } else { 0 };
    }

    #[inline(always)]
    fn set_response(&mut self, response: &Response, local_port: u16) {
        self.set_contents(response.mad(), response.data(), response.is_rmpp());
        self.from.set(response.source(), local_port);
        self.elapsed_ns = response.elapsed().as_nanos() as u64;
    }
}

/// What a request's result is told with.
#[derive(Clone, Copy)]
pub(super) struct Label {
    pub tag: u64,
    pub local_port: u16,
}

impl Label {
    /// Lends the end of the request to `take`.
    #[inline(always)]
    pub fn tell<T>(
        self,
        result: Result<&Response, &RequestError>,
        take: impl FnOnce(&mdg_message) -> T,
    ) -> T {
        match result {
            Ok(response) => {
                let mut message = mdg_message::bare(self.tag, &None);
                message.set_response(response, self.local_port);
                take(&message)
            }
            Err(error) => tell_failure(self.tag, error, take),
        }
    }
}

#[cold]
pub(super) fn tell_failure<T>(
    tag: u64,
    error: &RequestError,
    take: impl FnOnce(&mdg_message) -> T,
) -> T {
    let (failure, to) = (Some(Failure::of(error)), error.destination());
    let mut message = mdg_message::bare(tag, &failure);
    match error.response() {
        Some(response) => message.set_response(response, to.local_port()),
        None => message.from.set(to.address(), to.local_port()),
    }
    if error.is_outcome_unknown() {
        message.flags |= MDG_MESSAGE_OUTCOME_UNKNOWN;
    }
    take(&message)
}
