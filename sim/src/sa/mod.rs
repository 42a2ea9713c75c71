//! The simulator's own subnet administrator, which serves until a subnet manager attaches.
//!
//! It has no clock and no I/O: each call appends what is to be sent to `out`.

mod answer;
mod paths;
mod port_tables;
mod records;
mod services;
mod subscriptions;
#[cfg(test)]
mod tests;

use std::time::Duration;

use madrigal_device::Datagram;
use madrigal_gsi::rmpp::{self, Endpoint, Event, Limits, SendOptions};
use madrigal_wire::{
    Attribute, AttributeId, Class, ClassPortInfo, ForwardingRecord, GuidInfoRecord,
    InformInfoRecord, Kind, LinkRecord, Mad, Method, MulticastForwardingRecord, NodeRecord, Notice,
    PKeyRecord, PathRecord, PortInfoRecord, RmppHeader, SaStatus, ServiceRecord, SlToVlRecord,
    SmInfoRecord, Status, SwitchInfoRecord, VlArbitrationRecord,
};

use crate::subnet::Subnet;
use answer::{Answer, Outcome, search};
use services::Services;
use subscriptions::Subscriptions;

/// The most bytes in all the tables that are on their way.
const MAX_BYTES_IN_FLIGHT: u64 = 256 << 20;
/// Few enough to stay in the cache, and for the receiver to work while more are made.
const SEGMENTS_AT_ONCE: usize = 32;
/// The most bytes in all the multi-packet requests that are arriving.
const MAX_BYTES_ARRIVING: usize = 1 << 20;

const SENDS_TRAPS: u16 = 1 << 0;
const MATCHES_CAPABILITY_MASKS: u16 = 1 << 13;
const KNOWS_MULTICAST_TOP: u32 = 1 << 3;
const KNOWS_EXTENDED_SPEEDS: u32 = 1 << 7;
/// About a quarter of a second.
const RESPONSE_TIME_VALUE: u8 = 16;

pub(crate) struct Administrator {
    transfers: Endpoint,
    /// A table's token is its length, so that its end gives its bytes back.
    bytes_in_flight: u64,
    services: Services,
    subscriptions: Subscriptions,
}

impl Default for Administrator {
    fn default() -> Administrator {
        let mut limits = Limits::default();
        limits.buffered_bytes = MAX_BYTES_ARRIVING;
        Administrator {
            transfers: Endpoint::new(limits),
            bytes_in_flight: 0,
            services: Services::default(),
            subscriptions: Subscriptions::default(),
        }
    }
}

impl Administrator {
    /// Takes any MAD of subnet administration. The datagram's address is the sender's.
    pub fn handle_datagram(
        &mut self,
        subnet: &Subnet,
        now: Duration,
        datagram: &Datagram,
        out: &mut Vec<Datagram>,
    ) {
        let mad = &datagram.mad;
        if mad.method() == Method::REPORT_RESP {
            self.subscriptions.handle_response(now, datagram, out);
        } else if !rmpp::is_active(mad) {
            self.handle_request(subnet, now, datagram, out);
        } else if !mad.method().has_response_bit() {
            self.transfers.handle_datagram(now, datagram);
        }
        self.run_transfers(subnet, now, out);
    }

    /// Reports `notice` to those who subscribed to it.
    pub fn handle_notice(&mut self, now: Duration, notice: &Notice, out: &mut Vec<Datagram>) {
        self.subscriptions.publish(now, notice, out);
    }

    /// Sends again the segments and Reports that have not been answered.
    pub fn handle_timeout(&mut self, subnet: &Subnet, now: Duration, out: &mut Vec<Datagram>) {
        self.subscriptions.handle_timeout(now, out);
        self.transfers.handle_timeout(now);
        self.run_transfers(subnet, now, out);
    }

    /// When to call [`Administrator::handle_timeout`].
    pub fn next_deadline(&self) -> Option<Duration> {
        let at_once = self.transfers.wants_transmit().then_some(Duration::ZERO);
        let deadlines = [
            at_once,
            self.transfers.deadline(),
            self.subscriptions.deadline,
        ];
        deadlines.into_iter().flatten().min()
    }

    fn run_transfers(&mut self, subnet: &Subnet, now: Duration, out: &mut Vec<Datagram>) {
        while let Some(event) = self.transfers.poll_event() {
            match event {
                // Every request that is served fits its first segment.
                Event::Received { first, .. } => self.handle_request(subnet, now, &first, out),
                Event::Sent { token } | Event::SendFailed { token, .. } => {
                    self.bytes_in_flight -= token
                }
                Event::ReceiveFailed { .. } => {}
            }
        }
        for _ in 0..SEGMENTS_AT_ONCE {
            let Some(packet) = self.transfers.poll_transmit(now) else {
                break;
            };
            out.extend_from_slice(std::slice::from_ref(packet));
        }
    }

    fn handle_request(
        &mut self,
        subnet: &Subnet,
        now: Duration,
        request: &Datagram,
        out: &mut Vec<Datagram>,
    ) {
        let is_notice = matches!(request.mad.method(), Method::TRAP | Method::REPORT);
        if request.mad.kind() != Kind::Request || is_notice || self.transfers.is_answering(request)
        {
            return;
        }
        let mut response = *request;
        RmppHeader::default().emit(&mut response.mad);
        let outcome = self.serve(subnet, now, &mut response);
        let status = match outcome {
            Ok(Answer::Table(ref data))
                if self.bytes_in_flight + data.len() as u64 > MAX_BYTES_IN_FLIGHT =>
            {
                SaStatus::NoResources.into()
            }
            Ok(_) => Status::OK,
            Err(status) => status,
        };
        response.mad.make_response(status);
        response.mad.sa_header_mut().set_sm_key(0);
        match outcome {
            Ok(Answer::Table(data)) if status.is_ok() => {
                let length = data.len() as u64;
                self.bytes_in_flight += length;
                self.transfers
                    .send(now, length, &response, data, SendOptions::default());
            }
            _ => out.push(response),
        }
    }

    fn serve(&mut self, subnet: &Subnet, now: Duration, request: &mut Datagram) -> Outcome<Answer> {
        let Datagram { mad, address, .. } = request;
        if mad.class_version() != Class::SUBNET_ADMIN.current_version() {
            return Err(Status::UNSUPPORTED_VERSION);
        }
        match (mad.method(), mad.attribute_id()) {
            (Method::GET, AttributeId::CLASS_PORT_INFO) => describe_class(mad),
            (Method::SET, AttributeId::INFORM_INFO) => {
                self.subscriptions.set(subnet, *address, mad.data_as())?
            }
            (Method::SET, ServiceRecord::ID) => self.services.set(now, mad)?,
            (Method::DELETE, ServiceRecord::ID) => self.services.delete(now, mad)?,
            (Method::GET | Method::GET_TABLE, _) => return self.serve_query(subnet, now, mad),
            (Method::SET | Method::DELETE, _) => return Err(Status::UNSUPPORTED_ATTRIBUTE),
            _ => return Err(Status::UNSUPPORTED_METHOD),
        }
        Ok(Answer::InPlace)
    }

    fn serve_query(&self, subnet: &Subnet, now: Duration, mad: &mut Mad) -> Outcome<Answer> {
        let modifier = mad.modifier();
        match mad.attribute_id() {
            NodeRecord::ID => search(mad, |found| records::nodes(subnet, found)),
            PortInfoRecord::ID => search(mad, |found| records::ports(subnet, modifier, found)),
            LinkRecord::ID => search(mad, |found| records::links(subnet, found)),
            SwitchInfoRecord::ID => search(mad, |found| records::switches(subnet, found)),
            SmInfoRecord::ID => search(mad, |found| records::managers(subnet, now, found)),
            ForwardingRecord::ID => search(mad, |found| records::forwarding(subnet, found)),
            PKeyRecord::ID => search(mad, |found| records::partitions(subnet, found)),
            GuidInfoRecord::ID => search(mad, |found| records::guids(subnet, found)),
            SlToVlRecord::ID => search(mad, |found| port_tables::lanes(subnet, found)),
            VlArbitrationRecord::ID => search(mad, |found| port_tables::arbitration(subnet, found)),
            MulticastForwardingRecord::ID => {
                search(mad, |found| port_tables::multicast(subnet, found))
            }
            PathRecord::ID => search(mad, |found| paths::paths(subnet, found)),
            ServiceRecord::ID => search(mad, |found| self.services.list(now, found)),
            InformInfoRecord::ID => search(mad, |found| self.subscriptions.list(found)),
            _ => Err(Status::UNSUPPORTED_ATTRIBUTE),
        }
    }
}

fn describe_class(mad: &mut Mad) {
    mad.data_mut().fill(0);
    let info: &mut ClassPortInfo = mad.data_as_mut();
    info.set_base_version(Mad::BASE_VERSION);
    info.set_class_version(Class::SUBNET_ADMIN.current_version());
    info.set_capability_mask(SENDS_TRAPS | MATCHES_CAPABILITY_MASKS);
    info.set_capability_mask2(KNOWS_MULTICAST_TOP | KNOWS_EXTENDED_SPEEDS);
    info.set_response_time_value(RESPONSE_TIME_VALUE);
}
