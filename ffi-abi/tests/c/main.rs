//! C and C++ programs, built against an installed tree and run on the simulator.

mod exports;
mod fork;
mod harness;
mod iba;
mod ibis;
mod ibutils;
mod legacy;
mod limits;
mod native;
mod verbs;
mod winverbs;
