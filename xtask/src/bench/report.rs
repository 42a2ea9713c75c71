//! Medians, ratios and verdicts.

use anyhow::Result;

use super::lab::{Lab, Shape};
use super::row::{Rounds, Row, Unit};

pub fn heading(lab: &Lab) -> Result<String> {
    let cpuinfo = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpuinfo
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let model = model.map_or(std::env::consts::ARCH, |(_, model)| model);
    let cores = std::thread::available_parallelism().map_or(0, usize::from);
    let (swept, options) = (lab.fabric(Shape::Swept)?, lab.options);
    let (nodes, ports) = (swept.nodes().count(), swept.cabled_ports());
    let (fabric, rounds, profile) = (&options.fabric, options.rounds, &options.profile);
    let quick = if options.quick { ", quick" } else { "" };
    Ok(format!(
        "{cores} cores of {model}; profile {profile}{quick}\n\
         Sweeps use {fabric}: {nodes} nodes, {ports} cabled ports\n\
         Medians of {rounds} rounds (lowest to highest): the figure, and how many times as good \
         the first line was in the same round\n"
    ))
}

pub fn instructions(label: &str, counted: &Result<f64>) -> String {
    match counted {
        Ok(count) => format!("  {label:<38}{count:>10.0} instructions each\n"),
        Err(error) => format!("  {label:<38}FAILED under callgrind: {error:#}\n"),
    }
}

pub fn rounds(row: &Row, Rounds { placement, samples }: &Rounds) -> String {
    let (subject, mut text) = (samples[0].as_deref().ok(), String::new());
    if let (Some(seconds), Some(figures)) = (placement, subject) {
        let (count, time) = (figures.len(), seconds * 1e9);
        text = format!(
            "  In {count} rounds, a round trip between the cores took about {time:.0} ns:\n"
        );
    }
    for (index, (contestant, samples)) in row.contestants.iter().zip(samples).enumerate() {
        let mut line = format!("  {:<38}", contestant.label);
        match samples {
            Err(error) => line += &format!("FAILED: {error:#}"),
            Ok(figures) => {
                line += &format!("{:<44}", row.unit.show(spread(figures)));
                if let Some(subject) = subject.filter(|_| index != 0) {
                    // A machine's speed can change between rounds by more than the ratio.
                    let rounds = subject.iter().zip(figures);
                    let ratios: Vec<_> = rounds
                        .map(|(ours, peer)| row.unit.times_as_good(*ours, *peer))
                        .collect();
                    line += &verdict(spread(&ratios), contestant.target);
                }
            }
        }
        text += line.trim_end();
        text.push('\n');
    }
    text
}

/// The lowest, the median and the highest of at least one figure.
fn spread(figures: &[f64]) -> [f64; 3] {
    let mut sorted = figures.to_vec();
    sorted.sort_by(f64::total_cmp);
    let last = sorted.len() - 1;
    [
        sorted[0],
        sorted[last / 2].midpoint(sorted[last.div_ceil(2)]),
        sorted[last],
    ]
}

fn verdict(ratios @ [_, times, _]: [f64; 3], target: Option<f64>) -> String {
    // Rounded down, so that a miss never reads as the target.
    let [lowest, median, highest] = ratios.map(|times| match (times * 100.0).floor() / 100.0 {
        10_000.0.. => ">9999".into(),
        times => format!("{times:.2}"),
    });
    let ratio = format!("{median:>7}x ({lowest} to {highest})");
    match target {
        Some(target) if times >= target => format!("{ratio}  target {target}x: met"),
        Some(target) => format!("{ratio}  target {target}x: MISSED"),
        None => ratio,
    }
}

impl Unit {
    fn times_as_good(self, subject: f64, peer: f64) -> f64 {
        if self == Unit::PerSecond {
            subject / peer
        } else {
            peer / subject
        }
    }

    fn show(self, figures: [f64; 3]) -> String {
        let (scale, decimals, name) = match self {
            Unit::PerSecond => (1.0, 0, "/s"),
            Unit::Seconds => (1e3, 2, "ms"),
            Unit::Mebibytes => (1.0, 2, "MiB"),
            Unit::PercentOfCore => (1.0, 3, "%"),
            Unit::Smps => (1.0, 1, "SMPs"),
            Unit::Requests => (1.0, 2, "requests"),
        };
        let [lowest, median, highest] =
            figures.map(|figure| format!("{:.decimals$}", figure * scale));
        format!("{median:>10} {name:<3} ({lowest} to {highest})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn last_line(unit: Unit, samples: [Result<Vec<f64>>; 2]) -> String {
        let mut rows = crate::bench::row::Rows::default();
        let pair = rows.add("name", unit, "title").with("ours", |_| Ok(0.0));
        let (placement, samples) = (None, samples.into());
        rounds(
            pair.with("peer", |_| Ok(0.0)).target(2.0),
            &Rounds { placement, samples },
        )
        .lines()
        .last()
        .unwrap()
        .into()
    }

    #[test]
    fn rounds_are_compared_one_by_one_in_the_direction_of_the_unit() {
        let samples = || [Ok(vec![8.0, 1.0, 2.0]), Ok(vec![16.0, 4.0, 1.0])];
        assert!(
            last_line(Unit::Seconds, samples()).ends_with("2.00x (0.50 to 4.00)  target 2x: met")
        );
        assert!(
            last_line(Unit::PerSecond, samples())
                .ends_with("0.50x (0.25 to 2.00)  target 2x: MISSED")
        );
        let near_miss = [Ok(vec![1.999]), Ok(vec![1.0])];
        assert!(
            last_line(Unit::PerSecond, near_miss)
                .ends_with("1.99x (1.99 to 1.99)  target 2x: MISSED")
        );
    }

    #[test]
    fn a_failure_on_either_side_gives_no_verdict() {
        let failed = || Err(anyhow::anyhow!("wrong output"));
        assert!(
            last_line(Unit::Seconds, [Ok(vec![1.0]), failed()]).ends_with("FAILED: wrong output")
        );
        assert!(!last_line(Unit::Seconds, [failed(), Ok(vec![1.0])]).contains("target"));
    }
}
