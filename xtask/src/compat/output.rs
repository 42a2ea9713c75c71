//! What the commands print when `qa/compat/samples.sh` runs them.

use anyhow::{Context, Result};
use serde_json::{Deserializer, Value};
use xshell::cmd;

use super::listing::Listing;
use crate::install::build_package;
use crate::workspace::{root, shell};

/// Only a hang takes this long.
const TIME_LIMIT_SECONDS: &str = "300";

pub fn listing() -> Result<Listing> {
    let built = build_package("madrigal-cli", "dev")?;
    let samples = root().join("qa/compat/samples.sh");
    let (sh, folder) = (shell()?, tempfile::tempdir()?);
    sh.change_dir(&folder);
    let run = cmd!(sh, "timeout {TIME_LIMIT_SECONDS} {samples}");
    let printed = run.arg(built.join("madrigal")).read()?;

    let mut listing = Listing::default();
    for sample in printed.split("\n$ ").skip(1) {
        let (command, rest) = sample.split_once('\n').context("a sample has no output")?;
        let (output, status) = rest.rsplit_once("? ").context("a sample has no status")?;
        listing.add(format!("{command}: exits {}", status.trim()));
        let mut add = |fact: String| listing.add(format!("{command}: {fact}"));
        if output.starts_with("# ") {
            output.lines().for_each(|line| metric(line, &mut add));
        } else if command.contains("--json") {
            for value in Deserializer::from_str(output).into_iter() {
                fields("", &value.with_context(|| command.to_owned())?, &mut add);
            }
        }
    }
    Ok(listing)
}

fn fields(path: &str, value: &Value, add: &mut impl FnMut(String)) {
    if !path.is_empty() {
        add(path.to_owned());
    }
    match value {
        Value::Object(object) => {
            for (key, value) in object {
                fields(&format!("{path}.{key}"), value, add);
            }
        }
        Value::Array(values) => {
            for value in values {
                fields(&format!("{path}[]"), value, add);
            }
        }
        // What is not known today may be known tomorrow.
        Value::Null => {}
        Value::Bool(_) => add(format!("{path} is a boolean")),
        Value::Number(_) => add(format!("{path} is a number")),
        Value::String(_) => add(format!("{path} is a string")),
    }
}

/// A line of Prometheus's text format. A new label would split a series, so all are on one line.
fn metric(line: &str, add: &mut impl FnMut(String)) {
    let declared = line.strip_prefix("# TYPE ");
    if let Some((name, kind)) = declared.and_then(|it| it.split_once(' ')) {
        add(format!("{name} is a {kind}"));
    } else if let Some((name, labels)) = line.split_once('{').filter(|_| !line.starts_with('#')) {
        let labels = labels.replace("\\\\", "").replace("\\\"", "");
        let outside_quotes = labels.split('"').step_by(2);
        let mut names: Vec<_> = outside_quotes
            .filter_map(|it| it.trim_start_matches(',').strip_suffix('='))
            .collect();
        names.sort_unstable();
        add(format!("{name} has the labels {}", names.join(" ")));
    } else if let Some((name, _)) = line.split_once(' ').filter(|_| !line.starts_with('#')) {
        add(format!("{name} has no labels"));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn labels_are_told_from_their_values() {
        let mut facts = Vec::new();
        super::metric(r#"up{port="1",name="a\",b=\\"} 1"#, &mut |it| {
            facts.push(it)
        });
        assert_eq!(facts, ["up has the labels name port"]);
    }

    #[test]
    fn having_no_labels_is_a_promise_too() {
        let mut facts = Vec::new();
        for line in ["# HELP up Whether it is.", "up 1"] {
            super::metric(line, &mut |it| facts.push(it));
        }
        assert_eq!(facts, ["up has no labels"]);
    }
}
