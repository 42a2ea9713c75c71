//! Boots the guest: software emulation, no network adapter and no host folder.
//!
//! Its only ways out are three serial ports: the kernel's console, the suite's output, and
//! the JUnit XML.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::image::installed;
use super::kernel::Kernel;
use crate::workspace::Running;

const MACHINE: &str = "-accel tcg -cpu Westmere -smp 2 -m 1024 \
                       -nodefaults -no-user-config -nic none -display none -no-reboot";
const KERNEL_ARGUMENTS: &str = "console=ttyS0 quiet panic=-1 oops=panic mitigations=off \
                                cryptomgr.notests tsc=reliable no_timer_check";

/// Begins the last line that `hw-tests/guest/init` prints.
const STATUS: &str = "guest status: ";

/// The longest that a guest lives.
const LIFETIME: Duration = Duration::from_secs(30 * 60);
/// How much longer than one test's time limit it may be silent.
const GRACE: Duration = Duration::from_secs(60);

/// Runs the image to its end, and tells whether the suite passed.
pub fn boot(
    folder: &Path,
    kernel: &Kernel,
    image: &Path,
    junit: &Path,
    time_limit: u32,
) -> Result<bool> {
    let (console, xml) = (folder.join("console.log"), folder.join("serial.xml"));
    let mut command = Command::new(installed("qemu-system-x86_64", "qemu-system-x86")?);
    command.args(MACHINE.split_whitespace());
    command.arg("-kernel").arg(kernel.image());
    command.arg("-initrd").arg(image);
    command.args(["-append", KERNEL_ARGUMENTS]);
    let file = |path: &Path| format!("file:{}", path.display());
    for port in [file(&console), "stdio".into(), file(&xml)] {
        command.args(["-serial", &port]);
    }
    let private = tempfile::tempdir()?;
    let monitor = private.path().join("monitor");
    let listening = format!("unix:{},server,nowait", monitor.display());
    command.args(["-monitor", &listening]);
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
    let mut qemu = Running(child.context("cannot start QEMU")?);

    let silence = Duration::from_secs(time_limit.into()) + GRACE;
    let has_passed = relay(&mut qemu, silence)
        .inspect_err(|_| _ = log_processors(&monitor, &console))
        .with_context(|| format!("the guest broke off: see {}", console.display()))?;
    drop(qemu);
    fs::copy(&xml, junit).with_context(|| format!("cannot write {}", junit.display()))?;
    Ok(has_passed)
}

/// Ends QEMU, after adding its processors' registers to the log. A guest whose kernel has stopped shows nothing itself.
fn log_processors(monitor: &Path, log: &Path) -> Result<()> {
    let mut monitor = UnixStream::connect(monitor)?;
    monitor.set_read_timeout(Some(GRACE))?;
    monitor.write_all(b"info registers -a\nquit\n")?;
    let mut log = fs::File::options().append(true).open(log)?;
    for line in BufReader::new(monitor).lines() {
        match line? {
            echo if echo.starts_with("(qemu)") => {}
            line => writeln!(log, "{line}")?,
        }
    }
    Ok(())
}

/// Prints the suite's lines, up to its status.
fn relay(qemu: &mut Running, silence: Duration) -> Result<bool> {
    let output = BufReader::new(qemu.0.stdout.take().context("no pipe")?);
    let (send, lines) = mpsc::channel();
    let mut output = output.split(b'\n');
    thread::spawn(move || output.try_for_each(|line| send.send(line.ok()?).ok()));
    let start = Instant::now();
    loop {
        let line = match lines.recv_timeout(silence) {
            Ok(line) => String::from_utf8_lossy(&line).trim_end().to_owned(),
            Err(RecvTimeoutError::Timeout) => bail!("it was silent for {silence:?}"),
            Err(RecvTimeoutError::Disconnected) => bail!("QEMU ended with {}", qemu.0.wait()?),
        };
        if let Some(status) = line.strip_prefix(STATUS) {
            return Ok(status == "0");
        }
        println!("{line}");
        ensure!(start.elapsed() < LIFETIME, "it ran for {LIFETIME:?}");
    }
}
