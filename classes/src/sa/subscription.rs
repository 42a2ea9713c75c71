//! A subscription to the subnet administrator's Reports.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use madrigal_wire::{InformInfo, Notice};

use super::hub::{Hub, Listener};
use super::inbox::Inbox;
use super::{SaClient, SaError};

/// The queue pair from which requests leave, and by which an administrator knows a subscriber.
const GSI_QP: u32 = 1;

/// A stream of the notices that the subnet administrator reports, from [`SaClient::subscribe`].
///
/// Each Report is answered as it comes, and each event is given once, however often it is reported.
/// As an iterator it waits for ever, and ends after the error of a local port that has failed.
///
/// Dropping it unsubscribes, which waits for the administrator's answer.
#[must_use = "dropping a subscription ends it"]
pub struct Subscription {
    sa: SaClient,
    hub: Arc<Hub>,
    listener: Arc<Listener>,
    has_left: bool,
    has_given_failure: bool,
}

static_assertions::assert_impl_all!(Subscription: Send, Sync, Unpin);

impl Subscription {
    pub(super) fn start(sa: &SaClient, interests: &[InformInfo]) -> Result<Subscription, SaError> {
        let as_kept = |mut interest: InformInfo| {
            interest.set_subscribe(1);
            interest.set_qpn(GSI_QP);
            interest
        };
        let listener = Listener {
            local_port: sa.destination().local_port(),
            interests: interests.iter().copied().map(as_kept).collect(),
            inbox: Inbox::default(),
        };
        let subscription = Subscription {
            sa: sa.clone(),
            hub: Hub::of(sa.client().gsi())?,
            listener: Arc::new(listener),
            has_left: false,
            has_given_failure: false,
        };
        subscription.hub.join(sa, &subscription.listener)?;
        Ok(subscription)
    }

    /// The next notice, or `None` if none comes within `timeout`.
    pub fn next_timeout(&mut self, timeout: Duration) -> Result<Option<Notice>, SaError> {
        self.listener.inbox.wait(timeout).transpose()
    }

    /// The notices, until none comes within `timeout` of the last or the local port fails.
    pub fn iter_timeout(
        &mut self,
        timeout: Duration,
    ) -> impl Iterator<Item = Result<Notice, SaError>> {
        std::iter::from_fn(move || self.next_until_failure(timeout))
    }

    fn next_until_failure(&mut self, timeout: Duration) -> Option<Result<Notice, SaError>> {
        if self.has_given_failure {
            return None;
        }
        let item = self.listener.inbox.wait(timeout);
        self.has_given_failure = matches!(item, Some(Err(SaError::Port(_))));
        item
    }

    /// The next notice, on any async runtime. Dropping the future loses none.
    pub async fn next_async(&mut self) -> Result<Notice, SaError> {
        std::future::poll_fn(|context| self.poll_next(context)).await
    }

    /// The next notice if one waits; otherwise wakes the task when one comes.
    pub fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Result<Notice, SaError>> {
        self.listener.inbox.poll(context)
    }

    /// Subscribes again. An administrator that restarts or takes over may know no subscriptions, and
    /// does not say so: a program that listens for long should call this now and then.
    pub fn renew(&self) -> Result<(), SaError> {
        self.hub.renew(&self.sa, &self.listener)
    }

    /// Like dropping it, but tells whether the administrator agreed.
    pub fn unsubscribe(mut self) -> Result<(), SaError> {
        self.has_left = true;
        self.hub.leave(&self.sa, &self.listener)
    }
}

impl Iterator for Subscription {
    type Item = Result<Notice, SaError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_until_failure(Duration::MAX)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        if !self.has_left
            && let Err(error) = self.hub.leave(&self.sa, &self.listener)
        {
            tracing::debug!(%error, "a subscription could not be ended");
        }
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Subscription")
            .field(&self.listener.interests)
            .finish()
    }
}
