//! `madrigal snapshot`.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use madrigal::snapshot::Snapshot;

use crate::context::Context;
use crate::outcome::Outcome;
use crate::output::{Output, note};
use crate::report::counted;
use crate::watch::Limits;
use crate::{files, signals};

/// Save the fabric's topology, routes, inventory and counters in one file
#[derive(clap::Args)]
#[command(after_help = "\
FILE is replaced only once the new snapshot is whole. What did not answer is recorded too.
One with gaps and under nine tenths of FILE's nodes goes to FILE.partial instead.

Examples:
  madrigal snapshot monday.json
  madrigal diff monday.json                       What has changed since
  madrigal --sim monday.json check                Replay it on any machine
  madrigal snapshot monday.json.gz                A tenth of the size")]
pub struct Args {
    /// Where to write it, gzipped if that ends in .gz; or - for standard output
    file: PathBuf,
    /// Make up its names, GUIDs and serial numbers, so that it can be shown to others
    #[arg(long)]
    anonymize: bool,
    #[command(flatten)]
    limits: Limits,
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let is_stdout = args.file.as_os_str() == "-";
    if !is_stdout {
        context.check_output(&args.file)?;
    }
    context.watch(&args.limits)?;
    let began = SystemTime::now();
    let mut snapshot = context.survey(context.discover_unnamed()?, |all| all)?;
    snapshot.set_taken(began);
    crate::access::note_loss(snapshot.conditions());
    let mut named = snapshot.clone();
    if args.anonymize {
        snapshot.anonymize();
    }

    if is_stdout {
        snapshot.write(out)?;
    } else if let Some(known) = nodes_at_stake(&args.file, &snapshot) {
        let partial = args.file.with_added_extension("partial");
        context.check_output(&partial)?;
        files::replace(&partial, |file| snapshot.write_as(&args.file, file))?;
        note(format_args!(
            "{} has {known} nodes and only {} were seen, so it is kept, and the snapshot is in {}",
            args.file.display(),
            snapshot.topology().node_count(),
            partial.display()
        ));
    } else {
        files::replace(&args.file, |file| snapshot.write_as(&args.file, file))?;
    }
    drop(snapshot);
    named.apply_names(context.names());
    Ok(report_gaps(&named))
}

/// The number of nodes in the file at `path`, if `new` has gaps and under nine tenths as many.
fn nodes_at_stake(path: &Path, new: &Snapshot) -> Option<usize> {
    // After Ctrl-C the old file is kept anyway, and no other is wanted.
    if new.gaps().is_empty() || signals::has_arrived() || madrigal::file::is_stream(path) {
        return None;
    }
    // The full path cannot be taken for a generator's name.
    let old = Snapshot::load(path.canonicalize().ok()?).ok()?;
    let known = old.topology().node_count();
    (10 * new.topology().node_count() < 9 * known).then_some(known)
}

fn report_gaps(snapshot: &Snapshot) -> Outcome {
    let Some(first) = snapshot.gaps().first() else {
        return Outcome::Done;
    };
    note(format_args!(
        "the snapshot records {}, such as {}",
        counted(snapshot.gaps().len(), "gap"),
        snapshot.describe(first),
    ));
    Outcome::Partial
}
