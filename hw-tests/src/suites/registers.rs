//! The access registers of one device of each model, as `madrigal show` and NVIDIA's `mstlink` read them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::process::output;
use crate::{Lab, Suite, skip, tests};

pub const SUITE: Suite = Suite {
    name: "registers",
    tests: tests![show_agrees_with_mstlink: [InfiniBand, Program("madrigal"), Stock("mstlink")]],
    roles: &[],
    rows: &[],
};

const MODULE: &str = "Module Info";
const ERRORS: &str = "Physical Counters and BER Info";

const TEXTS: [(&str, &str); 3] = [
    ("cable_vendor", "Vendor Name"),
    ("cable_part_number", "Vendor Part Number"),
    ("cable_serial", "Vendor Serial Number"),
];

/// With how far two readings may differ, since they are a moment apart. Rates are compared in decades.
const MEASURES: [(&str, &str, &str, f64); 6] = [
    ("cable_temperature_celsius", MODULE, "Temperature [C]", 2.0),
    ("rx_power_dbm", MODULE, "Rx Power Current [dBm]", 1.0),
    ("tx_power_dbm", MODULE, "Tx Power Current [dBm]", 1.0),
    ("raw_ber", ERRORS, "Raw Physical BER", 1.0),
    ("effective_ber", ERRORS, "Effective Physical BER", 1.0),
    ("symbol_ber", ERRORS, "Symbol BER", 1.0),
];

/// The suite's simulated fabric is too old, so there each program gets a present-day one.
fn program(lab: &Lab, name: PathBuf) -> Command {
    if !lab.is_simulated() {
        return lab.program(&name.to_string_lossy());
    }
    let inner = lab.program(&name.to_string_lossy());
    let mut command = lab.program("madrigal");
    command
        .env_remove("MADRIGAL_FABRIC")
        .env_remove("MADRIGAL_NODE");
    // The mstlink of `qa/install-mstflint` makes a mount namespace, which it cannot do inside ours.
    command
        .args(["sim", "run", "--allow-adapters", "rails:2", "--"])
        .arg(inner.get_program());
    command
}

fn madrigal(lab: &Lab, words: &[&str]) -> Result<Vec<Value>> {
    let mut command = program(lab, "madrigal".into());
    if !lab.is_simulated() {
        command.args([
            "--device",
            &lab.local().device,
            "--port",
            &lab.local().port.to_string(),
        ]);
    }
    // What a faulty fabric leaves unread does not matter here.
    let printed = command.args(words).arg("--json").output()?;
    ensure!(
        !printed.stdout.is_empty(),
        "{}",
        String::from_utf8_lossy(&printed.stderr)
    );
    String::from_utf8(printed.stdout)?
        .lines()
        .map(|line| Ok(serde_json::from_str(line)?))
        .collect()
}

fn show_agrees_with_mstlink(lab: &Lab) -> Result<()> {
    let folder = std::env::var_os("MADRIGAL_MSTFLINT").map(PathBuf::from);
    let mstlink = folder.map_or("mstlink".into(), |it| it.join("bin/mstlink"));
    let nodes = madrigal(lab, &["inventory"])?;
    let boards: BTreeMap<_, _> = nodes
        .iter()
        .map(|it| (it["guid"].to_string(), it["psid"].to_string()))
        .collect();
    let ports = madrigal(lab, &["links"])?;
    let cabled = ports
        .iter()
        .filter(|it| it["cable_serial"].is_string() && it["rate"].is_string());
    let samples: BTreeMap<_, _> = cabled
        .map(|it| {
            (
                (
                    boards.get(&it["guid"].to_string()),
                    it["cable_type"].to_string(),
                ),
                it,
            )
        })
        .collect();
    if samples.is_empty() {
        return Err(skip("no device gives its cables' registers"));
    }
    let mut differences = 0;
    for port in samples.into_values() {
        let (lid, number) = (port["lid"].to_string(), port["port"].to_string());
        let shown = madrigal(lab, &["show", &lid, &number])?
            .pop()
            .context("show printed nothing")?;
        let mut command = program(lab, mstlink.clone());
        command.args(["-d", &format!("lid-{lid}"), "-m", "-c", "--json"]);
        command.args(
            port["label"]
                .as_str()
                .into_iter()
                .flat_map(|label| ["-p", label]),
        );
        let theirs: Value = serde_json::from_str(
            &output(&mut command).context("it takes mstflint 4.31 or later")?,
        )?;
        println!("madrigal: {shown}\nmstlink: {theirs}");
        for (fact, field) in compare(&shown["facts"], &theirs["result"]["output"]) {
            println!(
                "LID {lid} port {number}: {fact} is {}, but mstlink has {field}",
                shown["facts"][fact]
            );
            differences += 1;
        }
    }
    ensure!(differences == 0, "{differences} facts differ");
    Ok(())
}

/// The facts that differ, each with what mstlink prints.
fn compare<'a>(ours: &Value, theirs: &'a Value) -> Vec<(&'static str, &'a Value)> {
    let texts = TEXTS
        .into_iter()
        .map(|(fact, field)| (fact, &theirs[MODULE][field]));
    let mut differing = Vec::from_iter(
        texts.filter(|(fact, field)| ours[fact].as_str() != field.as_str().map(str::trim)),
    );
    for (fact, section, field, tolerance) in MEASURES {
        let scale = |it: f64| {
            if section == ERRORS {
                it.max(1e-30).log10()
            } else {
                it
            }
        };
        let field = &theirs[section][field];
        let first_word = field
            .as_str()
            .and_then(|it| it.split(' ').next())
            .unwrap_or("");
        let printed = Vec::from_iter(
            first_word
                .split(',')
                .filter_map(|it| it.parse().ok())
                .map(scale),
        );
        let read = ours[fact]
            .as_array()
            .cloned()
            .unwrap_or_else(|| vec![ours[fact].clone()]);
        let read = Vec::from_iter(read.iter().filter_map(Value::as_f64).map(scale));
        // For what a cable does not measure, mstlink may print zeros.
        let is_missing =
            read.is_empty() && printed.iter().any(|&it| it != 0.0) && section == MODULE;
        let is_apart = read
            .iter()
            .zip(&printed)
            .any(|(a, b)| (a - b).abs() > tolerance);
        if is_missing || is_apart || (printed.is_empty() && !read.is_empty()) {
            differing.push((fact, field));
        }
    }
    differing
}

#[test]
fn a_lane_or_a_serial_number_that_differs_is_noticed() {
    let ours =
        serde_json::json!({"cable_serial": "A", "rx_power_dbm": [-1.0, -2.0], "raw_ber": 0.0});
    let theirs = |serial, power| {
        serde_json::json!({
            MODULE: {"Vendor Serial Number": serial, "Rx Power Current [dBm]": power}, ERRORS: {"Raw Physical BER": "15E-255"},
        })
    };
    let facts = |theirs: Value| Vec::from_iter(compare(&ours, &theirs).iter().map(|it| it.0));
    assert_eq!(facts(theirs("A", "-1.2,-2 [-10..6]")), [""; 0]);
    assert_eq!(
        facts(theirs("B", "-1,-9 [-10..6]")),
        ["cable_serial", "rx_power_dbm"]
    );
}
