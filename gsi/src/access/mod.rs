//! What a secured fabric demands of a request besides a LID: keys, a partition, a service level and
//! a global route.

mod config;
mod key_files;
mod keys;

use std::sync::Arc;

use foldhash::HashMap;
use madrigal_device::{DeviceError, Grh, LinkLayer, Port};
use madrigal_wire::{Class, Gid, Guid, Lid};

pub use config::DiagsConfig;
pub use key_files::KeyFileError;
pub(crate) use keys::KeyTables;
pub use keys::Keys;

use crate::{Options, Request};

const FULL_MEMBER: u16 = 0x8000;
const DEFAULT_PARTITION: u16 = 0x7fff;

/// Every subnet administrator also answers at this GUID, as in Linux's `ib_verbs.h`.
const ADMINISTRATOR_GUID: Guid = Guid(0x0200_0000_0000_0002);

/// What is known of the port that has a LID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Peer {
    /// Its port GUID, which selects its keys and makes its GID.
    pub guid: Guid,
    /// The service level of the path to it.
    pub sl: u8,
}

impl Peer {
    /// A port that is reached on this service level.
    pub fn new(guid: Guid, sl: u8) -> Peer {
        Peer { guid, sl }
    }
}

/// How the requests of one port are completed.
#[derive(Clone, Default)]
pub(crate) struct Access {
    /// Whether any request may need a change. On a plain fabric none does.
    pub is_needed: bool,
    pub keys: Arc<KeyTables>,
    pub peers: Arc<HashMap<Lid, Peer>>,
    /// Why the port sends no SMP, if it sends none.
    pub smp_ban: Option<&'static str>,
    /// The local port's key in the partition of general services.
    pub pkey: u16,
    pkey_index: u16,
    /// The subnet administrator is only sure to be in the default partition.
    default_index: u16,
    sl: Option<u8>,
    /// The subnet's prefix, if the port demands a global route.
    pub grh_prefix: Option<u64>,
    /// The local port's GUID, at which directed routes start.
    guid: Guid,
}

/// The index and the key by which a port is in a partition, as a full member if it can be.
fn find(pkeys: &[u16], partition: u16) -> Option<(u16, u16)> {
    let entries = (0..=u16::MAX).zip(pkeys.iter().copied());
    let members = entries.filter(|(_, pkey)| (pkey ^ partition) & !FULL_MEMBER == 0);
    members.min_by_key(|&(index, pkey)| (!pkey, index))
}

impl Access {
    /// Reads what the port is a member of now. It has no keys and no peers yet.
    pub fn of(port: &Port, options: &Options) -> Result<Access, DeviceError> {
        let (now, pkeys) = (port.query()?, port.pkeys()?);
        let default = find(&pkeys, DEFAULT_PARTITION).unwrap_or((0, DEFAULT_PARTITION));
        let (pkey_index, pkey) = match options.pkey {
            None => default,
            Some(wanted) => find(&pkeys, wanted)
                .filter(|_| wanted & !FULL_MEMBER != 0)
                .ok_or_else(|| no_member(port, wanted, &pkeys))?,
        };
        let lacks_qp0 = now.link_layer == LinkLayer::InfiniBand && !now.has_qp0;
        let smp_ban = match options.via {
            crate::Via::Sa => Some("the dispatcher was told to send no SMP"),
            _ => lacks_qp0.then_some("the local port has no QP 0, so it sends no SMP"),
        };
        let prefix = now.needs_grh.then(|| port.gid(0).map(Gid::prefix));
        Ok(Access {
            smp_ban,
            pkey,
            pkey_index,
            default_index: default.0,
            sl: options.sl,
            grh_prefix: prefix.transpose()?,
            guid: now.guid,
            ..Access::default()
        })
    }

    /// Must follow each change.
    pub fn sum_up(&mut self) {
        self.is_needed = (self.pkey_index, self.default_index) != (0, 0)
            || self.sl.is_some_and(|sl| sl != 0)
            || (self.smp_ban.is_some() || self.grh_prefix.is_some())
            || !self.keys.is_empty()
            || self.peers.values().any(|peer| peer.sl != 0);
    }

    /// Fills in what the caller has left at 0, or says why the request cannot be sent.
    pub fn complete(&self, request: &mut Request) -> Result<(), &'static str> {
        let (class, lid) = (request.mad.class(), request.address.lid);
        let peer = self.peers.get(&lid);
        let guid = peer.map(|it| it.guid).or_else(|| self.keys.owner_of(lid));
        if class == Class::SUBNET_ADMIN {
            let header = request.mad.sa_header_mut();
            if header.sm_key() == 0 {
                header.set_sm_key(self.keys.sa_key());
            }
        } else if class == Class::SUBNET_DIRECTED {
            let hops = request.mad.route().hops().unwrap_or_default();
            let guid = self.keys.end_of(self.guid, hops);
            self.fill_key(request, guid);
        } else {
            self.fill_key(request, guid);
        }
        if class.is_subnet_management() {
            return self.smp_ban.map_or(Ok(()), Err);
        }
        let (index, sl, guid) = match class {
            Class::SUBNET_ADMIN => (self.default_index, None, Some(ADMINISTRATOR_GUID)),
            _ => (self.pkey_index, self.sl.or(peer.map(|it| it.sl)), guid),
        };
        let address = &mut request.address;
        if address.pkey_index == 0 {
            address.pkey_index = index;
        }
        if address.sl == 0 {
            address.sl = sl.unwrap_or(0);
        }
        if let Some(prefix) = self.grh_prefix.filter(|_| address.grh.is_none()) {
            let unknown = "the local port demands a GRH, and the GID at this LID is not known";
            address.grh = Some(Grh::new(Gid::new(prefix, guid.ok_or(unknown)?)));
        }
        Ok(())
    }

    fn fill_key(&self, request: &mut Request, port: Option<Guid>) {
        if let key @ 1.. = self.keys.of(request.mad.class(), port)
            && request.mad.key() == 0
        {
            request.mad.set_key(key);
        }
    }
}

/// Whether an answer from any GID at the right LID may be the one to a request for `gid`.
#[inline]
pub(crate) fn is_alias(gid: Gid) -> bool {
    gid.guid() == ADMINISTRATOR_GUID
}

fn no_member(port: &Port, wanted: u16, pkeys: &[u16]) -> DeviceError {
    let own = pkeys.iter().filter(|&pkey| pkey & !FULL_MEMBER != 0);
    let own = Vec::from_iter(own.map(|pkey| format!("{pkey:#06x}"))).join(", ");
    let (name, number) = (port.device().name(), port.number());
    DeviceError::Unusable(format!(
        "{name} port {number} is no member of partition {wanted:#06x}; its P_Keys are {own}"
    ))
}
