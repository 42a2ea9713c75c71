//! Who gets a datagram that has reached its node.

use madrigal_device::Datagram;
use madrigal_gsi::Verdict;
use madrigal_topology::PortId;
use madrigal_wire::{Attribute, Class, Kind, Mad, Method, SmInfo, Status};

use super::agents::{ZeroCounters, is_for_standard_counters};
use super::faults::Obstacle;
use super::manager::answer_sm_info;
use super::pairs::FIRST_PAIR;
use super::{ClientId, Fabric, QueuePair, is_response};

impl Fabric {
    /// Gives the client that is to get the datagram, or the response that has overwritten it.
    pub(super) fn arrive(&mut self, at: QueuePair, datagram: &mut Datagram) -> Option<ClientId> {
        if at.qp >= FIRST_PAIR {
            self.reach_pair(at, datagram)
        } else if is_response(&datagram.mad) {
            self.take_response(at, datagram)
        } else {
            self.take_request(at, datagram)
        }
    }

    fn take_response(&mut self, at: QueuePair, datagram: &Datagram) -> Option<ClientId> {
        let port = self.subnet.end_port(at.port);
        match ClientId::of_tid(datagram.mad.tid()) {
            Some(client) if self.is_at(client, port) => Some(client),
            Some(_) => self.unclaimed(),
            None => self.take_own_response(port, datagram),
        }
    }

    /// The answer to a trap or a report.
    #[cold]
    fn take_own_response(&mut self, port: PortId, datagram: &Datagram) -> Option<ClientId> {
        let mad = &datagram.mad;
        let is_taken = match mad.class() {
            Class::SUBNET => {
                mad.method() == Method::TRAP_REPRESS && self.traps.repress(port, mad.tid())
            }
            _ => self.manager.offer(&self.subnet, self.now, port, datagram),
        };
        if is_taken { None } else { self.unclaimed() }
    }

    fn take_request(&mut self, at: QueuePair, datagram: &mut Datagram) -> Option<ClientId> {
        if datagram.address.qp >= FIRST_PAIR {
            self.force_source_qp(at, &mut datagram.address);
        }
        match self.obstacle(at, &mut datagram.mad) {
            Some(Obstacle::Dropped) => return None,
            Some(Obstacle::Refused) => return self.reply(at, datagram),
            None => {}
        }
        let port = self.subnet.end_port(at.port);
        let is_service = ![Class::SUBNET, Class::SUBNET_DIRECTED, Class::SUBNET_ADMIN]
            .contains(&datagram.mad.class());
        if self.faults.has_demands && is_service {
            self.statistics.wrong_sl += u64::from(datagram.address.sl != self.subnet.path_sl(port));
        }
        let listener = (self.subnet.topology().port(port).planes())
            .find_map(|plane| self.listener(plane.id(), &datagram.mad));
        // The built-in subnet manager hears of a trap even if a client does too.
        let is_offered = listener.is_none() || datagram.mad.method() == Method::TRAP;
        let is_taken = is_offered && self.manager.offer(&self.subnet, self.now, port, datagram);
        if is_taken || listener.is_some() {
            return listener;
        }
        if self.faults.has_processors() {
            self.enqueue(at, datagram);
            return None;
        }
        self.serve(at, datagram)
    }

    /// A client comes before a node's general services, but after its subnet-management agent.
    fn listener(&self, port: PortId, mad: &Mad) -> Option<ClientId> {
        let agents = self.agents.get(self.subnet.node(port))?;
        let is_for_agent = mad.class().is_subnet_management()
            && is_get_or_set(mad)
            && mad.attribute_id() != SmInfo::ID;
        agents.listeners.find(port, mad).filter(|_| !is_for_agent)
    }

    /// Has the node's own agents answer a request.
    pub(super) fn serve(&mut self, at: QueuePair, datagram: &mut Datagram) -> Option<ClientId> {
        let mad = &mut datagram.mad;
        let verdict = if mad.class().is_subnet_management() {
            self.ask_subnet_agent(at.port, datagram)
        } else {
            self.ask_services(at.port, mad)
        };
        match verdict {
            Verdict::Reply => {}
            Verdict::Pass if is_get_or_set(&datagram.mad) => {
                datagram.mad.make_response(Status::UNSUPPORTED_ATTRIBUTE)
            }
            Verdict::Pass => return self.unclaimed(),
            _ => return None,
        }
        self.reply(at, datagram)
    }

    fn ask_services(&mut self, port: PortId, mad: &mut Mad) -> Verdict {
        let id = self.subnet.node(port);
        if self.traffic.is_on() && mad.class() == Class::PERFORMANCE {
            self.count_traffic_for(id, mad);
        }
        let node = self.subnet.topology().node(id);
        if is_for_standard_counters(mad) && self.agents.get(id).is_none() {
            return ZeroCounters(node).answer(mad);
        }
        let agents = self.agents.get_or_make(node);
        if !agents.demands.admit(mad) {
            self.statistics.key_violations += 1;
            return Verdict::Ignore;
        }
        match agents.answer(node, mad) {
            Verdict::Pass if mad.class() == Class::PERFORMANCE => self.answer_fec(port, mad),
            Verdict::Pass => self.answer_register(id, mad),
            verdict => {
                self.complete_general_info(node, mad);
                verdict
            }
        }
    }

    fn ask_subnet_agent(&mut self, entry: PortId, datagram: &mut Datagram) -> Verdict {
        let mad = &mut datagram.mad;
        if mad.kind() != Kind::Request || mad.method() == Method::TRAP {
            return Verdict::Pass;
        }
        if mad.attribute_id() == SmInfo::ID {
            return answer_sm_info(&self.subnet, self.now, self.subnet.end_port(entry), mad);
        }
        if !self.subnet.check_key(entry, mad, self.now) {
            self.report_bad_key(self.subnet.end_port(entry), datagram);
            return Verdict::Ignore;
        }
        if self.answer_vendor_smp(self.subnet.node(entry), mad) == Verdict::Reply
            || self.answer_fec(entry, mad) == Verdict::Reply
        {
            return Verdict::Reply;
        }
        self.subnet.answer(entry, mad);
        self.settle();
        Verdict::Reply
    }

    fn reply(&mut self, at: QueuePair, datagram: &mut Datagram) -> Option<ClientId> {
        let from = QueuePair {
            port: self.subnet.end_port(at.port),
            ..at
        };
        let back = self.transit(from, datagram)?;
        match back.qp {
            FIRST_PAIR.. => self.reach_pair(back, datagram),
            _ => self.take_response(back, datagram),
        }
    }

    #[cold]
    pub(super) fn unclaimed(&mut self) -> Option<ClientId> {
        self.statistics.unclaimed += 1;
        None
    }
}

#[inline]
fn is_get_or_set(mad: &Mad) -> bool {
    matches!(mad.method(), Method::GET | Method::SET)
}
