//! All that a monitor knows at one moment.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use madrigal_probes::{Cause, Facts};
use madrigal_wire::{CounterSet, Guid};
use serde::{Serialize, Serializer};

use super::{
    DiscoveryStatus, Examination, LinkState, Sample, Throughput, WatchedPort, WatchedPorts,
};
use crate::SweepError;

/// The fabric after one sweep. It serializes as `time`, `lost` and `ports`, each of which is a
/// [`Row`] with its `facts`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Frame {
    /// The ports that are watched. Frames share one list for as long as nothing in it changes.
    pub ports: Arc<WatchedPorts>,
    /// One for each of the ports.
    pub samples: Vec<Sample>,
    /// Why the fabric is out of reach, if it is. Then no port has figures.
    pub lost: Option<Arc<str>>,
    /// Whether a wrong or missing key seems to keep the monitor from the fabric, or from its counters.
    pub is_key_refused: bool,
    /// How often the local port has come back.
    pub reconnects: u64,
    /// How many sweeps there have been.
    pub sweeps: u64,
    /// When the last sweep began.
    pub swept_at: Instant,
    /// The same, as the time of day.
    pub time: SystemTime,
    /// From then to its last answer.
    pub sweep_duration: Duration,
    /// How the list of ports has been kept current.
    pub discovery: DiscoveryStatus,
    /// The slow facts and the findings, once those have been read. Frames share one until the next.
    pub examination: Option<Arc<Examination>>,
}

/// One port of a frame, in the form that it serializes in.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Row<'a> {
    /// Its node's GUID.
    pub guid: Guid,
    /// Its LID.
    pub lid: u16,
    /// Its number.
    pub port: u8,
    /// Its node's name.
    pub description: &'a str,
    /// Whether its link is up, unless neither end could be asked.
    pub link: Option<LinkState>,
    /// Its rates.
    #[serde(flatten)]
    pub throughput: Throughput,
    /// It serializes as the [growth](Sample::growth) of its errors.
    #[serde(rename = "new_errors", serialize_with = "growth")]
    pub sample: &'a Sample,
    /// The counters that have stopped at their maximum.
    #[serde(serialize_with = "names")]
    pub saturated: CounterSet,
    /// Why this sweep brought nothing from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Frame {
    pub(super) fn new() -> Frame {
        Frame {
            ports: Arc::default(),
            samples: Vec::new(),
            lost: None,
            is_key_refused: false,
            reconnects: 0,
            sweeps: 0,
            swept_at: Instant::now(),
            time: SystemTime::now(),
            sweep_duration: Duration::ZERO,
            discovery: DiscoveryStatus::default(),
            examination: None,
        }
    }

    /// Each port with its sample, in the order of their GUIDs and numbers.
    pub fn samples(&self) -> impl Iterator<Item = (&WatchedPort, &Sample)> + Clone {
        self.ports.iter().zip(&self.samples)
    }

    /// A row for each port.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.samples().map(|(port, sample)| {
            let is_late = (!sample.is_fresh).then_some(&Cause::Pending);
            Row {
                guid: port.end.guid,
                lid: port.lid().0,
                port: port.end.port,
                description: &port.end.name,
                link: port.link,
                throughput: sample.throughput(),
                sample,
                saturated: sample
                    .current()
                    .map_or(CounterSet::EMPTY, |it| it.saturated),
                error: sample.failure().or(is_late).map(Cause::to_string),
            }
        })
    }

    /// Takes on what the latest discovery has found, and says whether the ports have changed. A sample
    /// stays with its port, so a new node starts afresh.
    pub(super) fn adopt(&mut self, (ports, status): (Arc<WatchedPorts>, DiscoveryStatus)) -> bool {
        self.discovery = status;
        if Arc::ptr_eq(&ports, &self.ports) {
            return false;
        }
        let carried = |port: &WatchedPort| {
            let old = self.ports.position(port.end.key());
            let mut sample = old.map_or_else(Sample::pending, |it| self.samples[it].clone());
            // What discovery has found is no hint to discover again.
            let had_obstacle = old.is_some_and(|it| self.ports[it].target.obstacle.is_some());
            if had_obstacle || port.target.obstacle.is_some() {
                let cause = port.target.obstacle.clone().unwrap_or(Cause::Pending);
                sample.update(port, Err(cause));
            }
            sample
        };
        self.samples = ports.iter().map(carried).collect();
        self.ports = ports;
        true
    }

    pub(super) fn lose(&mut self, error: &SweepError) {
        self.lost = Some(error.to_string().into());
        self.examination = None;
        self.is_key_refused = error.is_key_refused();
        for (port, sample) in self.ports.iter().zip(&mut self.samples) {
            sample.update(port, Err(Cause::Pending));
        }
    }

    /// The start of the next frame, in the memory of `spare`. No sample of it is fresh or has rates.
    pub(super) fn successor(&self, spare: Option<Frame>) -> Frame {
        let mut samples = spare.map(|spare| spare.samples).unwrap_or_default();
        samples.clone_from(&self.samples);
        samples.iter_mut().for_each(Sample::expire);
        Frame {
            ports: Arc::clone(&self.ports),
            samples,
            lost: self.lost.clone(),
            discovery: self.discovery.clone(),
            examination: self.examination.clone(),
            ..*self
        }
    }
}

impl Serialize for Frame {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Port<'a> {
            facts: Option<&'a Facts>,
            #[serde(flatten)]
            row: Row<'a>,
        }
        #[derive(Serialize)]
        struct Whole<'a> {
            time: String,
            lost: Option<&'a str>,
            #[serde(skip_serializing_if = "std::ops::Not::not")]
            via_sa: bool,
            ports: Vec<Port<'a>>,
        }
        let ports = self.rows().map(|row| Port {
            facts: row.sample.current().map(|it| &it.facts),
            row,
        });
        let whole = Whole {
            time: humantime::format_rfc3339_millis(self.time).to_string(),
            lost: self.lost.as_deref(),
            via_sa: self.discovery.via_sa,
            ports: ports.collect(),
        };
        whole.serialize(serializer)
    }
}

fn growth<S: Serializer>(sample: &Sample, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(sample.growth().map(|(it, count)| (it.name(), count)))
}

fn names<S: Serializer>(set: &CounterSet, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(set.iter().map(|counter| counter.name()))
}
