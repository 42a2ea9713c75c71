//! The options that say what a site takes for healthy. `check`, the pictures and the monitors share them.

use std::path::PathBuf;

use anyhow::Result;
use madrigal::health::{Accepted, Check, ExpectedFirmware, Kind, Threshold};
use madrigal::snapshot::Rate;

use crate::context::Context;
use crate::report::one_of;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "rules")]
pub struct RuleOptions {
    /// The most that a counter or another fact may show, or `off`; `errors` names all error counters (may be repeated)
    #[arg(
        long,
        value_name = "NAME=N",
        value_delimiter = ',',
        help_heading = "Rules"
    )]
    threshold: Vec<Threshold>,
    /// Leave out findings of these kinds
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = one_of(Kind::of_findings()), help_heading = "Rules")]
    ignore: Vec<Kind>,
    /// Leave out the findings that this file lists, as lines of KIND NODE [PORT]
    #[arg(long, value_name = "FILE", help_heading = "Rules")]
    accept: Option<PathBuf>,
    /// The rates that links should have, such as 4xNDR,2xNDR
    #[arg(long, value_name = "RATE", value_delimiter = ',', value_parser = rate, help_heading = "Rules")]
    expect_rate: Vec<Rate>,
    /// The firmware that nodes should have, alone or after PSID= or 0xDEVICE=
    #[arg(
        long,
        value_name = "VERSION",
        value_delimiter = ',',
        help_heading = "Rules"
    )]
    expect_firmware: Vec<ExpectedFirmware>,
}

/// A speed alone has four lanes.
fn rate(text: &str) -> Result<Rate, &'static str> {
    let text = text.trim().to_uppercase().replacen(
        'X',
        "x",
        usize::from(text.trim().starts_with(|it: char| it.is_ascii_digit())),
    );
    let rate = text.parse().or_else(|_| format!("4x{text}").parse()).ok();
    rate.filter(|rate: &Rate| rate.gigabits() > 0.0)
        .ok_or("give a rate such as 4xNDR or HDR")
}

impl RuleOptions {
    pub fn check(&self, context: &Context) -> Result<Check> {
        let mut check = self
            .ignore
            .iter()
            .copied()
            .fold(Check::default(), Check::ignore);
        check = self.threshold.iter().copied().fold(check, Check::threshold);
        check = self
            .expect_rate
            .iter()
            .copied()
            .fold(check, Check::expect_rate);
        check = self
            .expect_firmware
            .iter()
            .cloned()
            .fold(check, Check::expect_firmware);
        if let Some(path) = &self.accept {
            context.check_source(path)?;
            check = check.accept(Accepted::load(path)?);
        }
        Ok(check)
    }

    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.accept.iter()
    }
}
