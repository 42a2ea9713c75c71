//! The built-in subnet manager, which serves while no client is one.

use std::time::Duration;

use madrigal_device::Datagram;
use madrigal_gsi::Verdict;
use madrigal_topology::PortId;
use madrigal_wire::{Class, Gid, Mad, Method, Notice, Status};

use crate::sa::Administrator;
use crate::subnet::Subnet;

const SUBNET_MANAGEMENT: u8 = 3;
const CLASS_MANAGER: u32 = 4;
/// Where the details of traps 64 and 65 have the GID.
const GID_IN_DETAILS: usize = 6;

#[derive(Default)]
pub(super) struct Manager {
    /// Whether a client is a subnet manager.
    pub is_replaced: bool,
    administrator: Administrator,
    /// What it has yet to send.
    pub out: Vec<Datagram>,
    pub deadline: Option<Duration>,
}

impl Manager {
    /// A manager that is replaced forgets its services and subscribers.
    pub fn set_replaced(&mut self, is_replaced: bool) {
        if is_replaced {
            *self = Manager::default();
        }
        self.is_replaced = is_replaced;
    }

    pub fn update_deadline(&mut self) {
        let at_once = (!self.out.is_empty()).then_some(Duration::ZERO);
        self.deadline = at_once.or_else(|| self.administrator.next_deadline());
    }

    /// Gives the manager a datagram that has reached the end port `port`, if it is there and
    /// wants it.
    pub fn offer(
        &mut self,
        subnet: &Subnet,
        now: Duration,
        port: PortId,
        datagram: &Datagram,
    ) -> bool {
        if self.is_replaced || !subnet.is_manager_at(port) {
            return false;
        }
        match (datagram.mad.class(), datagram.mad.method()) {
            (Class::SUBNET_ADMIN, Method::REPORT) => return false,
            (Class::SUBNET_ADMIN, _) => {
                self.administrator
                    .handle_datagram(subnet, now, datagram, &mut self.out);
            }
            (Class::SUBNET, Method::TRAP) => {
                let mut repress = *datagram;
                repress.mad.make_response(Status::OK);
                self.out.push(repress);
                let issuer = subnet.port_by_lid(datagram.address.lid);
                self.publish(
                    now,
                    Notice::of(&datagram.mad),
                    subnet.gid(issuer.unwrap_or(port)),
                );
            }
            _ => return false,
        }
        self.update_deadline();
        true
    }

    /// Tells subscribers that an end port has come into service, or gone out of it.
    pub fn report_service(
        &mut self,
        subnet: &Subnet,
        now: Duration,
        port: PortId,
        in_service: bool,
    ) {
        let Some(manager) = subnet.manager() else {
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
            subnet.lid(manager),
        );
        let (mut details, gid) = (notice.details(), subnet.gid(port).0);
        details[GID_IN_DETAILS..][..gid.len()].copy_from_slice(&gid);
        notice.set_details(details);
        self.publish(now, notice, subnet.gid(manager));
    }

    fn publish(&mut self, now: Duration, mut notice: Notice, issuer: Gid) {
        notice.set_issuer_gid(issuer);
        self.administrator
            .handle_notice(now, &notice, &mut self.out);
        self.update_deadline();
    }

    pub fn handle_timeout(&mut self, subnet: &Subnet, now: Duration) {
        self.administrator
            .handle_timeout(subnet, now, &mut self.out);
        self.update_deadline();
    }
}

/// Answers SMInfo at the end port `port`, if a subnet manager is there that is no client's.
#[cold]
pub(super) fn answer_sm_info(
    subnet: &Subnet,
    now: Duration,
    port: PortId,
    mad: &mut Mad,
) -> Verdict {
    if mad.method() != Method::GET || subnet.own_manager(port).is_none() {
        return Verdict::Pass;
    }
    *mad.attribute_mut() = subnet.sm_info(port, now);
    mad.make_response(Status::OK);
    Verdict::Reply
}
