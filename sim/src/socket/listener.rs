//! The daemon's socket in the file system.

use std::fs;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use madrigal_device::DeviceError;
use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::sys::socket::{self, AddressFamily, Backlog, SockFlag, SockType, UnixAddr, sockopt};
use nix::sys::stat::{Mode, fchmod};
use nix::sys::time::{TimeVal, TimeValLike};

fn new_socket(flags: SockFlag) -> Result<OwnedFd, Errno> {
    socket::socket(
        AddressFamily::Unix,
        SockType::SeqPacket,
        flags | SockFlag::SOCK_CLOEXEC,
        None,
    )
}

/// The two ends of a connection that has no name.
pub fn pair() -> Result<(OwnedFd, OwnedFd), Errno> {
    socket::socketpair(
        AddressFamily::Unix,
        SockType::SeqPacket,
        None,
        SockFlag::SOCK_CLOEXEC,
    )
}

/// A socket address holds only 107 bytes, so a longer path is reached through a descriptor.
fn short_name(path: &Path) -> Result<(OwnedFd, PathBuf), Errno> {
    let anchor = open(path, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())?;
    let name = format!("/proc/self/fd/{}", anchor.as_raw_fd());
    Ok((anchor, name.into()))
}

/// Connects, waiting at most `timeout` for room in the listener's queue.
pub fn connect(path: &Path, timeout: Duration) -> Result<OwnedFd, Errno> {
    let connection = new_socket(SockFlag::empty())?;
    let timeout = TimeVal::milliseconds(timeout.as_millis() as i64);
    socket::setsockopt(&connection, sockopt::SendTimeout, &timeout)?;
    let (_anchor, address) = match UnixAddr::new(path) {
        Ok(address) => (None, address),
        Err(_) => {
            let (anchor, name) = short_name(path)?;
            (Some(anchor), UnixAddr::new(&name)?)
        }
    };
    loop {
        match socket::connect(connection.as_raw_fd(), &address) {
            Err(Errno::EINTR) => {}
            outcome => return outcome.map(|()| connection),
        }
    }
}

/// A listening socket, whose file goes when it does.
pub struct Listener {
    pub socket: UnixListener,
    path: PathBuf,
    identity: (u64, u64),
}

impl Listener {
    /// Listens at `path`, which appears only once a connection would succeed.
    pub fn bind(path: &Path) -> Result<Listener, DeviceError> {
        let action = format!("listen at {}", path.display());
        Listener::try_bind(path).map_err(DeviceError::os(action))
    }

    fn try_bind(path: &Path) -> io::Result<Listener> {
        static DRAFTS: AtomicU32 = AtomicU32::new(0);
        let path = std::path::absolute(path)?;
        remove_if_stale(&path)?;
        let folder = path.parent().unwrap_or(&path);
        let number = DRAFTS.fetch_add(1, Ordering::Relaxed);
        let name = format!(".madrigal-{}-{number}", std::process::id());
        let draft = folder.join(&name);
        let (_anchor, short_folder) = short_name(folder)?;
        let address = UnixAddr::new(&draft).or_else(|_| UnixAddr::new(&short_folder.join(name)))?;

        let socket = new_socket(SockFlag::SOCK_NONBLOCK)?;
        // Whoever connects can change the fabric. The file takes its mode from the socket.
        fchmod(&socket, Mode::S_IRUSR | Mode::S_IWUSR)?;
        socket::bind(socket.as_raw_fd(), &address)?;
        // Unlike a rename, a link fails if a rival got there first.
        let published = socket::listen(&socket, Backlog::MAXALLOWABLE)
            .map_err(io::Error::from)
            .and_then(|()| fs::hard_link(&draft, &path));
        let identity = identity(&draft);
        fs::remove_file(&draft)?;
        published?;
        Ok(Listener {
            socket: socket.into(),
            path,
            identity: identity?,
        })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if identity(&self.path).is_ok_and(|now| now == self.identity) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

fn identity(path: &Path) -> io::Result<(u64, u64)> {
    fs::symlink_metadata(path).map(|file| (file.dev(), file.ino()))
}

/// Removes what a killed daemon left at `path`, and nothing else.
fn remove_if_stale(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
        Ok(file) if !file.file_type().is_socket() => {
            Err(io::Error::other("it exists and is not a socket"))
        }
        Ok(_) => match connect(path, Duration::from_millis(100)) {
            Err(Errno::ECONNREFUSED) => fs::remove_file(path),
            Ok(_) | Err(Errno::EAGAIN | Errno::EPROTOTYPE) => {
                Err(io::Error::other("another program is listening there"))
            }
            Err(errno) => Err(errno.into()),
        },
    }
}
