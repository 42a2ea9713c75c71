//! Snapshots, and their facts by name.

use std::ffi::{CString, c_char, c_void};
use std::sync::LazyLock;

use madrigal::snapshot::{Fact, FactState, Place, Progress, Snapshot, Stage, Survey};
use zerocopy::{Immutable, IntoBytes};

use super::client::mdg_client;
use super::provider::MDG_ANY_PORT;
use super::topology::{Graph, mdg_problem_fn, mdg_topology, node_at, port_at, tell_problem};
use super::{
    Failure, Handle, Lookup, Required, c_array, c_string, call, create, file_failure, handle,
    mdg_result, optional_path, query, size, text,
};
use crate::boundary::{Context, In, Out};

/// A fabric's topology, facts about its nodes and ports, and the gaps in them. It never changes.
pub struct mdg_snapshot;
handle!(mdg_snapshot => Snapshot);

/// A snapshot is finding the nodes and cables. Their total is not known, and is given as 0.
pub const MDG_STAGE_DISCOVERY: u32 = 0;
/// It is reading the states of the links.
pub const MDG_STAGE_LINKS: u32 = 1;
/// It is reading the counters and all other facts.
pub const MDG_STAGE_FACTS: u32 = 2;

/// Is told how far an MDG_STAGE_ has got. It is called often. Anything but 0 cancels the work.
pub type mdg_progress_fn =
    Option<extern "C" fn(context: *mut c_void, stage: u32, done: usize, total: usize) -> i32>;

/// The fact has a value.
pub const MDG_FACT_KNOWN: u32 = 0;
/// The device or the file does not have the fact, which is no error.
pub const MDG_FACT_NOT_OFFERED: u32 = 1;
/// The fact could not be read, or was not.
pub const MDG_FACT_UNKNOWN: u32 = 2;

/// What is known of one fact of a node or a port.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
pub struct mdg_fact {
    pub size: u32,
    /// An MDG_FACT_ number.
    pub state: u32,
    /// The value of a counter or another whole number; else 0.
    pub count: u64,
    /// The value of any number; else NaN.
    pub number: f64,
    /// Any value as it prints, or why it is unknown. Longer text is cut.
    pub text: [c_char; 1024],
}

impl From<FactState> for mdg_fact {
    fn from(fact: FactState) -> Self {
        let (state, text, value) = match fact {
            FactState::Known(value) => (MDG_FACT_KNOWN, value.to_string(), Some(value)),
            FactState::NotOffered => (MDG_FACT_NOT_OFFERED, String::new(), None),
            FactState::Unknown(cause) => (MDG_FACT_UNKNOWN, cause.to_string(), None),
        };
        mdg_fact {
            size: size::<Self>(),
            state,
            count: value.as_ref().and_then(|it| it.as_count()).unwrap_or(0),
            number: value.and_then(|it| it.as_number()).unwrap_or(f64::NAN),
            text: c_array(&text),
        }
    }
}

/// The name of a fact that this library can read, such as "serial"; NULL past the last. Later
/// versions may number them otherwise.
///
/// Ownership: the string is static. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_fact_name(index: u32) -> *const c_char {
    static NAMES: LazyLock<Vec<CString>> =
        LazyLock::new(|| Fact::all().map(|fact| c_string(fact.name)).collect());
    let name = NAMES.get(index as usize);
    name.map_or(std::ptr::null(), |name| name.as_ptr())
}

/// Discovers the fabric behind the dispatcher's first port, and reads every fact. It only reads.
/// What does not answer is a gap, and no failure of the call. So is all that is left if
/// `on_progress`, which may be NULL, cancels it.
///
/// Ownership: free `*snapshot`. Threads: any; it blocks, and on_progress runs inside the call.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_snapshot_take(
    client: *mut mdg_client,
    on_progress: mdg_progress_fn,
    context: *mut c_void,
    snapshot: Out<*mut mdg_snapshot>,
) -> mdg_result {
    create(snapshot, "snapshot", || {
        // A stop is for good, so it must not be the caller's client that is stopped.
        let own = client.get()?.client.gsi().client()?;
        let (survey, context) = (Survey::new(&own), Context::new(context));
        let survey = survey.on_progress(move |progress: Progress| {
            let stage = match progress.stage {
                Stage::Discovery => MDG_STAGE_DISCOVERY,
                Stage::Links => MDG_STAGE_LINKS,
                _ => MDG_STAGE_FACTS,
            };
            let (done, total) = (progress.done, progress.total.unwrap_or(0));
            if on_progress.is_some_and(|tell| tell(context.pointer(), stage, done, total) != 0) {
                own.stop();
            }
        });
        Ok(survey.take()?)
    })
}

/// Loads a snapshot's file of any version, or else a topology file or "fat-tree:HOSTS", which
/// offer no facts. A file may be gzipped.
///
/// Ownership: free `*snapshot`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_snapshot_load(
    source: In<c_char>,
    snapshot: Out<*mut mdg_snapshot>,
) -> mdg_result {
    create(snapshot, "snapshot", || {
        let loaded = Snapshot::load(optional_path(&source).required("source")?);
        loaded.map_err(|error| Failure::new(mdg_result::MDG_ERROR_TOPOLOGY, error))
    })
}

/// Saves a snapshot, gzipped if `path` ends in ".gz". A read-only file is refused.
///
/// Ownership: the file is replaced whole, or not at all. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_snapshot_save(snapshot: *mut mdg_snapshot, path: In<c_char>) -> mdg_result {
    call(|| {
        let path = optional_path(&path).required("path")?;
        snapshot.get()?.save(path).map_err(file_failure(path))
    })
}

/// Frees a snapshot.
///
/// Ownership: ends the handle. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_snapshot_free(snapshot: *mut mdg_snapshot) -> mdg_result {
    Handle::release(snapshot)
}

/// A snapshot's nodes and cables.
///
/// Ownership: free `*topology`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_snapshot_topology(
    snapshot: *mut mdg_snapshot,
    topology: Out<*mut mdg_topology>,
) -> mdg_result {
    create(topology, "topology", || {
        Ok(Graph::new(snapshot.get()?.topology().clone()))
    })
}

/// The fact with this `name`, of the node with the number `index` in the snapshot's topology:
/// of the node itself if `port` is MDG_ANY_PORT, and else of that port.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_snapshot_fact(
    snapshot: *mut mdg_snapshot,
    index: u32,
    port: i32,
    name: In<c_char>,
    fact: Out<mdg_fact>,
) -> mdg_result {
    query(fact, "fact", || {
        let snapshot = snapshot.get()?;
        let node = node_at(snapshot.topology(), index)?;
        let place = match port {
            MDG_ANY_PORT => Place::Node(node),
            number => Place::Port(port_at(node, number)?),
        };
        Ok(snapshot.fact(place, text(&name, "name")?).into())
    })
}

/// Tells `each` of everything that the snapshot could not learn.
///
/// Ownership: a row is lent to `each`. Threads: any; `each` runs inside the call.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_snapshot_gaps(
    snapshot: *mut mdg_snapshot,
    each: mdg_problem_fn,
    context: *mut c_void,
) -> mdg_result {
    call(|| {
        let snapshot = snapshot.get()?;
        each.required("each")?;
        for gap in snapshot.gaps() {
            let node = snapshot.topology().node(gap.node).guid();
            tell_problem(each, context, node, gap.port, snapshot.describe(gap));
        }
        Ok(())
    })
}
