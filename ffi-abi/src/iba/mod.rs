//! IbAccess's general services interface: `iba/ib_gsi.h`.

mod abi;
mod client;
mod coalesce;
mod element;
mod exports;
mod failure;
mod order;
mod packet;
mod pool;
mod receive;
mod send;
mod service;
mod store;
