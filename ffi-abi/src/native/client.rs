//! Clients, and their single requests.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use madrigal::{BaseboardClient, Client, Pending, RegisterClient, SaClient, VendorClient};
use zerocopy::FromZeros;

use super::gate::Gate;
use super::gsi::{Dispatcher, mdg_gsi};
use super::mad::mdg_mad;
use super::message::mdg_message_fn;
use super::request::{self, mdg_request};
use super::{
    Failure, Handle, Lookup, Required, call, check_known, create, growable, handle, mdg_result,
};
use crate::boundary::{Context, In, Out, lock, without_signals};

/// Makes requests of any class. Each ends exactly once, with its own response or an error.
/// Timeouts, retries, windows, busy agents, redirects and RMPP are dealt with.
pub struct mdg_client;
handle!(mdg_client => Arc<Requester>);

pub struct Requester {
    pub client: Client,
    pub baseboard: BaseboardClient,
    pub vendor: VendorClient,
    pub registers: RegisterClient,
    pub sm_key: u64,
    submitted: Arc<Submitted>,
    pub dispatcher: Arc<Dispatcher>,
}

/// The requests whose callbacks are still to run.
#[derive(Default)]
struct Submitted {
    gate: Gate,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    serial: u64,
    /// Until a submission has returned, any of them may start the dispatcher's thread.
    has_thread: bool,
    /// By tag and serial number. `None` while it is being submitted.
    requests: BTreeMap<(u64, u64), Option<Pending>>,
}

impl Submitted {
    fn cancel(&self, first_tag: u64, last_tag: u64) -> usize {
        let open = lock(&self.open);
        let chosen = open.requests.range((first_tag, 0)..=(last_tag, u64::MAX));
        let chosen: Vec<Pending> = chosen.filter_map(|(_, pending)| pending.clone()).collect();
        drop(open);
        chosen.iter().for_each(Pending::cancel);
        chosen.len()
    }
}

impl Requester {
    /// A client of the administrator that the port knows now.
    pub fn sa(&self) -> Result<SaClient, Failure> {
        Ok(SaClient::new(&self.client)?.with_key(self.sm_key))
    }
}

impl Drop for Requester {
    /// For a request that was being submitted while the last reference went.
    fn drop(&mut self) {
        self.submitted.cancel(0, u64::MAX);
    }
}

/// The keys that a client puts into the MADs that it builds. Default: 0.
#[derive(Clone, Copy, FromZeros)]
#[repr(C)]
pub struct mdg_client_options {
    pub size: u32,
    /// None so far.
    pub flags: u32,
    /// For mdg_vpd_read and mdg_vpd_write.
    pub b_key: u64,
    /// For the mdg_cr_ functions.
    pub vendor_key: u64,
    /// For the mdg_sa_ functions.
    pub sm_key: u64,
}
growable!(mdg_client_options: flags b_key vendor_key sm_key);

/// Makes a client. A dispatcher has room for 255 clients and registrations. `options` may be
/// NULL.
///
/// Ownership: release `*client`, which keeps the dispatcher alive. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_client_new(
    gsi: *mut mdg_gsi,
    options: In<mdg_client_options>,
    client: Out<*mut mdg_client>,
) -> mdg_result {
    create(client, "client", || {
        let options = options.read_options()?;
        check_known("options", options.flags, 0, &[])?;
        let dispatcher = gsi.get()?;
        let client = dispatcher.gsi.client()?;
        Ok(Arc::new(Requester {
            baseboard: BaseboardClient::new(&client).with_key(options.b_key),
            vendor: VendorClient::new(&client).with_key(options.vendor_key),
            registers: RegisterClient::new(&client).with_key(options.vendor_key),
            sm_key: options.sm_key,
            submitted: Arc::default(),
            client,
            dispatcher,
        }))
    })
}

/// Adds a reference.
///
/// Ownership: release it once more. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_client_retain(client: *mut mdg_client) -> mdg_result {
    Handle::retain(client)
}

/// Drops a reference. The last abandons what was submitted: none of its callbacks runs after.
///
/// Ownership: the last ends the handle. Threads: any; the last waits for a callback that is
/// running on another thread.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_client_release(client: *mut mdg_client) -> mdg_result {
    Handle::release_then(client, |requester| {
        requester.submitted.gate.close();
        requester.submitted.cancel(0, u64::MAX);
    })
}

/// Sends a request and waits for its end. `response`, which may be the request's own MAD, is
/// also written on MDG_ERROR_REFUSED. A response by RMPP is MDG_ERROR_SHORT_BUFFER, since a
/// MAD cannot hold it: use mdg_client_batch.
///
/// Ownership: nothing is kept. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_client_request(
    client: *mut mdg_client,
    request: In<mdg_request>,
    response: Out<mdg_mad>,
) -> mdg_result {
    call(|| {
        // The request is copied before the output, which may be its MAD, is borrowed.
        let (_, request) = request::read(&request)?;
        let (requester, out) = (client.get()?, response.get("response")?);
        let response = requester.client.request(&request).inspect_err(|error| {
            if let (Some(refusal), Some(_)) = (error.response(), error.status()) {
                out.write(*mdg_mad::of(refusal.mad()));
            }
        })?;
        if response.is_rmpp() {
            let length = response.data().len();
            let message = format!("{length} bytes came by RMPP; mdg_client_batch takes those");
            return Err(Failure::new(mdg_result::MDG_ERROR_SHORT_BUFFER, message));
        }
        out.write(*mdg_mad::of(response.mad()));
        Ok(())
    })
}

/// Sends a request without waiting. Either this fails, or `done` is told its end exactly once,
/// unless the client's last reference is released first.
///
/// Ownership: `context` is kept until then. Threads: any; `done` is a dispatcher's callback.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_client_submit(
    client: *mut mdg_client,
    request: In<mdg_request>,
    done: mdg_message_fn,
    context: *mut c_void,
) -> mdg_result {
    call(|| {
        let (label, request) = request::read(&request)?;
        let (requester, done) = (client.get()?, done.required("done")?);
        let (submitted, context) = (Arc::clone(&requester.submitted), Context::new(context));
        let mut open = lock(&requester.submitted.open);
        open.serial += 1;
        let (key, has_thread) = ((label.tag, open.serial), open.has_thread);
        open.requests.insert(key, None);
        drop(open);
        let send = || {
            requester.client.request_with(&request, move |result| {
                lock(&submitted.open).requests.remove(&key);
                label.tell(result.as_ref(), |message| {
                    submitted.gate.pass(|| done(context.pointer(), message))
                });
            })
        };
        let pending = if has_thread {
            send()
        } else {
            without_signals(send)
        };
        let mut open = lock(&requester.submitted.open);
        open.has_thread = true;
        if let Some(slot) = open.requests.get_mut(&key) {
            *slot = Some(pending);
        }
        Ok(())
    })
}

/// Ends the submitted requests that have this tag with MDG_ERROR_CANCELLED, unless they are
/// ending already. MDG_ERROR_NOT_FOUND if none awaits its callback.
///
/// Ownership: their callbacks still run. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_client_cancel(client: *mut mdg_client, tag: u64) -> mdg_result {
    call(|| {
        if client.get()?.submitted.cancel(tag, tag) == 0 {
            let message = format!("no submitted request has the tag {tag}");
            return Err(Failure::new(mdg_result::MDG_ERROR_NOT_FOUND, message));
        }
        Ok(())
    })
}
