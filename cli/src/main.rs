//! The madrigal command: sweep, query and simulate InfiniBand fabrics.

fn main() {}
