//! Many requests in flight from one thread.

use std::ffi::c_void;

use madrigal::{Batch, Client};

use super::client::mdg_client;
use super::message::{Label, mdg_message, mdg_message_fn};
use super::request::{self, mdg_request};
use super::{Failure, Lookup, Required, call, mdg_result};
use crate::boundary::In;

/// Gives the next request, or NULL if there is none for now. The request is copied before
/// either callback runs again.
pub type mdg_next_fn = Option<extern "C" fn(context: *mut c_void) -> In<mdg_request>>;

/// Runs requests, as many at once as the windows allow, and tells `each` the end of every one,
/// in the order in which they end. Success means that all have ended, not that all succeeded.
/// If any is ill-formed, none is sent.
///
/// Ownership: nothing is kept. Threads: any; it blocks, and `each` runs inside the call.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_client_batch(
    client: *mut mdg_client,
    requests: In<mdg_request>,
    count: usize,
    each: mdg_message_fn,
    context: *mut c_void,
) -> mdg_result {
    call(|| {
        let (requester, each) = (client.get()?, each.required("each")?);
        let requests = requests.elements(count, "requests")?;
        for (index, request) in requests.clone().enumerate() {
            if let Err(failure) = request.and_then(|it| request::read(&it)) {
                let message = format!("request {index}: {}", failure.message.to_string_lossy());
                return Err(Failure::new(failure.code, message));
            }
        }
        let mut requests = requests.map_while(Result::ok);
        let next = || requests.next();
        run(&requester.client, 0, next, |it| each(context, it))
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
pub extern "C" fn mdg_client_stream(
    client: *mut mdg_client,
    limit: usize,
    next: mdg_next_fn,
    each: mdg_message_fn,
    context: *mut c_void,
) -> mdg_result {
    call(|| {
        let requester = client.get()?;
        let (next, each) = (next.required("next")?, each.required("each")?);
        let next = || Some(next(context)).filter(|given| !given.is_null());
        run(&requester.client, limit, next, |it| each(context, it))
    })
}

#[inline]
fn run(
    client: &Client,
    limit: usize,
    mut next: impl FnMut() -> Option<In<mdg_request>>,
    each: impl Fn(&mdg_message),
) -> Result<(), Failure> {
    let mut batch = match limit {
        0 => client.batch(),
        _ => client.batch().limit(limit),
    };
    loop {
        while batch.has_room()
            && let Some(given) = next()
        {
            if let Err(failure) = request::push(&given, &mut batch) {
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
