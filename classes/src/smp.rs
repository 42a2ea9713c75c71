//! The subnet management client.

use madrigal_gsi::{Client, Destination, Request};
use madrigal_wire::{Attribute, PhysicalState, PortInfo};

use crate::ClassError;

/// Gets and sets subnet management attributes, by LID or by [directed route](Destination::directed).
///
/// The modifier chooses among a node's copies of an attribute: a port, a block of a table, or 0.
/// An attribute of another class does not compile.
///
/// ```
/// # use {madrigal_classes::*, madrigal_gsi::*, madrigal_wire::*};
/// # fn example(client: &Client) -> Result<(), ClassError> {
/// let port_3: PortInfo = SmpClient::new(client).get(Lid(7), 3)?;
/// # Ok(()) }
/// ```
#[derive(Clone, derive_more::Debug)]
pub struct SmpClient {
    client: Client,
    #[debug(skip)]
    key: u64,
}

impl SmpClient {
    /// Makes its requests through `client`, with M_Key 0.
    pub fn new(client: &Client) -> SmpClient {
        SmpClient {
            client: client.clone(),
            key: 0,
        }
    }

    /// Sends this M_Key. A port drops a request with a wrong key, so that shows as a timeout.
    #[must_use]
    pub fn with_key(self, key: u64) -> SmpClient {
        SmpClient { key, ..self }
    }

    /// Reads the attribute `A`.
    ///
    /// # Errors
    /// If the node refuses, or does not answer.
    pub fn get<A: Attribute>(
        &self,
        destination: impl Into<Destination>,
        modifier: u32,
    ) -> Result<A, ClassError> {
        self.exchange(Request::get::<A>(destination), modifier)
    }

    /// Writes `value`, and returns the attribute as the node then has it.
    ///
    /// # Errors
    /// If the node refuses. If a try went unanswered, the error is
    /// [`OutcomeUnknown`](crate::ClassErrorKind::OutcomeUnknown).
    pub fn set<A: Attribute>(
        &self,
        destination: impl Into<Destination>,
        modifier: u32,
        value: &A,
    ) -> Result<A, ClassError> {
        self.exchange(Request::set(destination, value), modifier)
    }

    /// Disables a node's `port`, or with Polling lets its link train again. No other setting changes.
    ///
    /// # Errors
    /// As for [`set`](Self::set). The answer is lost if the route crosses that link.
    pub fn set_physical_state(
        &self,
        destination: impl Into<Destination>,
        port: u8,
        state: PhysicalState,
    ) -> Result<(), ClassError> {
        let destination = destination.into();
        let mut info: PortInfo = self.get(destination, port.into())?;
        // In these fields 0 means no change.
        info.set_state(0.into());
        info.set_link_down_default_state(0.into());
        info.set_link_width_enabled(0);
        info.set_link_speed_enabled(0);
        info.set_link_speed_ext_enabled(0);
        info.set_link_speed_ext2_enabled(0);
        info.set_operational_vls(0);
        info.set_client_reregister(false);
        info.set_physical_state(state);
        // A port takes a Set without this bit for that of an old manager, and turns its extended speeds off.
        let has_extended_speeds = info.link_speed_ext_supported() != 0;
        let modifier =
            u32::from(port) | (PortInfo::MODIFIER_EXTENDED_SPEEDS * u32::from(has_extended_speeds));
        self.set(destination, modifier, &info).map(drop)
    }

    fn exchange<A: Attribute>(&self, request: Request, modifier: u32) -> Result<A, ClassError> {
        const { assert!(A::CLASS.is_subnet_management()) };
        let request = request.modifier(modifier).key(self.key);
        let response = self.client.request(&request);
        Ok(*response.map_err(ClassError::of_change)?.attribute())
    }
}
