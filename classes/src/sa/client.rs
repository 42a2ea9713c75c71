//! Typed queries of the subnet administrator.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use madrigal_device::{Address, DeviceError, Port, lock};
use madrigal_gsi::{Client, Destination, Request, RequestError, Response};
use madrigal_wire::{
    AttributeId, Class, ClassPortInfo, InformInfo, InformInfoRecord, Lid, LinkRecord, Mad, Method,
    NodeRecord, PathRecord, PortInfoRecord, Query, Record, SaStatus, ServiceRecord, parse_table,
};

use super::subscribers::canonical;
use super::{SaError, Subscription};

/// The timeout and retries of a subscription's checks: 4 s in all, whatever the dispatcher's options.
const CHECK_TIMING: (Duration, u8) = (Duration::from_millis(500), 7);

/// The administrator's address and the local port's LID. A subscription holds only between them.
pub(super) type Ends = (Destination, Lid);

/// Asks the subnet administrator for its records. Clones are cheap, and any thread can use one.
///
/// ```no_run
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # use {madrigal_classes::SaClient, madrigal_gsi::Client};
/// # use madrigal_wire::{NodeRecord, NodeType};
/// # let client: Client = unimplemented!();
/// let sa = SaClient::new(&client)?;
/// for switch in sa.table(&NodeRecord::query().node_type(NodeType::Switch))? {
///     println!("{} {}", switch.lid(), switch.description());
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, derive_more::Debug)]
pub struct SaClient {
    client: Client,
    destination: Arc<Mutex<Destination>>,
    /// The port that tells where the subnet manager is, unless the caller has said.
    locating_port: Option<Port>,
    #[debug(skip)]
    sm_key: u64,
    /// The timeout and retries, if not the dispatcher's.
    timing: Option<(Duration, u8)>,
}

static_assertions::assert_impl_all!(SaClient: Send, Sync);

fn manager_of(port: &Port) -> Result<Destination, SaError> {
    let attributes = port.query()?;
    let mut address = Address::gsi(attributes.sm_lid);
    address.sl = attributes.sm_sl;
    if address.lid.is_unicast() {
        Ok(address.into())
    } else {
        Err(SaError::NoManager)
    }
}

impl SaClient {
    /// A client of the administrator that the dispatcher's first port knows. If that falls silent
    /// and another subnet manager has taken over, requests follow.
    ///
    /// # Errors
    /// If the port has failed, or knows no subnet manager.
    pub fn new(client: &Client) -> Result<SaClient, SaError> {
        let port = client.gsi().ports()[0].clone();
        let mut sa = SaClient::at(client, manager_of(&port)?);
        sa.locating_port = Some(port);
        Ok(sa)
    }

    /// A client of the administrator at `destination`.
    pub fn at(client: &Client, destination: impl Into<Destination>) -> SaClient {
        SaClient {
            client: client.clone(),
            destination: Arc::new(Mutex::new(destination.into())),
            locating_port: None,
            sm_key: 0,
            timing: None,
        }
    }

    /// Makes its requests trusted, by the administrator's key.
    #[must_use]
    pub fn with_key(self, sm_key: u64) -> SaClient {
        SaClient { sm_key, ..self }
    }

    /// Where its requests go now.
    pub fn destination(&self) -> Destination {
        *lock(&self.destination)
    }

    pub(super) fn client(&self) -> &Client {
        &self.client
    }

    /// Every record that matches `query`.
    ///
    /// # Errors
    /// If the administrator refuses, does not answer, or sends a malformed table.
    pub fn table<R: Record>(&self, query: &Query<R>) -> Result<Vec<R>, SaError> {
        into_table(self.call(query.to_mad(Method::GET_TABLE)))
    }

    /// The record that matches `query`, if one does.
    ///
    /// # Errors
    /// If several do, or as for [`table`](Self::table).
    pub fn get<R: Record>(&self, query: &Query<R>) -> Result<Option<R>, SaError> {
        into_record(self.call(query.to_mad(Method::GET)))
    }

    /// Like [`SaClient::table`], on any async runtime.
    ///
    /// # Errors
    /// As for [`table`](Self::table).
    pub async fn table_async<R: Record>(&self, query: &Query<R>) -> Result<Vec<R>, SaError> {
        into_table(self.call_async(query.to_mad(Method::GET_TABLE)).await)
    }

    /// Like [`SaClient::get`], on any async runtime.
    ///
    /// # Errors
    /// As for [`get`](Self::get).
    pub async fn get_async<R: Record>(&self, query: &Query<R>) -> Result<Option<R>, SaError> {
        into_record(self.call_async(query.to_mad(Method::GET)).await)
    }

    /// Every switch, and every port of an adapter.
    ///
    /// # Errors
    /// As for [`table`](Self::table).
    pub fn nodes(&self) -> Result<Vec<NodeRecord>, SaError> {
        self.table(&NodeRecord::query())
    }

    /// Every port, with its extended speeds.
    ///
    /// # Errors
    /// As for [`table`](Self::table).
    pub fn ports(&self) -> Result<Vec<PortInfoRecord>, SaError> {
        self.table(&PortInfoRecord::query().options(PortInfoRecord::OPTION_EXTENDED_SPEEDS))
    }

    /// Every link that is up, once in each direction.
    ///
    /// # Errors
    /// As for [`table`](Self::table).
    pub fn links(&self) -> Result<Vec<LinkRecord>, SaError> {
        self.table(&LinkRecord::query())
    }

    /// Every registered service.
    ///
    /// # Errors
    /// As for [`table`](Self::table).
    pub fn services(&self) -> Result<Vec<ServiceRecord>, SaError> {
        self.table(&ServiceRecord::query())
    }

    /// A path between two ports that also leads back, if there is one. For paths by GID or of a
    /// certain quality, give [`PathRecord::query`] to [`SaClient::get`] or [`SaClient::table`].
    ///
    /// # Errors
    /// As for [`get`](Self::get).
    pub fn path(&self, source: Lid, destination: Lid) -> Result<Option<PathRecord>, SaError> {
        let ends = PathRecord::query().slid(source).dlid(destination);
        self.get(&ends.reversible(true).path_count(1))
    }

    /// What the administrator can do.
    ///
    /// # Errors
    /// If it refuses, or does not answer.
    pub fn class_port_info(&self) -> Result<ClassPortInfo, SaError> {
        let attribute = AttributeId::CLASS_PORT_INFO;
        let mad = Mad::new(Class::SUBNET_ADMIN, Method::GET, attribute);
        Ok(*self.call(mad)?.mad().data_as())
    }

    /// Registers a service, or replaces its record and renews its lease.
    ///
    /// # Errors
    /// If the administrator refuses, or does not answer.
    pub fn register_service(&self, service: &ServiceRecord) -> Result<(), SaError> {
        use ServiceRecord as S;
        let all = S::SERVICE_ID | S::GID | S::P_KEY | S::LEASE | S::KEY | S::NAME | S::DATA;
        self.call(Query::new(*service, all).to_mad(Method::SET))
            .map(drop)
    }

    /// Removes the service that has the id, GID and P_Key of `service`.
    ///
    /// # Errors
    /// If there is no such service, or the administrator refuses or does not answer.
    pub fn unregister_service(&self, service: &ServiceRecord) -> Result<(), SaError> {
        use ServiceRecord as S;
        let named = Query::new(*service, S::SERVICE_ID | S::GID | S::P_KEY | S::KEY);
        match self.call(named.to_mad(Method::DELETE)) {
            Err(error) if error.may_follow_success(SaStatus::NoRecords) => Ok(()),
            result => result.map(drop),
        }
    }

    /// Subscribes to the notices that any of `interests` covers, such as [`InformInfo::trap`].
    ///
    /// # Errors
    /// If the administrator refuses or does not answer, or another program takes its Reports.
    pub fn subscribe(&self, interests: &[InformInfo]) -> Result<Subscription, SaError> {
        Subscription::start(self, interests)
    }

    /// Starts or ends a subscription at the administrator.
    pub(super) fn inform(&self, mut interest: InformInfo, subscribe: bool) -> Result<(), SaError> {
        interest.set_subscribe(subscribe.into());
        let mut mad = Mad::new(Class::SUBNET_ADMIN, Method::SET, AttributeId::INFORM_INFO);
        *mad.data_as_mut() = interest;
        match self.call(mad) {
            Err(error) if !subscribe && error.may_follow_success(SaStatus::InvalidRequest) => {
                Ok(())
            }
            result => result.map(drop),
        }
    }

    /// A client of the same administrator, for a subscription's checks.
    pub(super) fn checker(&self, client: &Client) -> SaClient {
        SaClient {
            client: client.clone(),
            timing: Some(CHECK_TIMING),
            ..self.clone()
        }
    }

    fn local_port(&self) -> Result<&Port, SaError> {
        let ports = self.client.gsi().ports();
        let port = ports.get(usize::from(self.destination().local_port()));
        port.ok_or_else(|| DeviceError::Unusable("the dispatcher has no such port".into()).into())
    }

    /// Turns to the subnet manager that the port knows now, unless the caller named one.
    pub(super) fn locate(&self) -> Result<Ends, SaError> {
        if let Some(port) = &self.locating_port {
            *lock(&self.destination) = manager_of(port)?;
        }
        Ok((self.destination(), self.local_port()?.query()?.lid))
    }

    /// The subscriptions that the administrator lists for the local port: none, if it will not say.
    pub(super) fn own_interests(&self) -> Result<Vec<InformInfo>, SaError> {
        let own = InformInfoRecord::query().subscriber_gid(self.local_port()?.gid(0)?);
        let records = match self.table(&own) {
            Err(SaError::Request(error)) if !error.is_refusal() => return Err(error.into()),
            answer => answer.unwrap_or_default(),
        };
        let interests = records.iter().map(InformInfoRecord::inform_info);
        Ok(interests.map(canonical).collect())
    }

    fn request(&self, mut mad: Mad) -> Request {
        mad.sa_header_mut().set_sm_key(self.sm_key);
        let request = Request::new(self.destination(), mad);
        match self.timing {
            Some((timeout, retries)) => request.timeout(timeout).retries(retries),
            None => request,
        }
    }

    fn call(&self, mad: Mad) -> Result<Response, SaError> {
        let send = || self.client.request(&self.request(mad));
        match send() {
            Err(error) if self.follow_new_manager(&error) => Ok(send()?),
            result => Ok(result?),
        }
    }

    async fn call_async(&self, mad: Mad) -> Result<Response, SaError> {
        match self.client.request_async(&self.request(mad)).await {
            Err(error) if self.follow_new_manager(&error) => {
                Ok(self.client.request_async(&self.request(mad)).await?)
            }
            result => Ok(result?),
        }
    }

    /// After silence, looks whether the subnet manager has moved, and tells whether it has.
    fn follow_new_manager(&self, error: &RequestError) -> bool {
        let is_elsewhere = |(manager, _): Ends| manager != *error.destination();
        error.is_silence() && self.locating_port.is_some() && self.locate().is_ok_and(is_elsewhere)
    }
}

fn unless_none(result: Result<Response, SaError>) -> Result<Option<Response>, SaError> {
    match result {
        Err(error) if error.status() == Some(SaStatus::NoRecords) => Ok(None),
        result => result.map(Some),
    }
}

fn into_record<R: Record>(result: Result<Response, SaError>) -> Result<Option<R>, SaError> {
    match unless_none(result)? {
        // What follows the end of an RMPP message is padding, and no part of a record.
        Some(response) if response.data().len() < size_of::<R>() => {
            Ok(parse_table(response.mad().sa_header(), response.data())?.pop())
        }
        response => Ok(response.map(|response| *response.attribute())),
    }
}

fn into_table<R: Record>(result: Result<Response, SaError>) -> Result<Vec<R>, SaError> {
    match unless_none(result)? {
        None => Ok(Vec::new()),
        Some(response) if !response.is_rmpp() => Err(SaError::TableWithoutRmpp),
        Some(response) => Ok(parse_table(response.mad().sa_header(), response.data())?),
    }
}
