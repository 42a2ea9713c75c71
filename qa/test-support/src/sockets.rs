//! TCP ports for stock programs that meet over loopback.

use std::net::{Ipv4Addr, TcpListener};

/// A port that is free just now.
///
/// # Panics
/// If loopback has none.
pub fn free_port() -> u16 {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("loopback has a free port");
    listener.local_addr().expect("it is bound").port()
}

/// Whether something listens at a port. Connecting to find out would take its one client's place.
pub fn is_listening(port: u16) -> bool {
    const LISTEN: &str = "0A";
    let suffix = format!(":{port:04X}");
    let is_it = |line: &str| {
        let fields = Vec::from_iter(line.split_whitespace());
        matches!(fields[..], [_, local, _, LISTEN, ..] if local.ends_with(&suffix))
    };
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(std::fs::read_to_string);
    tables
        .iter()
        .flatten()
        .any(|table| table.lines().any(is_it))
}
