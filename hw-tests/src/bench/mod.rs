//! The benchmark: contestants take turns at short rounds of the same work.
//!
//! A contestant is a process. It says `ready`, and then for each line that has a count it does
//! that many operations, checks each, and prints the nanoseconds that they took.

mod calls;

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::process::next_line;
use crate::{Lab, Need, Process, say};

/// A slow machine does fewer than the most, so as to keep to [`ROW_TIME`].
const ROUNDS: RangeInclusive<usize> = 5..=21;
const ROW_TIME: Duration = Duration::from_secs(10);
const ROUND_TIME: Duration = Duration::from_millis(150);
/// Enough that filling and emptying a window is a small part of a round.
const LEAST_COUNT: u64 = 256;

/// A comparison.
pub struct Row {
    /// Its name within the suite.
    pub name: &'static str,
    /// What one operation is called.
    pub unit: &'static str,
    /// It is skipped unless it has all of these.
    pub needs: &'static [Need],
    /// Starts what all contestants talk to, if anything.
    pub responder: fn(&Lab) -> Result<Option<Process>>,
    /// The first is the yardstick for the rest.
    pub contestants: &'static [Contestant],
}

/// One way to do a row's work.
pub struct Contestant {
    /// What the table calls it.
    pub name: &'static str,
    /// Starts it. A [`skip`](crate::skip) leaves it out, and says why.
    pub start: fn(&Lab) -> Result<Process>,
    /// What is hoped of it. A miss is reported, and is no failure.
    pub targets: &'static [Target],
}

/// A bound, most often on a ratio to the row's yardstick.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    /// At least this many times its rate.
    Rate(f64),
    /// At most this share of its system calls.
    Calls(f64),
    /// At most so many system calls for each operation.
    MostCalls(f64),
}

/// In a role: is a contestant, whose `work` does as many operations as it is told.
pub fn serve_rounds(mut work: impl FnMut(u64) -> Result<()>) -> Result<()> {
    say("ready");
    while let Some(line) = next_line()? {
        let (count, start) = (line.parse()?, Instant::now());
        work(count)?;
        say(start.elapsed().as_nanos());
    }
    Ok(())
}

struct Runner {
    contestant: &'static Contestant,
    process: Process,
    /// Operations in a round.
    count: u64,
    rates: Vec<f64>,
}

impl Runner {
    /// Starts a contestant, warms it up, and finds how much it does in a round.
    fn start(lab: &Lab, contestant: &'static Contestant) -> Result<Runner> {
        let mut runner = Runner {
            contestant,
            process: (contestant.start)(lab)?.ready()?,
            count: LEAST_COUNT,
            rates: Vec::new(),
        };
        for _ in 0..2 {
            runner.count = LEAST_COUNT.max((runner.round()? * ROUND_TIME.as_secs_f64()) as u64);
        }
        Ok(runner)
    }

    /// Operations a second.
    fn round(&mut self) -> Result<f64> {
        self.process.say(self.count)?;
        let nanoseconds: f64 = self.process.hear()?.parse()?;
        Ok(self.count as f64 * 1e9 / nanoseconds)
    }

    /// System calls for each operation, less those of taking orders.
    fn calls(&mut self) -> Result<f64> {
        let counter = calls::Counter::new(self.process.id())?;
        let mut count = |operations: u64| {
            counter.count(|| {
                self.process.say(operations)?;
                self.process.hear().map(drop)
            })
        };
        let operations = 2 * self.count;
        let (idle, busy) = (count(0)?, count(operations)?);
        Ok(busy.saturating_sub(idle) as f64 / operations as f64)
    }
}

pub(crate) fn run(lab: &Lab, row: &Row) -> Result<()> {
    let responder = (row.responder)(lab)?;
    let mut runners = Vec::new();
    for contestant in row.contestants {
        match Runner::start(lab, contestant) {
            Err(why) if why.is::<crate::catalogue::Skip>() && !lab.is_guest() => {
                println!("{} is left out: {why}", contestant.name);
            }
            runner => runners.push(runner.context(contestant.name)?),
        }
    }
    let start = Instant::now();
    for round in 0..*ROUNDS.end() {
        if ROUNDS.contains(&round) && start.elapsed() > ROW_TIME {
            println!("there was time for only {round} rounds");
            break;
        }
        // Each goes first in turn.
        for turn in round..round + runners.len() {
            let place = turn % runners.len();
            let rate = runners[place].round()?;
            runners[place].rates.push(rate);
        }
    }
    let calls = runners.iter_mut().map(Runner::calls).collect();
    print_table(row.unit, &runners, &calls);
    let processes = runners.into_iter().map(|runner| runner.process);
    for process in processes.chain(responder) {
        process.finish()?;
    }
    Ok(())
}

fn print_table(unit: &str, runners: &[Runner], calls: &Result<Vec<f64>>) {
    println!(
        "{:<16}{:>12}{:>8}{:>16}{:>14}",
        "",
        format!("{unit}s/s"),
        "ratio",
        "(quartiles)",
        format!("calls/{unit}")
    );
    for (place, runner) in runners.iter().enumerate() {
        let [_, rate, _] = quartiles(runner.rates.clone());
        // Neighbouring rounds share the machine's mood, so the ratio is taken round by round.
        let pairs = runner.rates.iter().zip(&runners[0].rates);
        let [low, ratio, high] = quartiles(pairs.map(|(own, other)| own / other).collect());
        let calls = calls.as_ref().ok().map(|calls| (calls[place], calls[0]));
        let mut line = format!(
            "{:<16}{rate:>12.0}{ratio:>8.2}{:>16}{:>14}",
            runner.contestant.name,
            format!("({low:.2}-{high:.2})"),
            calls.map_or("-".into(), |(own, _)| format!("{own:.3}")),
        );
        for target in runner.contestant.targets {
            let (what, is_met) = match (*target, calls) {
                (Target::Rate(least), _) => (format!("rate >= {least}x"), ratio >= least),
                (Target::Calls(most), Some((own, other))) => {
                    (format!("calls <= {most}x"), own <= most * other)
                }
                (Target::MostCalls(most), Some((own, _))) => {
                    (format!("calls <= {most}"), own <= most)
                }
                (Target::Calls(_) | Target::MostCalls(_), None) => continue,
            };
            line += &format!("  {what}: {}", if is_met { "met" } else { "MISSED" });
        }
        println!("{line}");
    }
    if let Err(why) = calls {
        println!("system calls were not counted: {why:#}");
    }
}

fn quartiles(mut values: Vec<f64>) -> [f64; 3] {
    values.sort_by(f64::total_cmp);
    [1, 2, 3].map(|quarter| values[(values.len() - 1) * quarter / 4])
}
