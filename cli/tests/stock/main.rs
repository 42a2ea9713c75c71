//! Unmodified programs on the simulator, through the replacement libibumad.
//!
//! Most tests use `fat-tree:40`. Its hosts have LIDs 1 to 40, 18 to a leaf; the leaves have
//! 41 to 43, and the spines 44 and 45. Programs run on host 1 unless they say otherwise.

mod administrator;
mod conda;
mod diagnostics;
mod dumps;
mod error_details;
mod fabric;
mod fec;
mod handover;
mod host;
mod isolation;
mod library;
mod load;
mod manager;
mod manners;
mod redirect;
mod registers;
mod renumbering;
mod routes;
mod run;
mod sa_tables;
mod secured;
mod slurm;
mod sources;
mod vendor;
mod verbs;
