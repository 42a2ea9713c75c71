//! One random fabric, its faults, and what may be said of each.

use std::fmt::Write;

use anyhow::Result;
use fastrand::Rng;
use madrigal::Guid;
use madrigal::health::Finding;
use madrigal::topology::{self, Node, Port, Topology};

/// A node, and one of its ports unless the whole node is meant.
pub type Spot = (Guid, Option<u8>);

pub struct Fault {
    pub command: String,
    /// The kinds of finding that tell it, at one of its spots.
    kinds: &'static [&'static str],
    pub spots: Vec<Spot>,
    /// Nodes whose cabling it spoils, so that they are rightly called miswired.
    spoils: Vec<Guid>,
    /// It comes during the sweep, which may be past it by then.
    pub is_late: bool,
    /// Only what is known of other nodes shows it.
    pub needs_all: bool,
    /// Some node cannot be asked because of it.
    silences: bool,
}

impl Fault {
    pub fn is_told_by(&self, finding: &Finding) -> bool {
        let at = &finding.location;
        let ends = [(Some(at.guid), at.port), (at.peer_guid, at.peer_port)];
        let is_at = |&(guid, port): &Spot| {
            ends.iter()
                .any(|end| end.0 == Some(guid) && port.is_none_or(|it| end.1 == Some(it)))
        };
        self.kinds.contains(&finding.kind.name()) && self.spots.iter().any(is_at)
    }

    pub fn explains(&self, finding: &Finding) -> bool {
        self.is_told_by(finding)
            || (finding.kind.name() == "miswired" && self.spoils.contains(&finding.location.guid))
    }
}

pub struct Case {
    pub seed: u64,
    pub source: String,
    pub fabric: Topology,
    pub faults: Vec<Fault>,
    pub scenario: String,
    pub is_lossy: bool,
}

impl Case {
    pub fn new(seed: u64) -> Result<Case> {
        let mut rng = Rng::with_seed(seed);
        let source = match rng.u8(..3) {
            0 => format!("fat-tree:{}", rng.usize(20..80)),
            1 => format!("rails:{}", rng.usize(2..5)),
            _ => format!("dragonfly:{}", rng.usize(20..60)),
        };
        let fabric = topology::load(&source)?.topology;
        let mut planter = Planter {
            fabric: &fabric,
            rng: rng.fork(),
            taken: Vec::new(),
            has_route_fault: false,
        };
        let mut faults = Vec::from_iter((0..rng.usize(..4)).filter_map(|_| planter.fault()));
        // The fabric is routed again when a link goes, which would mend a wrong entry.
        faults.sort_by_key(|it| it.command.starts_with("set-route"));
        let mut scenario =
            String::from_iter(faults.iter().map(|it| format!("0s {}\n", it.command)));
        let (is_lossy, delay) = (rng.u8(..3) == 0, rng.u64(20..400));
        writeln!(
            scenario,
            "0s delay {delay}\n0s reorder {} 2000\n0s duplicate {}",
            rng.u8(..5),
            rng.u8(..3)
        )?;
        if is_lossy {
            writeln!(scenario, "0s loss {:.1}", 0.1 + 4.0 * rng.f64())?;
        }
        if rng.u8(..4) == 0
            && !planter.has_route_fault
            && let Some(change) = planter.lost_link()
        {
            writeln!(
                scenario,
                "+{}us {}",
                rng.u64(1..200 * delay),
                change.command
            )?;
            if rng.bool() {
                writeln!(
                    scenario,
                    "+{}us {}",
                    rng.u64(1..100 * delay),
                    change.command.replace("link-down", "link-up")
                )?;
            }
            // A link that is seen as it goes has one end Down, and the other still Active.
            faults.push(Fault {
                is_late: true,
                kinds: &["link_lost", "not_active"],
                ..change
            });
        }
        Ok(Case {
            seed,
            source,
            fabric,
            faults,
            scenario,
            is_lossy,
        })
    }

    pub fn is_calm(&self) -> bool {
        self.faults.iter().all(|it| !it.is_late && !it.silences)
    }
}

struct Planter<'a> {
    fabric: &'a Topology,
    rng: Rng,
    /// No node has two faults, since one could hide the other.
    taken: Vec<Guid>,
    has_route_fault: bool,
}

impl<'a> Planter<'a> {
    /// A cabled port that `fits`, away from the local one and from other faults.
    fn port(&mut self, fits: impl Fn(Port, Port) -> bool) -> Option<(Port<'a>, Port<'a>)> {
        let local = self.fabric.origin()?.node().guid();
        let is_free =
            |it: Port| it.node().guid() != local && !self.taken.contains(&it.node().guid());
        let links = self.fabric.links().flat_map(|(a, b)| [(a, b), (b, a)]);
        let (near, far) = self.rng.choice(Vec::from_iter(
            links.filter(|&(a, b)| is_free(a) && is_free(b) && fits(a, b)),
        ))?;
        self.taken.extend([near, far].map(|it| it.node().guid()));
        Some((near, far))
    }

    fn at(
        &mut self,
        fits: impl Fn(Port, Port) -> bool,
        kinds: &'static [&'static str],
        command: impl Fn(Guid, u8) -> String,
    ) -> Option<Fault> {
        let (near, far) = self.port(fits)?;
        Some(Fault {
            command: command(near.node().guid(), near.number()),
            kinds,
            spots: Vec::from_iter([near, far].map(|it| (it.node().guid(), Some(it.number())))),
            spoils: Vec::new(),
            is_late: false,
            needs_all: false,
            silences: false,
        })
    }

    fn lost_link(&mut self) -> Option<Fault> {
        // Another way must remain to every switch, or the faults behind it would be gone with it.
        let has_others = |port: Port| peers(port.node()).filter(|it| it.is_switch()).count() > 2;
        let fits = |a: Port, b: Port| {
            a.node().is_switch() && (!b.node().is_switch() || (has_others(a) && has_others(b)))
        };
        let fault = self.at(fits, &["link_lost"], |node, port| {
            format!("link-down {node} {port}")
        })?;
        let system = |node: Node<'a>| node.short_name().map(|it| it.system);
        let ends = Vec::from_iter(
            fault
                .spots
                .iter()
                .filter_map(|it| system(self.fabric.node_by_guid(it.0)?)),
        );
        let spoiled = self
            .fabric
            .nodes()
            .filter(|&it| system(it).is_some_and(|it| ends.contains(&it)));
        Some(Fault {
            spoils: spoiled.map(Node::guid).collect(),
            ..fault
        })
    }

    fn fault(&mut self) -> Option<Fault> {
        let (any, of_host) = (
            |_: Port, _: Port| true,
            |near: Port, _: Port| !near.node().is_switch(),
        );
        let is_modern = |near: Port, _: Port| {
            madrigal::wire::is_modern_device(near.node().vendor_id(), near.node().device_id())
        };
        let count = self.rng.u32(101..250);
        let of_node = |fault: Fault| Fault {
            spots: vec![(fault.spots[0].0, None), fault.spots[1]],
            ..fault
        };
        let silencing = |fault: Fault| Fault {
            silences: true,
            ..of_node(fault)
        };
        match self.rng.u8(..11) {
            0 => self.lost_link(),
            1 => self.at(any, &["degraded"], |node, port| {
                format!("set-rate {node} {port} 1xSDR")
            }),
            2 => {
                let name = self.rng.choice([
                    "SymbolErrorCounter",
                    "PortRcvErrors",
                    "PortXmitDiscards",
                    "LinkDownedCounter",
                ])?;
                self.at(any, &["errors"], |node, port| {
                    format!("set-counter {node} {port} {name} {count}")
                })
            }
            3 => self.at(is_modern, &["bit_errors"], |node, port| {
                format!("set-fact {node} {port} symbol_ber {count}e-12")
            }),
            4 => self
                .at(is_modern, &["temperature"], |node, _| {
                    format!("set-fact {node} 0 temperature_celsius 125")
                })
                .map(of_node),
            5 => self
                .at(of_host, &["mixed_firmware"], |node, _| {
                    format!("set-firmware {node} 1.0.{count}")
                })
                .map(|it| Fault {
                    needs_all: true,
                    ..of_node(it)
                }),
            6 => self
                .at(of_host, &["silent"], |node, _| format!("silence {node}"))
                .map(silencing),
            7 => self
                .at(any, &["silent"], |node, _| {
                    format!("silence-services {node}")
                })
                .map(silencing),
            8 => self
                .at(of_host, &["not_active"], |node, port| {
                    format!("set-state {node} {port} init")
                })
                .map(silencing),
            9 => self
                .at(of_host, &["two_masters"], |node, port| {
                    format!("set-fact {node} {port} manager_state master")
                })
                .map(|it| Fault {
                    needs_all: true,
                    ..it
                }),
            _ => {
                let has_two_hosts = |_: Port, leaf: Port| {
                    peers(leaf.node()).filter(|it| !it.is_switch()).count() > 1
                };
                let fault = self.at(
                    |a, b| of_host(a, b) && has_two_hosts(a, b),
                    &["unreachable"],
                    |_, _| String::new(),
                )?;
                let (host, leaf) = (
                    self.fabric.node_by_guid(fault.spots[0].0)?,
                    fault.spots[1].0,
                );
                self.has_route_fault = true;
                let command = format!("set-route {leaf} {} 255", host.lid());
                Some(Fault {
                    command,
                    spots: vec![(leaf, None)],
                    needs_all: true,
                    silences: true,
                    ..fault
                })
            }
        }
    }
}

fn peers(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.ports().filter_map(Port::peer).map(Port::node)
}
