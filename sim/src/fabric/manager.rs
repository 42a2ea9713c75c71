//! What stands in for a subnet manager while no client is one.

use std::time::Duration;

use madrigal_device::Datagram;
use madrigal_gsi::Verdict;
use madrigal_topology::PortId;
use madrigal_wire::{Class, Mad, Method, Status};

use super::Fabric;

#[derive(Default)]
pub(super) struct Manager {
    displaced: bool,
    /// What it has yet to send.
    out: Vec<Datagram>,
    pub deadline: Option<Duration>,
}

impl Manager {
    pub fn set_displaced(&mut self, displaced: bool) {
        self.displaced = displaced;
    }
}

impl Fabric {
    /// Has the stand-in repress a trap that has reached the end port `port`, if it is there.
    pub(super) fn offer_to_manager(&mut self, port: PortId, datagram: &Datagram) -> bool {
        let is_trap =
            (datagram.mad.class(), datagram.mad.method()) == (Class::SUBNET, Method::TRAP);
        if !is_trap || self.manager.displaced || self.subnet.manager() != Some(port) {
            return false;
        }
        let mut repress = *datagram;
        repress.mad.make_response(Status::OK);
        self.manager.out.push(repress);
        self.manager.deadline = Some(Duration::ZERO);
        true
    }

    /// Answers SMInfo at the end port `port`, if the built-in subnet manager is there.
    pub(super) fn ask_manager(&self, port: PortId, mad: &mut Mad) -> Verdict {
        if mad.method() != Method::GET
            || !self.subnet.is_self_managed()
            || self.subnet.manager() != Some(port)
        {
            return Verdict::Pass;
        }
        *mad.attribute_mut() = self.subnet.sm_info(port, self.now);
        mad.make_response(Status::OK);
        Verdict::Reply
    }

    /// Sends what the stand-in has ready.
    pub(super) fn send_for_manager(&mut self) {
        self.manager.deadline = None;
        for mut datagram in std::mem::take(&mut self.manager.out) {
            if let Some(port) = self.subnet.manager() {
                self.emit(port, &mut datagram);
            }
        }
    }
}
