//! A `libibumad.so.3` that puts unmodified programs on madrigal's simulated fabric.
//!
//! It does what the library and the kernel's `ib_umad` do between them: agents, timeouts,
//! retries and RMPP. The work runs on the calling threads, straight on the simulator's rings.
//! `MADRIGAL_FABRIC` names the simulator's socket, and `MADRIGAL_NODE` the local node.

mod abi;
mod cancellation;
mod fabric;
mod issm;
mod port;
mod process_list;
mod system;
