//! What a test or a role is given.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use madrigal::sim::SimulatedNode;
use madrigal::{Address, DriverChoice, Gsi, Keys, Lid, Options, Port, Provider, Simulator};
use nix::unistd::{Gid, Uid, setgid, setgroups, setuid};

use crate::child::{self, Job};
use crate::process::{find_program, replacements};
use crate::setup::{Ground, Setup};
use crate::{End, Process, Role};

/// The user and group `nobody`.
const NOBODY: u32 = 65534;

/// The ports of a run, as seen from one end.
pub struct Lab(Setup);

impl Lab {
    pub(crate) fn new(setup: Setup) -> Lab {
        Lab(setup)
    }

    /// This end.
    pub fn local(&self) -> &End {
        &self.0.local
    }

    /// The other end.
    pub fn peer(&self) -> Result<&End> {
        self.0.peer.as_ref().context("the test must need a Peer")
    }

    /// QP 1 of the other end, or of the node that is only asked.
    pub fn remote(&self) -> Result<Address> {
        match self.0.remote_lid {
            Some(lid) => Ok(Address::gsi(Lid(lid))),
            None => Ok(self.peer()?.address()),
        }
    }

    /// Whether the ports are the simulator's.
    pub fn is_simulated(&self) -> bool {
        matches!(self.0.ground, Ground::Simulator(_))
    }

    /// Whether this is the project's guest, which a test may rearrange.
    pub fn is_guest(&self) -> bool {
        self.0.ground == Ground::Guest
    }

    /// A new provider of this end's device. Its MADs go by umad, unless a test says otherwise.
    pub fn provider(&self) -> Provider {
        let provider = match &self.0.ground {
            Ground::Simulator(socket) => {
                let node = SimulatedNode::served_at(socket).named(self.local().lid());
                Provider::with_driver(node.like_an_adapter())
            }
            _ => Provider::local(),
        };
        provider.using(DriverChoice::Umad)
    }

    /// Opens this end's port.
    pub fn port(&self) -> Result<Port> {
        self.port_of(&self.provider())
    }

    /// Opens this end's port through a provider of the caller's.
    pub fn port_of(&self, provider: &Provider) -> Result<Port> {
        let End { device, port, .. } = self.local();
        Ok(provider.open_named(device)?.port(*port)?)
    }

    /// The lab as seen from the other end, for a test that needs a `SecondPort`.
    pub fn mirrored(&self) -> Result<Lab> {
        self.0.mirrored().map(Lab)
    }

    /// A dispatcher's options, patient enough for an emulated machine on a busy host. It has the keys of
    /// the folder in `MADRIGAL_KEY_DIR`.
    pub fn options(&self) -> Options {
        let folder = std::env::var_os("MADRIGAL_KEY_DIR").filter(|_| self.0.ground == Ground::Lab);
        let keys = folder.map_or(Ok(Keys::default()), |it| Keys::default().from_folder(it));
        let keys = keys.unwrap_or_else(|error| panic!("{error}"));
        Options::default()
            .timeout(Duration::from_secs(3))
            .keys(keys)
    }

    /// Opens a dispatcher on this end's port.
    pub fn gsi(&self) -> Result<Gsi> {
        Ok(Gsi::open_with(&[self.port()?], self.options())?)
    }

    /// Starts a role at the other end.
    pub fn start(&self, role: &Role, arguments: &[&str]) -> Result<Process> {
        self.start_there(Job::Role(role.name.into(), owned(arguments)))
    }

    /// Starts a role at this end.
    pub fn start_here(&self, role: &Role, arguments: &[&str]) -> Result<Process> {
        child::start(&self.0, &[], Job::Role(role.name.into(), owned(arguments)))
    }

    /// Starts a [program](Lab::program) at the other end.
    pub fn start_program(&self, name: &str, arguments: &[&str]) -> Result<Process> {
        self.start_there(Job::Program(name.into(), owned(arguments)))
    }

    fn start_there(&self, job: Job) -> Result<Process> {
        child::start(&self.0.mirrored()?, &self.0.peer_command, job)
    }

    /// A stock program, or one of the suite's, to run at this end.
    ///
    /// Its environment has `LAB_DEVICE`, `LAB_PORT`, `LAB_GUID`, `LAB_LID`, `LAB_GID` and `LAB_IP`,
    /// and the same with `LAB_PEER_`. libmadrigal and stock programs find the simulator there too.
    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(find_program(name).unwrap_or_else(|| name.into()));
        for name in ["MADRIGAL_SIM", "MADRIGAL_FABRIC", "MADRIGAL_NODE"] {
            command.env_remove(name);
        }
        command.envs(self.0.environment());
        if let Some(folder) = replacements().filter(|_| self.is_simulated()) {
            command.env("LD_LIBRARY_PATH", folder);
        }
        command
    }

    /// Gives the simulator a command, in the words of `madrigal sim ctl`.
    pub fn control(&self, words: &[&str]) -> Result<String> {
        match &self.0.ground {
            Ground::Simulator(socket) => Ok(Simulator::control_at(socket, words)?),
            _ => bail!("the test must need the Simulator"),
        }
    }

    /// Begins to remove this end's device. The runner puts it back after the test.
    pub fn remove_device(&self) -> Result<Removal> {
        match self.0.ground {
            Ground::Simulator(_) => {
                self.control(&["remove", &self.local().lid().to_string()])?;
                Ok(Removal(None))
            }
            Ground::Guest => {
                let mut rdma = self.program("rdma");
                rdma.args(["link", "delete", &self.local().device]);
                Ok(Removal(Some(Process::start("rdma", &mut rdma)?)))
            }
            Ground::Lab => bail!("the test must need Removal"),
        }
    }

    /// Gives up the rights of root, for the rest of the process's life.
    pub fn become_nobody(&self) -> Result<()> {
        setgroups(&[])?;
        setgid(Gid::from_raw(NOBODY))?;
        Ok(setuid(Uid::from_raw(NOBODY))?)
    }
}

/// A removal that is under way.
#[must_use]
pub struct Removal(Option<Process>);

impl Removal {
    /// Waits for its end, which the kernel puts off while any verbs context is open.
    pub fn wait(self) -> Result<()> {
        self.0.map_or(Ok(()), |rdma| rdma.finish().map(drop))
    }
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(ToString::to_string).collect()
}
