//! Asking before a physical fabric is changed.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;

use anyhow::{Context as _, Result, ensure};
use madrigal::Destination;
use madrigal::topology::NodeName;
use madrigal::wire::printable;
use nix::unistd::ttyname;

use crate::context::Context;
use crate::options::Fabric;
use crate::resolve;

/// The option of the commands that write.
#[derive(clap::Args)]
pub struct Consent {
    /// Do not ask before writing to a physical fabric
    #[arg(long, short)]
    yes: bool,
}

impl Consent {
    /// Fails unless NODE, which led to `found`, is one node and the user wants the `change`, which
    /// is worded around its name. Only someone at a terminal is asked, so scripts need no `--yes`.
    pub fn ask(
        &self,
        context: &Context,
        node: &str,
        found: Destination,
        change: impl FnOnce(&str) -> String,
    ) -> Result<()> {
        let name = match NodeName::parse(node) {
            _ if found.address().grh.is_some() => found.to_string(),
            // Any other name has been checked by the discovery that resolved it.
            NodeName::Lid(lid) => resolve::check_lid(context, lid).map(|()| found.to_string())?,
            _ => format!("\"{}\" ({found})", printable(node.as_bytes())),
        };
        self.confirm(context, &change(&name))
    }

    /// Fails unless the user wants the `change`.
    pub fn confirm(&self, context: &Context, change: &str) -> Result<()> {
        if self.yes || *context.fabric() != Fabric::Local || !io::stdin().is_terminal() {
            return Ok(());
        }
        let question = format!("{change} on the physical fabric? [y/N] ");
        show(&question).context("cannot ask on the terminal, so nothing was written")?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        let is_yes = matches!(&*answer.trim().to_ascii_lowercase(), "y" | "yes");
        ensure!(is_yes, "not confirmed, so nothing was written");
        Ok(())
    }
}

/// Writes to the terminal of standard input, since both outputs may go elsewhere.
fn show(text: &str) -> io::Result<()> {
    let mut input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    // After `</dev/tty` the descriptor can only read, and after `su` the name cannot be opened.
    input
        .write_all(text.as_bytes())
        .or_else(|_| std::fs::write(ttyname(&input)?, text))
}
