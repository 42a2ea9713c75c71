//! What a test can ask of the place where it runs.

use nix::unistd::geteuid;

use crate::options::Options;
use crate::process::{find_program, replacements};
use crate::setup::{Ground, Setup};

/// Something that a test cannot run without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Another port to send to: a peer, or a node that is known only by its LID.
    Remote,
    /// A second port on which roles and programs can be started.
    Peer,
    /// A peer on this machine, whose port the test's own process can open.
    SecondPort,
    /// Leave to send Sets.
    Writes,
    /// Protection domains, completion queues and datagram queue pairs.
    Verbs,
    /// Connected queue pairs, shared receive queues and memory windows.
    Connected,
    /// An IP address at each end, for the connection manager.
    Ip,
    /// Linux's RDMA stack, rather than the simulator.
    Kernel,
    /// The simulator.
    Simulator,
    /// LIDs and subnet management, which RoCE lacks.
    InfiniBand,
    /// The rights of root.
    Root,
    /// A device that may be removed.
    Removal,
    /// An installed program.
    Stock(&'static str),
    /// The program that is built from `programs/NAME.c`, or the command `madrigal`.
    Program(&'static str),
}

impl Need {
    /// Whether the simulator or Soft-RoCE, if the run is on one, can never meet it.
    pub(crate) fn is_beyond(self, options: &Options) -> bool {
        match self {
            Need::Kernel => options.sim,
            Need::Simulator | Need::InfiniBand => options.guest,
            _ => false,
        }
    }

    /// Why it is not met, unless it is.
    pub(crate) fn lack(self, setup: &Setup) -> Option<String> {
        let is_simulated = matches!(setup.ground, Ground::Simulator(_));
        let peer = setup.peer.as_ref();
        let (is_met, what) = match self {
            Need::Remote => (
                peer.is_some() || setup.remote_lid.is_some(),
                "another port to ask (--peer)",
            ),
            Need::Peer => (peer.is_some(), "a second port to run on (--peer DEVICE)"),
            Need::SecondPort => (
                peer.is_some() && setup.peer_command.is_empty(),
                "a second port on this machine (--peer DEVICE)",
            ),
            Need::Writes => (setup.allows_writes, "--allow-writes"),
            Need::Kernel if is_simulated => (false, "Linux's RDMA stack"),
            Need::Kernel => return None,
            Need::Verbs | Need::Connected => (
                is_simulated || std::path::Path::new("/sys/class/infiniband_verbs").exists(),
                "verbs (modprobe ib_uverbs)",
            ),
            Need::Ip => (
                setup.local.ip.is_some() && peer.is_some_and(|peer| peer.ip.is_some()),
                "an IP address at each end (--ip, --peer-ip)",
            ),
            Need::Simulator => (is_simulated, "the simulator (--sim)"),
            Need::InfiniBand => (setup.local.is_infiniband, "an InfiniBand port"),
            Need::Root => (geteuid().is_root(), "root"),
            Need::Removal => (
                setup.ground != Ground::Lab,
                "a device that may be removed (--sim, --guest)",
            ),
            Need::Stock(_) if is_simulated && replacements().is_none() => {
                (false, "the simulator's libraries (cargo xtask hw-test)")
            }
            Need::Stock(name) | Need::Program(name) => {
                let is_missing = find_program(name).is_none();
                return is_missing.then(|| format!("needs the program {name}"));
            }
        };
        (!is_met).then(|| format!("needs {what}"))
    }
}
