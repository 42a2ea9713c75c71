//! What the commands that sweep once and print rows share.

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
