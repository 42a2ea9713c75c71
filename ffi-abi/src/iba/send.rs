//! Posted lists, from the call to the callback.

#![forbid(unsafe_code)]

use std::ptr;

use madrigal::{Address, Destination, Gid, Grh, Lid, Mad, Request, Sent};
use zerocopy::FromBytes;

use super::abi::{Dgrm, MAD_BLOCK, Status};
use super::element::Element;
use super::failure::{self, fail};
use super::order::{self, rmpp};
use super::service::{Client, Service};
use super::store::{State, Store, store};
use crate::boundary::ports::MAX_MESSAGE;

/// An element's place in a posted list, by slots.
#[derive(Clone, Copy)]
pub struct Posted {
    service: usize,
    head: usize,
    next: Option<usize>,
    /// In the head: how many of the list's elements have not ended.
    unfinished: usize,
}

impl Store {
    /// Holding the lock throughout, this has seen every element before the first can end.
    #[inline]
    pub fn post(&mut self, handle: usize, list: *mut Dgrm) -> Result<(), Status> {
        let claimed = self.claim(list);
        claimed.map_err(|status| fail(status, "the caller does not hold all of the list"))?;
        let Some(service) = self.services.get_mut(&handle) else {
            self.unclaim();
            return Err(fail(Status::INVALID_PARAMETER, "no such registration"));
        };
        let mut unfinished = 0;
        for &index in &self.claimed {
            let element = &mut self.slots[index].element;
            let result = send(service, element, index);
            unfinished += usize::from(result.is_ok());
            // It stays cancelled if the client deregisters before its end is known.
            element.header().status = result.err().unwrap_or(Status::CANCELED);
        }
        if unfinished == 0 {
            self.unclaim();
            return Err(Status::INVALID_STATE);
        }
        let (service, head, mut next) = (handle, self.claimed[0], None);
        for &index in self.claimed.iter().rev() {
            let slot = &mut self.slots[index];
            slot.state = State::Posted(Posted {
                service,
                head,
                next,
                unfinished,
            });
            slot.element.header().flags |= Dgrm::ON_SEND_QUEUE;
            next = Some(index);
        }
        Ok(())
    }

    #[inline]
    fn posted(&mut self, index: usize) -> &mut Posted {
        match &mut self.slots[index].state {
            State::Posted(posted) => posted,
            _ => unreachable!("an element stays posted until its list has ended"),
        }
    }

    /// Ends one element, and gives its list if that was the last.
    #[inline]
    fn end_posted(&mut self, index: usize, status: Status) -> Option<*mut Dgrm> {
        self.slots[index].element.header().status = status;
        let head = self.posted(index).head;
        let unfinished = &mut self.posted(head).unfinished;
        *unfinished -= 1;
        (*unfinished == 0).then(|| self.unpost(head))
    }

    /// Makes a list the client's again, linked as it was posted.
    #[inline]
    fn unpost(&mut self, head: usize) -> *mut Dgrm {
        let mut at = Some(head);
        while let Some(index) = at {
            at = self.posted(index).next;
            let next = at.map_or(ptr::null_mut(), |next| self.slots[next].element.pointer());
            let slot = &mut self.slots[index];
            slot.state = State::HELD;
            let header = slot.element.header();
            (header.next, header.flags) = (next, Dgrm::ALLOCATED);
        }
        self.slots[head].element.pointer()
    }

    /// The lists of a service that will hear of no more ends.
    pub fn cancel_posted(&mut self, service: usize) -> Vec<*mut Dgrm> {
        let heads = self
            .slots
            .iter()
            .filter_map(|(index, slot)| match slot.state {
                State::Posted(it) if it.service == service && it.head == index => Some(index),
                _ => None,
            });
        let heads: Vec<usize> = heads.collect();
        heads.into_iter().map(|head| self.unpost(head)).collect()
    }
}

/// Takes the dispatcher's word that an element has left.
#[inline]
pub fn end(client: &Client, sent: &Sent) {
    let status = sent
        .result
        .as_ref()
        .err()
        .map_or(Status::SUCCESS, failure::of_send);
    let list = store().end_posted(sent.token as usize, status);
    if let Some(list) = list {
        client.give_back(list);
    }
}

#[inline]
fn send(service: &mut Service, element: &mut Element, index: usize) -> Result<(), Status> {
    let header = element.header();
    let guid = header.port_guid;
    let Some(port) = service.ports.index_of(guid) else {
        return Err(fail(
            Status::NOT_FOUND,
            format_args!("no local port has GUID {guid:#018x}"),
        ));
    };
    let (destination, request) = (
        Destination::from(address(header)).via(port),
        &mut service.request,
    );
    let length = read_first_packet(element, |mad| {
        request.refill(&destination, mad, [0; 2], None, None)
    })?;
    let mad = request.mad_mut();
    let (class, is_infiniband) = (mad.class(), mad.base_version() == Mad::BASE_VERSION);
    let has_rmpp = service.client.is_sar && class.has_rmpp();
    let data_length = has_rmpp.then(|| message_length(mad, length)).flatten();
    order::swap_headers(mad.bytes_mut(), has_rmpp);
    let post = |request: &Request| service.registration.send(request, index as u64);
    let sent = if let Some(data_length) = data_length {
        post(
            &request
                .clone()
                .payload(message(element, class.data_offset(), data_length)?),
        )
    } else if length > Mad::SIZE && (length > MAD_BLOCK || !is_infiniband) {
        let reason = format_args!("{length} bytes need a SAR client and a class that has RMPP");
        return Err(fail(Status::OVERRUN, reason));
    } else {
        post(request)
    };
    sent.map_err(|error| failure::of_send(&error))
}

#[inline]
fn address(header: &Dgrm) -> Address {
    let mut address = Address::gsi(Lid(header.remote_lid));
    address.qp = header.remote_qp;
    if header.remote_qkey != 0 {
        address.qkey = header.remote_qkey;
    }
    address.pkey_index = header.pkey_index;
    (address.sl, address.path_bits) = (header.service_level, header.path_bits);
    address.grh = (header.global_route != 0).then(|| {
        let route = &header.route;
        let mut grh = Grh::new(Gid(order::turned(route.gid)));
        (grh.flow_label, grh.traffic_class) = (route.flow_label, route.traffic_class);
        (grh.gid_index, grh.hop_limit) = (route.gid_index, route.hop_limit);
        grh
    });
    address
}

/// Shows `take` the element's first 256 bytes, padded with zeros, and gives its whole length.
#[inline]
fn read_first_packet(element: &mut Element, mut take: impl FnMut(&Mad)) -> Result<usize, Status> {
    let (mut length, mut gathered) = (0usize, None);
    let read = element.read_buffers(|bytes| {
        match Mad::ref_from_prefix(bytes) {
            Ok((whole, _)) if length == 0 => take(whole),
            _ if length < Mad::SIZE && !bytes.is_empty() => {
                let room = &mut gathered.get_or_insert(Mad::ZERO).bytes_mut()[length..];
                let count = room.len().min(bytes.len());
                room[..count].copy_from_slice(&bytes[..count]);
            }
            _ => {}
        }
        length = length.saturating_add(bytes.len());
    });
    gathered.iter().for_each(take);
    read.map(|()| length)
        .filter(|length| *length >= Mad::HEADER_SIZE)
        .ok_or_else(bad_buffers)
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
    let is_lone_segment = flags & rmpp::FIRST != 0 && flags & rmpp::LAST != 0;
    let stated_end = order::word(bytes, rmpp::LENGTH).saturating_add(rmpp::END);
    let is_stated = is_whole_mad && is_lone_segment && (data_at..=Mad::SIZE).contains(&stated_end);
    Some(if is_stated { stated_end } else { length }.saturating_sub(data_at))
}

/// `length` of the element's bytes, from `start` on.
fn message(element: &mut Element, start: usize, length: usize) -> Result<Vec<u8>, Status> {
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
