//! The options by which a command gets into a secured fabric, and keeps its manners there.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use madrigal::snapshot::{Cause, Conditions, Reading, SweepError};
use madrigal::sweep::{DiscoveryError, Problem, TargetError};
use madrigal::{DiagsConfig, Keys, Options, Via};

use crate::options::{Fabric, number, variable};
use crate::outcome::UsageError;
use crate::output::note;
use crate::report::counted;

/// The SMPs in flight to one node, unless the port's window is smaller.
const SMPS_PER_NODE: u16 = 4;

pub const M_KEY_REMEDIES: &str = "give the M_Key with --m-key or MADRIGAL_M_KEY, or the subnet manager's \
    files of keys with --key-dir; or ask the subnet administrator with --via sa, which needs no M_Key";
pub const KEY_REMEDIES: &str = "give the keys with --m-key, --vendor-key and --performance-key, or the \
    subnet manager's files of keys with --key-dir; --via sa needs no M_Key";

/// The keys are text until they are used, since the parser would print one that is mistyped.
#[derive(clap::Args)]
#[command(next_help_heading = "Access to the fabric")]
pub struct AccessOptions {
    /// Where the topology comes from; sa sends no SMP and needs no M_Key [default: smp]
    #[arg(long, global = true)]
    via: Option<Source>,
    /// The fabric's M_Key; the variable keeps it out of `ps` [env: MADRIGAL_M_KEY]
    #[arg(long, global = true, value_name = "KEY")]
    m_key: Option<String>,
    /// The key of the vendor classes [env: MADRIGAL_VENDOR_KEY]
    #[arg(long, global = true, value_name = "KEY")]
    vendor_key: Option<String>,
    /// The key of the performance class [env: MADRIGAL_PERFORMANCE_KEY]
    #[arg(long, global = true, value_name = "KEY")]
    performance_key: Option<String>,
    /// The subnet administrator's key [env: MADRIGAL_SA_KEY]
    #[arg(long, global = true, value_name = "KEY")]
    sa_key: Option<String>,
    /// The subnet manager's files of keys by port, such as /var/cache/opensm [env: MADRIGAL_KEY_DIR]
    #[arg(long, global = true, value_name = "DIR")]
    key_dir: Option<PathBuf>,
    /// An ibdiag.conf [default on adapters: /etc/infiniband-diags/ibdiag.conf]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The partition of all requests but SMPs [default: the default partition]
    #[arg(long, global = true, value_parser = number::<u16>)]
    pkey: Option<u16>,
    /// Their service level [default: that of each path]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u8).range(..16))]
    sl: Option<u8>,
    /// The most SMPs in the fabric at once [default: 8]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    smp_window: Option<u16>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Source {
    Smp,
    Sa,
}

type SetKey = fn(Keys, u64) -> Keys;

impl AccessOptions {
    /// A simulated fabric has nothing to do with this machine's file, which may be for root's eyes alone.
    pub fn config(&self, fabric: &Fabric) -> Result<DiagsConfig> {
        let usual = Path::new(DiagsConfig::USUAL_PATH);
        let usual =
            Some(usual).filter(|it| matches!(fabric, Fabric::Local) && File::open(it).is_ok());
        let config = self.config.as_deref().or(usual).map(DiagsConfig::load);
        Ok(config.transpose()?.unwrap_or_default())
    }

    pub fn is_via_sa(&self) -> bool {
        self.via == Some(Source::Sa)
    }

    /// An option outranks its variable, and that what `options` have.
    pub fn apply(&self, mut options: Options) -> Result<Options> {
        let mut keys = options.given_keys().clone();
        let kinds: [(_, _, SetKey); 4] = [
            (&self.m_key, "M_KEY", Keys::m_key),
            (&self.vendor_key, "VENDOR_KEY", Keys::vendor_key),
            (
                &self.performance_key,
                "PERFORMANCE_KEY",
                Keys::performance_key,
            ),
            (&self.sa_key, "SA_KEY", Keys::sa_key),
        ];
        for (given, name, set) in kinds {
            let source = match given {
                Some(_) => format!("--{}", name.to_lowercase().replace('_', "-")),
                None => format!("MADRIGAL_{name}"),
            };
            let inherited = || Some(variable(&source)?.to_string_lossy().into());
            if let Some(text) = given.clone().or_else(inherited) {
                let wrong = format!("{source} takes 64 bits, in decimal or in hex after 0x");
                keys = set(keys, number(text.trim()).or(Err(UsageError(wrong)))?);
            }
        }
        let inherited = || variable("MADRIGAL_KEY_DIR").map(PathBuf::from);
        if let Some(folder) = self.key_dir.clone().or_else(inherited) {
            keys = keys.from_folder(folder)?;
        }
        options = self
            .pkey
            .into_iter()
            .fold(options.keys(keys), Options::pkey);
        options = self.sl.into_iter().fold(options, Options::sl);
        if let Some(window) = self.smp_window {
            options = options.smp_window(window, window.min(SMPS_PER_NODE));
        }
        Ok(options.via(if self.is_via_sa() { Via::Sa } else { Via::Smp }))
    }
}

/// Whether `error` comes down to a wrong or missing M_Key.
pub fn is_key_refused(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(DiscoveryError::Key { .. }))
        || error.downcast_ref().is_some_and(SweepError::is_key_refused)
}

/// Names the remedies, if a key is among the `causes` of a command's gaps.
pub fn advise(mut causes: impl Iterator<Item = Cause>) {
    if causes.any(|cause| cause == Cause::Key) {
        note(KEY_REMEDIES);
    }
}

/// Gathers from a sweep's rows whether a key or a partition kept it out, to say so once.
#[derive(Default)]
pub struct Barred(BTreeSet<Cause>);

impl Barred {
    pub fn note(&mut self, reading: &Reading) {
        self.add(reading.errors().map(TargetError::cause));
    }

    fn add(&mut self, causes: impl Iterator<Item = Cause>) {
        self.0
            .extend(causes.filter(|it| matches!(it, Cause::Key | Cause::Partition)));
    }

    pub fn tell(mut self, problems: &[Problem]) {
        self.add(problems.iter().filter_map(Problem::excuse).cloned());
        for cause in &self.0 {
            note(format_args!("some nodes were not examined: {cause}"));
        }
        advise(self.0.into_iter());
    }
}

pub fn note_managers_view() {
    note("the nodes and links are the subnet manager's view, which may be behind the fabric");
}

/// Says what a reader of the results should know of how they came about. Loss is told by [`note_loss`].
pub fn note_conditions(conditions: Conditions) {
    if conditions.via_sa {
        note_managers_view();
    }
    if conditions.changed_links != 0 {
        let links = counted(conditions.changed_links, "link");
        note(format_args!(
            "{links} changed during discovery; the results have the later state"
        ));
    }
}

pub fn note_loss(conditions: Conditions) {
    if conditions.loss > 0.0 {
        let percent = conditions.loss * 100.0;
        note(format_args!(
            "warning: loss on the way: {percent:.1}% of the requests had to be repeated"
        ));
    }
}
