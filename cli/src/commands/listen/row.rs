//! One notice, as a line.

use std::io::{Result, Write};
use std::time::SystemTime;

use humantime::Rfc3339Timestamp;
use madrigal::topology::NameMap;
use madrigal::wire::Notice;
use madrigal::{Class, Gid};
use serde::Serialize;

use crate::csv::{self, Format};
use crate::output::{Output, Text};

pub const FIELDS: [&str; 13] = [
    "time",
    "kind",
    "class",
    "generic",
    "trap",
    "event",
    "type",
    "producer",
    "issuer_lid",
    "lid",
    "gid",
    "name",
    "details",
];

#[derive(Serialize)]
pub struct Row {
    time: Text<Rfc3339Timestamp>,
    kind: &'static str,
    class: u8,
    generic: bool,
    trap: u16,
    event: Option<&'static str>,
    #[serde(rename = "type")]
    notice_type: u8,
    producer: u32,
    issuer_lid: u16,
    lid: Option<u16>,
    gid: Option<Text<Gid>>,
    /// What the node name map calls the GID's GUID.
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    details: String,
}

fn event(generic_trap: u16) -> Option<&'static str> {
    Some(match generic_trap {
        Notice::GID_IN_SERVICE => "port in service",
        Notice::GID_OUT_OF_SERVICE => "port out of service",
        Notice::MULTICAST_GROUP_CREATED => "multicast group created",
        Notice::MULTICAST_GROUP_DELETED => "multicast group deleted",
        Notice::LINK_STATE_CHANGED => "link state changed",
        129 => "link integrity threshold reached",
        130 => "buffer overrun threshold reached",
        131 => "flow control watchdog expired",
        Notice::LOCAL_CHANGE => "capabilities or description changed",
        145 => "system image GUID changed",
        256 => "bad M_Key",
        257 => "bad P_Key",
        258 => "bad Q_Key",
        _ => return None,
    })
}

/// A trap about a wrong key holds that key, which may be right for another port. In subnet management
/// that is bytes 14 to 21 of trap 256. The baseboard class's trap 259 is blanked after its LID.
fn without_keys(notice: &Notice, is_of_subnet: bool) -> [u8; 54] {
    let mut details = notice.details();
    match (notice.is_generic(), notice.trap_number(), is_of_subnet) {
        (true, 256, true) => details[14..22].fill(0),
        (true, 256 | 259, false) => details[4..].fill(0),
        _ => {}
    }
    details
}

impl Row {
    /// A notice that came just now: in a trap of `trap_class`, or else in a report.
    pub fn new(trap_class: Option<Class>, notice: &Notice, names: &NameMap) -> Row {
        // Other classes give the same numbers other meanings.
        let is_known = notice.is_generic() && trap_class.is_none_or(Class::is_subnet_management);
        let gid = notice.subject_gid().filter(|_| is_known);
        Row {
            time: Text(humantime::format_rfc3339_millis(SystemTime::now())),
            kind: trap_class.map_or("report", |_| "trap"),
            class: trap_class.unwrap_or(Class::SUBNET_ADMIN).0,
            generic: notice.is_generic(),
            trap: notice.trap_number(),
            event: event(notice.trap_number()).filter(|_| is_known),
            notice_type: notice.notice_type(),
            producer: notice.producer_type(),
            issuer_lid: notice.issuer_lid().0,
            lid: notice.subject_lid().filter(|_| is_known).map(|lid| lid.0),
            gid: gid.map(Text),
            name: gid.and_then(|gid| names.get(gid.guid())).map(Into::into),
            details: hex::encode(without_keys(notice, is_known)),
        }
    }

    pub fn print(&self, format: Format, out: &mut Output) -> Result<()> {
        match format {
            Format::Json => out.json_line(self),
            Format::Csv => csv::record(out, &FIELDS, self),
            Format::Text => self.print_text(out),
        }
    }

    fn print_text(&self, out: &mut Output) -> Result<()> {
        let name = (self.name.as_ref()).map_or(String::new(), |name| format!(" \"{name}\""));
        let (time, kind, details) = (&self.time.0, self.kind, &self.details);
        let (trap, issuer) = (self.trap, self.issuer_lid);
        write!(out, "{time} {kind} {trap} from LID {issuer}: ")?;
        match (self.event, self.lid, &self.gid) {
            (Some(event), Some(lid), _) => writeln!(out, "{event}, LID {lid}"),
            (Some(event), _, Some(Text(gid))) => writeln!(out, "{event}, GID {gid}{name}"),
            _ if self.generic => writeln!(out, "class {:#04x}, details {details}", self.class),
            _ => writeln!(out, "vendor {:#08x}, details {details}", self.producer),
        }
    }
}
