//! Controllers, their bindings, and single sends.

#![forbid(unsafe_code)]

use std::sync::Arc;

use madrigal::{AttributeId, BaseboardClient, Binding, Class, Client, Controller};

use super::abi::{Callback, Status};
use super::log::{self, fail, invalid};
use super::registry::registry;
use super::session::{self, Session};
use super::{batch, object};
use crate::boundary::{Context, new_handle};

#[derive(derive_more::Constructor)]
pub struct Bound {
    binding: Binding,
    ctrl: usize,
    route: Route,
}

/// What a blocking call needs of a binding, without keeping it bound.
#[derive(Clone)]
pub struct Route {
    pub client: Client,
    /// Remembers the dialects of nodes for as long as the binding lasts.
    pub baseboard: BaseboardClient,
    pub class: Class,
    pub port: u16,
}

impl Session {
    fn controller(&self, ctrl: usize) -> Result<&Arc<Controller>, Status> {
        let controller = self.controllers.get(&ctrl);
        controller.ok_or_else(|| match ctrl {
            0 => invalid("the controller is NULL"),
            _ => fail(Status::ERROR, "the controller is not initialised"),
        })
    }

    fn bound(&self, ctrl: usize, handle: usize) -> Result<&Bound, Status> {
        let bound = self.bindings.get(&handle).filter(|it| it.ctrl == ctrl);
        bound.ok_or_else(|| invalid("the handle is not bound to this controller"))
    }
}

pub fn init(ctrl: usize) -> Result<(), Status> {
    destroy(ctrl);
    session::with(|session| {
        let controller = Arc::new(Controller::new(&session.ports.gsi));
        session.controllers.insert(ctrl, controller);
        Ok(())
    })
}

pub fn is_inited(ctrl: usize) -> bool {
    matches!(&*session::current(), Some(it) if it.controllers.contains_key(&ctrl))
}

pub fn destroy(ctrl: usize) {
    let taken = session::current().as_mut().map(|session| {
        let bindings = session.bindings.extract_if(.., |_, it| it.ctrl == ctrl);
        (Vec::from_iter(bindings), session.controllers.remove(&ctrl))
    });
    if let Some((bindings, _controller)) = taken {
        bindings.into_iter().for_each(end_binding);
    }
}

pub fn bind(ctrl: usize, class: Class) -> Result<usize, Status> {
    session::with(|session| {
        let controller = session.controller(ctrl)?;
        let port = session.find_port(object::port_guid())?;
        let binding = controller.bind(class);
        let binding = binding.map_err(|error| fail(Status::ERROR, error))?;
        let route = Route {
            client: binding.client().clone(),
            baseboard: BaseboardClient::new(binding.client()),
            class,
            port,
        };
        let bound = Bound::new(binding, ctrl, route);
        let handle = new_handle();
        session.bindings.insert(handle, bound);
        Ok(handle)
    })
}

pub fn unbind(ctrl: usize, handle: usize) -> Result<(), Status> {
    let bound = session::with(|session| {
        session.bound(ctrl, handle)?;
        Ok(session.bindings.remove_entry(&handle))
    })?;
    bound.into_iter().for_each(end_binding);
    Ok(())
}

pub fn is_bound(handle: usize) -> bool {
    matches!(&*session::current(), Some(it) if it.bindings.contains_key(&handle))
}

/// Waits for the binding's callback, and frees the MADs that none will now see.
pub fn end_binding((handle, bound): (usize, Bound)) {
    drop(bound);
    registry().free_sent_by(handle);
}

pub fn route(ctrl: usize, handle: usize) -> Result<Route, Status> {
    session::with(|session| Ok(session.bound(ctrl, handle)?.route.clone()))
}

pub fn set_callback(
    ctrl: usize,
    (class, attribute): (Class, AttributeId),
    callback: Callback,
    context: Context,
) -> Result<(), Status> {
    let controller = session::with(|session| session.controller(ctrl).cloned())?;
    controller.set_callback(class, attribute, move |address, result| {
        let Some(mut wrapper) = registry().take_sent(address as usize) else {
            return;
        };
        // The callback is shown the response, or the request and why it has none.
        match batch::response_in(result.as_ref()) {
            (Some(response), _) => wrapper.answer(response),
            (None, status) => wrapper.madw_mut().status = status,
        }
        callback(context.pointer(), wrapper.pointer());
    });
    Ok(())
}

/// Takes over the MAD at `address`, whatever else fails.
pub fn send(handle: usize, address: usize, expects_response: bool) -> Result<(), Status> {
    let mut wrapper = registry().take_held(address)?;
    wrapper.madw_mut().expects_response = expects_response.into();
    session::with(|session| {
        let bound = session.bindings.get(&handle);
        let bound = bound.ok_or_else(|| invalid("the handle is not bound"))?;
        let request = wrapper.request(bound.route.class, bound.route.port)?;
        if !expects_response {
            let sent = session.sender.send(&request, 0);
            return sent.map_err(|error| log::of_request(&error));
        }
        registry().add_sent(wrapper, handle);
        let sent = bound.binding.send(&request, address as u64);
        sent.map_err(|error| {
            registry().take_sent(address);
            fail(Status::ERROR, error)
        })
    })
}
