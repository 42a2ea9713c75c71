//! Subscriptions to notices, and the Reports that they draw.
//!
//! Each subscription has one Report out at a time, so that events keep their order under loss and
//! a burst of them cannot overrun the subscriber.

use std::collections::VecDeque;
use std::time::Duration;

use madrigal_device::{Address, Datagram};
use madrigal_wire::{
    AttributeId, Class, InformInfo, InformInfoRecord, Mad, Method, Notice, SaStatus,
};

use super::answer::{Found, Outcome};
use crate::subnet::Subnet;

const MAX_SUBSCRIPTIONS: usize = 4096;
/// The most notices waiting, over all subscriptions.
const MAX_WAITING: usize = 1 << 20;
const REPORT_TIMEOUT: Duration = Duration::from_millis(100);
const REPORT_TRIES: u32 = 20;

#[derive(Default)]
struct Subscription {
    address: Address,
    record: InformInfoRecord,
    /// The first is the one being reported.
    waiting: VecDeque<Notice>,
    tid: u32,
    tries: u32,
    deadline: Option<Duration>,
}

impl Subscription {
    /// Starts on the next notice, if there is one.
    fn report_next(&mut self, now: Duration, last_tid: &mut u32, out: &mut Vec<Datagram>) {
        *last_tid = last_tid.wrapping_add(1);
        self.tid = *last_tid;
        self.tries = 0;
        self.report(now, out);
    }

    fn report(&mut self, now: Duration, out: &mut Vec<Datagram>) {
        self.deadline = self.waiting.front().map(|notice| {
            let mut mad = Mad::new(Class::SUBNET_ADMIN, Method::REPORT, AttributeId::NOTICE);
            mad.set_tid(self.tid.into());
            *mad.data_as_mut() = *notice;
            out.push(Datagram::new(self.address, mad));
            self.tries += 1;
            now + REPORT_TIMEOUT
        });
    }
}

#[derive(Default)]
pub(super) struct Subscriptions {
    all: Vec<Subscription>,
    waiting: usize,
    last_tid: u32,
    pub deadline: Option<Duration>,
}

impl Subscriptions {
    fn recount(&mut self) {
        self.deadline = self.all.iter().filter_map(|each| each.deadline).min();
        self.waiting = self.all.iter().map(|each| each.waiting.len()).sum();
    }

    /// Subscribes the sender at `address`, or ends its subscription. Subscribing twice counts once.
    pub fn set(&mut self, subnet: &Subnet, address: Address, asked: &InformInfo) -> Outcome {
        let port = subnet
            .port_by_lid(address.lid)
            .ok_or(SaStatus::InvalidRequest)?;
        let mut info = *asked;
        info.set_subscribe(1);
        if asked.subscribe() == 1 {
            info.set_qpn(address.qp);
        }
        let known = self
            .all
            .iter()
            .position(|each| each.address.lid == address.lid && each.record.inform_info() == info);
        match (asked.subscribe(), known) {
            (1, Some(index)) => self.all[index].address = address,
            (1, None) if self.all.len() >= MAX_SUBSCRIPTIONS => {
                return Err(SaStatus::NoResources.into());
            }
            (1, None) => {
                let mut record = InformInfoRecord::default();
                record.set_subscriber_gid(subnet.gid(port));
                record.set_inform_info(info);
                self.add(address, record);
            }
            (0, Some(index)) => {
                self.all.remove(index);
                self.recount();
            }
            _ => return Err(SaStatus::InvalidRequest.into()),
        }
        Ok(())
    }

    fn add(&mut self, address: Address, mut record: InformInfoRecord) {
        let own = self
            .all
            .iter()
            .filter(|each| each.record.subscriber_gid() == record.subscriber_gid());
        let mut taken: Vec<_> = own.map(|each| each.record.number()).collect();
        taken.sort_unstable();
        record.set_number(
            (0..)
                .zip(taken)
                .take_while(|(free, taken)| free == taken)
                .count() as u16,
        );
        self.all.push(Subscription {
            address,
            record,
            ..Subscription::default()
        });
    }

    pub fn list(&self, found: &mut Found<InformInfoRecord>) -> Outcome {
        self.all
            .iter()
            .try_for_each(|each| found.offer(&each.record))
    }

    pub fn publish(&mut self, now: Duration, notice: &Notice, out: &mut Vec<Datagram>) {
        for each in self
            .all
            .iter_mut()
            .filter(|each| each.record.inform_info().covers(notice))
        {
            if self.waiting >= MAX_WAITING {
                tracing::warn!(subscriber = %each.address.lid, "too many notices wait to be reported: one is dropped");
                continue;
            }
            self.waiting += 1;
            each.waiting.push_back(*notice);
            if each.deadline.is_none() {
                each.report_next(now, &mut self.last_tid, out);
                self.deadline = self.deadline.or(each.deadline);
            }
        }
    }

    pub fn handle_response(&mut self, now: Duration, response: &Datagram, out: &mut Vec<Datagram>) {
        let answered = self.all.iter_mut().find(|each| {
            u64::from(each.tid) == response.mad.tid() && each.address.lid == response.address.lid
        });
        if let Some(each) = answered.filter(|_| !response.mad.status().is_busy()) {
            each.waiting.pop_front();
            each.report_next(now, &mut self.last_tid, out);
            self.recount();
        }
    }

    pub fn handle_timeout(&mut self, now: Duration, out: &mut Vec<Datagram>) {
        if self.deadline.is_none_or(|at| now < at) {
            return;
        }
        for each in self
            .all
            .iter_mut()
            .filter(|each| each.deadline.is_some_and(|at| at <= now))
        {
            // The subscriber has gone. A later program at its address must not get old notices.
            if each.tries == REPORT_TRIES {
                each.waiting = VecDeque::new();
            }
            each.report(now, out);
        }
        self.recount();
    }
}
