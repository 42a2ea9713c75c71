//! RDMA device objects and their datagram rings over mapped memory.

mod datagram;

pub use datagram::{Address, Datagram, Grh};
