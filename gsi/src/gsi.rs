//! The handle of a dispatcher.

use std::any::Any;
use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Mutex, Weak};

use madrigal_device::{DeviceError, Port, lock};
use madrigal_wire::{Class, Lid};

use crate::capture::Capture;
use crate::engine::{Engine, Halt, run_work};
use crate::{Agent, Client, GsiStatistics, Options, Peer, RegisterError, Registrar, Registration};

/// The dispatcher of one or more ports: it routes their MADs to clients and agents.
///
/// Clones share it, and each client keeps it open. Blocking calls and batches do their own
/// work on the calling thread. Callbacks run one at a time, on a thread that is started
/// when the first is needed, with no lock held that the dispatcher's calls need.
///
/// ```
/// # use madrigal_gsi::{Gsi, Request};
/// # use madrigal_wire::{Lid, NodeInfo};
/// # fn example(port: &madrigal_device::Port) -> Result<(), Box<dyn std::error::Error>> {
/// let client = Gsi::open(port)?.client()?;
/// let response = client.request(&Request::get::<NodeInfo>(Lid(7)))?;
/// println!("{}", response.mad().data_as::<NodeInfo>().node_guid());
/// # Ok(()) }
/// ```
#[derive(Clone, derive_more::Debug)]
#[debug("Gsi({:?})", self.ports())]
pub struct Gsi(Arc<Open>);

struct Open {
    engine: Arc<Engine>,
    ports: Vec<Port>,
    shared: Mutex<Vec<Weak<dyn Any + Send + Sync>>>,
}

static_assertions::assert_impl_all!(Gsi: Send, Sync);

impl Gsi {
    /// Opens a dispatcher on one port, with the default [`Options`].
    ///
    /// # Errors
    /// If the port is gone, or its driver cannot be opened.
    pub fn open(port: &Port) -> Result<Gsi, DeviceError> {
        Gsi::open_with(std::slice::from_ref(port), Options::default())
    }

    /// Opens a dispatcher on 1 to 65,535 ports.
    ///
    /// # Errors
    /// As for [`open`](Self::open), or if the number of ports is out of range, or one is not in
    /// the [partition](Options::pkey).
    pub fn open_with(ports: &[Port], mut options: Options) -> Result<Gsi, DeviceError> {
        if !(1..=usize::from(u16::MAX)).contains(&ports.len()) {
            return Err(DeviceError::Unusable(
                "a dispatcher needs 1 to 65,535 ports".into(),
            ));
        }
        let capture = options.capture.take();
        let gsi = Gsi(Arc::new(Open {
            engine: Arc::new(Engine::open(ports, options)?),
            ports: ports.to_vec(),
            shared: Mutex::default(),
        }));
        gsi.engine().refresh_access()?;
        capture.map(|capture| gsi.record(&capture)).transpose()?;
        Ok(gsi)
    }

    /// Its ports. Requests leave by the first, unless [sent another way](crate::Destination::via).
    pub fn ports(&self) -> &[Port] {
        &self.0.ports
    }

    /// The options that it was opened with. A dispatcher that is opened with them also writes to
    /// this one's capture.
    pub fn options(&self) -> Options {
        let state = self.engine().lock();
        Options {
            capture: state.ports.first().and_then(|it| it.send.capture.clone()),
            ..self.engine().options.clone()
        }
    }

    /// Reads the ports' P_Key tables and the files of [keys](crate::Keys) again. Each sweep begins
    /// with this, and requests do it by themselves at most once a second.
    ///
    /// # Errors
    /// If a port is gone, or is no longer in the [partition](Options::pkey).
    pub fn refresh(&self) -> Result<(), DeviceError> {
        self.engine().refresh_access()
    }

    /// Says who has which LID in the subnet of a local port, in place of what was said before.
    /// Requests by LID then get the port's keys, its service level, and a GRH where one is needed.
    pub fn set_peers(&self, local_port: u16, peers: impl IntoIterator<Item = (Lid, Peer)>) {
        let peers = peers.into_iter().collect();
        self.engine().set_peers(local_port.into(), peers);
    }

    /// The first port's key in the partition of general services. Bit 15 marks a full member.
    pub fn pkey(&self) -> u16 {
        let state = self.engine().lock();
        state.ports.first().map_or(0, |port| port.access.pkey)
    }

    /// Checks that the first port can learn the topology, [in the way](Options::via) that was chosen.
    ///
    /// # Errors
    /// [`DeviceError::Unusable`], with the remedy, if it cannot.
    pub fn check_discovery(&self) -> Result<(), DeviceError> {
        match self.engine().options.via {
            crate::Via::Smp => self.ports()[0].check_directed(),
            crate::Via::Sa => self.ports()[0].check_routed(),
        }
    }

    /// Registers a client that makes requests of any class.
    ///
    /// # Errors
    /// If all 255 client ids are in use.
    pub fn client(&self) -> Result<Client, RegisterError> {
        Ok(Client::new(ClientId::take(self)?))
    }

    /// Begins to register for a class's datagrams.
    pub fn register(&self, class: Class) -> Registrar<'_> {
        Registrar::new(self, class)
    }

    /// Has `agent` answer the class's requests until the registration is dropped.
    ///
    /// # Errors
    /// As for [`Registrar::on_receive`].
    pub fn serve(
        &self,
        class: Class,
        agent: impl Agent + 'static,
    ) -> Result<Registration, RegisterError> {
        self.register(class).serve(agent)
    }

    /// Writes every MAD from now on to `file`, as a pcap capture that Wireshark reads.
    /// The capture holds any keys that the MADs do, so a regular file is made private to its owner.
    ///
    /// # Errors
    /// If this or an earlier capture cannot be written, or a port cannot be queried.
    pub fn start_capture(&self, file: File) -> io::Result<()> {
        self.finish_capture()?;
        let capture = Arc::new(Capture::new(file)?);
        self.record(&capture).map_err(io::Error::other)
    }

    fn record(&self, capture: &Arc<Capture>) -> Result<(), DeviceError> {
        for (index, port) in self.ports().iter().enumerate() {
            let lid = port.query()?.lid;
            let ring = &mut self.engine().lock().ports[index].send;
            ring.capture = Some(Arc::clone(capture));
            ring.lid = lid;
        }
        Ok(())
    }

    /// Ends the capture, if there is one.
    ///
    /// # Errors
    /// If any part of it could not be written.
    pub fn finish_capture(&self) -> io::Result<()> {
        let mut state = self.engine().lock();
        let captures = Vec::from_iter(state.ports.iter_mut().flat_map(|it| it.send.capture.take()));
        drop(state);
        captures.first().map_or(Ok(()), |capture| capture.finish())
    }

    /// What it has counted so far.
    pub fn statistics(&self) -> GsiStatistics {
        let state = self.engine().lock();
        let mut total = GsiStatistics {
            overflowed: state.mail.overflowed,
            panics: state.mail.panics,
            ..GsiStatistics::default()
        };
        for port in &state.ports {
            port.add_statistics(&mut total);
        }
        for bypass in self.engine().ports.iter().flat_map(|port| &port.bypass) {
            let bypassed = bypass.bypassed();
            total.sent_by_bypass += bypassed.sent;
            total.received_by_bypass += bypassed.received;
        }
        total
    }

    /// Under [`Options::manual_callbacks`], a descriptor that is readable while
    /// [`Gsi::run_callbacks`] has work. Only poll it.
    pub fn callback_descriptor(&self) -> BorrowedFd<'_> {
        self.engine().work_descriptor()
    }

    /// Under [`Options::manual_callbacks`], runs the callbacks that are due, and says how
    /// many events that was. It does not wait for more.
    pub fn run_callbacks(&self) -> usize {
        let engine = self.engine();
        if engine.options.has_manual_callbacks {
            run_work(engine)
        } else {
            0
        }
    }

    /// The one `T` that all users of this dispatcher share, such as a class's registration for
    /// reports. If nobody holds one, `make` is called, and must not call this method itself.
    ///
    /// # Errors
    /// That of `make`.
    pub fn shared<T: Any + Send + Sync, E>(
        &self,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        let mut shared = lock(&self.0.shared);
        shared.retain(|each| each.strong_count() > 0);
        let mut held = shared.iter().filter_map(Weak::upgrade);
        if let Some(found) = held.find_map(|each| each.downcast().ok()) {
            return Ok(found);
        }
        let made = Arc::new(make()?);
        shared.push(Arc::<T>::downgrade(&made));
        Ok(made)
    }

    /// Ends the callback thread for good, and runs the callbacks that are due on this one, so that
    /// none outlives a program that is about to exit. Requests with a callback or a future must
    /// not be made afterwards, since they would never end. Inside a callback it does nothing.
    pub fn stop_callbacks(&self) {
        let engine = self.engine();
        if !engine.is_callback_thread() {
            engine.stop_callback_thread();
            while run_work(engine) > 0 {}
        }
    }

    #[inline]
    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.0.engine
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.engine.stop_callback_thread();
    }
}

/// One of a dispatcher's client ids, until it is dropped.
#[derive(Debug)]
pub(crate) struct ClientId {
    gsi: Gsi,
    id: u8,
}

impl ClientId {
    pub fn take(gsi: &Gsi) -> Result<ClientId, RegisterError> {
        gsi.engine().check_owner().map_err(RegisterError::Port)?;
        let id = gsi.engine().lock().mail.registry.take_id();
        Ok(ClientId {
            id: id.ok_or(RegisterError::TooManyClients)?,
            gsi: gsi.clone(),
        })
    }

    #[inline]
    pub fn get(&self) -> u8 {
        self.id
    }

    #[inline]
    pub fn gsi(&self) -> &Gsi {
        &self.gsi
    }
}

impl Drop for ClientId {
    fn drop(&mut self) {
        if self.gsi.engine().check_owner().is_err() {
            return;
        }
        let mut state = self.gsi.engine().lock();
        state.halts[usize::from(self.id)] = Halt::Running;
        state.mail.registry.free_id(self.id);
    }
}
