//! Datagrams that are sent outside any transaction, such as an agent's answers.

use std::borrow::Borrow;
use std::sync::Arc;
use std::time::Duration;

use madrigal_device::Datagram;
use madrigal_wire::Kind;

use super::port::options;
use super::{Entry, Mail, PortState, Sent};
use crate::transactions::Nanos;
use crate::{ErrorKind, Request, RequestError};

/// The most datagrams outside transactions that wait for room in the ring.
const MAX_POSTED: usize = 65_536;

/// Marks the RMPP tokens that index `posted_transfers`, rather than name a transaction.
pub(super) const POSTED: u64 = 1 << 63;

/// Whom to tell that a posted datagram has left.
pub struct Receipt<E> {
    pub entry: E,
    pub token: u64,
    pub tid: u64,
}

impl<E: Borrow<Arc<Entry>>> Receipt<E> {
    #[inline(always)]
    fn tell(self, result: Result<(), RequestError>, mail: &mut Mail) {
        let Receipt { entry, token, tid } = self;
        mail.add_sent(entry.borrow(), Sent { token, tid, result });
    }
}

pub(super) struct Posted {
    request: Request,
    receipt: Option<Receipt<Arc<Entry>>>,
}

impl Posted {
    #[inline]
    pub fn end(self, result: Result<(), ErrorKind>, mail: &mut Mail) {
        if let Some(receipt) = self.receipt {
            let result = result.map_err(|kind| RequestError::unsent(kind, &self.request));
            receipt.tell(result, mail);
        }
    }
}

impl PortState {
    #[inline]
    pub(super) fn post(
        &mut self,
        request: &Request,
        tid: u64,
        receipt: Option<Receipt<&Arc<Entry>>>,
        mail: &mut Mail,
    ) -> Result<(), ErrorKind> {
        if request.mad.class().has_rmpp() && request.mad.kind() == Kind::Request {
            self.forget_ended_response(request, tid);
        }
        if self.posted.is_empty() && request.payload.is_none() && self.send.ring.has_room() {
            self.push_posted(request, tid, receipt, mail);
        } else if self.posted.len() < MAX_POSTED {
            let mut request = request.clone();
            request.mad.set_tid(tid);
            let receipt = receipt.map(|Receipt { entry, token, tid }| Receipt {
                entry: Arc::clone(entry),
                token,
                tid,
            });
            self.posted.push_back(Posted { request, receipt });
        } else {
            return Err(ErrorKind::QueueFull);
        }
        Ok(())
    }

    /// A registration may reuse a TID at once. The new response must not count as a repeat.
    #[inline(never)]
    fn forget_ended_response(&mut self, request: &Request, tid: u64) {
        let mut datagram = Datagram::new(request.address, request.mad);
        datagram.mad.set_tid(tid);
        if self.rmpp.response_heard(&datagram).is_none() {
            self.rmpp.forget_response(&datagram);
        }
    }

    #[inline(always)]
    fn push_posted(
        &mut self,
        request: &Request,
        tid: u64,
        receipt: Option<Receipt<impl Borrow<Arc<Entry>>>>,
        mail: &mut Mail,
    ) {
        let wait = match request.timeout_us {
            _ if request.mad.kind() != Kind::Request => 0,
            0 => self.default_wait,
            timeout_us => Nanos::from(timeout_us) * 1000,
        };
        self.send.push(&request.address, &request.mad, tid, wait);
        if let Some(receipt) = receipt {
            receipt.tell(Ok(()), mail);
        }
    }

    #[inline]
    pub(super) fn transmit_posted(&mut self, now: Nanos, mail: &mut Mail) {
        while !self.posted.is_empty()
            && self.send.ring.has_room()
            && let Some(mut posted) = self.posted.pop_front()
        {
            let request = &mut posted.request;
            if let Some(data) = request.payload.take() {
                let timeout = Nanos::from(request.timeout_us) * 1000;
                self.transfer_wait = self.transfer_wait.max(timeout);
                let headers = Datagram::new(request.address, request.mad);
                let options = options(request);
                let token = POSTED | self.posted_transfers.insert(posted) as u64;
                let data = Arc::unwrap_or_clone(data);
                self.rmpp
                    .send(Duration::from_nanos(now), token, &headers, data, options);
                continue;
            }
            self.push_posted(request, request.mad.tid(), posted.receipt, mail);
        }
    }
}
