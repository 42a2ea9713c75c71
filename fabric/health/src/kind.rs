//! The kinds of findings and of changes.

use madrigal_probes::{Fact, Limit, OnChange, Severity};
use serde::{Deserialize, Deserializer, Serialize, de};

/// What a finding or a change is about. It prints and serializes as its name.
///
/// Besides the constants, the table of facts gives a kind to each limit and to each change of a fact.
#[derive(Clone, Copy, PartialEq, Eq, Hash, derive_more::Debug, derive_more::Display, Serialize)]
#[debug("{name}")]
#[display("{name}")]
#[serde(transparent)]
pub struct Kind {
    name: &'static str,
    #[serde(skip)]
    severity: Severity,
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $constant:ident = $name:literal, $severity:ident;)*) => {
        impl Kind {
            $($(#[$doc])* pub const $constant: Kind = Kind { name: $name, severity: Severity::$severity };)*
        }
    };
}

kinds! {
    /// Two nodes or ports have one GUID.
    DUPLICATE_GUID = "duplicate_guid", Critical;
    /// Two ports have one LID.
    DUPLICATE_LID = "duplicate_lid", Critical;
    /// A node does not answer.
    SILENT = "silent", Critical;
    /// A link is stuck before Active.
    NOT_ACTIVE = "not_active", Critical;
    /// An Active port has no LID.
    NO_LID = "no_lid", Critical;
    /// This host has fewer Active ports than it should.
    PORTS_MISSING = "ports_missing", Critical;
    /// No subnet manager is the master.
    NO_MANAGER = "no_manager", Critical;
    /// Two subnet managers are.
    TWO_MASTERS = "two_masters", Critical;
    /// A forwarding table cuts hosts apart.
    UNREACHABLE = "unreachable", Critical;
    /// The forwarding tables send packets round in a circle.
    ROUTE_LOOP = "route_loop", Critical;
    /// The routes can deadlock.
    CREDIT_LOOP = "credit_loop", Error;
    /// A port that has had a link has none.
    LINK_LOST = "link_lost", Error;
    /// Ports take another port for the master's.
    OTHER_MANAGER = "other_manager", Error;
    /// A port that has had a link is disabled.
    PORT_DISABLED = "port_disabled", Warning;
    /// A link is slower than its parallel cables, or than its like.
    SLOWER_THAN_PEERS = "slower_than_peers", Warning;
    /// A plane of an aggregated port has no link, though another has.
    PLANE_MISSING = "plane_missing", Error;
    /// A link is narrower or slower than both its ends support.
    DEGRADED = "degraded", Error;
    /// A counter is over its threshold, or has stopped at its maximum.
    ERRORS = "errors", Error;
    /// A node's firmware is not that of most nodes of its model and PSID.
    MIXED_FIRMWARE = "mixed_firmware", Warning;
    /// Cables break the pattern of the rest of the fabric.
    MISWIRED = "miswired", Warning;
    /// Management datagrams are lost on the way.
    LOSS = "loss", Warning;
    /// Something could not be read.
    UNEXAMINED = "unexamined", Warning;

    /// A node is no longer there.
    NODE_GONE = "node_gone", Warning;
    /// A node has stopped answering.
    NODE_SILENT = "node_silent", Warning;
    /// Other hardware stands in a node's place.
    NODE_REPLACED = "node_replaced", Warning;
    /// A node has been added.
    NODE_NEW = "node_new", Warning;
    /// A node answers again.
    NODE_ANSWERS = "node_answers", Warning;
    /// A node has started anew.
    NODE_REBOOTED = "node_rebooted", Warning;
    /// A cable is no longer there.
    CABLE_GONE = "cable_gone", Warning;
    /// An end of a cable is in another port.
    CABLE_MOVED = "cable_moved", Warning;
    /// A cable has been added.
    CABLE_ADDED = "cable_added", Warning;
    /// A link is narrower or slower than it was, or no longer Active.
    LINK_DEGRADED = "link_degraded", Warning;
    /// A link is wider or faster than it was, or Active at last.
    LINK_IMPROVED = "link_improved", Warning;
    /// An error counter has grown.
    ERRORS_GROWN = "errors_grown", Warning;
    /// A subnet manager has come or gone, or has another state or priority.
    MANAGER_CHANGED = "manager_changed", Warning;
    /// Entries of a forwarding table have begun to cut hosts apart.
    ROUTE_BROKEN = "route_broken", Warning;
    /// They no longer do.
    ROUTE_MENDED = "route_mended", Warning;
    /// A node has another description.
    NODE_RENAMED = "node_renamed", Warning;
}

impl Kind {
    /// Every kind of finding, the worst first.
    pub fn of_findings() -> Vec<Kind> {
        let mut kinds = vec![
            Kind::DUPLICATE_GUID,
            Kind::DUPLICATE_LID,
            Kind::SILENT,
            Kind::NOT_ACTIVE,
            Kind::NO_LID,
            Kind::PORTS_MISSING,
            Kind::NO_MANAGER,
            Kind::TWO_MASTERS,
            Kind::UNREACHABLE,
            Kind::ROUTE_LOOP,
            Kind::LINK_LOST,
            Kind::CREDIT_LOOP,
            Kind::OTHER_MANAGER,
            Kind::PLANE_MISSING,
            Kind::DEGRADED,
            Kind::SLOWER_THAN_PEERS,
            Kind::PORT_DISABLED,
        ];
        let of_facts = Fact::all().filter_map(|fact| fact.limit);
        extend(&mut kinds, of_facts.map(Kind::of_limit));
        kinds.push(Kind::MISWIRED);
        kinds.extend([Kind::MIXED_FIRMWARE, Kind::LOSS, Kind::UNEXAMINED]);
        kinds.sort_by_key(|kind| kind.severity);
        kinds
    }

    /// Every kind of change, in the order in which they are listed.
    pub fn of_changes() -> Vec<Kind> {
        let mut kinds = vec![
            Kind::NODE_GONE,
            Kind::NODE_SILENT,
            Kind::NODE_REPLACED,
            Kind::NODE_NEW,
            Kind::NODE_ANSWERS,
            Kind::NODE_REBOOTED,
            Kind::CABLE_GONE,
            Kind::CABLE_MOVED,
            Kind::CABLE_ADDED,
            Kind::LINK_DEGRADED,
            Kind::LINK_IMPROVED,
            Kind::ERRORS_GROWN,
            Kind::MANAGER_CHANGED,
            Kind::ROUTE_BROKEN,
            Kind::ROUTE_MENDED,
        ];
        let of_facts = Fact::all().filter_map(|fact| match fact.on_change {
            OnChange::Report(name) | OnChange::Tenfold(name) => Some(Kind::of_change(name)),
            _ => None,
        });
        extend(&mut kinds, of_facts);
        kinds.push(Kind::NODE_RENAMED);
        kinds
    }

    /// The kind of finding or change that has this name.
    pub fn named(name: &str) -> Option<Kind> {
        let mut all = Kind::of_findings().into_iter().chain(Kind::of_changes());
        all.find(|kind| kind.name == name)
    }

    /// Its name in outputs and options.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// How bad a finding of this kind is. A change need not be a fault, so each is a warning.
    pub fn severity(self) -> Severity {
        self.severity
    }

    pub(crate) fn of_limit(limit: Limit) -> Kind {
        let (name, severity) = (limit.kind, limit.severity);
        Kind { name, severity }
    }

    pub(crate) fn of_change(name: &'static str) -> Kind {
        let severity = Severity::Warning;
        Kind { name, severity }
    }
}

fn extend(kinds: &mut Vec<Kind>, more: impl Iterator<Item = Kind>) {
    for kind in more {
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
}

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Kind, D::Error> {
        let name = String::deserialize(deserializer)?;
        let unknown =
            || de::Error::custom(format_args!("{name:?} is no kind of finding or change"));
        Kind::named(&name).ok_or_else(unknown)
    }
}
