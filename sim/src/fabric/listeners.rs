//! Which client of a node gets an unsolicited MAD.

use madrigal_device::DeviceError;
use madrigal_device::driver::Listen;
use madrigal_gsi::rmpp;
use madrigal_topology::PortId;
use madrigal_wire::{Class, Mad, Method, RmppHeader, RmppType};

use super::ClientId;

/// The most classes, versions and OUIs for which one client can listen.
const MAX_LISTENS: usize = 1024;

struct Listener {
    client: ClientId,
    port: PortId,
    wants: Listen,
}

impl Listener {
    fn covers(&self, port: PortId, class: Class, oui: u32) -> bool {
        self.port == port
            && self.wants.class == class
            && (self.wants.oui == oui || !class.has_oui())
    }
}

#[derive(Default)]
pub(super) struct Listeners(Vec<Listener>);

impl Listeners {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// As in the kernel, each method of a port, class, version and OUI has one owner.
    pub fn listen(
        &mut self,
        client: ClientId,
        port: PortId,
        wants: Listen,
    ) -> Result<(), DeviceError> {
        let is_alike = |other: &Listener| {
            other.covers(port, wants.class, wants.oui) && other.wants.version == wants.version
        };
        let mut rivals = self
            .0
            .iter()
            .filter(|other| other.client != client && is_alike(other));
        if rivals.any(|rival| rival.wants.methods & wants.methods != 0) {
            return Err(DeviceError::ClassTaken(wants.class));
        }
        self.0
            .retain(|other| other.client != client || !is_alike(other));
        let own = self.0.iter().filter(|other| other.client == client);
        if own.count() >= MAX_LISTENS {
            let cause = format!("one open port listens for at most {MAX_LISTENS} classes");
            return Err(DeviceError::Unusable(cause));
        }
        self.0.extend((wants.methods != 0).then_some(Listener {
            client,
            port,
            wants,
        }));
        Ok(())
    }

    pub fn forget(&mut self, client: ClientId) {
        self.0.retain(|listener| listener.client != client);
    }

    /// The client of `port` that wants an unsolicited MAD. One that named its version comes first.
    pub fn find(&self, port: PortId, mad: &Mad) -> Option<ClientId> {
        let method = 1u128.checked_shl(mad.method().0.into()).unwrap_or(0);
        let candidates = self
            .0
            .iter()
            .filter(|listener| listener.covers(port, mad.class(), mad.oui().unwrap_or(0)));
        let ranked = candidates.filter_map(|Listener { client, wants, .. }| {
            let other_version = wants.version != mad.class_version();
            let other_method = wants.methods & method == 0;
            let is_welcome = (!other_version || wants.any_version)
                && (!other_method || acknowledges_trace(mad, wants));
            is_welcome.then_some(((other_method, other_version), *client))
        });
        ranked
            .min_by_key(|(rank, _)| *rank)
            .map(|(_, client)| client)
    }
}

/// A GetTraceTable is answered as a GetTable, so the ACKs of that answer have the other method.
fn acknowledges_trace(mad: &Mad, wants: &Listen) -> bool {
    let is_control = rmpp::is_active(mad) && RmppHeader::parse(mad).packet_type != RmppType::DATA;
    is_control
        && mad.method() == Method::GET_TABLE
        && wants.methods >> Method::GET_TRACE_TABLE.0 & 1 == 1
}
