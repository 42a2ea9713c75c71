//! C and C++ programs, built against an installed tree and run on the simulator.

mod exports;
#[allow(dead_code)]
mod harness;
mod iba;
mod ibis;
mod legacy;
