//! The names of numbers, and the values of rates. Scripts match the names, so they are rdma-core's.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};

const STATUSES: [&CStr; 24] = [
    c"success",
    c"local length error",
    c"local QP operation error",
    c"local EE context operation error",
    c"local protection error",
    c"Work Request Flushed Error",
    c"memory management operation error",
    c"bad response error",
    c"local access error",
    c"remote invalid request error",
    c"remote access error",
    c"remote operation error",
    c"transport retry counter exceeded",
    c"RNR retry counter exceeded",
    c"local RDD violation error",
    c"remote invalid RD request",
    c"aborted error",
    c"invalid EE context number",
    c"invalid EE context state",
    c"fatal error",
    c"response timeout error",
    c"general error",
    c"TM error",
    c"TM software rendezvous",
];

const EVENTS: [&CStr; 20] = [
    c"CQ error",
    c"local work queue catastrophic error",
    c"invalid request local work queue error",
    c"local access violation work queue error",
    c"communication established",
    c"send queue drained",
    c"path migrated",
    c"path migration request error",
    c"local catastrophic error",
    c"port active",
    c"port error",
    c"LID change",
    c"P_Key change",
    c"SM change",
    c"SRQ catastrophic error",
    c"SRQ limit reached",
    c"last WQE reached",
    c"client reregistration",
    c"GID table change",
    c"WQ fatal",
];

const NODE_TYPES: [&CStr; 8] = [
    c"unknown",
    c"InfiniBand channel adapter",
    c"InfiniBand switch",
    c"InfiniBand router",
    c"iWARP NIC",
    c"usNIC",
    c"usNIC UDP",
    c"unspecified",
];

const PORT_STATES: [&CStr; 6] = [
    c"no state change (NOP)",
    c"down",
    c"init",
    c"armed",
    c"active",
    c"active defer",
];

/// From `IBV_RATE_2_5_GBPS`, which is 2, on: the megabits a second, and the multiple of 2.5 Gb/s
/// if the rate counts as one.
const RATES: [(c_int, c_int); 23] = [
    (2_500, 1),
    (10_000, 4),
    (30_000, 12),
    (5_000, 2),
    (20_000, 8),
    (40_000, 16),
    (60_000, 24),
    (80_000, 32),
    (120_000, 48),
    (14_062, -1),
    (56_250, -1),
    (112_500, -1),
    (168_750, -1),
    (25_781, -1),
    (103_125, -1),
    (206_250, -1),
    (309_375, -1),
    (28_125, 11),
    (53_125, 20),
    (425_000, 160),
    (637_500, 240),
    (850_000, 320),
    (1_275_000, 480),
];
const FIRST_RATE: c_int = 2;

fn name(names: &[&'static CStr], number: c_int) -> *const c_char {
    let found = usize::try_from(number).ok().and_then(|it| names.get(it));
    found.unwrap_or(&c"unknown").as_ptr()
}

fn rates() -> impl Iterator<Item = (c_int, (c_int, c_int))> {
    (FIRST_RATE..).zip(RATES)
}

#[unsafe(no_mangle)]
extern "C" fn ibv_wc_status_str(status: c_int) -> *const c_char {
    name(&STATUSES, status)
}

#[unsafe(no_mangle)]
extern "C" fn ibv_event_type_str(event: c_int) -> *const c_char {
    name(&EVENTS, event)
}

#[unsafe(no_mangle)]
extern "C" fn ibv_node_type_str(node_type: c_int) -> *const c_char {
    name(&NODE_TYPES, node_type)
}

#[unsafe(no_mangle)]
extern "C" fn ibv_port_state_str(state: c_int) -> *const c_char {
    name(&PORT_STATES, state)
}

#[unsafe(no_mangle)]
extern "C" fn ibv_rate_to_mbps(rate: c_int) -> c_int {
    rates().find(|it| it.0 == rate).map_or(-1, |(_, it)| it.0)
}

#[unsafe(no_mangle)]
extern "C" fn ibv_rate_to_mult(rate: c_int) -> c_int {
    rates().find(|it| it.0 == rate).map_or(-1, |(_, it)| it.1)
}

#[unsafe(no_mangle)]
extern "C" fn mbps_to_ibv_rate(megabits: c_int) -> c_int {
    rates()
        .find(|(_, it)| it.0 == megabits)
        .map_or(0, |it| it.0)
}

#[unsafe(no_mangle)]
extern "C" fn mult_to_ibv_rate(multiple: c_int) -> c_int {
    let found = rates().find(|(_, it)| it.1 == multiple && multiple > 0);
    found.map_or(0, |it| it.0)
}
