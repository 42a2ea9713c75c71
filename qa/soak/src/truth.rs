//! The truth test: random fabrics with planted faults, checked under loss, delay and change.

mod case;

use anyhow::{Result, ensure};
use madrigal::health::{Check, Finding, Report};
use madrigal::sim::Scenario;
use madrigal::snapshot::{Place, Snapshot, Survey};
use madrigal::{Gsi, Simulator};

use case::{Case, Fault};

#[derive(clap::Args)]
pub struct Options {
    /// How many fabrics to check.
    #[arg(long, default_value_t = 10_000)]
    fabrics: u64,
    /// The seed of the first. Each other has the next.
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub fn run(options: &Options) -> Result<()> {
    let (mut faults, mut calm, mut incomplete) = (0, 0, 0);
    for seed in (options.seed..).take(options.fabrics as usize) {
        let case = Case::new(seed)?;
        let (snapshot, report) = examine(&case)?;
        if let Some(lie) = lie(&case, &snapshot, &report) {
            let findings = String::from_iter(report.findings.iter().map(|it| format!("{it}\n")));
            anyhow::bail!(
                "wrong verdict at seed {seed}: {lie}\n{}\n{}{findings}unexamined: {:?}",
                case.source,
                case.scenario,
                report.unexamined
            );
        }
        faults += case.faults.len();
        calm += usize::from(case.is_calm());
        incomplete += usize::from(case.is_calm() && !report.complete);
    }
    println!(
        "{} fabrics with {faults} faults got true verdicts; of the {calm} with nothing silent or changing, {incomplete} were incomplete",
        options.fabrics
    );
    ensure!(100 * incomplete < calm.max(1), "1% or more were incomplete");
    Ok(())
}

/// Does what `madrigal check` does.
fn examine(case: &Case) -> Result<(Snapshot, Report)> {
    let scenario = Scenario::parse("scenario", case.scenario.as_bytes())?;
    let simulator = Simulator::builder()
        .virtual_time()
        .seed(case.seed)
        .scenario(scenario);
    let simulator = simulator.start_topology(case.fabric.clone())?;
    let (client, check) = (Gsi::open(&simulator.port()?)?.client()?, Check::default());
    let snapshot = Survey::new(&client).facts(|fact| check.uses(fact)).take()?;
    let report = check.run(&snapshot);
    Ok((snapshot, report))
}

/// The first thing that the verdict gets wrong.
fn lie(case: &Case, snapshot: &Snapshot, report: &Report) -> Option<String> {
    let is_of_loss = |it: &Finding| it.kind.name() == "loss" && case.is_lossy;
    let is_explained = |it: &&Finding| {
        is_of_loss(it)
            || it.kind.name() == "unexamined"
            || case.faults.iter().any(|fault| fault.explains(it))
    };
    if let Some(finding) = report.findings.iter().find(|it| !is_explained(it)) {
        return Some(format!("nothing was planted for {finding}"));
    }
    let lasting = || case.faults.iter().filter(|it| !it.is_late);
    let is_found = |fault: &Fault| report.findings.iter().any(|it| fault.is_told_by(it));
    let missed =
        lasting().find(|it| !is_found(it) && (report.complete || !is_unexamined(it, snapshot)));
    match missed {
        Some(fault) => Some(format!("it missed `{}`", fault.command)),
        None => {
            (report.healthy && lasting().next().is_some()).then(|| "it is called healthy".into())
        }
    }
}

/// Whether the snapshot says that it does not know the place of `fault`.
fn is_unexamined(fault: &Fault, snapshot: &Snapshot) -> bool {
    let (topology, gaps) = (snapshot.topology(), snapshot.gaps());
    let is_hidden = || gaps.iter().any(|gap| gap.is_in_topology());
    let has_gap = |&(guid, port): &case::Spot| match topology.node_by_guid(guid) {
        None => is_hidden(),
        Some(node) => snapshot.gaps_of(node).iter().any(|gap| {
            let at = Place::of_gap(topology, gap).port().map(|it| it.number());
            at.zip(port).is_none_or(|(at, port)| at == port)
        }),
    };
    fault.spots.iter().any(has_gap) || (fault.needs_all && !gaps.is_empty())
}
