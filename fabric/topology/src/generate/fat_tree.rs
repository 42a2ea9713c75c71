//! The generator of non-blocking fat trees.

use madrigal_wire::Lid;

use super::{Generator, Hardware};
use crate::limits::MAX_FAT_TREE_HOSTS;
use crate::{NodeId, Topology};

/// No fat tree has this many hosts.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "a fat tree has 1 to {MAX_FAT_TREE_HOSTS} hosts, which with their switches take the 49151 \
     unicast LIDs"
)]
#[non_exhaustive]
pub struct FatTreeError;

/// A non-blocking fat tree of 4xQDR links, seen from its first host.
///
/// Hosts have the LIDs from 1 and switches those after them. With 36-port switches, up to 648
/// hosts make two levels and up to 11,664 three; larger trees use the narrowest switches with
/// which they fit in a subnet.
///
/// # Errors
/// Unless there are 1 to 48,054 hosts.
pub fn fat_tree(hosts: usize) -> Result<Topology, FatTreeError> {
    if !(1..=MAX_FAT_TREE_HOSTS).contains(&hosts) {
        return Err(FatTreeError);
    }
    let (half, switches) = (18..=127)
        .find_map(|half| Some((half, switch_count(hosts, half)?)))
        .ok_or(FatTreeError)?;
    let mut fabric = Generator::new(Hardware::QDR, 2 * half, hosts, switches);
    let hosts = fabric.add_hosts(hosts);
    let leaves: Vec<NodeId> = (hosts.chunks(half).zip(1..))
        .map(|(rack, i)| fabric.add_switch(&format!("leaf{i:03}"), rack, 1, 1))
        .collect();
    fabric.join_leaves(&leaves);
    Ok(fabric.builder.finish())
}

/// How many switches with `half` ports each way the tree takes, if it can be built of them.
fn switch_count(hosts: usize, half: usize) -> Option<usize> {
    let leaves = hosts.div_ceil(half);
    let pods = leaves.div_ceil(half);
    let upper = if leaves <= 2 * half {
        half / bundle(half, leaves)?
    } else {
        half * (pods + half / bundle(half, pods)?)
    };
    (hosts + leaves + upper <= usize::from(Lid::MAX_UNICAST.0)).then_some(leaves + upper)
}

/// The most parallel cables that each of `children` can have to a root, with all roots alike.
fn bundle(half: usize, children: usize) -> Option<usize> {
    (1..=half).rfind(|&n| half.is_multiple_of(n) && n * children <= 2 * half)
}

impl Generator {
    /// Joins the upper half of the ports of `leaves` by one more level of switches, or two.
    pub(super) fn join_leaves(&mut self, leaves: &[NodeId]) {
        let half = self.radix / 2;
        if leaves.len() <= 2 * half {
            return self.add_roots("spine", leaves);
        }
        let mut planes = vec![Vec::new(); half];
        for (pod, p) in leaves.chunks(half).zip(1..) {
            for (plane, s) in planes.iter_mut().zip(1..) {
                plane.push(self.add_switch(&format!("spine{p:02}-{s:02}"), pod, half + s, 1));
            }
        }
        for (plane, s) in planes.iter().zip(1..) {
            self.add_roots(&format!("core{s:02}-"), plane);
        }
    }

    /// Joins all uplinks of `children` with as few switches as share them evenly.
    fn add_roots(&mut self, prefix: &str, children: &[NodeId]) {
        let half = self.radix / 2;
        let bundle = bundle(half, children.len()).expect("the radix was chosen to fit");
        for root in 0..half / bundle {
            let uplink = half + 1 + root * bundle;
            let name = format!("{prefix}{:02}", root + 1);
            self.add_switch(&name, children, uplink, bundle);
        }
    }
}
