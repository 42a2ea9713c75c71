//! `madrigal managers` and `madrigal partitions`.

use std::borrow::Cow;
use std::io::Write;

use anyhow::{Result, ensure};
use madrigal::Guid;
use madrigal::snapshot::{Fact, Part, Place, Selection, Snapshot, Value};
use madrigal::topology::Port;
use serde::Serialize;

use super::sweep_options::SweepOptions;
use crate::context::Context;
use crate::outcome::Outcome;
use crate::output::{Output, note};
use crate::table::{Table, print_rows};

/// List the subnet managers, with their states and priorities
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  madrigal managers
  madrigal managers --json | jq -r 'select(.state == \"master\") | .description'")]
pub struct Managers {
    #[command(flatten)]
    sweep: SweepOptions,
}

/// List the members of each partition, as the ports' own tables have them
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  madrigal partitions --node gpu007
  madrigal partitions --json | jq -r 'select(.pkey == \"0x0012\") | .description'")]
pub struct Partitions {
    #[command(flatten)]
    sweep: SweepOptions,
}

#[derive(Serialize)]
struct Row<'a, T> {
    #[serde(flatten)]
    own: T,
    guid: Guid,
    port: u8,
    port_guid: Guid,
    lid: u16,
    description: Cow<'a, str>,
}

const FIELDS: [&str; 5] = ["guid", "port", "port_guid", "lid", "description"];

impl<'a, T> Row<'a, T> {
    fn at(port: Port<'a>, own: T) -> Self {
        Row {
            own,
            guid: port.node().guid(),
            port: port.number(),
            port_guid: port.guid(),
            lid: port.lid().0,
            description: port.node().description(),
        }
    }
}

#[derive(Serialize)]
struct Manager {
    state: Value,
    priority: Value,
}

#[derive(Serialize)]
struct Member {
    pkey: Value,
    membership: &'static str,
}

/// The partition of a P_Key, and how its holder belongs to it.
pub fn membership(key: u16) -> (u16, &'static str) {
    (
        key & 0x7fff,
        if key >> 15 == 1 { "full" } else { "limited" },
    )
}

/// Each port that has a manager, with its state and priority. The planes of a port count as one.
pub fn managers_of(snapshot: &Snapshot) -> impl Iterator<Item = (Port<'_>, Value, Value)> {
    let facts = ["manager_state", "manager_priority"].map(Fact::named);
    snapshot
        .places()
        .filter_map(Place::port)
        .filter_map(move |port| {
            let manager = |plane: Port| {
                let [state, priority] = facts.map(|fact| snapshot.facts(plane).get(fact?));
                state.zip(priority)
            };
            let (state, priority) = manager(port)?;
            let mut earlier = port.planes().take_while(|it| it.id() != port.id());
            earlier
                .all(|it| manager(it).is_none())
                .then_some((port, state, priority))
        })
}

pub fn managers(
    Managers { sweep }: Managers,
    context: &Context,
    out: &mut Output,
) -> Result<Outcome> {
    let format = sweep.csv.format(context)?;
    let (snapshot, chosen) = read("manager_state", &sweep, context)?;
    let mut all = Vec::from_iter(managers_of(&snapshot));
    all.sort_by_key(|(port, _, priority)| {
        std::cmp::Reverse((snapshot.facts(*port).has_master(), priority.as_count()))
    });
    let has_master = all
        .first()
        .is_some_and(|it| snapshot.facts(it.0).has_master());
    let rows = all.into_iter().filter(|it| chosen.has_port(it.0));
    let rows = rows.map(|(port, state, priority)| Row::at(port, Manager { state, priority }));
    let add = |table: &mut Table, row: Row<Manager>| {
        table.row(&[
            &row.own.state,
            &row.own.priority,
            &row.lid,
            &row.guid,
            &row.port,
            &row.description,
        ])
    };
    let headings = ["STATE", "PRIORITY", "LID", "GUID", "PORT", "NODE"];
    print_rows(
        rows,
        format,
        out,
        (&headings, add),
        &[&["state", "priority"][..], &FIELDS].concat(),
    )?;
    out.flush()?;
    if !has_master {
        note("no master subnet manager was found");
    }
    Ok(report_gaps(&snapshot, &chosen))
}

pub fn partitions(
    Partitions { sweep }: Partitions,
    context: &Context,
    out: &mut Output,
) -> Result<Outcome> {
    let format = sweep.csv.format(context)?;
    let (snapshot, chosen) = read("partitions", &sweep, context)?;
    let ports = snapshot
        .places()
        .filter_map(Place::port)
        .filter(|&it| chosen.has_port(it));
    let keys = ports.flat_map(|port| {
        snapshot
            .facts(port)
            .partitions()
            .into_iter()
            .map(move |key| (membership(key), port))
    });
    let mut members = Vec::from_iter(keys);
    members.sort_by_key(|it| it.0);
    let rows = members.into_iter().map(|((key, membership), port)| {
        Row::at(
            port,
            Member {
                pkey: Value::PKey(key),
                membership,
            },
        )
    });
    let add = |table: &mut Table, row: Row<Member>| {
        table.row(&[
            &row.own.pkey,
            &row.own.membership,
            &row.lid,
            &row.guid,
            &row.port,
            &row.description,
        ])
    };
    let headings = ["P_KEY", "MEMBER", "LID", "GUID", "PORT", "NODE"];
    print_rows(
        rows,
        format,
        out,
        (&headings, add),
        &[&["pkey", "membership"][..], &FIELDS].concat(),
    )?;
    out.flush()?;
    Ok(report_gaps(&snapshot, &chosen))
}

fn read(name: &str, sweep: &SweepOptions, context: &Context) -> Result<(Snapshot, Selection)> {
    context.watch(&sweep.limits)?;
    let mut found = context.discover()?;
    let chosen = sweep.filter.narrow(&mut found)?;
    let snapshot = context.survey(found, |it| {
        it.filter(sweep.filter.filter())
            .alone()
            .facts(|it| it.name == name)
    })?;
    let unread = Fact::named(name)
        .map(Fact::probe)
        .filter(|it| !snapshot.has_run(it));
    ensure!(
        unread.is_none(),
        "the subnet administrator withholds its records of this; give its key with --sa-key, or leave out --via sa"
    );
    Ok((snapshot, chosen))
}

fn report_gaps(snapshot: &Snapshot, chosen: &Selection) -> Outcome {
    let Some(gap) = snapshot
        .gaps()
        .iter()
        .find(|gap| gap.part != Part::Facts && chosen.is_affected_by(snapshot.topology(), gap))
    else {
        return Outcome::Done;
    };
    note(format_args!(
        "a part is unknown, such as {}",
        snapshot.describe(gap)
    ));
    Outcome::Partial
}
