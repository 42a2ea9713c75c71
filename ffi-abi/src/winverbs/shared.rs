//! `IWVSharedReceiveQueue`.

#![forbid(unsafe_code)]

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use madrigal::verbs::{Event, Events, VerbsError};
use madrigal_device::verbs::raw::Segment;

use super::com::{Class, Reference, This, class};
use super::domain::WvDomain;
use super::overlapped::{Outcome, Overlapped, Promise};
use super::posting;
use super::requests::{Requests, Source};
use super::status::{Status, method, narrow};
use crate::boundary::{In, Out, lock};
use crate::verbs::Shared;

pub struct WvShared {
    pub core: Shared,
    level: Arc<Level>,
    requests: Requests,
    _domain: Reference<WvDomain>,
}

/// Hears from the start that the queue has run low, and keeps that for the next request.
struct Level {
    events: Events,
    queue: u64,
    unreported: Mutex<Option<Outcome>>,
}

impl Level {
    /// A failure is told to every request.
    fn take(&self) -> Option<Outcome> {
        let mut unreported = lock(&self.unreported);
        unreported
            .take_if(|outcome| outcome.is_ok())
            .or(*unreported)
    }
}

impl Source for Level {
    fn descriptor(&self, with: &mut dyn FnMut(BorrowedFd)) {
        with(self.events.as_fd());
    }

    fn refresh(&self) {
        let mut unreported = lock(&self.unreported);
        while !matches!(*unreported, Some(Err(_))) {
            *unreported = Some(match self.events.wait(Duration::ZERO) {
                Ok(event) if event == Event::SharedQueueLow(self.queue) => Ok(0),
                Ok(event) if event == Event::SharedQueueError(self.queue) => {
                    Err(Status::UNSUCCESSFUL)
                }
                Ok(_) => continue,
                Err(VerbsError::TimedOut) => return,
                Err(error) => Err(error.into()),
            });
        }
    }
}

class! {
    WvShared,
    requests: requests,
    interfaces: [0xb2bf30e4_8c2e_4659_ac7a_4c5e0d2c7114],
    methods: [query, modify, post_receive, notify],
}

impl WvShared {
    pub fn new(
        domain: Reference<WvDomain>,
        receives: u32,
        segments: u32,
        limit: u32,
    ) -> Result<WvShared, Status> {
        let events = domain.core.verbs.context().events()?;
        let core = Shared::new(&domain.core, receives, segments)?;
        core.modify(0, limit)?;
        Ok(WvShared {
            level: Arc::new(Level {
                events,
                queue: core.verbs.id(),
                unreported: Mutex::default(),
            }),
            core,
            requests: domain.requests.sibling(),
            _domain: domain,
        })
    }
}

extern "C" fn query(
    this: This,
    receives: Out<usize>,
    segments: Out<usize>,
    limit: Out<usize>,
) -> Status {
    method(|| {
        let (receives, segments, limit) = (receives.get(1)?, segments.get(2)?, limit.get(3)?);
        let now = WvShared::of(this)?.core.verbs.query()?;
        receives.write(now.receives as usize);
        segments.write(now.segments as usize);
        limit.write(now.limit as usize);
        Ok(())
    })
}

extern "C" fn modify(this: This, receives: usize, limit: usize) -> Status {
    method(|| {
        let core = &WvShared::of(this)?.core;
        Ok(core.modify(narrow(receives, 1)?, narrow(limit, 2)?)?)
    })
}

extern "C" fn post_receive(this: This, id: u64, list: In<Segment>, count: usize) -> Status {
    let receives = posting::receive(id, &list, count);
    method(|| WvShared::of(this)?.core.post(receives).1)
}

extern "C" fn notify(this: This, overlapped: In<Overlapped>) -> Status {
    method(|| {
        let shared = WvShared::of(this)?;
        let (promise, level) = (Promise::new(&overlapped, 1)?, Arc::clone(&shared.level));
        shared
            .requests
            .start(promise, level.clone(), || Ok(move || level.take()))
    })
}
