//! Registering for a class, and sending as that registration.

use std::ffi::c_void;
use std::sync::{Arc, OnceLock};

use madrigal::{
    Class, DeviceError, Disposition, Incoming, Mad, Method, Registrar, Registration, Sent,
};
use zerocopy::FromZeros;

use super::gate::Gate;
use super::gsi::{Dispatcher, mdg_gsi};
use super::mad::mdg_mad;
use super::message::{mdg_message, mdg_message_fn, tell_failure};
use super::request::{self, mdg_request};
use super::{
    Failure, Handle, Lookup, Required, call, check_known, growable, handle, invalid, mdg_result,
};
use crate::boundary::{Context, In, Out, without_signals};

/// Sees a class's datagrams as they are, with no timeouts and no retries.
pub struct mdg_registration;
handle!(mdg_registration => Arc<Registered>);

pub struct Registered {
    registration: Registration,
    callbacks: Arc<Callbacks>,
    _dispatcher: Arc<Dispatcher>,
}

/// Takes the class's requests, except traps and reports.
pub const MDG_REGISTER_RESPONDER: u32 = 0x1;
/// Takes the class's traps.
pub const MDG_REGISTER_TRAPS: u32 = 0x2;
/// Takes the class's reports.
pub const MDG_REGISTER_REPORTS: u32 = 0x4;
/// Has RMPP messages acknowledged and delivered whole.
pub const MDG_REGISTER_RMPP: u32 = 0x8;

/// The message is not this registration's, and later ones see it. A Get or Set that all pass
/// on is answered with status 0x0004.
pub const MDG_RECEIVE_PASS: u32 = 0;
/// The message was dealt with, or will be answered later. Traps and reports go on to others.
pub const MDG_RECEIVE_DONE: u32 = 1;
/// Like MDG_RECEIVE_DONE, and `reply` is sent back.
pub const MDG_RECEIVE_REPLY: u32 = 2;
/// The message deserves no answer from this registration, and later ones see it.
pub const MDG_RECEIVE_REJECT: u32 = 3;

/// Takes a received message, and returns an MDG_RECEIVE_ number; any other counts as PASS.
/// `reply` starts as the response to the MAD, with status 0 and the same data. To answer later
/// or by RMPP, copy it and `message->from` for mdg_registration_send.
pub type mdg_receive_fn = Option<
    extern "C" fn(
        context: *mut c_void,
        registration: *mut mdg_registration,
        message: *const mdg_message,
        reply: *mut mdg_mad,
    ) -> u32,
>;

/// What to register for. With no flag and no method, only responses to its own requests.
#[derive(Clone, Copy, FromZeros)]
#[repr(C)]
pub struct mdg_registration_options {
    pub size: u32,
    /// MDG_REGISTER_ flags.
    pub flags: u32,
    pub mgmt_class: u8,
    /// The version to ask the kernel for. Default: the class's current one.
    pub class_version: u8,
    pub reserved: [u8; 2],
    /// The vendor, which a class from 0x30 to 0x4F needs.
    pub oui: u32,
    /// Single methods to take: method N is bit N % 64 of methods[N / 64].
    pub methods: [u64; 2],
    /// For the callbacks.
    pub context: *mut c_void,
    /// Required.
    pub on_receive: mdg_receive_fn,
    /// Is told the end of each successful mdg_registration_send, with its tag; or NULL.
    /// MDG_OK means sent, or by RMPP acknowledged, but not answered.
    pub on_sent: mdg_message_fn,
    /// Is told why the port from.local_port has failed; or NULL.
    pub on_port_lost: mdg_message_fn,
}
growable!(mdg_registration_options: flags mgmt_class class_version reserved oui methods context on_receive on_sent on_port_lost);

impl mdg_registration_options {
    fn choose<'a>(&self, mut registrar: Registrar<'a>) -> Result<Registrar<'a>, Failure> {
        let roles: [(u32, fn(_) -> _); 4] = [
            (MDG_REGISTER_RESPONDER, Registrar::responder),
            (MDG_REGISTER_TRAPS, Registrar::traps),
            (MDG_REGISTER_REPORTS, Registrar::reports),
            (MDG_REGISTER_RMPP, Registrar::rmpp),
        ];
        let known = roles.iter().map(|(flag, _)| flag).sum();
        check_known("options", self.flags, known, &self.reserved)?;
        if self.oui >> 24 != 0 {
            return Err(invalid("an OUI has 24 bits"));
        }
        for (_, take) in roles.iter().filter(|(flag, _)| self.flags & flag != 0) {
            registrar = take(registrar);
        }
        let methods = u128::from(self.methods[0]) | u128::from(self.methods[1]) << 64;
        for method in (0..128).filter(|method| methods >> method & 1 != 0) {
            registrar = registrar.method(Method(method));
        }
        if self.class_version != 0 {
            registrar = registrar.version(self.class_version);
        }
        Ok(registrar.oui(self.oui))
    }
}

struct Callbacks {
    gate: Gate,
    context: Context,
    handle: OnceLock<Context>,
    on_receive: mdg_receive_fn,
    on_sent: mdg_message_fn,
    on_port_lost: mdg_message_fn,
}

impl Callbacks {
    fn receive(&self, incoming: &mut Incoming) -> Disposition {
        // What comes before there is a handle has come before the registration.
        let (Some(handle), Some(on_receive)) = (self.handle.get(), self.on_receive) else {
            return Disposition::NotFound;
        };
        let mut message = mdg_message::bare(0, &None);
        message.set_contents(incoming.mad(), incoming.data(), incoming.is_rmpp());
        message.from.set(incoming.source(), incoming.local_port());
        let mut reply = response_to(incoming);
        let (context, handle) = (self.context.pointer(), handle.pointer().cast());
        let callback = || on_receive(context, handle, &message, mdg_mad::of_mut(&mut reply));
        match self.gate.pass(callback).unwrap_or(MDG_RECEIVE_PASS) {
            MDG_RECEIVE_DONE => Disposition::Completed,
            MDG_RECEIVE_REJECT => Disposition::Rejected,
            MDG_RECEIVE_REPLY => {
                // Later registrations may see the message too, so it is put back.
                let received = std::mem::replace(incoming.mad_mut(), reply);
                // The requester retries a reply that is lost, here as anywhere.
                let _ = incoming.reply();
                *incoming.mad_mut() = received;
                Disposition::Completed
            }
            _ => Disposition::NotFound,
        }
    }

    fn sent(&self, sent: &Sent) {
        match &sent.result {
            Ok(()) => self.tell(self.on_sent, &mdg_message::bare(sent.token, &None)),
            Err(error) => tell_failure(sent.token, error, |it| self.tell(self.on_sent, it)),
        }
    }

    fn port_lost(&self, port: u16, error: &DeviceError) {
        let failure = Some(Failure::of(error));
        let mut message = mdg_message::bare(0, &failure);
        message.from.local_port = port;
        self.tell(self.on_port_lost, &message);
    }

    fn tell(&self, callback: mdg_message_fn, message: &mdg_message) {
        if let Some(callback) = callback {
            self.gate.pass(|| callback(self.context.pointer(), message));
        }
    }
}

fn response_to(incoming: &Incoming) -> Mad {
    const RMPP_HEADER: std::ops::Range<usize> = 24..36;
    let mut response = *incoming.mad();
    response.make_response(madrigal::Status::OK);
    if incoming.is_rmpp() {
        response.bytes_mut()[RMPP_HEADER].fill(0);
    }
    response
}

/// Registers for a class on all the dispatcher's ports.
///
/// Ownership: free `*registration`, which keeps the dispatcher alive; the context is kept until
/// then. Threads: any; the three are a dispatcher's callbacks, and may run before this returns.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_registration_new(
    gsi: *mut mdg_gsi,
    options: In<mdg_registration_options>,
    registration: Out<*mut mdg_registration>,
) -> mdg_result {
    call(|| {
        let options = options.read("options")?;
        let (dispatcher, out) = (gsi.get()?, registration.get("registration")?);
        let callbacks = Arc::new(Callbacks {
            gate: Gate::default(),
            context: Context::new(options.context),
            handle: OnceLock::new(),
            on_receive: Some(options.on_receive.required("options->on_receive")?),
            on_sent: options.on_sent,
            on_port_lost: options.on_port_lost,
        });
        let [receiver, sender, watcher] = std::array::from_fn(|_| Arc::clone(&callbacks));
        let mut registrar = options.choose(dispatcher.gsi.register(Class(options.mgmt_class)))?;
        if options.on_sent.is_some() {
            registrar = registrar.on_sent(move |sent| sender.sent(sent));
        }
        let registrar = registrar.on_port_lost(move |port, error| watcher.port_lost(port, error));
        let register = || registrar.on_receive(move |incoming| receiver.receive(incoming));
        let registered = Registered {
            registration: without_signals(register)?,
            callbacks: Arc::clone(&callbacks),
            _dispatcher: dispatcher,
        };
        let handle = *out.write(mdg_registration::table().insert(Arc::new(registered)));
        callbacks.handle.get_or_init(|| Context::new(handle.cast()));
        Ok(())
    })
}

/// Deregisters. None of the callbacks runs afterwards.
///
/// Ownership: ends the handle. Threads: any; it waits for a callback on another thread.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_registration_free(registration: *mut mdg_registration) -> mdg_result {
    Handle::release_then(registration, |registered| registered.callbacks.gate.close())
}

/// Sends a MAD of any class once: a response, or a request whose response goes to on_receive.
/// The lowest byte of a request's TID is the dispatcher's, and the upper half the port's.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_registration_send(
    registration: *mut mdg_registration,
    request: In<mdg_request>,
) -> mdg_result {
    call(|| {
        let (label, request) = request::read(&request)?;
        Ok(registration.get()?.registration.send(&request, label.tag)?)
    })
}
