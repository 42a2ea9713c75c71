//! What the commands that act on one node share.

use anyhow::Result;
use madrigal::topology::NodeName;
use madrigal::wire::{Dialect, printable};
use madrigal::{ClassError, ClassErrorKind, Lid};
use serde_json::Value;

use crate::context::Context;
use crate::outcome::{Outcome, UsageError};
use crate::output::Output;

/// A VPD dialect, as an option's value.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum DialectName {
    /// The specification's: commands and answers are Sends
    Send,
    /// That of ibutils: Get and Set
    GetSet,
}

impl From<DialectName> for Dialect {
    fn from(name: DialectName) -> Dialect {
        match name {
            DialectName::Send => Dialect::Send,
            DialectName::GetSet => Dialect::GetSet,
        }
    }
}

/// Says that a read failed after a write that did not.
pub const NOT_READ_BACK: &str = "the write succeeded, but cannot be read back";

/// Makes an operation that is impossible on any node a usage error.
pub fn blame_usage(error: ClassError) -> anyhow::Error {
    match error.kind() {
        ClassErrorKind::Invalid(reason) => UsageError(reason.clone()).into(),
        _ => error.into(),
    }
}

/// Runs `action` on `node`, and prints the text that it gives. With `--json` it prints `line`
/// instead, which `action` may add to, with `lid` and on failure `error`.
pub fn act(
    context: &Context,
    out: &mut Output,
    node: &str,
    mut line: Value,
    action: impl FnOnce(Lid, &mut Value) -> Result<String>,
) -> Result<Outcome> {
    let lid = context.resolve(node)?;
    line["lid"] = lid.0.into();
    let result = action(lid, &mut line);
    match &result {
        Ok(_) if context.json() => out.json_line(&line)?,
        Ok(text) => out.put(text).end_line()?,
        Err(error) if context.json() && !error.is::<UsageError>() => {
            line["error"] = format!("{error:#}").into();
            out.json_line(&line)?;
        }
        Err(_) => {}
    }
    result.map(|_| Outcome::Done)
}

/// How a question names the node that the user called `node`.
pub fn target(node: &str, lid: Lid) -> String {
    match NodeName::parse(node) {
        NodeName::Lid(_) => format!("LID {lid}"),
        _ => format!("\"{}\" (LID {lid})", printable(node.as_bytes())),
    }
}
