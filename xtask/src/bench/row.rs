//! A row of the benchmark: things that are measured in turn and compared.

use anyhow::{Result, anyhow, ensure};

use super::lab::Lab;
use super::load::Load;
use super::placement;

/// Of a row by placement, at most so many times the wanted rounds are tried.
const MOST_TRIES: usize = 4;

/// Runs something once, checks its output, and gives the figure.
pub trait Measure: Fn(&Lab) -> Result<f64> + 'static {}

impl<F: Fn(&Lab) -> Result<f64> + 'static> Measure for F {}

pub struct Row {
    pub name: String,
    pub title: String,
    pub unit: Unit,
    /// The first is the subject, which is compared with each of the others.
    pub contestants: Vec<Contestant>,
    /// Whether its figures depend on where the host has put the cores.
    is_by_placement: bool,
}

/// Rounds that can be compared with each other.
pub struct Rounds {
    /// The seconds of a round trip between the cores, if that matters.
    pub placement: Option<f64>,
    /// Each contestant's figures, or the first failure, which voids them all.
    pub samples: Vec<Result<Vec<f64>>>,
}

pub struct Contestant {
    pub label: &'static str,
    pub measure: Box<dyn Measure>,
    /// What it runs, if its instructions can be counted.
    pub load: Option<Load>,
    /// How many times as good as this one the subject should be.
    pub target: Option<f64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    PerSecond,
    Seconds,
    Mebibytes,
    PercentOfCore,
    Smps,
    Requests,
}

/// The rows, in their order.
#[derive(Default)]
pub struct Rows(pub Vec<Row>);

impl Rows {
    pub fn add(&mut self, name: &str, unit: Unit, title: &str) -> &mut Row {
        self.0.push_mut(Row {
            name: name.into(),
            title: title.into(),
            unit,
            contestants: Vec::new(),
            is_by_placement: false,
        })
    }
}

impl Row {
    pub fn with(&mut self, label: &'static str, measure: impl Measure) -> &mut Row {
        self.contestants.push(Contestant {
            label,
            measure: Box::new(measure),
            load: None,
            target: None,
        });
        self
    }

    pub fn with_load(&mut self, label: &'static str, load: Load) -> &mut Row {
        let timed = load.clone();
        self.with(label, move |lab| timed.rate(lab));
        self.contestants
            .last_mut()
            .expect("one was just added")
            .load = Some(load);
        self
    }

    pub fn by_placement(&mut self) -> &mut Row {
        self.is_by_placement = true;
        self
    }

    /// Sets the target against the contestant that was added last.
    pub fn target(&mut self, times: impl Into<Option<f64>>) -> &mut Row {
        if let Some(last) = self.contestants.last_mut() {
            last.target = times.into();
        }
        self
    }

    /// Fails only if the placement cannot be probed, or never holds for a whole round.
    pub fn measure(&self, lab: &Lab, wanted: usize) -> Result<Vec<Rounds>> {
        let count = self.contestants.len();
        let (mut rounds, mut failures) = (Vec::new(), vec![None::<String>; count]);
        let probe = || {
            if self.is_by_placement {
                placement::probe(lab)
            } else {
                Ok(0.0)
            }
        };
        for round in 0..wanted * MOST_TRIES {
            let (mut figures, mut probes) = (vec![f64::NAN; count], vec![probe()?]);
            for index in (0..count).map(|turn| (round + turn) % count) {
                if failures[index].is_none() {
                    match (self.contestants[index].measure)(lab) {
                        Ok(figure) => figures[index] = figure,
                        Err(error) => failures[index] = Some(format!("{error:#}")),
                    }
                    probes.push(probe()?);
                }
            }
            rounds.extend(placement::of_round(&probes).map(|placement| (placement, figures)));
            if rounds.len() == wanted {
                break;
            }
        }
        ensure!(
            !rounds.is_empty(),
            "the host moved the cores in every round"
        );
        let of_group = |(placement, rounds): (f64, Vec<Vec<f64>>)| {
            let of_contestant = |(index, failure): (usize, &Option<String>)| match failure {
                Some(failure) => Err(anyhow!("{failure}")),
                None => Ok(rounds.iter().map(|round| round[index]).collect()),
            };
            Rounds {
                placement: self.is_by_placement.then_some(placement),
                samples: failures.iter().enumerate().map(of_contestant).collect(),
            }
        };
        Ok(placement::group(rounds).into_iter().map(of_group).collect())
    }
}
