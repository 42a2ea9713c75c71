//! What is measured, against what, and the targets.

use anyhow::Result;

use super::contestants::{
    self as run,
    Simulator::{Ibsim, Ours, OursSlow},
};
use super::lab::Lab;

/// Things that are measured in turn and compared.
pub struct Row {
    pub name: &'static str,
    pub title: &'static str,
    pub unit: Unit,
    /// The first is the subject, which is compared with each of the others.
    pub contestants: Vec<Contestant>,
    pub most_rounds: u16,
}

/// Runs once, checks the output, and gives the figure.
type Measure = Box<dyn Fn(&Lab) -> Result<f64>>;

pub struct Contestant {
    pub label: &'static str,
    pub measure: Measure,
    /// How many times as good as this one the subject should be.
    pub target: Option<f64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    PerSecond,
    Seconds,
    Mebibytes,
    PercentOfCore,
}

impl Row {
    pub fn new(name: &'static str, title: &'static str, unit: Unit) -> Row {
        Row {
            name,
            title,
            unit,
            contestants: Vec::new(),
            most_rounds: u16::MAX,
        }
    }

    /// For a row whose rounds are slow.
    pub fn at_most(self, most_rounds: u16) -> Row {
        Row {
            most_rounds,
            ..self
        }
    }

    pub fn with(
        mut self,
        label: &'static str,
        measure: impl Fn(&Lab) -> Result<f64> + 'static,
    ) -> Row {
        self.contestants.push(Contestant {
            label,
            measure: Box::new(measure),
            target: None,
        });
        self
    }

    /// Sets the target against the contestant that was added last.
    pub fn target(mut self, times: impl Into<Option<f64>>) -> Row {
        if let Some(last) = self.contestants.last_mut() {
            last.target = times.into();
        }
        self
    }
}

pub fn all() -> Vec<Row> {
    [
        round_trips(),
        dispatcher(),
        sweeps(),
        simulator(),
        super::scale::rows(),
        stock_tools(),
        c_interfaces(),
        super::export::rows(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn round_trips() -> Vec<Row> {
    let rate = |name, title, window, of_floor: Option<f64>, of_ibsim: Option<f64>| {
        Row::new(name, title, Unit::PerSecond)
            .with("madrigal bench", move |lab| run::round_trips(lab, window))
            .with("ring-floor", move |lab| run::ring_floor(lab, window))
            .target(of_floor)
            .with("madrate on ibsim", move |lab| {
                run::madrate(lab, Ibsim, window)
            })
            .target(of_ibsim)
    };
    let one_core = |name, title, window| {
        Row::new(name, title, Unit::PerSecond)
            .with("madrigal bench", move |lab| {
                run::on_one_core(lab, Ours, || run::round_trips(lab, window))
            })
            .with("the same on two cores", move |lab| {
                run::round_trips(lab, window)
            })
            .with("madrate on ibsim", move |lab| {
                run::on_one_core(lab, Ibsim, || run::madrate(lab, Ibsim, window))
            })
    };
    vec![
        rate(
            "rate-one",
            "PortCounters round trips, 1 in flight",
            1,
            Some(0.6),
            None,
        ),
        rate(
            "rate-64",
            "PortCounters round trips, 64 in flight",
            64,
            Some(0.8),
            Some(10.0),
        ),
        rate(
            "rate-256",
            "PortCounters round trips, 256 in flight",
            256,
            Some(0.8),
            None,
        ),
        one_core(
            "shared-core-one",
            "Client and simulator on one core, 1 in flight",
            1,
        ),
        one_core(
            "shared-core-64",
            "Client and simulator on one core, 64 in flight",
            64,
        ),
    ]
}

fn dispatcher() -> Vec<Row> {
    vec![
        Row::new(
            "clients",
            "Round trips on a full dispatcher, 64 in flight",
            Unit::PerSecond,
        )
        .with("255 clients registered", |lab| {
            run::round_trips_among(lab, 255)
        })
        .with("1 client", |lab| run::round_trips_among(lab, 1))
        .target(0.9),
        Row::new("rmpp", "SA tables over RMPP", Unit::PerSecond)
            .with("segments", run::rmpp_segments)
            .with("plain round trips, 64 in flight", |lab| {
                run::round_trips(lab, 64)
            })
            .target(0.5),
        Row::new(
            "silent",
            "Counters of known ports, with 100 µs agents",
            Unit::Seconds,
        )
        .with("1% of the nodes silent", run::sweep_past_silence)
        .with("healthy, plus one request's timeouts", |lab| {
            Ok(run::healthy_sweep(lab)? + run::TIMEOUTS)
        })
        .target(1.0)
        .with("healthy", run::healthy_sweep),
    ]
}

fn sweeps() -> Vec<Row> {
    vec![
        Row::new("discover", "Discovery, output included", Unit::Seconds)
            .with("madrigal discover", |lab| run::discover(lab, Ours))
            .with("ibnetdiscover on ibsim", |lab| {
                run::ibnetdiscover(lab, Ibsim)
            })
            .target(50.0),
        Row::new("discover-ibsim", "Discovery, both on ibsim", Unit::Seconds)
            .with("madrigal discover", |lab| run::discover(lab, Ibsim))
            .with("ibnetdiscover", |lab| run::ibnetdiscover(lab, Ibsim))
            .target(2.0),
        Row::new(
            "discover-slow",
            "Discovery, both on our simulator with 100 µs agents",
            Unit::Seconds,
        )
        .with("madrigal discover", |lab| run::discover(lab, OursSlow))
        .with("ibnetdiscover", |lab| run::ibnetdiscover(lab, OursSlow))
        .target(8.0),
        Row::new(
            "counters",
            "Counters of every cabled port, discovery included",
            Unit::Seconds,
        )
        .with("madrigal counters", run::counters)
        .with("ibqueryerrors on ibsim", run::ibqueryerrors)
        .target(50.0),
    ]
}

fn simulator() -> Vec<Row> {
    vec![
        Row::new("load-time", "Loading the fabric", Unit::Seconds)
            .with("sim serve, to its first routed answer", |lab| {
                Ok(run::load_ours(lab)?.seconds)
            })
            .with("ibsim's CPU time, without routes", |lab| {
                Ok(run::load_ibsim(lab)?.seconds)
            })
            .target(3.0),
        Row::new(
            "load-memory",
            "Peak memory once the fabric is loaded",
            Unit::Mebibytes,
        )
        .with("sim serve", |lab| Ok(run::load_ours(lab)?.peak_mebibytes))
        .with("ibsim", |lab| Ok(run::load_ibsim(lab)?.peak_mebibytes))
        .target(2.0),
        Row::new(
            "swept-memory",
            "Peak memory once every port's counters were read",
            Unit::Mebibytes,
        )
        .with("sim serve", |lab| run::memory_after_sweep(lab, Ours))
        .with("ibsim", |lab| run::memory_after_sweep(lab, Ibsim)),
        Row::new(
            "idle",
            "An idle daemon with a client attached",
            Unit::PercentOfCore,
        )
        .with("both processes", run::idle_load)
        .with("the most that counts as asleep", |_| Ok(1.0))
        .target(1.0),
    ]
}

fn stock_tools() -> Vec<Row> {
    vec![
        Row::new("stock-madrate", "madrate, 64 in flight", Unit::PerSecond)
            .with("on our simulator", |lab| run::madrate(lab, Ours, 64))
            .with("on ibsim", |lab| run::madrate(lab, Ibsim, 64))
            .target(15.0),
        Row::new("stock-discover", "ibnetdiscover", Unit::Seconds)
            .with("on our simulator", |lab| run::ibnetdiscover(lab, Ours))
            .with("on ibsim", |lab| run::ibnetdiscover(lab, Ibsim))
            .target(4.0),
        Row::new(
            "stock-opensm",
            "opensm --once, bringing fat-tree:648 up",
            Unit::Seconds,
        )
        .with("on our simulator", run::opensm_on_ours)
        .with("on ibsim", run::opensm_on_ibsim)
        .target(1.5),
    ]
}

fn c_interfaces() -> Vec<Row> {
    vec![
        Row::new(
            "c-batch",
            "Round trips from C, 64 in flight",
            Unit::PerSecond,
        )
        .with("mdg_client_stream", |lab| {
            run::round_trips_from_c(lab, "c-rate", "madrigal", 64)
        })
        .with("madrigal bench", |lab| run::round_trips(lab, 64))
        .target(0.9),
        Row::new(
            "c-iba",
            "Round trips by IbAccess callbacks, 64 in flight",
            Unit::PerSecond,
        )
        .with("iba_gsi_post_send", |lab| {
            run::round_trips_from_c(lab, "iba-rate", "madrigal-iba", 64)
        })
        .with("madrigal bench", |lab| run::round_trips(lab, 64))
        .target(0.5),
    ]
}
