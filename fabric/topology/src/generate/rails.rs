//! The generator of rail-optimised GPU fabrics.

use madrigal_wire::NodeType;

use super::{Generator, Hardware};
use crate::limits::MAX_RAIL_SERVERS;
use crate::{NodeId, Topology};

/// The adapters of a server, one for each GPU.
const RAILS: usize = 8;
/// The servers that share their leaves: half of a switch's ports.
const UNIT: usize = 32;

/// A non-blocking tree of 4xNDR links in which adapter `r` of every server of a unit is on the
/// unit's leaf for rail `r`.
pub(crate) fn rails(servers: usize) -> Result<Topology, String> {
    if !(1..=MAX_RAIL_SERVERS).contains(&servers) {
        return Err(format!(
            "a rail-optimised fabric has 1 to {MAX_RAIL_SERVERS} servers, of {RAILS} adapters each"
        ));
    }
    let leaf_count = RAILS * servers.div_ceil(UNIT);
    let mut fabric = Generator::new(Hardware::NDR, 2 * UNIT, RAILS * servers, 3 * leaf_count);
    let mut rails = vec![Vec::new(); RAILS];
    for server in 1..=servers {
        for (r, rail) in rails.iter_mut().enumerate() {
            rail.push(fabric.add(NodeType::Ca, &format!("gpu{server:04} mlx5_{r}")));
        }
    }
    // In the order of the rails, so that in three levels a rail's leaves share their spines.
    let mut leaves: Vec<NodeId> = Vec::with_capacity(leaf_count);
    for (r, rail) in rails.iter().enumerate() {
        for (adapters, unit) in rail.chunks(UNIT).zip(1..) {
            leaves.push(fabric.add_switch(&format!("leaf{unit:03}-rail{r}"), adapters, 1, 1));
        }
    }
    fabric.join_leaves(&leaves);
    Ok(fabric.builder.finish())
}
