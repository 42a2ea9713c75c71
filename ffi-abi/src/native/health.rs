//! Judging a snapshot, and comparing two.

use std::ffi::{c_char, c_void};

use madrigal::health::{Check, Diff, Finding, Kind};
use serde::Serialize;
use zerocopy::{Immutable, IntoBytes};

use super::provider::MDG_ANY_PORT;
use super::snapshot::mdg_snapshot;
use super::{Failure, Lookup, c_string, invalid, mdg_result, optional_text, query, size};
use crate::boundary::{In, Out};

/// Something that is wrong, or that has changed.
#[repr(C)]
pub struct mdg_finding {
    pub size: u32,
    /// The port concerned, or MDG_ANY_PORT for the whole node.
    pub port: i32,
    pub node_guid: u64,
    /// Such as "degraded" or "cable_moved".
    pub kind: *const c_char,
    /// "critical", "error" or "warning", which every change is.
    pub severity: *const c_char,
    /// A line for people.
    pub text: *const c_char,
    /// All of it, as the command gives it with --json.
    pub json: *const c_char,
}

/// Takes a finding or a change.
pub type mdg_finding_fn = Option<extern "C" fn(context: *mut c_void, finding: *const mdg_finding)>;

/// How a check or a comparison came out.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
pub struct mdg_verdict {
    pub size: u32,
    /// How many findings or changes there are.
    pub count: u32,
    /// 1 if everything was examined, and else 0.
    pub complete: u32,
    /// 1 if everything was examined and nothing was found, and else 0.
    pub clean: u32,
}

/// Judges a snapshot as `madrigal check` does, and gives `each` the findings, the worst first.
/// `thresholds` and `ignore` are lists as the command's options take them, such as
/// "errors=0,VL15Dropped=off" and "mixed_firmware". They and `each` may be NULL.
///
/// Ownership: a finding is lent to `each`. Threads: any; `each` runs inside the call.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_snapshot_check(
    snapshot: *mut mdg_snapshot,
    thresholds: In<c_char>,
    ignore: In<c_char>,
    each: mdg_finding_fn,
    context: *mut c_void,
    verdict: Out<mdg_verdict>,
) -> mdg_result {
    query(verdict, "verdict", || {
        let ignored = kinds(&ignore, &Kind::of_findings())?;
        let mut check = ignored.into_iter().fold(Check::default(), Check::ignore);
        for threshold in list(&thresholds, "thresholds")? {
            check = check.threshold(threshold.parse().map_err(invalid)?);
        }
        let report = check.run(&snapshot.get()?);
        Ok(conclude(&report.findings, report.complete, each, context))
    })
}

/// Compares two snapshots as `madrigal diff` does, and gives `each` the changes. `ignore` is a
/// list of kinds, such as "errors_grown,node_renamed". It and `each` may be NULL.
///
/// Ownership: a change is lent to `each`. Threads: any; `each` runs inside the call.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_snapshot_diff(
    before: *mut mdg_snapshot,
    after: *mut mdg_snapshot,
    ignore: In<c_char>,
    each: mdg_finding_fn,
    context: *mut c_void,
    verdict: Out<mdg_verdict>,
) -> mdg_result {
    query(verdict, "verdict", || {
        let ignored = kinds(&ignore, &Kind::of_changes())?;
        let diff = ignored.into_iter().fold(Diff::default(), Diff::ignore);
        let found = diff.run(&before.get()?, &after.get()?);
        Ok(conclude(&found.changes, found.complete, each, context))
    })
}

fn list<'a>(text: &'a In<c_char>, name: &str) -> Result<Vec<&'a str>, Failure> {
    let items = optional_text(text, name)?.unwrap_or_default().split(',');
    Ok(items.map(str::trim).filter(|it| !it.is_empty()).collect())
}

fn kinds(ignore: &In<c_char>, choices: &[Kind]) -> Result<Vec<Kind>, Failure> {
    let kind = |name| {
        let kind = choices.iter().copied().find(|kind| kind.name() == name);
        kind.ok_or_else(|| invalid(format!("{name:?} is none of the kinds {choices:?}")))
    };
    list(ignore, "ignore")?.into_iter().map(kind).collect()
}

fn conclude<Detail: Serialize>(
    findings: &[Finding<Detail>],
    is_complete: bool,
    each: mdg_finding_fn,
    context: *mut c_void,
) -> mdg_verdict {
    for (finding, each) in findings.iter().zip(each.iter().cycle()) {
        let (kind, severity) = (finding.kind, finding.kind.severity().name());
        let (kind, severity, text) = (c_string(kind), c_string(severity), c_string(finding));
        let json = c_string(serde_json::json!(finding));
        let row = mdg_finding {
            size: size::<mdg_finding>(),
            port: finding.location.port.map_or(MDG_ANY_PORT, i32::from),
            node_guid: finding.location.guid.0,
            kind: kind.as_ptr(),
            severity: severity.as_ptr(),
            text: text.as_ptr(),
            json: json.as_ptr(),
        };
        each(context, &row);
    }
    mdg_verdict {
        size: size::<mdg_verdict>(),
        count: findings.len() as u32,
        complete: is_complete.into(),
        clean: (is_complete && findings.is_empty()).into(),
    }
}
