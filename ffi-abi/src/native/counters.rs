//! Port counters.

use std::ffi::{CString, c_char};
use std::sync::LazyLock;

use madrigal::{Counter, CounterReading, CounterSet, PerfClient};
use zerocopy::{Immutable, IntoBytes};

use super::client::mdg_client;
use super::mad::{destination, mdg_address};
use super::{Lookup, c_string, call, invalid, mdg_result, query, size};
use crate::boundary::{In, Out};

/// A counter's index among the values, and its bit in a set. Later versions add more.
#[allow(dead_code, reason = "only C names them")]
#[repr(u32)]
pub enum mdg_counter {
    MDG_SYMBOL_ERROR_COUNTER = 0,
    MDG_LINK_ERROR_RECOVERY_COUNTER = 1,
    MDG_LINK_DOWNED_COUNTER = 2,
    MDG_PORT_RCV_ERRORS = 3,
    MDG_PORT_RCV_REMOTE_PHYSICAL_ERRORS = 4,
    MDG_PORT_RCV_SWITCH_RELAY_ERRORS = 5,
    MDG_PORT_XMIT_DISCARDS = 6,
    MDG_PORT_XMIT_CONSTRAINT_ERRORS = 7,
    MDG_PORT_RCV_CONSTRAINT_ERRORS = 8,
    MDG_LOCAL_LINK_INTEGRITY_ERRORS = 9,
    MDG_EXCESSIVE_BUFFER_OVERRUN_ERRORS = 10,
    MDG_VL15_DROPPED = 11,
    MDG_PORT_XMIT_DATA = 12,
    MDG_PORT_RCV_DATA = 13,
    MDG_PORT_XMIT_PKTS = 14,
    MDG_PORT_RCV_PKTS = 15,
    MDG_PORT_XMIT_WAIT = 16,
    MDG_QP1_DROPPED = 17,
    MDG_PORT_UNICAST_XMIT_PKTS = 18,
    MDG_PORT_UNICAST_RCV_PKTS = 19,
    MDG_PORT_MULTICAST_XMIT_PKTS = 20,
    MDG_PORT_MULTICAST_RCV_PKTS = 21,
}

/// A port's counters, each at the greatest width that it offers.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
pub struct mdg_counters {
    pub size: u32,
    pub reserved: u32,
    /// The set of counters that the port has.
    pub present: u64,
    /// Those that were read at 64 bits.
    pub wide: u64,
    /// Those that have stopped at their maximum.
    pub saturated: u64,
    /// By mdg_counter; 0 for one that is not present.
    pub values: [u64; 64],
}

fn bits(counters: impl Iterator<Item = Counter>) -> u64 {
    counters.map(|counter| 1 << counter.index()).sum()
}

impl From<&CounterReading> for mdg_counters {
    fn from(reading: &CounterReading) -> Self {
        let mut values = [0; 64];
        for (counter, value) in reading.iter() {
            values[counter.index()] = value;
        }
        mdg_counters {
            size: size::<Self>(),
            reserved: 0,
            present: bits(reading.iter().map(|(counter, _)| counter)),
            wide: bits(reading.wide().iter()),
            saturated: bits(reading.saturated().iter()),
            values,
        }
    }
}

/// A counter's usual name, such as "SymbolErrorCounter"; NULL past the last counter.
///
/// Ownership: the string is static. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_counter_name(counter: u32) -> *const c_char {
    static NAMES: LazyLock<Vec<CString>> =
        LazyLock::new(|| Counter::ALL.iter().map(c_string).collect());
    let name = NAMES.get(counter as usize);
    name.map_or(std::ptr::null(), |name| name.as_ptr())
}

/// Reads a port's counters, and resets none. A switch answers for all its ports at its own LID,
/// and an adapter for each port at that port's.
///
/// Ownership: nothing is kept. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_counters_read(
    client: *mut mdg_client,
    to: In<mdg_address>,
    port: u8,
    counters: Out<mdg_counters>,
) -> mdg_result {
    query(counters, "counters", || {
        let to = destination(&to)?;
        Ok((&PerfClient::new(&client.get()?.client).counters(to, port)?).into())
    })
}

/// Sets a set of a port's counters to zero. If the port lacks one of them, none is reset.
///
/// Ownership: nothing is kept. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_counters_reset(
    client: *mut mdg_client,
    to: In<mdg_address>,
    port: u8,
    set: u64,
) -> mdg_result {
    call(|| {
        let to = destination(&to)?;
        let is_chosen = |counter: &Counter| set >> counter.index() & 1 != 0;
        let chosen: CounterSet = CounterSet::ALL.iter().filter(is_chosen).collect();
        if bits(chosen.iter()) != set {
            let message = format!("the set {set:#x} has a bit that is no counter");
            return Err(invalid(message));
        }
        Ok(PerfClient::new(&client.get()?.client).reset(to, port, chosen)?)
    })
}
