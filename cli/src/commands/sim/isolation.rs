//! Hides this machine's adapters from the program of `sim run`, in a mount namespace.

use std::fs;
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use landlock::{
    AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules,
};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getegid, geteuid};
use rustix::thread::{self, CapabilitySet};

use crate::output::note;

const DEVICE_FILES: &str = "/dev/infiniband";
/// How soon a new adapter is hidden. Its link takes seconds to come up.
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// With any of these, root could undo a mount or reach a device past it.
const WITHHELD: [CapabilitySet; 6] = [
    CapabilitySet::SYS_ADMIN,
    CapabilitySet::MKNOD,
    CapabilitySet::SYS_PTRACE,
    CapabilitySet::DAC_READ_SEARCH,
    CapabilitySet::SYS_MODULE,
    CapabilitySet::SYS_RAWIO,
];

const NONE: Option<&str> = None;

/// The folders for the device files of adapters: in `/dev`, and in its copies, as in a chroot.
pub fn device_folders() -> Result<Vec<PathBuf>> {
    let mounts = fs::read("/proc/self/mounts").context("cannot read /proc/self/mounts")?;
    let mut folders = vec![PathBuf::from(DEVICE_FILES)];
    for line in String::from_utf8_lossy(&mounts).lines() {
        if let [_, place, "devtmpfs" | "tmpfs", ..] = Vec::from_iter(line.split(' '))[..] {
            folders.push(Path::new(&place.replace("\\040", " ")).join("infiniband"));
        }
    }
    folders.sort();
    folders.dedup();
    // Anyone may make a folder of that name in `/tmp`, for their own files.
    folders.retain(|it| may_hold_adapters(it) || (it == DEVICE_FILES && it.is_dir()));
    Ok(folders)
}

pub fn may_hold_adapters(folder: &Path) -> bool {
    match fs::read_dir(folder) {
        Ok(entries) => entries.flatten().any(|entry| is_adapter(&entry.path())),
        // Its files can be opened even if they cannot be listed.
        Err(_) => folder.is_dir(),
    }
}

fn empty(folder: &Path) -> Result<()> {
    let (source, kind) = (Some("none"), Some("tmpfs"));
    mount(source, folder, kind, MsFlags::MS_RDONLY, NONE).with_context(|| cannot_cover(folder))
}

fn cannot_cover(place: &Path) -> String {
    format!("cannot mount over {}", place.display())
}

/// Whether a file has a name such as `umad0`.
fn is_adapter(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let kind = name.trim_end_matches(|c: char| c.is_ascii_digit());
    kind != name && ["umad", "issm", "uverbs"].contains(&kind)
}

/// The descriptors that a program must not inherit: those of adapters, and those of folders, from
/// which a path leads to the mounts outside the namespace.
pub fn leaking_descriptors() -> Result<Vec<RawFd>> {
    let open = fs::read_dir("/proc/self/fd")?.flatten();
    let leaks = |link: &Path| link.is_dir() || link.read_link().is_ok_and(|to| is_adapter(&to));
    let leaking = open.filter(|entry| leaks(&entry.path()));
    Ok(Vec::from_iter(leaking.filter_map(|entry| {
        entry.file_name().to_str()?.parse().ok()
    })))
}

/// This process's own mounts, which the programs that it starts will share.
pub struct Namespace {
    has_user_namespace: bool,
}

impl Namespace {
    /// Moves this process, which must still have only one thread, into a new mount namespace.
    pub fn enter() -> Result<Namespace> {
        let has_user_namespace = unshare(CloneFlags::CLONE_NEWNS).is_err();
        if has_user_namespace {
            let (user, group) = (geteuid(), getegid());
            unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)
                .context("cannot make a user namespace")?;
            fs::write("/proc/self/setgroups", "deny")
                .and_then(|()| fs::write("/proc/self/uid_map", format!("{user} {user} 1")))
                .and_then(|()| fs::write("/proc/self/gid_map", format!("{group} {group} 1")))
                .context("cannot map the user into a user namespace")?;
        }
        // The machine's later mounts still come in, as an automounter needs, but none goes out.
        mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE)
            .context("cannot detach the mounts from the machine's")?;
        Ok(Namespace { has_user_namespace })
    }

    /// Shows the file or folder `ours` in the place of `theirs`.
    pub fn cover(&self, theirs: &Path, ours: &Path) -> Result<()> {
        let flags = MsFlags::MS_BIND | MsFlags::MS_REC;
        mount(Some(ours), theirs, NONE, flags, NONE).with_context(|| cannot_cover(theirs))
    }

    /// Shows a new, empty folder in the place of `theirs`.
    pub fn cover_with_memory(&self, theirs: &Path) -> Result<()> {
        let (source, kind, mode) = (Some("none"), Some("tmpfs"), Some("mode=755"));
        mount(source, theirs, kind, MsFlags::empty(), mode).with_context(|| cannot_cover(theirs))
    }

    /// Leaves a folder writable only through descriptors that are open already, and in the mounts
    /// within it.
    pub fn make_read_only(&self, folder: &Path) -> Result<()> {
        self.cover(folder, folder)?;
        let flags = MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY;
        mount(NONE, folder, NONE, flags, NONE).with_context(|| cannot_cover(folder))
    }

    /// Empties `folders`.
    pub fn hide(&self, folders: &[PathBuf]) -> Result<()> {
        folders.iter().try_for_each(|folder| empty(folder))?;
        // A working folder stays where it was, beneath the new mount.
        let here = std::env::current_dir().unwrap_or_default();
        match folders.iter().find(|folder| here.starts_with(folder)) {
            Some(folder) => Ok(std::env::set_current_dir(folder)?),
            None => Ok(()),
        }
    }

    /// Starts a thread that empties `/dev/infiniband` whenever a driver makes it anew. The thread
    /// keeps the rights that [`seal`](Self::seal) takes from this one.
    pub fn hide_later_adapters(&self) -> Result<()> {
        let watch = || {
            let folder = Path::new(DEVICE_FILES);
            loop {
                std::thread::sleep(LOOK_EVERY);
                if may_hold_adapters(folder)
                    && let Err(error) = empty(folder)
                    && may_hold_adapters(folder)
                {
                    note(format_args!("a new adapter cannot be hidden: {error:#}"));
                    // The signal is passed on to the program.
                    _ = kill(Pid::this(), Signal::SIGTERM);
                    return;
                }
            }
        };
        let thread = std::thread::Builder::new().spawn(watch);
        thread.map(drop).context("cannot start a thread")
    }

    /// Keeps the programs that this thread starts from changing the mounts or leaving them.
    pub fn seal(self) -> Result<()> {
        let mut sets = thread::capabilities(None)?;
        for capability in WITHHELD {
            thread::remove_capability_from_bounding_set(capability)
                .context("cannot give up a capability")?;
            sets.inheritable -= capability;
        }
        thread::set_capabilities(None, sets)?;
        if self.has_user_namespace {
            return Ok(());
        }
        // Like a user namespace, any Landlock domain closes /proc/PID/root of the processes
        // outside it. This one allows all that it handles.
        let ruleset = Ruleset::default().set_compatibility(CompatLevel::SoftRequirement);
        let ruleset = ruleset.handle_access(AccessFs::Refer)?.create()?;
        let ruleset = ruleset.add_rules(path_beneath_rules(["/"], AccessFs::Refer))?;
        ruleset.no_new_privs(false).restrict_self()?;
        Ok(())
    }
}
