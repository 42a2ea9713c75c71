//! A request as a future.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_channel::oneshot;

use super::{Client, Pending};
use crate::{Request, RequestError, Response};

/// The end of a request that has been sent. Dropping it cancels the request.
#[derive(Debug)]
#[must_use = "dropping the future cancels its request"]
pub struct ResponseFuture {
    result: oneshot::Receiver<Result<Response, RequestError>>,
    pending: Option<Pending>,
}

static_assertions::assert_impl_all!(ResponseFuture: Send, Unpin);

impl ResponseFuture {
    pub(super) fn start(client: &Client, request: &Request) -> ResponseFuture {
        let (sender, result) = oneshot::channel();
        let pending = Some(client.request_with(request, |result| _ = sender.send(result)));
        ResponseFuture { result, pending }
    }
}

impl Future for ResponseFuture {
    type Output = Result<Response, RequestError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(Err(forked)) = self.pending.as_ref().map(Pending::check_owner) {
            return Poll::Ready(Err(forked));
        }
        let result = ready!(Pin::new(&mut self.result).poll(context));
        self.pending = None;
        // The channel is closed only if the result has been taken already.
        result.map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for ResponseFuture {
    fn drop(&mut self) {
        if let Some(pending) = &self.pending {
            pending.cancel();
        }
    }
}
