//! Many requests in flight from one thread.

#![allow(unsafe_code)]

use std::ffi::c_void;

use madrigal::{Batch, Client};

use super::arguments::{Handle, Required, invalid};
use super::client::mdg_client;
use super::failure::Failure;
use super::message::{Label, mdg_message, mdg_message_fn};
use super::request::{self, mdg_request};
use super::result::{call, mdg_result};
use super::sized;
use crate::boundary::cast;

/// Gives the next request, or NULL if there is none for now. The request is copied before
/// either callback runs again.
pub type mdg_next_fn = Option<extern "C" fn(context: *mut c_void) -> *const mdg_request>;

/// Runs requests, as many at once as the windows allow, and tells `each` the end of every one,
/// in the order in which they end. Success means that all have ended, not that all succeeded.
/// If any is ill-formed, none is sent.
///
/// Ownership: nothing is kept. Threads: any; it blocks, and `each` runs inside the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mdg_client_batch(
    client: *mut mdg_client,
    requests: *const mdg_request,
    count: usize,
    each: mdg_message_fn,
    context: *mut c_void,
) -> mdg_result {
    call(|| {
        let (requester, each) = (Handle::object(client)?, each.required("each")?);
        // SAFETY: the header's rules.
        let mut requests = unsafe { checked_array(requests, count) }?;
        let next = || requests.next().unwrap_or(std::ptr::null());
        // SAFETY: the header's rules.
        unsafe { run(&requester.client, 0, next, |message| each(context, message)) }
    })
}

/// The fastest way: draws requests from `next` as there is room, and tells `each` the end of
/// every one. `next` is asked again after each result, so an answer can lead to more requests.
/// The call returns once `next` has none and none is in flight. `limit` is the most in flight;
/// 0 leaves that to the windows. After an ill-formed request no more are drawn, those in flight
/// end as usual, and the call fails.
///
/// Ownership: nothing is kept. Threads: any; it blocks, and both callbacks run inside the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mdg_client_stream(
    client: *mut mdg_client,
    limit: usize,
    next: mdg_next_fn,
    each: mdg_message_fn,
    context: *mut c_void,
) -> mdg_result {
    call(|| {
        let requester = Handle::object(client)?;
        let (next, each) = (next.required("next")?, each.required("each")?);
        // SAFETY: the header's rules.
        unsafe {
            run(
                &requester.client,
                limit,
                || next(context),
                |message| each(context, message),
            )
        }
    })
}

/// The elements of an array, which lie as far apart as the first says that it is long.
///
/// # Safety
/// The header's rules.
unsafe fn checked_array(
    first: *const mdg_request,
    count: usize,
) -> Result<impl Iterator<Item = *const mdg_request>, Failure> {
    let stride = match count {
        0 => 0,
        // SAFETY: the caller's promise.
        _ => unsafe { sized::stated_size(first, "requests") }?,
    };
    // SAFETY: the caller's promise.
    unsafe { cast::inputs(first.cast::<u8>(), stride.saturating_mul(count)) }
        .required("requests")?;
    let elements = (0..count).map(move |index| first.wrapping_byte_add(index * stride));
    for (index, element) in elements.clone().enumerate() {
        // SAFETY: it lies in the array, and is read only if it is no longer than the first.
        let checked = unsafe {
            sized::stated_size(element, "request").and_then(|size| match size == stride {
                true => request::read(element).map(drop),
                false => Err(invalid("its size is not that of the first")),
            })
        };
        checked.map_err(|Failure { code, message }| {
            Failure::new(
                code,
                format!("request {index}: {}", message.to_string_lossy()),
            )
        })?;
    }
    Ok(elements)
}

/// # Safety
/// The header's rules, for whatever `next` gives.
#[inline]
unsafe fn run(
    client: &Client,
    limit: usize,
    mut next: impl FnMut() -> *const mdg_request,
    each: impl Fn(&mdg_message),
) -> Result<(), Failure> {
    let mut batch = match limit {
        0 => client.batch(),
        _ => client.batch().limit(limit),
    };
    loop {
        while batch.has_room()
            && let Some(given) = Some(next()).filter(|given| !given.is_null())
        {
            // SAFETY: the caller's promise.
            if let Err(failure) = unsafe { request::push(given, &mut batch) } {
                while tell_next(&mut batch, &each) {}
                return Err(failure);
            }
        }
        if !tell_next(&mut batch, &each) {
            return Ok(());
        }
    }
}

/// Waits for a result and tells it. False if no request is left.
#[inline(always)]
fn tell_next(batch: &mut Batch<Label>, each: &impl Fn(&mdg_message)) -> bool {
    let Some((label, result)) = batch.next_result() else {
        return false;
    };
    label.tell(result.as_ref().copied(), each);
    true
}
