//! Asking before a physical fabric is changed.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};

use crate::context::Context;
use crate::options::Fabric;

/// The option of the commands that write.
#[derive(clap::Args)]
pub struct Consent {
    /// Do not ask before writing to a physical fabric
    #[arg(long, short)]
    yes: bool,
}

impl Consent {
    /// Fails unless the user wants `change`. Only someone at a terminal is asked, so that scripts
    /// need no `--yes`.
    pub fn ask(&self, context: &Context, change: impl Display) -> Result<()> {
        let is_attended = io::stdin().is_terminal() && io::stderr().is_terminal();
        if self.yes || *context.fabric() != Fabric::Local || !is_attended {
            return Ok(());
        }
        write!(io::stderr(), "{change} on the physical fabric? [y/N] ")?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        let is_yes = matches!(&*answer.trim().to_ascii_lowercase(), "y" | "yes");
        ensure!(is_yes, "not confirmed, so nothing was written");
        Ok(())
    }
}
