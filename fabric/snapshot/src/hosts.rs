//! The hosts of a job, and the links that their traffic to each other can cross.

use std::collections::VecDeque;
use std::str::FromStr;

use foldhash::{HashMap, HashSet};
use madrigal_topology::{Node, Port, Topology};
use madrigal_wire::printable;

/// More hosts than a subnet has LIDs for.
const MAX_HOSTS: usize = 65_536;

/// Host names in Slurm's notation, such as `gpu[001-016,020],login1`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HostList(Vec<String>);

/// Why text is not a [`HostList`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", printable(.0.as_bytes()))]
pub struct HostListError(String);

impl FromStr for HostList {
    type Err = HostListError;

    fn from_str(text: &str) -> Result<HostList, HostListError> {
        let mut depth = 0;
        let is_between = |character: char| {
            depth += i32::from(character == '[') - i32::from(character == ']');
            depth == 0 && (character == ',' || character.is_whitespace())
        };
        let mut names = Vec::new();
        for pattern in text.split(is_between).filter(|it| !it.is_empty()) {
            names.extend(expand(pattern, MAX_HOSTS - names.len()).map_err(HostListError)?);
        }
        let none = || HostListError("give at least one host, as in gpu[001-016,020]".into());
        (!names.is_empty())
            .then_some(HostList(names))
            .ok_or_else(none)
    }
}

/// The names that one pattern stands for, if they are at most `room`.
fn expand(pattern: &str, room: usize) -> Result<Vec<String>, String> {
    let wrong = || format!("{pattern:?} is not a host list such as gpu[001-016,020]");
    let too_many = || format!("a list has at most {MAX_HOSTS} hosts, each of at most 64 bytes");
    let (mut names, mut rest) = (vec![String::new()], pattern);
    while let Some((before, after)) = rest.split_once('[') {
        let ranges;
        (ranges, rest) = after.split_once(']').ok_or_else(wrong)?;
        let mut longer = Vec::new();
        for range in ranges.split(',').map(str::trim) {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (Ok(low), Ok(high)) = (first.parse::<u32>(), last.parse::<u32>()) else {
                return Err(wrong());
            };
            let count = high.checked_sub(low).ok_or_else(wrong)? as usize + 1;
            let width = first.len();
            if longer.len() + names.len() * count > room
                || names[0].len() + before.len() + width > 64
            {
                return Err(too_many());
            }
            for name in &names {
                longer.extend((low..=high).map(|number| format!("{name}{before}{number:0width$}")));
            }
        }
        names = longer;
    }
    match rest {
        _ if rest.contains(']') => Err(wrong()),
        _ if names.len() > room || rest.len() > 64 => Err(too_many()),
        _ => Ok(names.into_iter().map(|name| name + rest).collect()),
    }
}

/// A host's name without its domain, in lower case.
fn plain(name: &str) -> String {
    name.split(['.', ' ']).next().unwrap_or(name).to_lowercase()
}

impl HostList {
    /// The cabled ports of the hosts' adapters, each with a number for its host, and the hosts that have none.
    pub(crate) fn find<'a>(&self, topology: &'a Topology) -> (Vec<(Port<'a>, usize)>, Vec<&str>) {
        let numbers: HashMap<String, usize> = self.0.iter().map(|it| plain(it)).zip(0..).collect();
        let mut ports = Vec::new();
        for node in topology.nodes().filter(|node| !node.is_switch()) {
            if let Some(&host) = numbers.get(&plain(node.description().trim_start())) {
                ports.extend(node.cabled_ports().map(|port| (port, host)));
            }
        }
        let found: HashSet<usize> = ports.iter().map(|it| it.1).collect();
        let missing = self
            .0
            .iter()
            .filter(|name| !found.contains(&numbers[&plain(name)]));
        (ports, missing.map(String::as_str).collect())
    }
}

/// For each port, whether it is on a shortest path between two hosts' `ports`. A port with no link counts
/// if its switch does, since it may have been on one.
pub(crate) fn on_paths(topology: &Topology, ports: &[(Port, usize)]) -> Vec<bool> {
    let mut is_used = vec![false; topology.port_slots()];
    let mut mark = |port: Port| {
        for end in [port].into_iter().chain(port.peer()) {
            is_used[end.id().index()] = true;
        }
    };
    // By switch: one of its hosts, and whether it has another.
    let mut leaves: HashMap<_, (usize, bool)> = HashMap::default();
    for &(port, host) in ports {
        mark(port);
        if let Some(leaf) = port.peer().map(Port::node).filter(|it| it.is_switch()) {
            let hosts = leaves.entry(leaf.id()).or_insert((host, false));
            hosts.1 |= hosts.0 != host;
        }
    }
    let trunks: Vec<Vec<(Port, usize)>> = topology.nodes().map(trunks).collect();
    let (mut distances, mut leads_to_leaf) =
        (vec![u32::MAX; trunks.len()], vec![false; trunks.len()]);
    for (&leaf, &hosts) in &leaves {
        let (mut queue, mut order) = (VecDeque::from([leaf.index()]), Vec::new());
        distances[leaf.index()] = 0;
        while let Some(switch) = queue.pop_front() {
            order.push(switch);
            for &(_, peer) in &trunks[switch] {
                if distances[peer] == u32::MAX {
                    distances[peer] = distances[switch] + 1;
                    queue.push_back(peer);
                }
            }
        }
        for &switch in order.iter().rev() {
            let others = leaves.get(&madrigal_topology::NodeId::from_index(switch));
            leads_to_leaf[switch] = others.is_some_and(|&it| it != hosts || hosts.1);
            for &(port, peer) in &trunks[switch] {
                if distances[peer] == distances[switch] + 1 && leads_to_leaf[peer] {
                    leads_to_leaf[switch] = true;
                    mark(port);
                }
            }
        }
        order
            .into_iter()
            .for_each(|switch| distances[switch] = u32::MAX);
    }
    for switch in topology.nodes().filter(|node| node.is_switch()) {
        if switch.ports().any(|port| is_used[port.id().index()]) {
            let others = switch.port(0).into_iter().chain(switch.ports());
            others
                .filter(|it| !it.is_cabled())
                .for_each(|it| is_used[it.id().index()] = true);
        }
    }
    is_used
}

/// The ports of a switch that lead to another, with that one's index.
fn trunks(node: Node<'_>) -> Vec<(Port<'_>, usize)> {
    let peers = node
        .ports()
        .filter_map(|port| Some((port, port.peer()?.node())));
    let switches = peers.filter(|(_, peer)| node.is_switch() && peer.is_switch());
    switches
        .map(|(port, peer)| (port, peer.id().index()))
        .collect()
}

#[test]
fn a_list_expands_as_scontrol_expands_it() {
    let names = |text: &str| text.parse::<HostList>().map(|it| it.0.join(" ")).ok();
    assert_eq!(
        names("gpu[008-010,2],login\n").unwrap(),
        "gpu008 gpu009 gpu010 gpu2 login"
    );
    assert_eq!(
        names("r[1-2]n[9-10]b").unwrap(),
        "r1n9b r1n10b r2n9b r2n10b"
    );
    assert_eq!(
        ["a[1-65536]", "a[1-65536],b"].map(|it| names(it).is_some()),
        [true, false]
    );
    assert_eq!(
        ["", "a[", "a]", "a[2-1]", "a[x]", "a[1-9999][1-9999]"].map(names),
        [const { None }; 6]
    );
}
