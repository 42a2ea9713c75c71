//! Colour, where it is wanted.

use std::fmt::{self, Display};

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::{AnsiColor, Style};

use crate::output::Output;

/// Paints text by what it means, or leaves it alone.
#[derive(Clone, Copy, Debug, Default)]
pub struct Palette {
    is_on: bool,
}

impl Palette {
    /// On for a terminal or with `CLICOLOR_FORCE`, but never with `NO_COLOR`.
    pub fn of(out: &Output) -> Palette {
        let is_chosen = AutoStream::choice(&std::io::stdout()) != ColorChoice::Never;
        // anstream takes any value as a yes, but scripts that say 0 want plain text.
        let is_unforced = std::env::var_os("CLICOLOR_FORCE").is_some_and(|value| value == "0");
        Palette {
            is_on: is_chosen && (out.is_terminal() || !is_unforced),
        }
    }

    pub fn is_on(self) -> bool {
        self.is_on
    }

    pub fn bad(self, text: impl Display) -> impl Display {
        self.paint(AnsiColor::Red.on_default().bold(), text)
    }

    pub fn warning(self, text: impl Display) -> impl Display {
        self.paint(AnsiColor::Yellow.on_default(), text)
    }

    pub fn strong(self, text: impl Display) -> impl Display {
        self.paint(Style::new().bold(), text)
    }

    fn paint(self, style: Style, text: impl Display) -> impl Display {
        let style = if self.is_on { style } else { Style::new() };
        fmt::from_fn(move |f| {
            write!(f, "{style}")?;
            text.fmt(f)?;
            write!(f, "{style:#}")
        })
    }
}

/// Whether the terminal, if there is one, knows escape codes.
pub fn takes_escapes() -> bool {
    std::env::var_os("TERM").is_some_and(|name| name != "dumb")
}
