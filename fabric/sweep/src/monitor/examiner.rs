//! Reading the slow facts after each discovery, and judging the fabric, on a thread of its own.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use foldhash::HashMap;
use madrigal_device::lock;
use madrigal_gsi::{Client, Gsi};
use madrigal_health::{Check, Finding};
use madrigal_probes::Type;
use madrigal_snapshot::{Place, Selection, Snapshot};
use madrigal_wire::Guid;

use crate::discovery::Suspects;
use crate::reach::Reach;
use crate::revision::Revision;
use crate::{Discovery, Survey, SweepError};

/// All the facts of a fabric as they were last read, and what [`Check`] finds in them.
#[derive(Debug)]
#[non_exhaustive]
pub struct Examination {
    /// The facts. Its counters are older than those of a frame's samples.
    pub snapshot: Snapshot,
    /// What is wrong, the worst first.
    pub findings: Vec<Finding>,
    /// The findings at either end of each port's cable.
    by_port: HashMap<(Guid, u8), Vec<usize>>,
}

impl Examination {
    fn new(snapshot: Snapshot, findings: Vec<Finding>) -> Examination {
        let mut by_port: HashMap<_, Vec<usize>> = HashMap::default();
        for (index, Finding { location: at, .. }) in findings.iter().enumerate() {
            let ends = [Some(at.guid).zip(at.port), at.peer_guid.zip(at.peer_port)];
            for end in ends.into_iter().flatten() {
                by_port.entry(end).or_default().push(index);
            }
        }
        Examination {
            snapshot,
            findings,
            by_port,
        }
    }

    /// The port of the snapshot that has this [key](super::End::key).
    pub fn place(&self, (guid, port): (Guid, u8)) -> Option<Place<'_>> {
        let node = self.snapshot.topology().node_by_guid(guid)?;
        node.port(port).map(Place::Port)
    }

    /// The findings at the port that has this key, or at the other end of its cable. The worst is first.
    pub fn findings_at(&self, key: (Guid, u8)) -> impl Iterator<Item = &Finding> {
        let indexes = self.by_port.get(&key).into_iter().flatten();
        indexes.map(|&index| &self.findings[index])
    }
}

/// A discovery whose facts are to be read.
pub(super) struct Order {
    pub found: Discovery,
    pub reach: Reach,
    pub chosen: Selection,
    pub flapped: Suspects,
    /// Whether it was of the whole fabric, after which the slow facts are due.
    pub is_whole: bool,
}

/// The latest examination, and whether the first has been tried.
type Latest = (Mutex<(Option<Arc<Examination>>, bool)>, Condvar);

/// The handle of the thread, which ends when this and every sender of orders have been dropped.
pub(super) struct Examiner {
    latest: Arc<Latest>,
    client: Client,
    thread: Option<JoinHandle<()>>,
}

impl Examiner {
    pub fn start(gsi: &Gsi, check: Check) -> Result<(Examiner, Sender<Order>), SweepError> {
        let (latest, client) = (Arc::<Latest>::default(), gsi.client()?);
        let (sender, orders) = mpsc::channel();
        // The tables are as many SMPs as all the rest, so they are left to a check that someone asks for.
        let check = check.skip_routes();
        let (survey, results) = (
            Survey::new(&client)
                .in_background()
                .facts(|it| !matches!(it.value_type, Type::Table(_))),
            Arc::clone(&latest),
        );
        let thread = thread::Builder::new().name("examination".into());
        let thread = thread.spawn(move || run(&survey, &check, &orders, &results));
        let thread = Some(thread.map_err(SweepError::Thread)?);
        Ok((
            Examiner {
                latest,
                client,
                thread,
            },
            sender,
        ))
    }

    pub fn latest(&self) -> Option<Arc<Examination>> {
        lock(&self.latest.0).0.clone()
    }

    /// Whether the first examination has ended, or does within `time`.
    pub fn has_tried(&self, time: Duration) -> bool {
        let (latest, change) = &*self.latest;
        let waited = change.wait_timeout_while(lock(latest), time, |it| !it.1);
        !waited.is_ok_and(|(_, wait)| wait.timed_out())
    }
}

impl Drop for Examiner {
    fn drop(&mut self) {
        self.client.stop();
        _ = self.thread.take().map(JoinHandle::join);
    }
}

fn run(survey: &Survey, check: &Check, orders: &Receiver<Order>, (latest, change): &Latest) {
    let mut last: Option<Arc<Examination>> = None;
    while let Ok(mut order) = orders.recv() {
        for mut newer in orders.try_iter() {
            newer.flapped.append(&mut order.flapped);
            newer.is_whole |= order.is_whole;
            order = newer;
        }
        let revision = last.as_ref().map(|it| Revision {
            earlier: &it.snapshot,
            flapped: &order.flapped,
            is_due: order.is_whole,
        });
        // If the local port has failed, the sweeps say so.
        let snapshot = survey.revise(
            order.found,
            &order.chosen,
            Some(&order.reach),
            revision.as_ref(),
        );
        last = snapshot.ok().map(|snapshot| {
            let findings = check.run(&snapshot).findings;
            Arc::new(Examination::new(snapshot, findings))
        });
        *lock(latest) = (last.clone(), true);
        change.notify_all();
    }
}
