//! A datagram queue pair, as the object model sees it.

#![allow(unsafe_code)]

use std::sync::Arc;

use madrigal_device::Address;
use madrigal_device::driver::DeviceDriver;
use madrigal_device::poll::readable;
use madrigal_device::verbs::backend::{self, Result};
use madrigal_device::verbs::raw::{PostResult, ReceiveWork, SendWork, flag, opcode};
use madrigal_device::verbs::{Capacity, QueuePairAttributes, QueuePairState, VerbsError};
use nix::errno::Errno;

use super::context::checked_pkeys;
use super::packet::{MTU, Packet, SOLICITED};
use super::pair::{CONTROLLED_QKEY, PairState, PortTables};
use super::requests::{Receive, Send, post_each};
use super::work::{Fault, Place};
use super::{Adapter, Tables};
use crate::device::SimPort;

pub(super) struct SimPair {
    adapter: Arc<Adapter>,
    place: Place,
    port: Arc<SimPort>,
}

impl SimPair {
    /// `place` is given the number that the simulator chooses.
    pub fn new(adapter: &Arc<Adapter>, mut place: Place) -> Result<SimPair> {
        let first_port = *adapter.node.query()?.port_numbers().start();
        let (rings, port) = adapter.node.open_port(first_port)?;
        place.number = port.bind(first_port)?;
        let (mut tables, mut watched) = (adapter.tables(), Ok(()));
        let epoll = &tables.queue(place.receive_queue).epoll;
        rings.driver.descriptors(&mut |doorbell| {
            watched = watched.and(epoll.add(doorbell, readable(0)));
        });
        watched.map_err(VerbsError::os("watch a doorbell"))?;
        (tables.pairs).insert(place.number, PairState::new(place, rings));
        Ok(SimPair {
            adapter: Arc::clone(adapter),
            place,
            port,
        })
    }

    /// Runs a verb, after the arrivals that came before it.
    fn with<T>(&self, verb: impl FnOnce(&mut PairState, &mut Tables) -> T) -> Result<T> {
        let tables = &mut *self.adapter.tables();
        let pair = tables.pairs.remove(&self.place.number);
        let mut pair = pair.expect("a handle has its queue pair");
        let taken_in = pair.take_in(&mut tables.resources);
        let result = taken_in.map(|()| verb(&mut pair, tables));
        tables.pairs.insert(self.place.number, pair);
        result
    }

    fn port_tables(&self, port: u8, pkey_index: u16) -> Result<PortTables> {
        let node = &self.adapter.node;
        let (gids, pkeys) = (node.gids(port)?, checked_pkeys(node, port, pkey_index)?);
        self.port.bind(port)?;
        Ok(PortTables { gids, pkeys })
    }

    fn send(&self, send: &Send, pair: &mut PairState, tables: &mut Tables) -> Result<()> {
        if pair.work.state() == QueuePairState::SendDrained {
            return Err(pair.work.wrong_state("send"));
        }
        pair.work.check_can_send()?;
        let immediate = match send.opcode {
            opcode::SEND => None,
            opcode::SEND_WITH_IMMEDIATE => Some(send.immediate),
            _ => return Err(VerbsError::invalid("a datagram queue pair can only send")),
        };
        let (address, resources) = (self.destination(send, tables)?, &mut tables.resources);
        let is_ready = pair.work.state() == QueuePairState::ReadyToSend;
        let mut bytes = vec![0; send.length().min(MTU as u64) as usize];
        let into = bytes[..].as_mut().into();
        let fault = match send.gather(&resources.regions, self.place.domain, 0, into) {
            _ if !is_ready => Some(Fault::Flushed),
            Ok(()) => (send.length() > MTU as u64).then_some(Fault::Length),
            Err(fault) => Some(fault),
        };
        match fault {
            None => pair.send(Packet {
                address,
                bytes,
                immediate,
            })?,
            Some(_) if is_ready => pair.work.enter(QueuePairState::SendError, resources),
            Some(_) => {}
        }
        pair.work.sends_held += 1;
        pair.work.end_send(send, fault, resources);
        Ok(())
    }

    fn destination(&self, send: &Send, tables: &Tables) -> Result<Address> {
        let handle = tables.handles.get(&send.destination.handle);
        let (_, vector) = handle
            .filter(|(domain, _)| *domain == self.place.domain)
            .ok_or_else(|| VerbsError::invalid("the send has no address handle of this domain"))?;
        let mut address = Address::gsi(vector.lid);
        address.qp = send.destination.qp & 0xff_ffff;
        address.qkey = send.destination.qkey;
        address.sl = vector.sl
            | if send.has(flag::SOLICITED) {
                SOLICITED
            } else {
                0
            };
        address.path_bits = vector.path_bits;
        address.grh = vector.grh;
        Ok(address)
    }
}

// SAFETY: a send is copied while it is posted. A receive is used only while it is in the
// queue, which a reset empties and a drop removes, both under the lock that its use holds.
unsafe impl backend::Pair for SimPair {
    fn number(&self) -> u32 {
        self.place.number
    }

    fn capacity(&self) -> Capacity {
        self.place.capacity
    }

    fn query(&self) -> Result<QueuePairAttributes> {
        self.with(|pair, _| pair.work.attributes)
    }

    fn modify(&self, change: &QueuePairAttributes) -> Result<()> {
        let is_controlled = change.qkey.is_some_and(|key| key & CONTROLLED_QKEY != 0);
        if is_controlled && !self.adapter.node.is_privileged()? {
            return Err(VerbsError::os("change a queue pair")(Errno::EPERM));
        }
        self.with(|pair, tables| {
            let next = pair.work.changed_by(change);
            if let (Some(port), Some(pkey_index)) = (next.port, next.pkey_index)
                && (change.port.is_some() || change.pkey_index.is_some())
            {
                pair.port = self.port_tables(port, pkey_index)?;
            }
            pair.work.attributes = next;
            let state = change.state.unwrap_or(pair.work.state());
            pair.work.enter(state, &mut tables.resources);
            Ok(())
        })?
    }

    unsafe fn post_send(&self, first: *mut SendWork) -> PostResult {
        // SAFETY: this method requires a list that ends, and its caller waits meanwhile.
        let chain = unsafe { SendWork::list(first) };
        self.with(|pair, tables| {
            let posted = post_each(chain, |work| {
                // SAFETY: a posted request points to its segments, which are readable if inline.
                let send = unsafe { Send::read(work, &self.place.capacity) }?;
                self.send(&send, pair, tables)
            });
            // A simulator that has ended says so at the next poll.
            let _ = pair.publish();
            posted
        })?
    }

    unsafe fn post_receive(&self, chain: &mut [ReceiveWork]) -> PostResult {
        let most = self.place.capacity.receive_segments;
        self.with(|pair, tables| {
            post_each(chain, |work| {
                // SAFETY: a posted request points to its segments until its post returns.
                let receive = unsafe { Receive::read(work, most) }?;
                pair.work.post_receive(receive, &mut tables.resources)
            })
        })?
    }
}

impl Drop for SimPair {
    fn drop(&mut self) {
        let mut tables = self.adapter.tables();
        if let Some(pair) = tables.pairs.remove(&self.place.number) {
            // Closing is not enough: a child between fork and exec may hold the doorbell.
            let epoll = &tables.queue(self.place.receive_queue).epoll;
            let driver = &pair.rings.driver;
            driver.descriptors(&mut |doorbell| _ = epoll.delete(doorbell));
        }
    }
}
