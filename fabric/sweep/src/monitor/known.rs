//! What a monitor knows of lost links before it has watched them: from an earlier run, and from the ports' counters.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use madrigal_gsi::Client;
use madrigal_probes::probes::counters;
use madrigal_probes::{Cause, Model, ProbeSet, Rate};
use madrigal_snapshot::{Place, Selection};
use madrigal_topology::{Port, Topology};
use madrigal_wire::{Counter, Guid, Lid, LinkSpeed, LinkWidth, NodeType, printable};
use serde::{Deserialize, Serialize};

use super::{End, WatchedPort, WatchedPorts};
use crate::reach::Reach;
use crate::scheduler::{Scheduler, Target};

/// The ports that a monitor has watched, with their peers. Serialize it to keep it for [the next](super::MonitorBuilder::knowing).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownLinks {
    madrigal_links: Vec<KnownPort>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct KnownPort {
    end: KnownEnd,
    peer: Option<KnownEnd>,
    rate: String,
    /// In seconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    missing_since: Option<u64>,
}

/// A node's GUID, type and name, and a port's number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct KnownEnd(Guid, u8, String, u8);

impl From<&End> for KnownEnd {
    fn from(end: &End) -> KnownEnd {
        KnownEnd(
            end.guid,
            end.node_type.into(),
            end.name.to_string(),
            end.port,
        )
    }
}

impl From<&KnownEnd> for End {
    fn from(&KnownEnd(guid, node_type, ref name, port): &KnownEnd) -> End {
        End {
            guid,
            port,
            name: printable(name.as_bytes()).into(),
            node_type: node_type.into(),
        }
    }
}

fn unix_now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

impl From<&WatchedPorts> for KnownLinks {
    fn from(ports: &WatchedPorts) -> KnownLinks {
        let known = |port: &WatchedPort| KnownPort {
            end: (&port.end).into(),
            peer: port.peer.as_ref().map(Into::into),
            rate: Rate {
                width: port.width,
                speed: port.speed,
            }
            .to_string(),
            missing_since: port
                .missing_since
                .as_ref()
                .map(|it| unix_now().saturating_sub(it.elapsed()).as_secs()),
        };
        KnownLinks {
            madrigal_links: ports.iter().map(known).collect(),
        }
    }
}

impl KnownLinks {
    /// The list that the first discovery revises: these ports, and the switches' ports that have lost a link.
    pub(super) fn first_ports(
        &self,
        client: &Client,
        (topology, reach): (&Topology, &Reach),
        chosen: &Selection,
        forget: Duration,
    ) -> WatchedPorts {
        let mut ports = Vec::new();
        for known in &self.madrigal_links {
            let mut port = unseen((&known.end).into(), known.peer.as_ref().map(Into::into));
            if let Ok(Rate { width, speed }) = known.rate.parse() {
                (port.width, port.speed) = (width, speed);
            }
            let age = known
                .missing_since
                .map(|it| unix_now().saturating_sub(Duration::from_secs(it)));
            port.missing_since = age
                .and_then(|age| Instant::now().checked_sub(age))
                .map(Box::new);
            // The filter may be another than last time.
            let find = |end: &End| topology.node_by_guid(end.guid)?.port(end.port);
            let found = find(&port.end).or_else(|| find(port.peer.as_ref()?));
            let is_wanted = found.is_none_or(|it| chosen.has_port(it))
                && age.is_none_or(|age| age <= forget || found.is_some_and(Port::has_link));
            ports.extend(is_wanted.then_some(port));
        }
        ports.extend(lost_ports(client, topology, reach, chosen));
        ports.sort_by_key(|port| port.end.key());
        ports.dedup_by_key(|port| port.end.key());
        WatchedPorts {
            ports,
            ..WatchedPorts::default()
        }
    }
}

fn lost_ports(
    client: &Client,
    topology: &Topology,
    reach: &Reach,
    chosen: &Selection,
) -> Vec<WatchedPort> {
    let origin = topology
        .origin()
        .expect("a discovery has the local node")
        .id();
    let is_down = |port: &Port| port.number() != 0 && !port.has_link() && chosen.has_port(*port);
    let wanted = |place: Place| place.port().filter(is_down).map(|_| ProbeSet::default());
    let mut scheduler = Scheduler::of_places(
        topology,
        (origin, reach),
        true,
        vec![&counters::PROBE],
        wanted,
    );
    let mut lost = Vec::new();
    // If the local port has failed, the sweeps say so.
    _ = scheduler.run_once(client, topology, |place, reading, _| {
        let has_gone_down = reading
            .facts
            .errors()
            .any(|it| it.0 == Counter::LinkDownedCounter);
        lost.extend(place.port().filter(|_| has_gone_down).map(|port| {
            let node = port.node();
            unseen(
                End {
                    guid: node.guid(),
                    port: port.number(),
                    name: node.description().into(),
                    node_type: node.node_type(),
                },
                None,
            )
        }));
        ControlFlow::Continue(())
    });
    lost
}

/// A port as it stands until a discovery finds it.
fn unseen(end: End, peer: Option<End>) -> WatchedPort {
    let model = Model {
        vendor_id: 0,
        device_id: 0,
        is_switch: end.node_type == NodeType::Switch,
        port_count: end.port,
    };
    let target = Target {
        node_guid: end.guid,
        port_guid: Guid(0),
        port: end.port,
        model,
        lid: Lid(0),
        route: None,
        obstacle: Some(Cause::NoLid),
    };
    WatchedPort {
        end,
        peer,
        link: None,
        width: LinkWidth::Unknown(0),
        speed: LinkSpeed::Unknown,
        target: Arc::new(target),
        missing_since: None,
    }
}
