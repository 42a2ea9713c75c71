//! Queue pairs and shared receive queues.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ptr::without_provenance;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use madrigal::verbs::{
    Access, Capacity, QueuePairAttributes, QueuePairState, SharedCapacity, Transport,
};
use madrigal_device::verbs::raw::{
    RawCompletionQueue, RawQueuePair, RawSharedQueue, ReceiveWork, SendWork, Token, flag,
};
use smallvec::SmallVec;

use super::chain::{BATCH, post_all};
use super::domain::remote_part;
use super::{Domain, Fault, Posted, ROUTES, Receive, Route, Send, Window};
use crate::boundary::lock;

pub struct Shared {
    pub verbs: RawSharedQueue,
    segments: u32,
    _domain: Arc<Domain>,
}

impl Shared {
    pub fn new(domain: &Arc<Domain>, receives: u32, segments: u32) -> Result<Shared, Fault> {
        let mut capacity = SharedCapacity::new(receives);
        capacity.segments = segments.max(1);
        let verbs = domain.verbs.shared_queue(capacity)?;
        Ok(Shared {
            segments: verbs.query()?.segments,
            verbs,
            _domain: Arc::clone(domain),
        })
    }

    /// Grows it to hold `receives`, unless it does, and sets its limit.
    pub fn modify(&self, receives: u32, limit: u32) -> Result<(), Fault> {
        let now = self.verbs.query()?;
        if receives > now.receives {
            self.verbs.resize(receives)?;
        }
        if limit != 0 || now.limit != 0 {
            self.verbs.set_limit(limit)?;
        }
        Ok(())
    }

    #[inline]
    pub fn post<'a, E: From<Fault>>(
        &self,
        receives: impl Iterator<Item = Result<Receive<'a>, E>>,
    ) -> Posted<E> {
        let describe =
            |it: Result<Receive, E>, work: &mut _| Ok(it?.describe(work, self.segments)?);
        // SAFETY: each request lists `Segments`, which live during the call, and whose memory C
        // leaves to the adapter until the request completes.
        post_all(
            receives,
            || ReceiveWork::new(0, &[]),
            describe,
            |chain| unsafe { self.verbs.post_receive(chain) },
        )
    }
}

pub struct Pair {
    pub verbs: RawQueuePair,
    /// Added to those of every send.
    flags: u32,
    /// Set once it was seen in a state that takes such posts, which only a reset ends. Drivers
    /// do not look, and asking the kernel each time would cost a system call.
    takes_sends: AtomicBool,
    takes_receives: AtomicBool,
    /// Held to change either, so that a state seen before a reset is not noted after it.
    changing: Mutex<()>,
    domain: Arc<Domain>,
}

impl Pair {
    pub fn new(
        domain: &Arc<Domain>,
        transport: Transport,
        mut capacity: Capacity,
        queues: [&RawCompletionQueue; 2],
        shared: Option<&Shared>,
    ) -> Result<Pair, Fault> {
        capacity.send_segments = capacity.send_segments.max(1);
        capacity.receive_segments = capacity.receive_segments.max(1);
        let shared = shared.map(|shared| &shared.verbs);
        let raw = &domain.verbs;
        Ok(Pair {
            verbs: raw.queue_pair(transport, capacity, queues, shared)?,
            flags: 0,
            takes_sends: AtomicBool::new(false),
            takes_receives: AtomicBool::new(false),
            changing: Mutex::default(),
            domain: Arc::clone(domain),
        })
    }

    pub fn is_of(&self, domain: &Arc<Domain>) -> bool {
        Arc::ptr_eq(&self.domain, domain)
    }

    pub fn signal_all(&mut self) {
        self.flags = flag::SIGNALED;
    }

    pub fn modify(&self, mut change: QueuePairAttributes) -> Result<(), Fault> {
        change.access = change.access.map(remote_part);
        let _changing = lock(&self.changing);
        let result = self.verbs.modify(&change);
        self.takes_sends.store(false, Ordering::Relaxed);
        self.takes_receives.store(false, Ordering::Relaxed);
        Ok(result?)
    }

    #[inline(always)]
    fn check_state(&self, known: &AtomicBool, too_early: &[QueuePairState]) -> Result<(), Fault> {
        match known.load(Ordering::Relaxed) {
            true => Ok(()),
            false => self.ask_state(known, too_early),
        }
    }

    #[cold]
    fn ask_state(&self, known: &AtomicBool, too_early: &[QueuePairState]) -> Result<(), Fault> {
        let _changing = lock(&self.changing);
        let state = self.verbs.state()?;
        if too_early.contains(&state) {
            let message = format!("the queue pair is still in state {state:?}");
            return Err(Fault::State(message));
        }
        known.store(true, Ordering::Relaxed);
        Ok(())
    }

    #[inline(always)]
    fn check_takes_sends(&self) -> Result<(), Fault> {
        use QueuePairState::{Init, ReadyToReceive, Reset};
        self.check_state(&self.takes_sends, &[Reset, Init, ReadyToReceive])
    }

    /// Has `read` fill a [`Blank`] in for each of `sends`.
    #[inline(always)]
    pub fn post_sends<R, E: From<Fault>>(
        &self,
        sends: impl Iterator<Item = R>,
        read: impl Fn(R, Blank) -> Result<Filled, E>,
    ) -> Posted<E> {
        if let Err(fault) = self.check_takes_sends() {
            return (0, Err(fault.into()));
        }
        match self.verbs.transport() {
            Transport::Datagram => self.post_datagrams(sends, read),
            _ => self.post_with(sends, read, None),
        }
    }

    #[inline(never)]
    fn post_datagrams<R, E: From<Fault>>(
        &self,
        sends: impl Iterator<Item = R>,
        read: impl Fn(R, Blank) -> Result<Filled, E>,
    ) -> Posted<E> {
        self.post_with(sends, read, Some(&RefCell::new(Routes::new())))
    }

    #[inline(always)]
    fn post_with<R, E: From<Fault>>(
        &self,
        sends: impl Iterator<Item = R>,
        read: impl Fn(R, Blank) -> Result<Filled, E>,
        routes: Option<&RefCell<Routes>>,
    ) -> Posted<E> {
        let pair = self;
        post_all(
            sends,
            || SendWork::BLANK,
            #[inline(always)]
            |send, work| read(send, Blank { pair, work, routes }).map(drop),
            #[inline(always)]
            |chain| {
                // SAFETY: `Blank::fill` matched each target to its opcode and this transport, and `routes`
                // holds handles of this domain. C leaves those, and the memory of the `Segments`, to the
                // adapter until the request completes.
                let result = unsafe { self.verbs.post_send(chain) };
                routes.inspect(|routes| routes.borrow_mut().clear());
                result
            },
        )
    }

    /// Looks an address handle up, and keeps it in `held` for the post.
    #[inline]
    fn token_of(&self, key: usize, held: &mut Routes) -> Result<Token, Fault> {
        if let Some((_, route)) = held.last().filter(|(last, _)| *last == key) {
            return Ok(route.handle.token());
        }
        let route = ROUTES.get(without_provenance::<()>(key));
        let route = route.filter(|route| self.is_of(&route.domain));
        let route = route.ok_or(Fault::Handle("the domain has no such address handle"))?;
        let token = route.handle.token();
        held.push((key, route));
        Ok(token)
    }

    #[inline]
    pub fn post_receives<'a, E: From<Fault>>(
        &self,
        receives: impl Iterator<Item = Result<Receive<'a>, E>>,
    ) -> Posted<E> {
        if let Err(fault) = self.check_state(&self.takes_receives, &[QueuePairState::Reset]) {
            return (0, Err(fault.into()));
        }
        let segments = self.verbs.capacity().receive_segments.max(1);
        let describe = |it: Result<Receive, E>, work: &mut _| Ok(it?.describe(work, segments)?);
        // SAFETY: each request lists `Segments`, which live during the call, and whose memory C
        // leaves to the adapter until the request completes.
        post_all(
            receives,
            || ReceiveWork::new(0, &[]),
            describe,
            |chain| unsafe { self.verbs.post_receive(chain) },
        )
    }

    /// Posts the binding of `window` to an address and a length in the region with `local_key`,
    /// and gives its new remote key.
    pub fn bind(
        &self,
        window: &Window,
        (id, flags): (u64, u32),
        local_key: u32,
        place: (usize, usize),
        access: Access,
    ) -> Result<u32, Fault> {
        if flags & !(flag::FENCE | flag::SIGNALED) != 0 {
            return Err(Fault::invalid("a binding can only be fenced and signalled"));
        }
        self.check_takes_sends()?;
        let flags = flags | self.flags;
        self.domain.with_range(local_key, place, access, |range| {
            // SAFETY: the token is of a region of this domain, which is locked during the call.
            Ok(unsafe { self.verbs.bind_window(&window.verbs, id, flags, range) }?)
        })
    }
}

/// The next request of a chain.
pub struct Blank<'a> {
    pair: &'a Pair,
    work: &'a mut SendWork,
    /// Only a datagram queue pair has them. They hold the address handles of the chain.
    routes: Option<&'a RefCell<Routes>>,
}

/// Proof that a [`Blank`] was filled in.
pub struct Filled(());

impl Blank<'_> {
    /// A caller that knows the action gets a copy of the checks for that alone.
    #[inline(always)]
    pub fn fill(self, mut send: Send) -> Result<Filled, Fault> {
        let Blank { pair, work, routes } = self;
        // A connected queue pair refuses a datagram, whatever its handle.
        let token_of =
            |route| routes.map_or(Ok(0), |held| pair.token_of(route, &mut held.borrow_mut()));
        send.flags |= pair.flags;
        send.describe(work, &pair.verbs, token_of).map(Filled)
    }
}

type Routes = SmallVec<[(usize, Arc<Route>); BATCH]>;

/// In the order in which both headers number them.
pub const STATES: [QueuePairState; 7] = {
    use QueuePairState::*;
    [
        Reset,
        Init,
        ReadyToReceive,
        ReadyToSend,
        SendDrained,
        SendError,
        Error,
    ]
};

/// One that is unknown counts as Error.
pub fn state_number(state: Option<QueuePairState>) -> u32 {
    let index = STATES.iter().position(|known| Some(*known) == state);
    index.unwrap_or(STATES.len() - 1) as u32
}
