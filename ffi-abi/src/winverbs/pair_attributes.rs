//! `WV_QP_ATTRIBUTES`.

#![forbid(unsafe_code)]

use std::ptr::null_mut;

use madrigal::Device;
use madrigal::verbs::{Capacity, QueuePairAttributes, Transport};
use madrigal_device::verbs::raw::RawQueuePair;

use super::com::{Object, This};
use super::domain::WvDomain;
use super::pair::WvPair;
use super::route::{Vector, access_flags, access_from};
use super::status::{Status, narrow};
use crate::verbs::{STATES, state_number};

/// `WV_QP_ATTR_`.
mod option {
    pub const CAPABILITIES: u32 = 0x1;
    pub const INITIATOR_DEPTH: u32 = 0x2;
    pub const RESPONDER_RESOURCES: u32 = 0x4;
    pub const CURRENT_STATE: u32 = 0x8;
    pub const STATE: u32 = 0x10;
    pub const PATH_MIG_STATE: u32 = 0x20;
    pub const DESTINATION_QPN: u32 = 0x40;
    pub const QKEY: u32 = 0x80;
    pub const SEND_PSN: u32 = 0x100;
    pub const RECEIVE_PSN: u32 = 0x200;
    pub const FLAGS: u32 = 0x400;
    pub const ACCESS_FLAGS: u32 = 0x800;
    pub const AV: u32 = 0x1000;
    pub const ALTERNATE_AV: u32 = 0x2000;
    pub const PORT_NUMBER: u32 = 0x4000;
    pub const PKEY_INDEX: u32 = 0x8000;
    pub const ACK_TIMEOUT: u32 = 0x1_0000;
    pub const RNR_NAK_TIMEOUT: u32 = 0x2_0000;
    pub const ERROR_RETRY_COUNT: u32 = 0x4_0000;
    pub const RNR_RETRY_COUNT: u32 = 0x8_0000;
    pub const ALL: u32 = 0xf_ffff;
}

const APM_MIGRATED: u32 = 1;

/// The sizes that `WV_QP_CREATE` has too.
#[derive(Default)]
#[repr(C)]
pub struct Depths {
    sends: usize,
    send_segments: usize,
    receives: usize,
    receive_segments: usize,
    inline_bytes: usize,
}

impl Depths {
    pub fn of(capacity: Capacity) -> Depths {
        Depths {
            sends: capacity.sends as usize,
            send_segments: capacity.send_segments as usize,
            receives: capacity.receives as usize,
            receive_segments: capacity.receive_segments as usize,
            inline_bytes: capacity.inline_bytes as usize,
        }
    }

    pub fn capacity(&self) -> Result<Capacity, Status> {
        let mut capacity = Capacity::new(narrow(self.sends, 1)?, narrow(self.receives, 1)?);
        capacity.send_segments = narrow(self.send_segments, 1)?;
        capacity.receive_segments = narrow(self.receive_segments, 1)?;
        capacity.inline_bytes = narrow(self.inline_bytes, 1)?;
        Ok(capacity)
    }
}

#[derive(Default)]
#[repr(C)]
pub struct Attributes {
    domain: This,
    queues: [This; 2],
    shared: This,
    depths: Depths,
    initiator_depth: usize,
    responder_resources: usize,
    kind: u32,
    current_state: u32,
    state: u32,
    migration_state: u32,
    number: u32,
    remote_qp: u32,
    qkey: u32,
    send_psn: u32,
    receive_psn: u32,
    flags: u32,
    access: u32,
    vector: Vector,
    alternate_vector: Vector,
    mtu: u32,
    alternate_mtu: u32,
    pkey_index: u16,
    alternate_pkey_index: u16,
    ack_timeout: u8,
    alternate_ack_timeout: u8,
    min_rnr_timer: u8,
    retries: u8,
    rnr_retries: u8,
}

impl Attributes {
    pub fn of<const D: bool>(pair: &WvPair<D>, domain: &Object<WvDomain>) -> Result<Self, Status> {
        let (verbs, network) = (&pair.core.verbs, |it: Option<u32>| it.unwrap_or(0).to_be());
        let now = verbs.query()?;
        let mut vector = Vector::of(&now.path.unwrap_or_default(), &domain.parent.device);
        vector.port = now.port.unwrap_or(vector.port);
        Ok(Attributes {
            domain: domain.this(),
            queues: pair.queues.each_ref().map(|queue| queue.this()),
            shared: pair.shared.as_ref().map_or(null_mut(), |it| it.this()),
            depths: Depths::of(verbs.capacity()),
            initiator_depth: now.initiator_depth.unwrap_or(0).into(),
            responder_resources: now.responder_resources.unwrap_or(0).into(),
            kind: pair.kind,
            current_state: state_number(now.state),
            state: state_number(now.state),
            migration_state: APM_MIGRATED,
            number: verbs.number().to_be(),
            remote_qp: network(now.remote_qp),
            qkey: network(now.qkey),
            send_psn: network(now.send_psn),
            receive_psn: network(now.receive_psn),
            flags: pair.flags,
            access: now.access.map_or(0, access_flags),
            vector,
            mtu: now.path_mtu.unwrap_or(0),
            pkey_index: now.pkey_index.unwrap_or(0),
            ack_timeout: now.ack_timeout.unwrap_or(0),
            min_rnr_timer: now.min_rnr_timer.unwrap_or(0),
            retries: now.retries.unwrap_or(0),
            rnr_retries: now.rnr_retries.unwrap_or(0),
            ..Attributes::default()
        })
    }

    /// The fields that `options` names. No other is looked at.
    pub fn change(
        &self,
        options: u32,
        verbs: &RawQueuePair,
        device: &Device,
    ) -> Result<QueuePairAttributes, Status> {
        use option::*;
        let has = |option| options & option != 0;
        if has(!ALL) {
            return Err(Status::parameter(2));
        }
        if has(CAPABILITIES | PATH_MIG_STATE | FLAGS | ALTERNATE_AV) {
            return Err(Status::NOT_SUPPORTED);
        }
        if has(CURRENT_STATE) && self.current_state != state_number(Some(verbs.state()?)) {
            return Err(Status::CONNECTION_INVALID);
        }
        let state = STATES.get(self.state as usize).ok_or(Status::parameter(1));
        let host = |option, value| has(option).then(|| u32::from_be(value));
        let byte = |option, value| has(option).then(|| narrow(value, 1)).transpose();
        let is_connecting = has(DESTINATION_QPN) && verbs.transport() != Transport::Datagram;

        let mut it = QueuePairAttributes::default();
        it.state = has(STATE).then_some(state).transpose()?.copied();
        it.port = has(PORT_NUMBER).then_some(self.vector.port);
        it.pkey_index = has(PKEY_INDEX).then_some(self.pkey_index);
        it.qkey = host(QKEY, self.qkey);
        let access = has(ACCESS_FLAGS).then(|| access_from(self.access, 1));
        it.access = access.transpose()?;
        it.path = has(AV).then(|| self.vector.on(device)).transpose()?;
        it.path_mtu = (has(AV) && is_connecting).then_some(self.mtu);
        it.remote_qp = host(DESTINATION_QPN, self.remote_qp);
        it.receive_psn = host(RECEIVE_PSN, self.receive_psn);
        it.send_psn = host(SEND_PSN, self.send_psn);
        it.responder_resources = byte(RESPONDER_RESOURCES, self.responder_resources)?;
        it.initiator_depth = byte(INITIATOR_DEPTH, self.initiator_depth)?;
        it.min_rnr_timer = has(RNR_NAK_TIMEOUT).then_some(self.min_rnr_timer);
        it.ack_timeout = has(ACK_TIMEOUT).then_some(self.ack_timeout);
        it.retries = has(ERROR_RETRY_COUNT).then_some(self.retries);
        it.rnr_retries = has(RNR_RETRY_COUNT).then_some(self.rnr_retries);
        Ok(it)
    }
}
