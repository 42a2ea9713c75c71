//! The steps of an endpoint, and what each of its events does.

use std::net::SocketAddr;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::{ConnectParameters, DatagramPeer, DeviceAddress, Opener};
use crate::fork::ProcessBound;
use crate::lock;
use crate::verbs::QueuePairState::{self, Init, ReadyToReceive, ReadyToSend, Reset};
use crate::verbs::backend::{Addresses, Endpoint, EndpointEvent, Offer, Result};
use crate::verbs::events::Interest;
use crate::verbs::raw::EndpointSummary;
use crate::verbs::wait::Signal;
use crate::verbs::{Context, QueuePair, QueuePairAttributes, Transport, VerbsError, Wait};

#[derive(Debug, Default)]
pub enum Phase {
    #[default]
    Idle,
    Listening,
    Resolving,
    Resolved,
    Requested,
    Connecting,
    Connected,
    Answered,
    Ended(VerbsError),
}

#[derive(Default)]
pub struct State {
    pub phase: Phase,
    pub was_connected: bool,
    /// To be sent once the route is known.
    pub offer: Option<Offer>,
    pub pair: Option<QueuePair>,
    pub found: Option<DatagramPeer>,
    destination: Option<SocketAddr>,
    peer: Option<ConnectParameters>,
    request: Option<Arc<Machine>>,
    /// A listener's device, which tells of its removal only to those who have it open.
    watched: Option<Context>,
}

impl State {
    /// Why the endpoint cannot do `action` now.
    pub fn refusal(&self, action: &str) -> VerbsError {
        match &self.phase {
            Phase::Ended(why) => why.clone(),
            phase => VerbsError::Invalid(format!("an endpoint that is {phase:?} cannot {action}")),
        }
    }
}

pub struct Machine {
    backend: ProcessBound<Box<dyn Endpoint>>,
    signal: Arc<Signal>,
    state: Mutex<State>,
    pub transport: Transport,
    opener: Opener,
}

pub fn check_data(data: &[u8], most: usize) -> Result<()> {
    if data.len() <= most {
        return Ok(());
    }
    let length = data.len();
    let why = format!("the private data is {length} bytes, and this message holds {most}");
    Err(VerbsError::Invalid(why))
}

impl Machine {
    pub fn new(
        backend: Box<dyn Endpoint>,
        transport: Transport,
        opener: Opener,
    ) -> Result<Arc<Machine>> {
        Ok(Arc::new(Machine {
            signal: Signal::new(Some(backend.descriptor()))?,
            backend: ProcessBound::new(backend),
            state: Mutex::default(),
            transport,
            opener,
        }))
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.signal.descriptor()
    }

    /// Its state, if `action` is allowed in this phase.
    fn when(&self, action: &str, allowed: fn(&Phase) -> bool) -> Result<MutexGuard<'_, State>> {
        self.signal.check()?;
        let state = lock(&self.state);
        if !allowed(&state.phase) {
            return Err(state.refusal(action));
        }
        Ok(state)
    }

    pub fn address<T>(&self, what: &str, pick: fn(Addresses) -> Option<T>) -> Result<T> {
        self.signal.check()?;
        pick(self.backend.addresses()?)
            .ok_or_else(|| VerbsError::Invalid(format!("the endpoint has no {what}")))
    }

    pub fn peer_parameters(&self) -> Option<ConnectParameters> {
        lock(&self.state).peer.clone()
    }

    pub fn summary(&self) -> EndpointSummary {
        let mut summary = EndpointSummary::default();
        if let Ok(known) = self.address("address", Some) {
            summary.local = known.local;
            summary.peer = known.peer.filter(|peer| peer.port() != 0);
            summary.device = known.device;
        }
        let state = lock(&self.state);
        summary.data = match (&state.phase, &state.peer, &state.found) {
            (Phase::Ended(VerbsError::Rejected { data, .. }), ..)
            | (_, Some(ConnectParameters { data, .. }), _)
            | (.., Some(DatagramPeer { data, .. })) => data.clone(),
            _ => Vec::new(),
        };
        let is_connection = self.transport != Transport::Datagram;
        summary.parameters = state.peer.clone().filter(|_| is_connection);
        summary.found = state.found.clone();
        summary
    }

    pub fn bind(&self, address: SocketAddr) -> Result<()> {
        let _state = self.when("be bound", |phase| matches!(phase, Phase::Idle))?;
        self.backend.bind(address)
    }

    pub fn listen(&self, backlog: u32) -> Result<()> {
        let mut state = self.when("listen", |phase| matches!(phase, Phase::Idle))?;
        if let Some(bound) = self.backend.addresses()?.device {
            let context = (self.opener)(bound.guid)?.verbs()?;
            context.sink().subscribe(&self.signal, Interest::Removal);
            state.watched = Some(context);
        }
        self.backend.listen(backlog)?;
        state.phase = Phase::Listening;
        Ok(())
    }

    pub fn next_request(&self, wait: Wait<'_>) -> Result<Arc<Machine>> {
        self.wait(wait, |state| match state.phase {
            Phase::Listening => Ok(state.request.take()),
            _ => Err(state.refusal("take requests")),
        })
    }

    /// Starts to resolve `peer`, unless that has been done.
    fn start_resolving(&self, peer: SocketAddr) -> Result<MutexGuard<'_, State>> {
        let mut state = self.when("seek a peer", |phase| {
            matches!(phase, Phase::Idle | Phase::Resolving | Phase::Resolved)
        })?;
        match state.destination {
            None => {
                self.backend.resolve_address(peer)?;
                (state.phase, state.destination) = (Phase::Resolving, Some(peer));
            }
            Some(first) if first != peer || state.offer.is_some() => {
                let why = format!("the endpoint already seeks {first}");
                return Err(VerbsError::Invalid(why));
            }
            Some(_) => {}
        }
        Ok(state)
    }

    pub fn resolve(&self, peer: SocketAddr, wait: Wait<'_>) -> Result<DeviceAddress> {
        drop(self.start_resolving(peer)?);
        self.wait(wait, |state| match &state.phase {
            Phase::Resolving => Ok(None),
            Phase::Ended(why) => Err(why.clone()),
            _ => self.address("device", |all| all.device).map(Some),
        })
    }

    /// Checks that `pair` suits this endpoint, and readies it if it is in Reset.
    pub fn prepare(&self, pair: &QueuePair) -> Result<()> {
        self.check_transport(pair)?;
        let wanted = self.address("device", |all| all.device)?.guid;
        let device = pair.domain().context().device();
        let (guid, name) = (device.guid(), device.name());
        if guid != wanted {
            let why = format!(
                "the endpoint is on device {wanted}, but the queue pair on {guid} ({name})"
            );
            return Err(VerbsError::Invalid(why));
        }
        if pair.state()? == Reset {
            pair.modify(&self.backend.attributes(Init)?)?;
            if self.transport == Transport::Datagram {
                pair.modify(&QueuePairAttributes::to(ReadyToReceive))?;
                pair.modify(&QueuePairAttributes::to(ReadyToSend).send_psn(0))?;
            }
        }
        Ok(())
    }

    fn check_transport(&self, pair: &QueuePair) -> Result<()> {
        let (given, wanted) = (pair.transport(), self.transport);
        if given != wanted {
            let why = format!("the endpoint needs a {wanted:?} queue pair, not a {given:?} one");
            return Err(VerbsError::Invalid(why));
        }
        Ok(())
    }

    fn adopt(&self, state: &mut State, pair: &QueuePair) {
        (pair.domain().context().sink()).subscribe(&self.signal, Interest::Removal);
        state.pair = Some(pair.clone());
    }

    pub fn connect(&self, pair: Option<&QueuePair>, peer: SocketAddr, offer: Offer) -> Result<()> {
        pair.map_or(Ok(()), |pair| self.check_transport(pair))?;
        let mut state = self.start_resolving(peer)?;
        match state.phase {
            Phase::Resolved => self.send_offer(&mut state, pair, &offer)?,
            _ => state.offer = Some(offer),
        }
        if let Some(pair) = pair {
            self.adopt(&mut state, pair);
        }
        Ok(())
    }

    fn send_offer(&self, state: &mut State, pair: Option<&QueuePair>, offer: &Offer) -> Result<()> {
        pair.map_or(Ok(()), |pair| self.prepare(pair))?;
        self.backend.connect(offer)?;
        state.phase = Phase::Connecting;
        Ok(())
    }

    /// Takes a queue pair from Init to ReadyToSend. The end that accepts may lower the depths.
    fn activate(&self, pair: &QueuePair, own: Option<&ConnectParameters>) -> Result<()> {
        // Init comes again, since only now is it known what the peer may do.
        for next in [Init, ReadyToReceive, ReadyToSend] {
            let mut change = self.backend.attributes(next)?;
            match (next, own) {
                (ReadyToReceive, Some(own)) => {
                    change.responder_resources = Some(own.responder_resources)
                }
                (ReadyToSend, Some(own)) => change.initiator_depth = Some(own.initiator_depth),
                _ => {}
            }
            pair.modify(&change)?;
        }
        Ok(())
    }

    fn requested(&self, action: &str) -> Result<MutexGuard<'_, State>> {
        self.when(action, |phase| matches!(phase, Phase::Requested))
    }

    pub fn accept(&self, pair: &QueuePair, offer: &Offer) -> Result<()> {
        let mut state = self.requested("accept")?;
        self.prepare(pair)?;
        self.activate(pair, Some(&offer.parameters))?;
        self.adopt(&mut state, pair);
        state.phase = Phase::Connecting;
        (self.backend.accept(Some(offer))).inspect_err(|why| self.end(&mut state, why.clone()))
    }

    pub fn answer(&self, offer: &Offer) -> Result<()> {
        let mut state = self.requested("accept")?;
        self.backend.accept(Some(offer))?;
        state.phase = Phase::Answered;
        Ok(())
    }

    pub fn reject(&self, data: &[u8]) -> Result<()> {
        let mut state = self.requested("reject")?;
        self.backend.reject(data)?;
        state.phase = Phase::Answered;
        Ok(())
    }

    pub fn disconnect(&self) -> Result<()> {
        // An end that accepted can use its queue pair without ever having waited.
        let _ = self.wait(Wait::within(Duration::ZERO), |state| {
            Ok((!matches!(state.phase, Phase::Connecting)).then_some(()))
        });
        let mut state = self.when("disconnect", |phase| {
            use VerbsError::Disconnected;
            matches!(phase, Phase::Connected | Phase::Ended(Disconnected))
        })?;
        if let Phase::Connected = state.phase {
            self.end(&mut state, VerbsError::Disconnected);
            self.signal.wake();
            self.backend.disconnect()?;
        }
        Ok(())
    }

    /// Handles events until `goal` gives something.
    pub fn wait<T>(
        &self,
        wait: Wait<'_>,
        goal: impl Fn(&mut State) -> Result<Option<T>>,
    ) -> Result<T> {
        self.signal.wait(wait, || {
            let mut state = lock(&self.state);
            loop {
                if let Some(reached) = goal(&mut state)? {
                    return Ok(Some(reached));
                }
                let Some(event) = self.backend.next_event()? else {
                    return Ok(None);
                };
                match self.handle(&mut state, event) {
                    // A request that could not be taken is lost, but the listener goes on.
                    Err(why) if matches!(state.phase, Phase::Listening) => {
                        self.signal.check().and(Err(why))?
                    }
                    Err(why) => self.end(&mut state, why),
                    Ok(()) => {}
                }
                // Another waiter's goal may have been reached.
                self.signal.wake_others();
            }
        })
    }

    fn handle(&self, state: &mut State, event: EndpointEvent) -> Result<()> {
        match event {
            EndpointEvent::AddressResolved => self.backend.resolve_route()?,
            EndpointEvent::RouteResolved => {
                state.phase = Phase::Resolved;
                if let (Some(offer), pair) = (state.offer.take(), state.pair.clone()) {
                    self.send_offer(state, pair.as_ref(), &offer)?;
                }
            }
            EndpointEvent::Request(backend, asked) => {
                let request = Machine::new(backend, self.transport, self.opener.clone())?;
                let mut new = lock(&request.state);
                (new.phase, new.peer) = (Phase::Requested, Some(asked));
                state.request = Some(request.clone());
            }
            EndpointEvent::Response(agreed) => {
                state.peer = Some(agreed);
                let pair = state.pair.as_ref();
                let activated = pair.map_or(Ok(()), |pair| self.activate(pair, None));
                let confirmed = activated.and_then(|()| self.backend.accept(None));
                confirmed.inspect_err(|_| drop(self.backend.reject(&[])))?;
                (state.phase, state.was_connected) = (Phase::Connected, true);
            }
            EndpointEvent::Established => {
                (state.phase, state.was_connected) = (Phase::Connected, true)
            }
            EndpointEvent::Found(peer) => {
                (state.phase, state.found) = (Phase::Answered, Some(peer))
            }
            EndpointEvent::Disconnected => {
                // This answers the peer, which is gone whether or not that works.
                let _ = self.backend.disconnect();
                return Err(VerbsError::Disconnected);
            }
            EndpointEvent::Failed(why) => {
                if matches!(why, VerbsError::Removed) {
                    self.signal.fail(VerbsError::Removed);
                }
                return Err(why);
            }
        }
        Ok(())
    }

    /// Flushes the queue pair if it was in use. One that never connected can try again.
    fn end(&self, state: &mut State, why: VerbsError) {
        let is_in_use =
            |pair: &&QueuePair| matches!(pair.state(), Ok(ReadyToReceive | ReadyToSend));
        if let Some(pair) = state.pair.take().as_ref().filter(is_in_use) {
            let _ = pair.modify(&QueuePairAttributes::to(QueuePairState::Error));
        }
        state.phase = Phase::Ended(why);
    }
}

impl Drop for Machine {
    /// Dropping the back end tells the peer.
    fn drop(&mut self) {
        if self.backend.owned().is_ok() {
            self.end(&mut lock(&self.state), VerbsError::Disconnected);
        }
    }
}
