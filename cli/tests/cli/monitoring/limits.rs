//! The exporter's times in docs/limits.md, at their real values.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::support::Exporter;
use crate::command;

const REQUEST: &[u8] = b"GET /metrics HTTP/1.1\r\n\r\n";

fn exporter(source: &str) -> Exporter {
    Exporter::start(command().args(["--sim", source]), &["--interval", "1h"])
}

/// Reads a response, and tells whether it had its last chunk.
fn is_whole(mut stream: TcpStream) -> bool {
    let mut response = Vec::new();
    stream.read_to_end(&mut response).unwrap();
    assert!(response.starts_with(b"HTTP/1.1 200"));
    response.ends_with(b"\r\n0\r\n\r\n")
}

#[test]
fn a_request_may_take_5_seconds() {
    let (exporter, start) = (exporter("fat-tree:4"), Instant::now());
    let [mut slow, mut too_slow] = [(); 2].map(|()| TcpStream::connect(exporter.address).unwrap());
    sleep(Duration::from_secs(4));
    slow.write_all(REQUEST).unwrap();
    too_slow.write_all(&REQUEST[..REQUEST.len() - 1]).unwrap();
    assert!(is_whole(slow));
    assert_eq!(too_slow.read(&mut [0]).unwrap(), 0);
    assert_eq!(start.elapsed().as_secs(), 5);
}

#[test]
#[ignore = "waits 61 s"]
fn a_response_may_take_60_seconds() {
    // Its page is larger than the buffers of a socket.
    let exporter = exporter("fat-tree:1000");
    let [slow, too_slow] = [(); 2].map(|()| {
        let mut stream = TcpStream::connect(exporter.address).unwrap();
        stream.write_all(REQUEST).unwrap();
        stream
    });
    sleep(Duration::from_secs(57));
    assert!(is_whole(slow));
    sleep(Duration::from_secs(4));
    assert!(!is_whole(too_slow));
}
