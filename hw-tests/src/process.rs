//! Talking to another process, in lines.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};

/// How long [`wait_until`] waits. Only a failure takes this long.
const PATIENCE: Duration = Duration::from_secs(30);

/// A running role or program. Its standard error is the test's. Dropping it kills it.
pub struct Process {
    name: String,
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Process {
    /// Starts `command`, which messages will call `name`.
    pub fn start(name: &str, command: &mut Command) -> Result<Process> {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.with_context(|| format!("cannot start {command:?}"))?;
        Ok(Process {
            name: name.to_owned(),
            output: BufReader::new(child.stdout.take().context("no pipe")?),
            child,
        })
    }

    /// Its process id, if it runs on this machine.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn input(&mut self) -> Result<&mut ChildStdin> {
        self.child.stdin.as_mut().context("no pipe")
    }

    /// Sends it a line.
    pub fn say(&mut self, line: impl Display) -> Result<()> {
        let written = self.input()?.write_all(format!("{line}\n").as_bytes());
        written.with_context(|| format!("{} has ended early", self.name))
    }

    /// The next line that it prints.
    pub fn hear(&mut self) -> Result<String> {
        let mut line = String::new();
        if self.output.read_line(&mut line)? == 0 {
            bail!("{} has ended early, with {}", self.name, self.child.wait()?);
        }
        Ok(line.trim_end().to_owned())
    }

    /// Waits for its next line, which must be `wanted`.
    pub fn expect(&mut self, wanted: &str) -> Result<()> {
        let (line, name) = (self.hear()?, &self.name);
        ensure!(line == wanted, "{name} said {line:?}, not {wanted:?}");
        Ok(())
    }

    /// Waits for it to say `ready`.
    pub fn ready(mut self) -> Result<Process> {
        self.expect("ready")?;
        Ok(self)
    }

    /// Closes its input, waits for it to succeed, and gives the rest of what it printed.
    pub fn finish(mut self) -> Result<String> {
        drop(self.child.stdin.take());
        let mut rest = Vec::new();
        self.output.read_to_end(&mut rest)?;
        let rest = String::from_utf8_lossy(&rest).into_owned();
        let (status, name) = (self.child.wait()?, &self.name);
        ensure!(status.success(), "{name} ended with {status}\n{rest}");
        Ok(rest)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Runs a command, which must succeed, and gives what it printed.
pub fn output(command: &mut Command) -> Result<String> {
    Process::start(&format!("{command:?}"), command)?.finish()
}

/// In a role: sends the test a line.
pub fn say(line: impl Display) {
    println!("{line}");
}

/// In a role: the test's next line.
pub fn hear() -> Result<String> {
    next_line()?.context("the test has ended")
}

/// The next line of standard input. Nothing past it is read, since a program that replaces
/// this one may need the rest.
pub(crate) fn next_line() -> Result<Option<String>> {
    let (mut line, mut byte) = (Vec::new(), [0]);
    while nix::unistd::read(io::stdin(), &mut byte)? == 1 {
        if byte == *b"\n" {
            return Ok(Some(String::from_utf8(line)?));
        }
        line.extend(byte);
    }
    Ok(None)
}

/// In a role: waits until the test [finishes](Process::finish) with it.
pub fn wait_for_end() -> Result<()> {
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}

/// Waits until `has_happened` says that `what` has.
pub fn wait_until(what: &str, mut has_happened: impl FnMut() -> bool) -> Result<()> {
    let start = Instant::now();
    while !has_happened() {
        ensure!(start.elapsed() < PATIENCE, "waited in vain until {what}");
        thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}

/// A program beside this one, on the path, or in `/usr/sbin`.
pub(crate) fn find_program(name: &str) -> Option<PathBuf> {
    let own = env::current_exe().ok()?.parent()?.to_owned();
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = [own].into_iter().chain(env::split_paths(&path));
    folders
        .chain(["/usr/sbin".into()])
        .map(|folder| folder.join(name))
        .find(|program| program.is_file())
}

/// The folder with the libraries that put stock programs on the simulator, if the kit has it.
pub(crate) fn replacements() -> Option<PathBuf> {
    let folder = env::current_exe()
        .ok()?
        .ancestors()
        .nth(2)?
        .join("lib/madrigal");
    folder.is_dir().then_some(folder)
}
