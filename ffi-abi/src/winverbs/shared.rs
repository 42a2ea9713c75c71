//! `IWVSharedReceiveQueue`.

#![forbid(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use madrigal::verbs::{Event, Events, VerbsError};
use madrigal_device::verbs::raw::Segment;

use super::com::{Class, IID_OVERLAPPED, Reference, This, class};
use super::domain::WvDomain;
use super::overlapped::{Outcome, Overlapped, Promise};
use super::posting;
use super::requests::Source;
use super::status::{Status, method, narrow};
use crate::boundary::{In, Out, lock};
use crate::verbs::Shared;

pub struct WvShared {
    pub core: Shared,
    source: Arc<QueueEvents>,
}

/// Hears from the start that the queue has run low, and keeps that for the next request.
struct QueueEvents {
    events: Events,
    queue: u64,
    unreported: Mutex<Option<Outcome>>,
}

impl QueueEvents {
    /// A failure is told to every request.
    fn take(&self) -> Option<Outcome> {
        let mut unreported = lock(&self.unreported);
        unreported.take_if(|it| it.is_ok()).or(*unreported)
    }
}

impl Source for QueueEvents {
    fn descriptor(&self) -> Option<io::Result<OwnedFd>> {
        Some(self.events.as_fd().try_clone_to_owned())
    }

    fn refresh(&self) {
        let mut unreported = lock(&self.unreported);
        while !matches!(*unreported, Some(Err(_))) {
            *unreported = Some(match self.events.wait(Duration::ZERO) {
                Ok(Event::SharedQueueLow(id)) if id == self.queue => Ok(0),
                Ok(Event::SharedQueueError(id)) if id == self.queue => Err(Status::UNSUCCESSFUL),
                Ok(_) => continue,
                Err(VerbsError::TimedOut) => return,
                Err(error) => Err(error.into()),
            });
        }
    }
}

class! {
    WvShared,
    parent: Reference<WvDomain>,
    interfaces: [IID_OVERLAPPED, 0xb2bf30e4_8c2e_4659_ac7a_4c5e0d2c7114],
    methods: [Self::cancel, Self::result, query, modify, post_receive, notify],
}

impl WvShared {
    /// A method of the protection domain.
    pub extern "C" fn create(
        this: This,
        receives: usize,
        segments: usize,
        limit: usize,
        out: Out<This>,
    ) -> Status {
        WvDomain::create_child(this, out, 4, |domain| {
            let (receives, segments) = (narrow(receives, 1)?, narrow(segments, 2)?);
            let limit = narrow(limit, 3)?;
            let events = domain.verbs.context().events()?;
            let core = Shared::new(domain, receives, segments)?;
            core.modify(0, limit)?;
            let source = Arc::new(QueueEvents {
                events,
                queue: core.verbs.id(),
                unreported: Mutex::default(),
            });
            Ok(WvShared { core, source })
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
        let (promise, source) = (Promise::new(&overlapped, 1)?, Arc::clone(&shared.source));
        let begin = || Ok(move || source.take());
        shared.requests.start(promise, shared.source.clone(), begin)
    })
}
