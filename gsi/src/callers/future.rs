//! A request as a future.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use super::{Client, Pending};
use crate::engine::lock;
use crate::{Request, RequestError, Response};

/// The end of a request that has been sent. Dropping it cancels the request.
#[derive(Debug)]
#[must_use = "dropping the future cancels its request"]
pub struct ResponseFuture {
    slot: Arc<Mutex<Slot>>,
    pending: Option<Pending>,
}

#[derive(Debug, Default)]
struct Slot {
    result: Option<Result<Response, RequestError>>,
    waker: Option<Waker>,
}

static_assertions::assert_impl_all!(ResponseFuture: Send, Unpin);

impl ResponseFuture {
    pub(super) fn start(client: &Client, request: &Request) -> ResponseFuture {
        let slot = Arc::<Mutex<Slot>>::default();
        let filled = Arc::clone(&slot);
        let pending = client.request_with(request, move |result| {
            let before = std::mem::replace(
                &mut *lock(&filled),
                Slot {
                    result: Some(result),
                    waker: None,
                },
            );
            if let Some(waker) = before.waker {
                waker.wake();
            }
        });
        ResponseFuture {
            slot,
            pending: Some(pending),
        }
    }
}

impl Future for ResponseFuture {
    type Output = Result<Response, RequestError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut slot = lock(&self.slot);
        let Some(result) = slot.result.take() else {
            slot.waker = Some(context.waker().clone());
            return Poll::Pending;
        };
        drop(slot);
        self.pending = None;
        Poll::Ready(result)
    }
}

impl Drop for ResponseFuture {
    fn drop(&mut self) {
        if let Some(pending) = &self.pending {
            pending.cancel();
        }
    }
}
