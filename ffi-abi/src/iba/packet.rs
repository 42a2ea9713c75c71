//! What an element becomes on the wire: one MAD, or an RMPP message.

#![forbid(unsafe_code)]

use madrigal::{Address, Destination, Gid, Grh, Lid, Mad, Request};
use zerocopy::FromBytes;

use super::abi::{Dgrm, MAD_BLOCK, Status};
use super::client::Service;
use super::element::Element;
use super::failure::{self, fail};
use super::order::{self, rmpp};
use crate::boundary::ports::MAX_MESSAGE;

/// Hands an element to the dispatcher, which tells its end by `token`.
#[inline(always)]
pub fn send(service: &mut Service, element: &Element, token: u64) -> Result<(), Status> {
    let (header, request) = (element.fields(), &mut service.request);
    let Some(port) = service.ports.index_of(header.port_guid) else {
        return Err(no_port(header.port_guid));
    };
    let length = if header.global_route == 0
        && let Some(bytes) = element.only_buffer()
        && let Ok((mad, _)) = Mad::ref_from_prefix(bytes)
    {
        request.reuse(Destination::from(by_lid(header)).via(port), mad);
        bytes.len()
    } else {
        gather(request, element, port)?
    };

    let mad = request.mad_mut();
    let (class, is_infiniband) = (mad.class(), mad.base_version() == Mad::BASE_VERSION);
    let has_rmpp = service.client.is_sar && class.has_rmpp();
    let data_length = has_rmpp.then(|| message_length(mad, length)).flatten();
    order::swap_headers(mad.bytes_mut(), has_rmpp);
    if let Some(data_length) = data_length {
        return send_message(service, element, data_length, token);
    } else if length > Mad::SIZE && (length > MAD_BLOCK || !is_infiniband) {
        return Err(too_long(length));
    }
    let sent = service.registration.send(request, token);
    sent.map_err(|error| failure::of_send(&error))
}

/// Sends the headers that are in the service's request, with `length` bytes of the element's data.
#[inline(never)]
fn send_message(
    service: &Service,
    element: &Element,
    length: usize,
    token: u64,
) -> Result<(), Status> {
    let data = message(element, service.request.mad().class().data_offset(), length)?;
    let request = service.request.clone().payload(data);
    let sent = service.registration.send(&request, token);
    sent.map_err(|error| failure::of_send(&error))
}

/// Fills `request` with any element's address and first 256 bytes, padded with zeros, and gives
/// its whole length.
#[inline(never)]
fn gather(request: &mut Request, element: &Element, port: u16) -> Result<usize, Status> {
    let (mut mad, mut length) = (Mad::ZERO, 0usize);
    let read = element.read_buffers(|bytes| {
        let room = &mut mad.bytes_mut()[length.min(Mad::SIZE)..];
        let count = room.len().min(bytes.len());
        room[..count].copy_from_slice(&bytes[..count]);
        length = length.saturating_add(bytes.len());
    });
    if read.is_none() || length < Mad::HEADER_SIZE {
        return Err(bad_buffers());
    }
    let (header, route) = (element.fields(), element.fields().route);
    let mut address = by_lid(header);
    if header.global_route != 0 {
        let grh = address.grh.insert(Grh::new(Gid(order::swapped(route.gid))));
        grh.flow_label = route.flow_label;
        grh.traffic_class = route.traffic_class;
        grh.gid_index = route.gid_index;
        grh.hop_limit = route.hop_limit;
    }
    request.reuse(Destination::from(address).via(port), &mad);
    Ok(length)
}

/// The address, but for its global route.
#[inline(always)]
fn by_lid(header: &Dgrm) -> Address {
    let mut address = Address::gsi(Lid(header.remote_lid));
    address.qp = header.remote_qp;
    if header.remote_qkey != 0 {
        address.qkey = header.remote_qkey;
    }
    address.pkey_index = header.pkey_index;
    address.sl = header.service_level;
    address.path_bits = header.path_bits;
    address
}

#[cold]
fn no_port(guid: u64) -> Status {
    let reason = format_args!("no local port has GUID {guid:#018x}");
    fail(Status::NOT_FOUND, reason)
}

#[cold]
fn too_long(length: usize) -> Status {
    let reason = format_args!("{length} bytes need a SAR client and a class that has RMPP");
    fail(Status::OVERRUN, reason)
}

fn bad_buffers() -> Status {
    let reason = "the buffers are shorter than a MAD header, longer than their memory, or endless";
    fail(Status::INVALID_PARAMETER, reason)
}

/// How much data a SAR client's element of `length` bytes has, if it is an RMPP message.
fn message_length(mad: &Mad, length: usize) -> Option<usize> {
    let (bytes, data_at) = (mad.bytes(), mad.class().data_offset());
    let flags = bytes[rmpp::FLAGS];
    let is_active = flags & rmpp::ACTIVE != 0;
    // These two lengths are what programs post when they have not counted.
    let is_whole_mad = length == Mad::SIZE || length == MAD_BLOCK;
    if is_active && bytes[rmpp::TYPE] > rmpp::DATA
        || !is_active && (is_whole_mad || length < Mad::SIZE)
    {
        return None;
    }
    let is_only_segment = flags & rmpp::FIRST != 0 && flags & rmpp::LAST != 0;
    let stated_end = order::word(bytes, rmpp::LENGTH).saturating_add(rmpp::END);
    let is_stated = is_whole_mad && is_only_segment && (data_at..=Mad::SIZE).contains(&stated_end);
    Some(if is_stated { stated_end } else { length }.saturating_sub(data_at))
}

/// `length` of the element's bytes, from `start` on.
fn message(element: &Element, start: usize, length: usize) -> Result<Vec<u8>, Status> {
    if length > MAX_MESSAGE {
        let reason = format_args!("a message holds {MAX_MESSAGE} bytes, not {length}");
        return Err(fail(Status::OVERRUN, reason));
    }
    let (mut data, mut to_skip) = (Vec::with_capacity(length), start);
    let read = element.read_buffers(|bytes| {
        let (skipped, rest) = bytes.split_at(to_skip.min(bytes.len()));
        to_skip -= skipped.len();
        data.extend_from_slice(&rest[..rest.len().min(length - data.len())]);
    });
    read.map(|()| data).ok_or_else(bad_buffers)
}
