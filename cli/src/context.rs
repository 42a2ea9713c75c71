//! The fabric that the global options name, opened as far as a command needs it.

use std::cell::{Cell, OnceCell};
use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use madrigal::snapshot::{Snapshot, Survey};
use madrigal::sweep::{self, Discovery};
use madrigal::topology::{Columns, NameMap, NodeName};
use madrigal::wire::PortState;
use madrigal::{
    Client, DiagsConfig, DriverChoice, Gsi, LinkLayer, Options, Port, Provider, Simulator,
};

use crate::drivers::PortDriver;
use crate::options::{Fabric, GlobalOptions};
use crate::outcome::Outcome;
use crate::output::{is_closed_pipe, note};
use crate::progress::Bar;
use crate::watch::{Limits, Stage, Watch};
use crate::{access, files};

/// The part of a deadline that a discovery may use when a sweep follows, so that one dead node
/// cannot leave the sweep no time at all.
const DISCOVERY_SHARE: f64 = 2.0 / 3.0;
/// Each end of a link is asked for its counters, and hosts for some more.
const ANSWERS_PER_LINK: usize = 4;
const STDOUT: &str = "/dev/stdout";

pub struct Context {
    options: GlobalOptions,
    fabric: Fabric,
    driver: Cell<DriverChoice>,
    names: NameMap,
    config: OnceCell<DiagsConfig>,
    owes_driver_note: Cell<bool>,
    is_port_down: Cell<bool>,
    watch: OnceCell<Watch>,
    client: OnceCell<Client>,
    gsi: OnceCell<Gsi>,
    port: OnceCell<Port>,
    provider: OnceCell<Provider>,
    simulator: OnceCell<Simulator>,
}

fn get_or_open<T>(cell: &OnceCell<T>, open: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => open().map(|value| cell.get_or_init(|| value)),
    }
}

impl Context {
    pub fn new(options: GlobalOptions) -> Result<Context> {
        let names = options.name_map().map(NameMap::load).transpose()?;
        let context = Context {
            fabric: options.fabric()?,
            driver: options.driver()?.into(),
            names: names.unwrap_or_default(),
            owes_driver_note: options.verbose.into(),
            is_port_down: false.into(),
            options,
            config: OnceCell::new(),
            watch: OnceCell::new(),
            client: OnceCell::new(),
            gsi: OnceCell::new(),
            port: OnceCell::new(),
            provider: OnceCell::new(),
            simulator: OnceCell::new(),
        };
        for path in context.outputs() {
            context.check_unread(path)?;
        }
        Ok(context)
    }

    /// The files that any command may write.
    fn outputs(&self) -> impl Iterator<Item = &Path> {
        let capture = self.options.pcap.as_deref();
        capture.into_iter().chain([Path::new(STDOUT)])
    }

    /// Refuses to write a file that the global options or standard input read.
    fn check_unread(&self, output: &Path) -> Result<()> {
        // A job may be given one file for all its standard streams.
        let stdin = (output != STDOUT).then(|| "/dev/stdin".into());
        let options = &self.options;
        let inputs = [
            options.scenario.clone(),
            options.name_map(),
            options.access.config.clone(),
            stdin,
        ];
        let is_read = inputs.iter().flatten().any(|it| files::is_same(output, it))
            || matches!(&self.fabric, Fabric::Sim(source) if files::is_part_of(output, source.as_ref()));
        files::refuse_if(is_read, output)
    }

    /// Refuses a file that this command is to write, if it reads it or captures to it too.
    pub fn check_output(&self, path: &Path) -> Result<()> {
        let is_capture = (self.options.pcap.as_ref()).is_some_and(|it| files::is_same(path, it));
        let name = path.display();
        ensure!(!is_capture, "cannot write {name}: it is also the capture");
        self.check_unread(path)
    }

    /// Refuses a fabric's file that this command is to read, if it writes it too.
    pub fn check_source(&self, source: impl AsRef<Path>) -> Result<()> {
        let check = |output| files::refuse_if(files::is_part_of(output, source.as_ref()), output);
        self.outputs().try_for_each(check)
    }

    pub fn json(&self) -> bool {
        self.options.json
    }

    pub fn options(&self) -> &GlobalOptions {
        &self.options
    }

    pub fn fabric(&self) -> &Fabric {
        &self.fabric
    }

    pub fn names(&self) -> &NameMap {
        &self.names
    }

    /// Lets the deadline and Ctrl-C stop a discovery and the requests of [`client`](Self::client),
    /// and shows their progress. Call this first.
    pub fn watch(&self, limits: &Limits) -> Result<()> {
        get_or_open(&self.watch, || Watch::start(limits, DISCOVERY_SHARE)).map(drop)
    }

    /// Like [`watch`](Self::watch), for a command that does nothing but discover.
    pub fn watch_discovery(&self, limits: &Limits) -> Result<()> {
        get_or_open(&self.watch, || Watch::start(limits, 1.0)).map(drop)
    }

    pub fn is_interrupted(&self) -> bool {
        self.watch.get().is_some_and(Watch::is_interrupted)
    }

    /// Shows the progress of work that takes about so many answers, until it is dropped.
    pub fn progress(&self, label: &'static str, expected_answers: usize) -> Option<Bar> {
        let gsi = self.watch.get().and(self.gsi.get())?.clone();
        let before = gsi.statistics().received;
        let answers = move || gsi.statistics().received - before;
        Bar::start(label, expected_answers, answers)
    }

    pub fn driver(&self) -> DriverChoice {
        self.driver.get()
    }

    /// Call this before anything is opened.
    pub fn choose_driver(&self, driver: DriverChoice) {
        self.driver.set(driver);
    }

    pub fn provider(&self) -> Result<&Provider> {
        if !matches!(self.fabric, Fabric::Sim(_)) {
            self.options.check_no_simulator()?;
        }
        get_or_open(&self.provider, || Ok(self.devices()?.using(self.driver())))
    }

    fn devices(&self) -> Result<Provider> {
        match self.fabric() {
            Fabric::Local => Ok(Provider::local().advising("give `--sim fat-tree:648`")),
            Fabric::Daemon(socket) => Ok(Provider::simulator(socket)),
            Fabric::Sim(source) => {
                let simulator = get_or_open(&self.simulator, || {
                    Ok(self.options.simulator()?.start(source)?)
                })?;
                for warning in simulator.warnings() {
                    note(format_args!("warning: {warning}"));
                }
                Ok(Provider::with_driver(simulator.driver()))
            }
        }
    }

    pub fn port(&self) -> Result<&Port> {
        get_or_open(&self.port, || self.open_port())
    }

    /// Like [`port`](Self::port), for a caller that must be able to let go of it.
    pub fn open_port(&self) -> Result<Port> {
        let (given, config) = (&self.options, self.config()?);
        let device = given.device.as_deref().or(config.device.as_deref());
        let number = given.port.or(config.port);
        let port = self.provider()?.open_port(device, number)?;
        if self.owes_driver_note.take() {
            let name = port.device().name();
            let driver = PortDriver::of(self.provider()?, &port);
            note(format!("{name} port {} {driver}", port.number()));
        }
        Ok(port)
    }

    /// If no port can be used, takes an InfiniBand port that is down in its place, and says so.
    pub fn accept_down_port(&self) -> Result<bool> {
        let Err(error) = self.port() else {
            return Ok(false);
        };
        let (Ok(provider), Ok(config), false) = (
            self.provider(),
            self.config(),
            self.options.access.is_via_sa(),
        ) else {
            return Err(error);
        };
        let wanted = self.options.device.as_deref().or(config.device.as_deref());
        let number = self.options.port.or(config.port);
        let entries = provider.devices().unwrap_or_default().into_iter();
        let entries = entries.filter(|it| it.problem.is_none());
        let devices = entries.filter_map(|it| provider.open_named(&it.name).ok());
        let is_meant = |port: &Port| {
            let is_named = |name, guid| {
                name == port.device().name()
                    || [port.device().guid(), guid]
                        .map(NodeName::Guid)
                        .contains(&NodeName::parse(name))
            };
            port.query().is_ok_and(|now| {
                (now.link_layer, now.state, now.has_qp0)
                    == (LinkLayer::InfiniBand, PortState::Down, true)
                    && wanted.is_none_or(|name| is_named(name, now.guid))
                    && number.is_none_or(|it| it == port.number())
            })
        };
        let port = devices
            .flat_map(|it| Vec::from_iter(it.ports()))
            .find(is_meant)
            .ok_or(error)?;
        self.port.get_or_init(|| port);
        self.is_port_down.set(true);
        Ok(true)
    }

    /// Loads a fabric's file, whose nodes then go by their mapped names.
    pub fn load(&self, source: &OsStr, columns: Option<&Columns>) -> Result<Snapshot> {
        self.check_source(source)?;
        let mut snapshot = Snapshot::load_with(source, columns)?;
        for warning in snapshot.warnings() {
            note(format_args!("warning: {warning}"));
        }
        snapshot.apply_names(self.names());
        Ok(snapshot)
    }

    pub fn gsi(&self) -> Result<&Gsi> {
        self.gsi_with(|options| options)
    }

    /// The dispatcher; if this call opens it, with the options that `adjust` makes.
    pub fn gsi_with(&self, adjust: impl FnOnce(Options) -> Options) -> Result<&Gsi> {
        get_or_open(&self.gsi, || {
            let options = self.gsi_options()?;
            let gsi = Gsi::open_with(std::slice::from_ref(self.port()?), adjust(options))?;
            if let Some(path) = &self.options.pcap {
                let started =
                    madrigal::file::create(path, 0o600).and_then(|file| gsi.start_capture(file));
                started.with_context(|| format!("cannot write the capture {}", path.display()))?;
            }
            Ok(gsi)
        })
    }

    /// What the global options say of a dispatcher.
    pub fn gsi_options(&self) -> Result<Options> {
        let mut options = self.config()?.apply(Options::default());
        if let Some(timeout) = self.options.timeout {
            options = options.timeout(Duration::from_millis(timeout));
        }
        if let Some(retries) = self.options.retries {
            options = options.retries(retries);
        }
        self.options.access.apply(options)
    }

    fn config(&self) -> Result<&DiagsConfig> {
        get_or_open(&self.config, || self.options.access.config(&self.fabric))
    }

    pub fn client(&self) -> Result<&Client> {
        get_or_open(&self.client, || self.client_for(Stage::Sweep))
    }

    fn client_for(&self, stage: Stage) -> Result<Client> {
        let client = self.gsi()?.client()?;
        if let Some(watch) = self.watch.get() {
            watch.add(stage, &client);
        }
        Ok(client)
    }

    /// Discovers the fabric, whose nodes then go by their mapped names.
    pub fn discover(&self) -> Result<Discovery> {
        let mut found = self.discover_unnamed()?;
        self.names().apply(&mut found.topology);
        Ok(found)
    }

    pub fn discover_unnamed(&self) -> Result<Discovery> {
        match (self.port(), self.simulator.get()) {
            (Ok(_), _) if self.is_port_down.get() => {}
            (Ok(_), _) => self.gsi()?.check_discovery()?,
            // In a fresh simulation a port is down only if the file gives it no cable, and then
            // its node is the whole fabric.
            (Err(_), Some(simulator))
                if self.options.scenario.is_none()
                    && self.options.device.is_none()
                    && self.options.port.is_none() =>
            {
                let port = simulator.port()?;
                self.port.get_or_init(|| port);
            }
            (Err(error), _) => return Err(error),
        }
        let client = self.client_for(Stage::Discovery)?;
        let bar = self.progress("Discovering", 0);
        let found = sweep::discover(&client).context("cannot discover the fabric")?;
        drop(bar);
        access::note_conditions(found.conditions);
        Ok(found)
    }

    /// Discovers the fabric for a sweep by LID, after checking that one can work.
    pub fn discover_routed(&self) -> Result<Discovery> {
        self.port()?.check_routed()?;
        self.discover()
            .inspect(|found| access::note_loss(found.conditions))
    }

    /// Reads the facts of the fabric that was `found`, with the survey that `adjust` makes.
    pub fn survey(
        &self,
        found: Discovery,
        adjust: impl FnOnce(Survey) -> Survey,
    ) -> Result<Snapshot> {
        let survey = adjust(Survey::new(self.client()?));
        let answers = ANSWERS_PER_LINK * found.topology.links().count();
        let bar = self.progress("Reading the ports", answers);
        let snapshot = survey.complete(found)?;
        drop(bar);
        access::advise(snapshot.gaps().iter().map(|gap| gap.cause.clone()));
        Ok(snapshot)
    }

    /// Keeps work that was cut short from passing for whole.
    pub fn conclude(&self, result: Result<Outcome>) -> Result<Outcome> {
        let result = match (result, self.watch.get().and_then(Watch::cut_short)) {
            (result, None) => result,
            (Ok(outcome), Some(stop)) => {
                note(format_args!("{stop}, so the results are partial"));
                Ok(outcome.and(Outcome::Partial))
            }
            (Err(error), Some(stop)) => Err(error.context(stop)),
        };
        if !self.is_interrupted() {
            return result;
        }
        if let Some(error) = result.err().filter(|error| !is_closed_pipe(error)) {
            note(format_args!("{error:#}"));
        }
        Ok(Outcome::Interrupted)
    }

    /// Completes the capture.
    pub fn finish(&self) -> Result<()> {
        let (Some(gsi), Some(path)) = (self.gsi.get(), &self.options.pcap) else {
            return Ok(());
        };
        gsi.finish_capture()
            .with_context(|| format!("cannot write the capture {}", path.display()))
    }
}
