//! The performance client.

use madrigal_gsi::{Client, Destination, Request, RequestError, Response};
use madrigal_wire::{
    Attribute, AttributeId, Class, Counter, CounterSet, Mad, Method, PerfCapabilities,
    PortCounters, PortCountersExtended, Status,
};

use crate::{ClassError, ClassErrorKind};

use super::reading::{CounterReading, for_port};

/// Reads and resets port counters. Clones share the client.
///
/// A switch answers for all its ports at its own LID, and an adapter for each port at that port's.
/// Port 255 is the sum over all ports, where the agent offers that.
///
/// ```
/// # use {madrigal_classes::*, madrigal_gsi::*, madrigal_wire::*};
/// # fn example(client: &Client) -> Result<(), ClassError> {
/// let reading = PerfClient::new(client).counters(Lid(7), 1)?;
/// println!("{:?}", reading.get(Counter::SymbolErrorCounter));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct PerfClient {
    client: Client,
}

impl PerfClient {
    /// Makes its requests through `client`.
    pub fn new(client: &Client) -> PerfClient {
        PerfClient {
            client: client.clone(),
        }
    }

    /// The request for an agent's capabilities, for use in a batch.
    #[inline]
    pub fn capabilities_request(destination: impl Into<Destination>) -> Request {
        let mad = Mad::new(
            Class::PERFORMANCE,
            Method::GET,
            AttributeId::CLASS_PORT_INFO,
        );
        Request::new(destination, mad)
    }

    /// A Get of the attribute `A` for one port, such as PortCounters. Its second byte must be the
    /// PortSelect, which the response has to repeat.
    #[inline(always)]
    pub fn port_request<A: Attribute>(destination: impl Into<Destination>, port: u8) -> Request {
        for_port(Request::get::<A>(destination), port)
    }

    /// What came of a [`capabilities_request`](Self::capabilities_request). An agent without
    /// ClassPortInfo has no capabilities, which leaves it PortCounters.
    ///
    /// # Errors
    /// If the request failed in any other way.
    #[inline]
    pub fn capabilities_from(
        result: Result<&Response, RequestError>,
    ) -> Result<PerfCapabilities, RequestError> {
        match result {
            Ok(response) => Ok(PerfCapabilities::of(response.mad().data_as())),
            Err(error) if error.status() == Some(Status::UNSUPPORTED_ATTRIBUTE) => {
                Ok(PerfCapabilities::default())
            }
            Err(error) => Err(error),
        }
    }

    /// What the agent offers.
    ///
    /// # Errors
    /// If the node refuses, or does not answer.
    pub fn capabilities(
        &self,
        destination: impl Into<Destination>,
    ) -> Result<PerfCapabilities, ClassError> {
        let request = Self::capabilities_request(destination);
        let result = self.client.request(&request);
        Self::capabilities_from(result.as_ref().map_err(Clone::clone)).map_err(Into::into)
    }

    /// Every counter of `port`, at 64 bits where it offers that. None is reset.
    ///
    /// # Errors
    /// If the node refuses, as for a port that it lacks, or does not answer.
    pub fn counters(
        &self,
        destination: impl Into<Destination>,
        port: u8,
    ) -> Result<CounterReading, ClassError> {
        let destination = destination.into();
        self.counters_with(destination, port, self.capabilities(destination)?)
    }

    /// Like [`counters`](Self::counters), without the round trip that asks for the capabilities.
    ///
    /// # Errors
    /// As for [`counters`](Self::counters).
    pub fn counters_with(
        &self,
        destination: impl Into<Destination>,
        port: u8,
        capabilities: PerfCapabilities,
    ) -> Result<CounterReading, ClassError> {
        let mut reading = CounterReading::new(capabilities);
        for request in CounterReading::requests(destination.into(), port, capabilities) {
            reading.absorb(&self.client.request(&request)?);
        }
        Ok(reading)
    }

    /// Sets `counters` of `port` to zero, at both widths, and leaves the others alone.
    ///
    /// # Errors
    /// If the port lacks one of them, and then nothing is reset, or as for
    /// [`counters`](Self::counters). A lost answer is [`ClassErrorKind::OutcomeUnknown`].
    pub fn reset(
        &self,
        destination: impl Into<Destination>,
        port: u8,
        counters: impl Into<CounterSet>,
    ) -> Result<(), ClassError> {
        let (destination, counters) = (destination.into(), counters.into());
        let capabilities = self.capabilities(destination)?;
        let narrow = counters & capabilities.narrow_counters();
        let wide = counters & capabilities.extended_counters();
        let lacking = counters.without(narrow | wide);
        if !lacking.is_empty() {
            let names: Vec<&str> = lacking.iter().map(Counter::name).collect();
            let kind = ClassErrorKind::Invalid(format!("the port has no {}", names.join(", ")));
            return Err(ClassError::new(
                kind,
                destination,
                Class::PERFORMANCE,
                PortCounters::ID,
            ));
        }
        // Hardware may keep the two widths apart, so a counter that has both is cleared in both.
        if !narrow.is_empty() {
            let mut attribute = PortCounters::default();
            attribute.select(narrow);
            self.clear(Request::set(destination, &attribute), port)?;
        }
        if !wide.is_empty() {
            let mut attribute = PortCountersExtended::default();
            attribute.select(wide);
            self.clear(Request::set(destination, &attribute), port)?;
        }
        Ok(())
    }

    fn clear(&self, request: Request, port: u8) -> Result<Response, ClassError> {
        self.client
            .request(&for_port(request, port))
            .map_err(ClassError::of_change)
    }
}
