//! A subscription to the subnet administrator's Reports.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use foldhash::HashSet;
use madrigal_device::fork::ProcessBound;
use madrigal_wire::{InformInfo, Notice};

use super::hub::Hub;
use super::inbox::Inbox;
use super::subscribers::{Subscriber, canonical};
use super::{SaClient, SaError};

/// A stream of the notices that the subnet administrator reports, from [`SaClient::subscribe`].
///
/// Each Report is answered as it comes, and each event is given once, however often it is reported.
/// As an iterator it waits for ever, and ends after the error of a local port that has failed.
///
/// It follows the subnet manager. A thread checks every 2 s that the administrator still lists it,
/// and subscribes again if not. The stream has [`SaError::Missed`] with a count of 0 when a check
/// fails, and again when the subscription is back in force.
///
/// Dropping it unsubscribes, which waits for the administrator's answer.
#[derive(derive_more::Debug)]
#[must_use = "dropping a subscription ends it"]
#[debug("Subscription({:?})", subscriber.interests)]
pub struct Subscription {
    sa: SaClient,
    /// A forked child must not wait for its thread or its locks.
    hub: ProcessBound<Arc<Hub>>,
    subscriber: Arc<Subscriber>,
    has_left: bool,
    has_given_failure: bool,
}

static_assertions::assert_impl_all!(Subscription: Send, Sync, Unpin);

impl Subscription {
    pub(super) fn start(sa: &SaClient, interests: &[InformInfo]) -> Result<Subscription, SaError> {
        let hub = Hub::of(sa.client().gsi())?;
        let mut seen = HashSet::default();
        let interests = interests.iter().copied().map(canonical);
        let subscriber = Arc::new(Subscriber {
            local_port: sa.destination().local_port(),
            interests: interests.filter(|it| seen.insert(*it)).collect(),
            checker: sa.checker(&hub.client),
            inbox: Inbox::default(),
        });
        let subscription = Subscription {
            sa: sa.clone(),
            hub: ProcessBound::new(hub),
            subscriber,
            has_left: false,
            has_given_failure: false,
        };
        let subscribers = &subscription.hub.subscribers;
        subscribers.join(sa, &subscription.subscriber)?;
        Ok(subscription)
    }

    /// The next notice, or `None` if none comes within `timeout`.
    ///
    /// # Errors
    /// [`SaError::Missed`] for a gap, after which it goes on, or the failure of the local port.
    pub fn next_timeout(&mut self, timeout: Duration) -> Result<Option<Notice>, SaError> {
        self.subscriber.inbox.wait(timeout).transpose()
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
        let item = self.subscriber.inbox.wait(timeout);
        self.has_given_failure = matches!(item, Some(Err(SaError::Port(_))));
        item
    }

    /// The next notice, on any async runtime. Dropping the future loses none.
    ///
    /// # Errors
    /// As for [`next_timeout`](Self::next_timeout).
    pub async fn next_async(&mut self) -> Result<Notice, SaError> {
        std::future::poll_fn(|context| self.poll_next(context)).await
    }

    /// The next notice if one waits; otherwise wakes the task when one comes.
    ///
    /// # Errors
    /// As for [`next_timeout`](Self::next_timeout).
    pub fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Result<Notice, SaError>> {
        self.subscriber.inbox.poll(context)
    }

    /// Whether it was in force at the last check. This sends nothing.
    ///
    /// # Errors
    /// The reason why it was not.
    pub fn status(&self) -> Result<(), SaError> {
        self.subscriber.inbox.status()
    }

    /// Makes the next check now, so that the stream then has every gap so far.
    ///
    /// # Errors
    /// As for [`status`](Self::status).
    pub fn renew(&self) -> Result<(), SaError> {
        let hub = self.hub.owned()?;
        hub.subscribers.check(self.subscriber.local_port);
        self.status()
    }

    /// Like dropping it, but tells whether the administrator agreed.
    ///
    /// # Errors
    /// If it refuses, or does not answer. The subscription ends here all the same.
    pub fn unsubscribe(mut self) -> Result<(), SaError> {
        self.leave()
    }

    fn leave(&mut self) -> Result<(), SaError> {
        self.has_left = true;
        let hub = self.hub.owned()?;
        hub.subscribers.leave(&self.sa, &self.subscriber)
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
            && let Err(error) = self.leave()
        {
            tracing::debug!(%error, "a subscription could not be ended");
        }
    }
}
