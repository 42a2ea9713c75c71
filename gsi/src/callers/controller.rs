//! Requests whose results go to a callback chosen by class and attribute.

use std::sync::{Arc, Mutex, Weak};

use foldhash::HashMap;
use madrigal_wire::{AttributeId, Class};

use super::Client;
use crate::engine::{canonical, lock};
use crate::gate::Gate;
use crate::{ErrorKind, Gsi, RegisterError, Request, RequestError, Response};

type Callback = Box<dyn FnMut(u64, Result<Response, RequestError>) + Send>;
type Key = (Class, AttributeId);

/// A table of callbacks by class and attribute, and the [`Binding`]s that feed it.
///
/// Any thread may use it. Dropping it unbinds every binding; no callback runs afterwards.
#[derive(derive_more::Debug)]
#[debug("Controller({gsi:?})")]
pub struct Controller {
    gsi: Gsi,
    callbacks: Arc<Callbacks>,
    bindings: Mutex<Vec<Weak<Bound>>>,
}

#[derive(Default)]
struct Callbacks(Mutex<HashMap<Key, Arc<Gate<Callback>>>>);

impl Callbacks {
    fn get(&self, key: Key) -> Option<Arc<Gate<Callback>>> {
        lock(&self.0).get(&key).cloned()
    }
}

struct Bound {
    client: Client,
    class: Class,
    callbacks: Arc<Callbacks>,
    gate: Gate<()>,
}

impl Bound {
    fn unbind(&self) {
        self.gate.close();
        self.client.cancel_all();
    }
}

impl Controller {
    /// A controller with no bindings and no callbacks.
    pub fn new(gsi: &Gsi) -> Controller {
        Controller {
            gsi: gsi.clone(),
            callbacks: Arc::default(),
            bindings: Mutex::default(),
        }
    }

    /// Binds a class for making requests, which takes a client id.
    ///
    /// # Errors
    /// If all 255 client ids are in use.
    pub fn bind(&self, class: Class) -> Result<Binding, RegisterError> {
        let (client, callbacks) = (self.gsi.client()?, Arc::clone(&self.callbacks));
        let bound = Arc::new(Bound {
            client,
            class: canonical(class),
            callbacks,
            gate: Gate::new(()),
        });
        let mut bindings = lock(&self.bindings);
        bindings.retain(|binding| binding.strong_count() > 0);
        bindings.push(Arc::downgrade(&bound));
        Ok(Binding(bound))
    }

    /// Has `callback` take the context and result of each [`Binding::send`] of this class
    /// and attribute. Once this returns, the callback that it replaces runs no more.
    pub fn set_callback(
        &self,
        class: Class,
        attribute: AttributeId,
        callback: impl FnMut(u64, Result<Response, RequestError>) + Send + 'static,
    ) {
        let gate = Arc::new(Gate::<Callback>::new(Box::new(callback)));
        let replaced = lock(&self.callbacks.0).insert((canonical(class), attribute), gate);
        if let Some(replaced) = replaced {
            replaced.close();
        }
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        let bindings = std::mem::take(&mut *lock(&self.bindings));
        bindings
            .iter()
            .filter_map(Weak::upgrade)
            .for_each(|bound| bound.unbind());
        let callbacks = std::mem::take(&mut *lock(&self.callbacks.0));
        callbacks.values().for_each(|gate| gate.close());
    }
}

/// A class bound to a [`Controller`]. Dropping it unbinds it: its requests are cancelled,
/// and no callback runs for them.
#[derive(derive_more::Debug)]
#[debug("Binding({:?})", _0.class)]
pub struct Binding(Arc<Bound>);

impl Binding {
    fn check(&self, request: &Request) -> Result<(), RequestError> {
        let flaw = match canonical(request.mad.class()) {
            _ if self.0.gate.is_closed() => "the binding's controller is gone",
            class if class != self.0.class => "its class is not the one bound",
            _ => return Ok(()),
        };
        Err(RequestError::unsent(ErrorKind::Invalid(flaw), request))
    }

    /// Sends a request. Either this fails, or the callback for its class and attribute
    /// gets `context` and the result once.
    ///
    /// # Errors
    /// If the class is not the one bound, no callback is set, or the controller is gone.
    pub fn send(&self, request: &Request, context: u64) -> Result<(), RequestError> {
        self.check(request)?;
        let (bound, key) = (
            Arc::clone(&self.0),
            (self.0.class, request.mad.attribute_id()),
        );
        if bound.callbacks.get(key).is_none() {
            let kind = ErrorKind::Invalid("no callback is set for its class and attribute");
            return Err(RequestError::unsent(kind, request));
        }
        self.0.client.request_with(request, move |result| {
            let mut result = Some(result);
            bound.gate.enter(|()| {
                // A callback that is being replaced is closed, and its successor takes over.
                while result.is_some()
                    && let Some(gate) = bound.callbacks.get(key)
                {
                    gate.enter(|callback| result.take().map(|result| callback(context, result)));
                }
            });
        });
        Ok(())
    }

    /// Runs all `requests`, waits until every one has ended, and gives their results in
    /// order. No callback is involved.
    pub fn request_all(&self, requests: &[Request]) -> Vec<Result<Response, RequestError>> {
        let checks = Vec::from_iter(requests.iter().map(|request| self.check(request)));
        let valid = requests.iter().zip(&checks).filter(|it| it.1.is_ok());
        let valid = Vec::from_iter(valid.map(|(request, _)| request.clone()));
        let mut results = self.0.client.request_all(&valid).into_iter();
        let result_of =
            |check: Result<(), _>| check.map_or_else(|e| Some(Err(e)), |()| results.next());
        checks.into_iter().filter_map(result_of).collect()
    }

    /// The binding's client, for blocking, batched and `async` requests.
    pub fn client(&self) -> &Client {
        &self.0.client
    }
}

impl Drop for Binding {
    fn drop(&mut self) {
        self.0.unbind();
    }
}
