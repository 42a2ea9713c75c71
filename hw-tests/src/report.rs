//! The results of a run, as text and as JUnit XML.

use std::fs;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use madrigal::wire::printable;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::setup::{Ground, Setup};
use crate::{End, Lab};

pub enum Verdict {
    Passed,
    Failed(String),
    Skipped(String),
}

pub struct Entry {
    pub name: String,
    pub verdict: Verdict,
    pub output: String,
    pub time: Duration,
}

pub struct Report {
    /// What the run was on.
    facts: Vec<(&'static str, String)>,
    entries: Vec<Entry>,
    shows_all_output: bool,
}

impl Report {
    /// Begins by printing what the run is on.
    pub fn new(setup: &Setup, shows_all_output: bool) -> Result<Report> {
        let facts = facts(setup)?;
        for (name, value) in &facts {
            println!("{name:<8} {value}");
        }
        println!();
        Ok(Report {
            facts,
            entries: Vec::new(),
            shows_all_output,
        })
    }

    pub fn add(&mut self, entry: Entry) {
        let (name, seconds) = (&entry.name, entry.time.as_secs_f64());
        match &entry.verdict {
            Verdict::Passed => println!("passed   {name} ({seconds:.1} s)"),
            Verdict::Failed(why) => println!("FAILED   {name} ({seconds:.1} s): {why}"),
            Verdict::Skipped(why) => println!("skipped  {name}: {}", printable(why.as_bytes())),
        }
        if self.shows_all_output || matches!(entry.verdict, Verdict::Failed(_)) {
            lines(&entry.output).for_each(|line| println!("           {line}"));
        }
        self.entries.push(entry);
    }

    /// How many passed, failed and were skipped.
    fn counts(&self) -> [usize; 3] {
        let mut counts = [0; 3];
        for entry in &self.entries {
            counts[match entry.verdict {
                Verdict::Passed => 0,
                Verdict::Failed(_) => 1,
                Verdict::Skipped(_) => 2,
            }] += 1;
        }
        counts
    }

    /// Prints the totals and writes the XML. Success means that some ran and none failed.
    pub fn conclude(&self, junit: Option<&Path>) -> Result<ExitCode> {
        let [passed, failed, skipped] = self.counts();
        println!("\n{passed} passed, {failed} failed, {skipped} skipped");
        if let Some(path) = junit {
            fs::write(path, self.junit()?)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        if passed + failed == 0 {
            println!("nothing ran, which is a failure");
        }
        Ok(ExitCode::from(u8::from(failed > 0 || passed == 0)))
    }

    fn junit(&self) -> Result<String> {
        let mut suite = TestSuite::new("hw-tests");
        suite.set_time(self.entries.iter().map(|entry| entry.time).sum());
        for (name, value) in &self.facts {
            suite.add_property((*name, &*xml_text(value)));
        }
        suite.add_test_cases(self.entries.iter().map(test_case));
        let mut report = quick_junit::Report::new("madrigal");
        Ok(report.add_test_suite(suite).to_string()?)
    }
}

fn test_case(entry: &Entry) -> TestCase {
    let (mut status, why) = match &entry.verdict {
        Verdict::Passed => (TestCaseStatus::success(), ""),
        Verdict::Failed(why) => (TestCaseStatus::non_success(NonSuccessKind::Failure), &**why),
        Verdict::Skipped(why) => (TestCaseStatus::skipped(), &**why),
    };
    status.set_message(xml_text(why));
    let (suite, name) = entry.name.split_once("::").unwrap_or_default();
    let mut case = TestCase::new(name, status);
    case.set_classname(suite).set_time(entry.time);
    case.set_system_out(xml_text(&entry.output));
    case
}

/// The lines of `text`, with no control characters: a test may print what the fabric said.
fn lines(text: &str) -> impl Iterator<Item = String> {
    let lines = text.lines().map(|line| line.replace('\t', "    "));
    lines.map(|line| printable(line.as_bytes()).into_owned())
}

/// XML also forbids two characters that are no controls, and quick-junit lets them through.
fn xml_text(text: &str) -> String {
    let text = lines(text).collect::<Vec<_>>().join("\n");
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn facts(setup: &Setup) -> Result<Vec<(&'static str, String)>> {
    let build = if cfg!(debug_assertions) {
        "debug"
    } else {
        "optimised"
    };
    let version = format!("{}, {build} build", env!("CARGO_PKG_VERSION"));
    let mut facts = vec![("madrigal", version)];
    if let Ground::Simulator(_) = setup.ground {
        facts.push(("fabric", format!("simulated {}", crate::setup::FABRIC)));
    } else {
        let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
        facts.push(("kernel", kernel.trim().to_owned()));
        let info = Lab::new(setup.clone()).port()?.device().query()?;
        let (vendor, part, firmware) = (info.vendor_id, info.device_id, info.firmware);
        let adapter = format!("vendor {vendor:#08x}, part {part}, firmware {firmware:?}");
        facts.push(("adapter", adapter));
    }
    facts.push(("port", describe(&setup.local)));
    facts.extend(setup.peer.iter().map(|peer| ("peer", describe(peer))));
    facts.extend(setup.remote_lid.map(|lid| ("peer", format!("LID {lid}"))));
    Ok(facts)
}

fn describe(end: &End) -> String {
    let address = madrigal::Destination::from(end.address());
    format!("{}/{}, {address}", end.device, end.port)
}
