//! Blocking batches.

#![forbid(unsafe_code)]

use madrigal::{RequestError, Response};

use super::abi::{Madw, Status};
use super::registry::registry;
use super::{controller, log};

/// The agent's answer, whatever its MAD status, and the code for how the request ended.
pub fn response_in<'a>(
    result: Result<&'a Response, &'a RequestError>,
) -> (Option<&'a Response>, Status) {
    match result {
        Ok(response) => (Some(response), Status::SUCCESS),
        Err(error) => (error.status().and(error.response()), log::of_request(error)),
    }
}

/// Runs all `madws`, and shows `each` the index, the response's bytes and the code of every one.
pub fn run(
    ctrl: usize,
    handle: usize,
    madws: &[*mut Madw],
    mut each: impl FnMut(usize, &[u8], Status),
) -> Result<(), Status> {
    let route = controller::route(ctrl, handle).map_err(|_| Status::INVALID_PARAMETER)?;
    let wrappers = registry().take_all(madws)?;
    let mut refused = Vec::new();
    let requests = wrappers.into_iter().enumerate();
    let requests = requests.filter_map(|(index, mut wrapper)| {
        let request = wrapper.request(route.class, route.port);
        let request = request.inspect_err(|status| refused.push((index, *status)));
        Some(((index, wrapper), request.ok()?))
    });
    let (client, mut answered) = (&route.client, 0);
    client.stream(requests, |(index, mut wrapper), result| {
        let (response, status) = response_in(result.as_ref().copied());
        let Some(response) = response else {
            return each(index, &[], status);
        };
        wrapper.answer(response);
        each(index, wrapper.bytes(), status);
        answered += 1;
    });
    for (index, status) in refused {
        each(index, &[], status);
    }
    (answered == madws.len()).then_some(()).ok_or(Status::ERROR)
}
