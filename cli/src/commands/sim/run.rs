//! `madrigal sim run`.

use std::env;
use std::ffi::{CString, OsString};
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, poll};
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawnp};
use nix::sys::signal::{SigSet, SigmaskHow, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;

use super::Setup;
use crate::context::Context;
use crate::outcome::Outcome;
use crate::output::note;

const LIBRARY: &str = "libibumad.so.3";
/// Under an installation's prefix, or beside a command that cargo built.
const LIBRARY_FOLDER: &str = "lib/madrigal";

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
Unmodified programs that use libibumad work, such as OpenSM and the diagnostics.
MADRIGAL_NODE names the node that a program runs on.

Examples:
  madrigal sim run fabric.topo -- ibnetdiscover
  madrigal sim run dragonfly:72 --blank -- opensm --once --log_file stdout
  madrigal sim run fat-tree:36 --scenario flap.txt -- ./my-monitor")]
pub struct Args {
    #[command(flatten)]
    setup: Setup,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let library = library_folder()?;
    let private = tempfile::Builder::new().prefix("madrigal-").tempdir();
    let private = private.context("cannot make a folder for the simulator's socket")?;
    let socket = private.path().join("fabric");

    // Blocked before the simulator's thread starts, so that it inherits the mask.
    let signals = SigSet::from_iter(FORWARDED);
    let mask = signals
        .thread_swap_mask(SigmaskHow::SIG_BLOCK)
        .context("cannot block signals")?;
    let _simulator = args.setup.start(context, &socket)?;
    let signals = SignalFd::with_flags(&signals, SfdFlags::SFD_CLOEXEC)?;
    let came_while_loading =
        poll(&mut [PollFd::new(signals.as_fd(), PollFlags::POLLIN)], 0u8)? != 0;

    let child = match spawn(args.command.clone(), environment(&socket, &library), &mask) {
        Ok(child) => child,
        Err(errno) => {
            note(format_args!(
                "cannot run {}: {}",
                args.command[0].display(),
                errno.desc()
            ));
            return Ok(Outcome::Exit(if errno == Errno::ENOENT {
                127
            } else {
                126
            }));
        }
    };
    std::thread::spawn(move || forward(&signals, child, came_while_loading));
    wait_for(child)
        .map(Outcome::Exit)
        .context("cannot wait for the program")
}

fn library_folder() -> Result<PathBuf> {
    let command = env::current_exe().context("cannot tell where this command is installed")?;
    let folders = command
        .ancestors()
        .skip(1)
        .take(2)
        .map(|root| root.join(LIBRARY_FOLDER));
    let folder = folders
        .clone()
        .find(|folder| folder.join(LIBRARY).is_file())
        .with_context(|| {
            let searched: Vec<_> = folders.map(|folder| folder.display().to_string()).collect();
            format!(
                "madrigal's {LIBRARY} is not in {}. In madrigal's source tree, \
             `cargo xtask install --prefix DIR` installs it with the command, and \
             `cargo xtask build` builds both in target/release",
                searched.join(" or ")
            )
        })?;
    // The loader would split or expand the name, and quietly use the real adapters instead.
    ensure!(
        !folder
            .as_os_str()
            .as_bytes()
            .iter()
            .any(|byte| b":;$".contains(byte)),
        "LD_LIBRARY_PATH cannot name {}, since that has a colon, semicolon or dollar sign",
        folder.display()
    );
    Ok(folder)
}

/// This process's environment, with the private fabric in place of any other.
fn environment(socket: &Path, library: &Path) -> Vec<OsString> {
    let mut search = library.as_os_str().to_owned();
    if let Some(rest) = env::var_os("LD_LIBRARY_PATH").filter(|rest| !rest.is_empty()) {
        search.extend([":".into(), rest]);
    }
    let replaced = ["LD_LIBRARY_PATH", "MADRIGAL_FABRIC", "MADRIGAL_SIM"];
    let kept = env::vars_os().filter(|(name, _)| !replaced.iter().any(|it| name == it));
    let ours = [
        ("LD_LIBRARY_PATH".into(), search),
        ("MADRIGAL_FABRIC".into(), socket.into()),
    ];
    kept.chain(ours)
        .map(|(name, value)| [name, value].join("=".as_ref()))
        .collect()
}

/// Unlike `std::process::Command`, this can give the program the signal `mask` of the caller.
fn spawn(command: Vec<OsString>, environment: Vec<OsString>, mask: &SigSet) -> Result<Pid, Errno> {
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
    posix_spawnp(
        &command[0],
        &PosixSpawnFileActions::init()?,
        &attributes,
        &command,
        &environment,
    )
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
