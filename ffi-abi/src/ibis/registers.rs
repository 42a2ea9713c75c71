//! `ibcr`: configuration registers.

#![forbid(unsafe_code)]

use std::mem::MaybeUninit;

use madrigal::{Class, Destination, Lid, Mad, Method, Request};
use madrigal_wire::{CrAccess, CrAttribute, CrMode, CrWords};

use super::abi::{BindHandle, Cr, Status};
use super::batch::response_in;
use super::clients::{Clients, Typed};
use super::log::{fail, invalid};
use super::object;

/// `IBCR_MULTI_MAX`.
pub const MAX_NODES: u8 = 64;

pub static CLIENTS: Clients<Cr> = Clients::new();

impl Typed for Cr {
    const CLASS: Class = Class::VENDOR_09;

    fn handle(&self) -> BindHandle {
        self.bind
    }

    fn state_and_handle(&mut self) -> (&mut u32, &mut BindHandle) {
        (&mut self.state, &mut self.bind)
    }
}

pub fn check_count(nodes: u8) -> Result<usize, Status> {
    if nodes > MAX_NODES {
        let reason = format_args!("{nodes} nodes are more than {MAX_NODES}");
        return Err(fail(Status::ERROR, reason));
    }
    Ok(nodes.into())
}

/// Stores the response of each LID, or zeros for one that is silent.
pub fn read(
    cr: *const Cr,
    lids: &[u16],
    address: u32,
    out: &mut [MaybeUninit<Mad>],
) -> Result<(), Status> {
    let responses = access(cr, lids, address, None)?;
    for (place, response) in out.iter_mut().zip(&responses) {
        place.write(response.unwrap_or(Mad::ZERO));
    }
    first_failure(&responses).map_err(|_| Status::ERROR)
}

pub fn write(cr: *const Cr, lids: &[u16], address: u32, value: u32) -> Result<(), Status> {
    first_failure(&access(cr, lids, address, Some(value))?)
}

/// Reads the register at every LID, or writes `value` to it. A silent node has no response.
fn access(
    cr: *const Cr,
    lids: &[u16],
    address: u32,
    value: Option<u32>,
) -> Result<Vec<Option<Mad>>, Status> {
    let (route, attribute) = (CLIENTS.route(cr)?, CrAttribute::default());
    let limit = attribute.address_limit();
    if address >= limit || !address.is_multiple_of(4) {
        let reason = format!("address {address:#x} is not a multiple of 4 below {limit:#x}");
        return Err(invalid(reason));
    }
    let method = value.map_or(Method::GET, |_| Method::SET);
    let mut mad = Mad::new(Cr::CLASS, method, attribute.id());
    let [block, masked] = [CrMode::Block, CrMode::Masked]
        .map(|mode| CrAccess::new(attribute, mode, 1, address).expect("the address is checked"));
    let fits_block = CrMode::Block.reaches(attribute, address);
    let access = if fits_block { block } else { masked };
    mad.set_modifier(access.modifier());
    mad.set_key(object::vendor_key());
    let record = [address, value.unwrap_or(0), u32::MAX];
    access.store(CrWords::of_mut(&mut mad), [record]);

    let requests = lids.iter().map(|&lid| {
        let request = Request::new(Destination::from(Lid(lid)).via(route.port), mad);
        // Writing a register can have an effect of its own.
        match value {
            Some(_) => request.retries(0),
            None => request,
        }
    });
    let mut responses = vec![None; lids.len()];
    route.client.stream(requests.enumerate(), |index, result| {
        responses[index] = response_in(result.as_ref().copied()).0.map(|it| *it.mad());
    });
    for mad in responses.iter_mut().flatten() {
        mad.set_tid(object::next_tid());
        // The caller looks for the value in the first word, whichever mode fetched it.
        let answered = *CrWords::of(mad);
        block.store(CrWords::of_mut(mad), access.records(&answered));
    }
    Ok(responses)
}

/// The code of the first access that failed: its MAD status, if it has a response.
fn first_failure(responses: &[Option<Mad>]) -> Result<(), Status> {
    let check = |response: &Option<Mad>| match response.map(|mad| mad.status().0) {
        Some(0) => Ok(()),
        Some(status) => Err(Status(status.into())),
        None => Err(Status::ERROR),
    };
    responses.iter().try_for_each(check)
}
