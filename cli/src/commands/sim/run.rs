//! `madrigal sim run`.

use std::ffi::{CString, OsString};
use std::os::fd::{AsFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use anyhow::{Context as _, Result};
use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, poll};
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawnp};
use nix::sys::signal::{SigSet, SigmaskHow, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;

use super::classes::Classes;
use super::machine::Machine;
use super::{Setup, environment};
use crate::context::Context;
use crate::outcome::Outcome;
use crate::output::note;

const FORWARDED: [Signal; 6] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
];

/// Run a program on a private simulated fabric, and exit with its status
#[derive(clap::Args)]
#[command(after_help = "\
Unmodified programs that use libibumad or libibverbs work, such as OpenSM and perftest.
MADRIGAL_NODE names the node that a program runs on. It sees the adapters of
that node's server, in /sys/class too, and not this machine's own.

Examples:
  madrigal sim run fabric.topo -- ibnetdiscover
  madrigal sim run dragonfly:72 --blank -- opensm --once --log_file stdout
  madrigal sim run fat-tree:36 --scenario flap.txt -- ./my-monitor")]
pub struct Args {
    #[command(flatten)]
    setup: Setup,
    /// Make no namespace: sysfs is this machine's, and the program may reach the real fabric
    #[arg(long)]
    allow_adapters: bool,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let library = environment::library_folder()?;
    let private = tempfile::Builder::new().prefix("madrigal-").tempdir();
    let private = private.context("cannot make a folder for the simulator's socket")?;
    let socket = private.path().join("fabric");
    let variables = environment::variables(&socket, &library, private.path())?;

    // Blocked before any thread starts, so that each inherits the mask.
    let signals = SigSet::from_iter(FORWARDED);
    let mask = signals
        .thread_swap_mask(SigmaskHow::SIG_BLOCK)
        .context("cannot block signals")?;
    let machine = match args.allow_adapters {
        true => Machine::default(),
        false => isolate(private.path(), context)?,
    };
    let simulator = args.setup.start(context, &socket)?;
    let classes = machine.classes.as_ref().map(Classes::path);
    let _sysfs = classes.map(|at| simulator.write_sysfs(at)).transpose()?;
    let signals = SignalFd::with_flags(&signals, SfdFlags::SFD_CLOEXEC)?;
    let came_while_loading =
        poll(&mut [PollFd::new(signals.as_fd(), PollFlags::POLLIN)], 0u8)? != 0;

    let child = match spawn(args.command.clone(), variables, &mask, &machine.closed) {
        Ok(child) => child,
        Err(errno) => {
            let (program, cause) = (args.command[0].display(), errno.desc());
            note(format_args!("cannot run {program}: {cause}"));
            let status = if errno == Errno::ENOENT { 127 } else { 126 };
            return Ok(Outcome::Exit(status));
        }
    };
    std::thread::spawn(move || forward(&signals, child, came_while_loading));
    wait_for(child)
        .map(Outcome::Exit)
        .context("cannot wait for the program")
}

fn isolate(private: &Path, context: &Context) -> Result<Machine> {
    let machine = Machine::isolate(private).context(
        "this machine's adapters cannot be hidden from the program, which could then reach \
         the real fabric; give --allow-adapters to run it anyway",
    )?;
    if machine.is_none() && context.options().verbose {
        note("no mount namespace can be had, so /sys/class does not show the simulated adapters");
    }
    Ok(machine.unwrap_or_default())
}

/// Unlike `std::process::Command`, this can give the program the signal `mask` of the caller.
fn spawn(
    command: Vec<OsString>,
    environment: Vec<OsString>,
    mask: &SigSet,
    closed: &[RawFd],
) -> Result<Pid, Errno> {
    let for_c = |words: Vec<OsString>| -> Result<Vec<CString>, Errno> {
        words
            .into_iter()
            .map(|word| CString::new(word.into_vec()).or(Err(Errno::EINVAL)))
            .collect()
    };
    let (command, environment) = (for_c(command)?, for_c(environment)?);
    let mut attributes = PosixSpawnAttr::init()?;
    attributes.set_sigmask(mask)?;
    // Rust programs ignore SIGPIPE, and that would be inherited.
    attributes.set_sigdefault(&Signal::SIGPIPE.into())?;
    attributes.set_flags(
        PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK | PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF,
    )?;
    let mut actions = PosixSpawnFileActions::init()?;
    closed.iter().try_for_each(|&fd| actions.add_close(fd))?;
    posix_spawnp(&command[0], &actions, &attributes, &command, &environment)
}

fn forward(signals: &SignalFd, child: Pid, mut came_early: bool) {
    while let Ok(Some(received)) = signals.read_signal() {
        let Ok(signal) = Signal::try_from(received.ssi_signo as i32) else {
            continue;
        };
        // The terminal sends these to the program too, once that has started.
        let is_typed = received.ssi_code == libc::SI_KERNEL && signal != Signal::SIGHUP;
        if std::mem::take(&mut came_early) || !is_typed {
            let _ = kill(child, signal);
        }
    }
}

/// The program's status, as a shell gives it.
fn wait_for(child: Pid) -> Result<u8, Errno> {
    loop {
        match waitpid(child, None) {
            Ok(WaitStatus::Exited(_, status)) => return Ok(status as u8),
            Ok(WaitStatus::Signaled(_, signal, _)) => return Ok(128 + signal as u8),
            Ok(_) | Err(Errno::EINTR) => {}
            Err(errno) => return Err(errno),
        }
    }
}
