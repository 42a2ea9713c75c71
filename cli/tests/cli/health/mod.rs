//! `check`, `snapshot`, `diff` and the pictures.

mod acting;
mod check;
mod diff;
mod hostile;
mod management;
mod miswired;
mod names;
mod physical;
mod pictures;
mod plans;
mod routes;
mod snapshot;
mod verdicts;
mod wiring;

use std::process::Command;

use madrigal_test_support::have_program;
use serde_json::Value;
use tempfile::TempDir;

use crate::Run;
use crate::daemon::Daemon;

/// Four leaves, with ports 19 to 27 cabled to spine01 and 28 to 36 to spine02. A host's LID is its
/// number.
const TREE: &str = "fat-tree:72";
/// Long enough for a busy machine, and short enough to wait for a silent node.
const TIMEOUT: &str = "--timeout=300";

/// A fabric with these faults, each as the words of `sim ctl`.
fn planted(source: &str, faults: &[&str]) -> Daemon {
    let daemon = Daemon::start(source);
    faults.iter().for_each(|fault| plant(&daemon, fault));
    daemon
}

fn plant(daemon: &Daemon, fault: &str) {
    daemon.ctl(&fault.split(' ').collect::<Vec<_>>());
}

/// The findings or changes in JSON output, each as `KIND NAME/PORT NAME/PORT`.
fn briefly(run: &Run) -> Vec<String> {
    let end = |row: &Value, name: &str, port: &str| match (row[name].as_str(), row[port].as_u64()) {
        (Some(name), Some(port)) => format!(" {}/{port}", name.trim_end_matches(" HCA-1")),
        (Some(name), None) => format!(" {name}"),
        _ => String::new(),
    };
    let brief = |row: &Value| {
        let (near, far) = (
            end(row, "description", "port"),
            end(row, "peer_description", "peer_port"),
        );
        format!("{}{near}{far}", row["kind"].as_str().unwrap())
    };
    rows(run).iter().map(brief).collect()
}

fn rows(run: &Run) -> Vec<Value> {
    let report = &run.json_lines()[0];
    let rows = report.get("findings").unwrap_or(&report["changes"]);
    rows.as_array().unwrap().clone()
}

/// A folder for a test's files.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Scratch {
        Scratch(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    /// Opens `page` in Chromium, and gives what the body of the JavaScript function `probe` returns.
    fn browse(&self, page: &str, probe: &str) -> Option<Value> {
        have_program("chromium", "chromium").then_some(())?;
        let page = format!(
            "{page}<script>let result;\n\
             try {{ result = (() => {{ {probe} }})(); }} catch (error) {{ result = String(error); }}\n\
             const bytes = [...new TextEncoder().encode(JSON.stringify(result))];\n\
             document.documentElement.textContent = 'RESULT ' + bytes.join(' ') + ' END';</script>"
        );
        let mut browser = Command::new("chromium");
        if nix::unistd::geteuid().is_root() {
            browser.arg("--no-sandbox");
        }
        browser
            .args([
                "--headless",
                "--disable-gpu",
                "--disable-dev-shm-usage",
                "--window-size=1400,900",
            ])
            .args([
                "--disable-background-networking",
                "--host-resolver-rules=MAP * ~NOTFOUND",
            ])
            .arg(format!("--user-data-dir={}", self.path("profile")))
            .args([
                "--dump-dom",
                &format!("file://{}", self.file("page.html", page)),
            ]);
        let dump = Run::of(browser.env("HOME", self.0.path())).done().stdout;
        let bytes = dump
            .split_once("RESULT ")
            .and_then(|(_, rest)| rest.split_once(" END"));
        let bytes = bytes.expect("the page should run its scripts").0.split(' ');
        let bytes: Vec<u8> = bytes.map(|byte| byte.parse().unwrap()).collect();
        Some(serde_json::from_slice(&bytes).unwrap())
    }

    /// The value of an XPath expression in `svg`, which must be well formed.
    fn xpath(&self, svg: &str, expression: &str) -> Option<String> {
        have_program("xmllint", "libxml2-utils").then_some(())?;
        let file = self.file("picture.svg", svg);
        let run = Run::of(Command::new("xmllint").args(["--xpath", expression, &file])).done();
        assert_eq!(run.stderr, "");
        Some(run.stdout.trim_end_matches('\n').into())
    }

    /// What Graphviz makes of `dot`, with no complaint.
    fn graphviz(&self, dot: &str, format: &str) -> Option<String> {
        have_program("dot", "graphviz").then_some(())?;
        let file = self.file("picture.dot", dot);
        let run = Run::of(Command::new("dot").args(["-T", format, &file])).done();
        assert!(
            !run.stderr.contains("Warning:") && !run.stderr.contains("Error"),
            "{}",
            run.stderr
        );
        Some(run.stdout)
    }
}

/// The path of one of the small files beside these tests.
fn sample(name: &str) -> String {
    format!(
        "{}/tests/cli/health/files/{name}",
        env!("CARGO_MANIFEST_DIR")
    )
}
