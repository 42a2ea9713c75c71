//! What the commands that sweep once and print rows share.

use anyhow::Result;
use madrigal::snapshot::Selection;
use madrigal::sweep::Discovery;

use crate::csv::CsvFlag;
use crate::filter::FilterOptions;
use crate::watch::Limits;

#[derive(clap::Args)]
pub struct SweepOptions {
    #[command(flatten)]
    pub csv: CsvFlag,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub filter: FilterOptions,
}

impl SweepOptions {
    /// The nodes that pass the filter. Only the problems that concern them are left in `found`.
    pub fn narrow(&self, found: &mut Discovery) -> Result<Selection> {
        let (topology, problems) = (&found.topology, &mut found.problems);
        let chosen = self.filter.filter().select(topology)?;
        problems.retain(|problem| problem.concerns(topology, &chosen));
        Ok(chosen)
    }
}
