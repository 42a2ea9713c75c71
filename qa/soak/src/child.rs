//! The processes of a run. Each answers a line on its input with its tally, and ends with its input.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{self, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use crate::footprint::Footprint;
use crate::tally::Tally;

/// So long that only a hang reaches it, however busy the machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// It is killed when this is dropped.
pub struct Child {
    process: process::Child,
    role: &'static str,
    lines: Receiver<String>,
}

impl Child {
    /// Starts it at the node whose LID is `node`. `options` are separated by spaces.
    pub fn start(role: &'static str, socket: &Path, node: u8, options: &str) -> Result<Child> {
        let mut process = Command::new(std::env::current_exe()?)
            .arg(role)
            .arg(socket)
            .args(options.split_whitespace())
            .env("MADRIGAL_NODE", node.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let output = BufReader::new(process.stdout.take().expect("it is a pipe"));
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            let mut lines = output.lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        Ok(Child {
            process,
            role,
            lines,
        })
    }

    /// Its counts so far. It gives them only once it is at work.
    pub fn tally(&mut self) -> Result<Tally> {
        // If it has died, the answer says how.
        let _ = writeln!(self.process.stdin.as_ref().expect("it is a pipe"));
        self.answer()
    }

    /// Has it finish its work, and gives its last counts.
    pub fn finish(mut self) -> Result<Tally> {
        self.process.stdin = None;
        let tally = self.answer()?;
        ensure!(self.process.wait()?.success(), "a {} failed", self.role);
        Ok(tally)
    }

    fn answer(&mut self) -> Result<Tally> {
        match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => Ok(Tally::parse(&line)),
            Err(RecvTimeoutError::Timeout) => bail!("a {} hangs", self.role),
            Err(_) => bail!("a {} ended with {}", self.role, self.process.wait()?),
        }
    }

    /// Waits until its counts are as `holds` wants them, which is `what`.
    pub fn wait_until(&mut self, what: &str, holds: impl Fn(&Tally) -> bool) -> Result<()> {
        eventually(what, || Ok(holds(&self.tally()?)))
    }

    pub fn footprint(&self) -> Result<Footprint> {
        Footprint::of(self.process.id())
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.process.id().cast_signed())
    }

    /// Returns once all its threads stand still.
    pub fn stop(&self) -> Result<()> {
        kill(self.pid(), Signal::SIGSTOP)?;
        let status = waitpid(self.pid(), Some(WaitPidFlag::WUNTRACED))?;
        let is_stopped = matches!(status, WaitStatus::Stopped(..));
        ensure!(is_stopped, "a {} ended: {status:?}", self.role);
        Ok(())
    }

    pub fn resume(&self) -> Result<()> {
        Ok(kill(self.pid(), Signal::SIGCONT)?)
    }

    /// Fails if it had ended by itself.
    pub fn kill(mut self) -> Result<()> {
        self.process.kill()?;
        let status = self.process.wait()?;
        let was_alive = status.signal() == Some(Signal::SIGKILL as i32);
        ensure!(was_alive, "a {} ended with {status}", self.role);
        Ok(())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !holds()? {
        ensure!(start.elapsed() < PATIENCE, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

/// The child's side: answers until its input ends.
pub fn report(tally: impl Fn() -> Result<Tally>) -> Result<()> {
    // A child that is stopped would not notice the end of its input.
    nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
    for _ in io::stdin().lines().map_while(Result::ok) {
        println!("{}", tally()?);
    }
    Ok(())
}
