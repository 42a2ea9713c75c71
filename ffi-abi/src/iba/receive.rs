//! Lends what arrives to a client's receive callback.

#![forbid(unsafe_code)]

use std::sync::Arc;
use std::time::{Duration, Instant};

use madrigal::wire::Kind;
use madrigal::{Address, Disposition, Gid, Grh, Incoming, Mad};
use zerocopy::FromBytes;

use super::abi::{Dgrm, FRAME_SIZE, GRH_SIZE, GlobalRoute, Status};
use super::client::Client;
use super::element::Element;
use super::order::{self, rmpp};
use super::store::{Store, store};
use crate::boundary::ports::AllPorts;

/// How long a local GID is believed without asking the port again.
const GID_LIFETIME: Duration = Duration::from_secs(1);

pub struct Receiver {
    service: usize,
    client: Client,
    ports: Arc<AllPorts>,
    /// The slots of the chain that is lent, last segment first.
    chain: Vec<usize>,
    /// The latest local GID, by port and index.
    gid: Option<((u16, u8), Gid, Instant)>,
}

impl Receiver {
    pub fn new(service: usize, client: Client, ports: Arc<AllPorts>) -> Receiver {
        Receiver {
            service,
            client,
            ports,
            chain: Vec::new(),
            gid: None,
        }
    }

    #[inline]
    pub fn offer(&mut self, incoming: &mut Incoming) -> Disposition {
        let grh = match &incoming.source().grh {
            Some(grh) => &self.grh_buffer(incoming.local_port(), grh),
            None => &[0; GRH_SIZE],
        };
        let mut locked = store();
        if !locked.services.contains_key(&self.service) {
            return Disposition::NotFound;
        }
        let loan = locked.new_loan();
        let arrival = Arrival::new(incoming, grh, loan);
        let Some(list) = self.lend(&mut locked, arrival) else {
            locked.recall(&self.chain, loan);
            return Disposition::Rejected;
        };
        drop(locked);

        let disposition = match (self.client.on_receive)(self.client.context.pointer(), list) {
            Status::PENDING => return Disposition::Kept,
            Status::COMPLETED => Disposition::Completed,
            Status::NOT_FOUND => Disposition::NotFound,
            _ => Disposition::Rejected,
        };
        let mut locked = store();
        if incoming.mad().kind() != Kind::Response
            && !incoming.is_rmpp()
            && let Some(slot) = locked.lent(self.chain[0], loan)
        {
            // Later clients see what this one changed, as if they shared its buffer.
            let mad = incoming.mad_mut();
            let has_host_words = self.has_host_words(mad);
            mad.copy_from(split_frame(&mut slot.element).1);
            order::swap_headers(mad.bytes_mut(), has_host_words);
        }
        locked.recall(&self.chain, loan);
        disposition
    }

    #[inline]
    fn has_host_words(&self, mad: &Mad) -> bool {
        self.client.is_sar && mad.class().has_rmpp()
    }

    /// Builds the chain. `None` if the store has too few elements.
    #[inline(always)]
    fn lend(&mut self, store: &mut Store, arrival: Arrival) -> Option<*mut Dgrm> {
        self.chain.clear();
        if arrival.incoming.is_rmpp() {
            return self.lend_segments(store, arrival);
        }
        Some(self.lend_one(store, arrival)?.pointer())
    }

    /// Cuts a reassembled message into the segments that it came as.
    #[inline(never)]
    fn lend_segments(&mut self, store: &mut Store, arrival: Arrival) -> Option<*mut Dgrm> {
        let data = arrival.incoming.data();
        let data_at = arrival.incoming.mad().class().data_offset();
        let (room, class_header) = (Mad::SIZE - data_at, data_at - rmpp::END);
        let count = data.len().div_ceil(room).max(1);
        let mut list = std::ptr::null_mut();
        for number in (1..=count).rev() {
            let element = self.lend_one(store, arrival)?;
            let part = &data[(number - 1) * room..data.len().min(number * room)];
            let (mut flags, mut length) = (0, 0);
            if number == count {
                flags |= rmpp::LAST;
                length = part.len() + class_header;
            }
            if number == 1 {
                flags |= rmpp::FIRST;
                length = data.len() + count * class_header;
                element.header().total_received_bytes = (FRAME_SIZE * count) as u32;
            }
            let (_, mad) = split_frame(element);
            order::set_word(mad, rmpp::SEGMENT, number);
            order::set_word(mad, rmpp::LENGTH, length);
            let bytes = mad.bytes_mut();
            bytes[rmpp::FLAGS] = bytes[rmpp::FLAGS] & !(rmpp::FIRST | rmpp::LAST) | flags;
            let (used, padding) = bytes[data_at..].split_at_mut(part.len());
            used.copy_from_slice(part);
            padding.fill(0);
            element.header().next = list;
            list = element.pointer();
        }
        Some(list)
    }

    /// Adds an element that has the address and the first MAD to the chain.
    #[inline(always)]
    fn lend_one<'a>(&mut self, store: &'a mut Store, arrival: Arrival) -> Option<&'a mut Element> {
        let (incoming, source) = (arrival.incoming, arrival.incoming.source());
        let (index, element) = store.lend(arrival.loan, incoming.is_rmpp())?;
        self.chain.push(index);
        let header = element.header();
        header.port_guid = self.ports.guid(incoming.local_port()).0;
        header.flags = Dgrm::ALLOCATED;
        header.received_bytes = FRAME_SIZE as u32;
        header.total_received_bytes = FRAME_SIZE as u32;
        header.remote_lid = source.lid.0;
        header.remote_qp = source.qp;
        header.remote_qkey = Address::GSI_QKEY;
        header.pkey_index = source.pkey_index;
        header.service_level = source.sl;
        header.path_bits = source.path_bits;
        if let Some(grh) = &source.grh {
            set_route(header, grh);
        }
        let (grh, mad) = split_frame(element);
        *grh = *arrival.grh;
        mad.copy_from(incoming.mad());
        order::swap_headers(mad.bytes_mut(), self.has_host_words(incoming.mad()));
        Some(element)
    }

    /// The header that the datagram came with, in host order.
    #[cold]
    fn grh_buffer(&mut self, port: u16, grh: &Grh) -> [u8; GRH_SIZE] {
        const IP_VERSION: u32 = 6;
        /// The transport headers, the MAD and the invariant CRC.
        const PAYLOAD_LENGTH: u16 = 12 + 8 + Mad::SIZE as u16 + 4;
        const NEXT_HEADER: u8 = 0x1b;
        let first =
            IP_VERSION << 28 | u32::from(grh.traffic_class) << 20 | grh.flow_label & 0xf_ffff;
        let mut buffer = [0; GRH_SIZE];
        buffer[..4].copy_from_slice(&first.to_ne_bytes());
        buffer[4..6].copy_from_slice(&PAYLOAD_LENGTH.to_ne_bytes());
        buffer[6..8].copy_from_slice(&[NEXT_HEADER, grh.hop_limit]);
        buffer[8..24].copy_from_slice(&order::swapped(grh.gid.0));
        buffer[24..].copy_from_slice(&order::swapped(self.local_gid(port, grh.gid_index).0));
        buffer
    }

    fn local_gid(&mut self, port: u16, index: u8) -> Gid {
        match self.gid {
            Some((key, gid, read)) if key == (port, index) && read.elapsed() < GID_LIFETIME => gid,
            _ => {
                let gid = self.ports.gsi.ports()[usize::from(port)].gid(index.into());
                self.gid = gid.ok().map(|gid| ((port, index), gid, Instant::now()));
                self.gid.map(|(_, gid, _)| gid).unwrap_or_default()
            }
        }
    }
}

/// What one callback is lent.
#[derive(Clone, Copy, derive_more::Constructor)]
struct Arrival<'a> {
    incoming: &'a Incoming,
    /// Zeros if it came without one.
    grh: &'a [u8; GRH_SIZE],
    loan: u64,
}

#[cold]
fn set_route(header: &mut Dgrm, grh: &Grh) {
    header.global_route = 1;
    header.route = GlobalRoute {
        gid: order::swapped(grh.gid.0),
        flow_label: grh.flow_label,
        gid_index: grh.gid_index,
        hop_limit: grh.hop_limit,
        traffic_class: grh.traffic_class,
    };
}

#[inline(always)]
fn split_frame(element: &mut Element) -> (&mut [u8; GRH_SIZE], &mut Mad) {
    let parts = element.frame().split_first_chunk_mut();
    let parts = parts.and_then(|(grh, rest)| Some((grh, Mad::mut_from_bytes(rest).ok()?)));
    parts.expect("a frame is a GRH and a MAD")
}
