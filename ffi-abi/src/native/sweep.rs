//! Jobs over a whole fabric.

use std::ffi::{c_char, c_void};
use std::ops::ControlFlow;
use std::ptr;
use std::sync::Arc;

use madrigal::sweep::{CounterSweep, inventory};

use super::client::{Requester, mdg_client};
use super::counters::mdg_counters;
use super::topology::{mdg_node, mdg_node_port, mdg_topology};
use super::{Failure, Lookup, Required, c_string, call, mdg_result, size};
use crate::boundary::lock;

/// What a node says of itself.
#[repr(C)]
pub struct mdg_inventory_row {
    pub size: u32,
    /// MDG_OK, or why the serial number or the firmware is missing.
    pub result: mdg_result,
    pub error: *const c_char,
    pub node: *const mdg_node,
    /// Empty if it is missing.
    pub serial: *const c_char,
    /// Such as "20.39.1002"; empty if it is missing.
    pub firmware: *const c_char,
}

/// Takes a node's row of an inventory.
pub type mdg_inventory_fn =
    Option<extern "C" fn(context: *mut c_void, row: *const mdg_inventory_row)>;

/// The counters of a cabled port.
#[repr(C)]
pub struct mdg_counters_row {
    pub size: u32,
    /// MDG_OK, or why the counters are missing.
    pub result: mdg_result,
    pub error: *const c_char,
    pub port: *const mdg_node_port,
    /// NULL if they are missing.
    pub counters: *const mdg_counters,
}

/// Takes a port's row of a counter sweep.
pub type mdg_counters_fn =
    Option<extern "C" fn(context: *mut c_void, row: *const mdg_counters_row)>;

/// A client whose port can reach LIDs.
fn routed(client: *mut mdg_client) -> Result<Arc<Requester>, Failure> {
    let requester = client.get()?;
    requester.client.gsi().ports()[0].check_routed()?;
    Ok(requester)
}

/// Reads the serial number and firmware of every node, and gives `each` a row for each, in the
/// topology's order. A node that fails has its row too, and is no failure of the call.
///
/// Ownership: a row is lent to `each`. Threads: any; it blocks, and `each` runs inside the call.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_sweep_inventory(
    client: *mut mdg_client,
    topology: *mut mdg_topology,
    each: mdg_inventory_fn,
    context: *mut c_void,
) -> mdg_result {
    call(|| {
        let (graph, each) = (topology.get()?, each.required("each")?);
        for row in inventory(&routed(client)?.client, &graph.topology)? {
            let failure = row.error.map(Failure::from);
            let (result, error) = Failure::fields(&failure);
            let serial = row.serial.map(c_string).unwrap_or_default();
            let firmware = row.firmware.map(c_string).unwrap_or_default();
            let node = graph.topology.node(row.node).into();
            let row = mdg_inventory_row {
                size: size::<mdg_inventory_row>(),
                result,
                error,
                node: &node,
                serial: serial.as_ptr(),
                firmware: firmware.as_ptr(),
            };
            each(context, &row);
        }
        Ok(())
    })
}

/// Reads the counters of every cabled port, and gives `each` a row for each, in the topology's
/// order. A port that fails has its row too, and is no failure of the call. Later sweeps of the
/// same topology are quicker.
///
/// Ownership: a row is lent to `each`. Threads: any; it blocks, and `each` runs inside the call.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_sweep_counters(
    client: *mut mdg_client,
    topology: *mut mdg_topology,
    each: mdg_counters_fn,
    context: *mut c_void,
) -> mdg_result {
    call(|| {
        let (graph, each) = (topology.get()?, each.required("each")?);
        let requester = routed(client)?;
        let kept = lock(&graph.counter_sweep).take();
        let mut sweep = kept.unwrap_or_else(|| CounterSweep::new(&graph.topology));
        sweep.stream(&requester.client, |row| {
            let failure = row.counters.as_ref().err().map(Failure::of);
            let (result, error) = Failure::fields(&failure);
            let counters = row.counters.as_ref().map(mdg_counters::from);
            let port = graph.topology.port(row.port).into();
            let row = mdg_counters_row {
                size: size::<mdg_counters_row>(),
                result,
                error,
                port: &port,
                counters: counters.as_ref().map_or(ptr::null(), ptr::from_ref),
            };
            each(context, &row);
            ControlFlow::Continue(())
        })?;
        *lock(&graph.counter_sweep) = Some(sweep);
        Ok(())
    })
}
