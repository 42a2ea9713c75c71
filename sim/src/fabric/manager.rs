//! What stands in for a subnet manager while no client is one.

use std::time::Duration;

use madrigal_device::Datagram;
use madrigal_gsi::Verdict;
use madrigal_topology::PortId;
use madrigal_wire::{Class, Mad, Method, Notice, Status};

use super::Fabric;
use crate::sa::Administrator;

const SUBNET_MANAGEMENT: u8 = 3;
const CLASS_MANAGER: u32 = 4;
/// Where the details of traps 64 and 65 have the GID.
const GID_IN_DETAILS: usize = 6;

pub(super) struct Manager {
    /// `None` while a client is a subnet manager.
    administrator: Option<Administrator>,
    /// What it has yet to send.
    out: Vec<Datagram>,
    pub deadline: Option<Duration>,
}

impl Default for Manager {
    fn default() -> Manager {
        Manager {
            administrator: Some(Administrator::default()),
            out: Vec::new(),
            deadline: None,
        }
    }
}

impl Manager {
    pub fn set_displaced(&mut self, displaced: bool) {
        if displaced {
            *self = Manager {
                administrator: None,
                out: Vec::new(),
                deadline: None,
            };
        } else {
            self.administrator.get_or_insert_default();
        }
    }

    pub fn is_displaced(&self) -> bool {
        self.administrator.is_none()
    }

    fn update_deadline(&mut self) {
        let own = self
            .administrator
            .as_ref()
            .and_then(Administrator::next_deadline);
        self.deadline = if self.out.is_empty() {
            own
        } else {
            Some(Duration::ZERO)
        };
    }
}

impl Fabric {
    /// Gives the stand-in a datagram that has reached the end port `port`, if it is there and
    /// wants it.
    pub(super) fn offer_to_manager(&mut self, port: PortId, datagram: &Datagram) -> bool {
        let is_here = self.subnet.manager() == Some(port);
        let Some(administrator) = self.manager.administrator.as_mut().filter(|_| is_here) else {
            return false;
        };
        match (datagram.mad.class(), datagram.mad.method()) {
            (Class::SUBNET_ADMIN, Method::REPORT) => return false,
            (Class::SUBNET_ADMIN, _) => {
                administrator.handle_datagram(
                    &self.subnet,
                    self.now,
                    datagram,
                    &mut self.manager.out,
                );
            }
            (Class::SUBNET, Method::TRAP) => {
                let mut repress = *datagram;
                repress.mad.make_response(Status::OK);
                self.manager.out.push(repress);
                let issuer = self.subnet.port_by_lid(datagram.address.lid);
                self.publish(Notice::of(&datagram.mad), issuer.unwrap_or(port));
            }
            _ => return false,
        }
        self.manager.update_deadline();
        true
    }

    /// Answers SMInfo at the end port `port`, if the built-in subnet manager is there.
    #[cold]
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

    /// Tells subscribers that an end port has come into service, or gone out of it.
    pub(super) fn report_service(&mut self, port: PortId, in_service: bool) {
        let Some(manager) = self.subnet.manager() else {
            return;
        };
        let number = if in_service {
            Notice::GID_IN_SERVICE
        } else {
            Notice::GID_OUT_OF_SERVICE
        };
        let mut notice = Notice::generic(
            SUBNET_MANAGEMENT,
            CLASS_MANAGER,
            number,
            self.subnet.lid(manager),
        );
        let (mut details, gid) = (notice.details(), self.subnet.gid(port).0);
        details[GID_IN_DETAILS..][..gid.len()].copy_from_slice(&gid);
        notice.set_details(details);
        self.publish(notice, manager);
    }

    fn publish(&mut self, mut notice: Notice, issuer: PortId) {
        if let Some(administrator) = &mut self.manager.administrator {
            notice.set_issuer_gid(self.subnet.gid(issuer));
            administrator.handle_notice(self.now, &notice, &mut self.manager.out);
            self.manager.update_deadline();
        }
    }

    /// Runs the stand-in's timers if they are due.
    pub(super) fn wake_manager(&mut self) {
        if self
            .manager
            .deadline
            .is_none_or(|deadline| deadline > self.now)
        {
            return;
        }
        if let Some(administrator) = &mut self.manager.administrator {
            administrator.handle_timeout(&self.subnet, self.now, &mut self.manager.out);
        }
        self.cause = None;
        self.send_for_manager();
        self.manager.update_deadline();
    }

    /// Sends what the stand-in has ready. What that brings about waits for the next call.
    pub(super) fn send_for_manager(&mut self) {
        if self.manager.out.is_empty() {
            return;
        }
        let mut out = std::mem::take(&mut self.manager.out);
        if let Some(port) = self.subnet.manager() {
            out.iter_mut()
                .for_each(|datagram| self.emit(port, datagram));
        }
        out.clear();
        out.append(&mut self.manager.out);
        self.manager.out = out;
        self.manager.update_deadline();
    }
}
