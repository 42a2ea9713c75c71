//! A row of the benchmark: things that are measured in turn and compared.

use anyhow::Result;

use super::lab::Lab;

/// Runs something once, checks its output, and gives the figure.
pub trait Measure: Fn(&Lab) -> Result<f64> + 'static {}

impl<F: Fn(&Lab) -> Result<f64> + 'static> Measure for F {}

pub struct Row {
    pub name: String,
    pub title: String,
    pub unit: Unit,
    /// The first is the subject, which is compared with each of the others.
    pub contestants: Vec<Contestant>,
}

pub struct Contestant {
    pub label: &'static str,
    pub measure: Box<dyn Measure>,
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
        })
    }
}

impl Row {
    pub fn with(&mut self, label: &'static str, measure: impl Measure) -> &mut Row {
        self.contestants.push(Contestant {
            label,
            measure: Box::new(measure),
            target: None,
        });
        self
    }

    /// Sets the target against the contestant that was added last.
    pub fn target(&mut self, times: impl Into<Option<f64>>) -> &mut Row {
        if let Some(last) = self.contestants.last_mut() {
            last.target = times.into();
        }
        self
    }

    /// Each contestant's figures, or the first failure, which voids them all.
    pub fn measure(&self, lab: &Lab, rounds: usize) -> Vec<Result<Vec<f64>>> {
        let count = self.contestants.len();
        let mut samples: Vec<Result<Vec<f64>>> = (0..count).map(|_| Ok(Vec::new())).collect();
        for round in 0..rounds {
            for index in (0..count).map(|turn| (round + turn) % count) {
                if let Ok(figures) = &mut samples[index] {
                    match (self.contestants[index].measure)(lab) {
                        Ok(figure) => figures.push(figure),
                        Err(error) => samples[index] = Err(error),
                    }
                }
            }
        }
        samples
    }
}
