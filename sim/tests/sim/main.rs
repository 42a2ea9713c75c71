//! The simulator as its clients see it, through bare rings.

mod clients;
mod connected;
mod control;
mod faults;
mod limits;
mod management;
mod pairs;
mod probe;
mod routing;
mod scenario;
mod server;
mod traffic;
mod traps;
