//! The exporter as a web server.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use super::support::{Exporter, Metrics, TREE, exchange};
use crate::{command, madrigal};

fn exporter() -> Exporter {
    Exporter::start(command().args(["--sim", TREE]), &[])
}

fn status(exporter: &Exporter, request: &str) -> String {
    let response = exchange(exporter.address, request.as_bytes()).unwrap();
    String::from_utf8_lossy(&response["HTTP/1.1 ".len()..][..3]).into()
}

#[test]
fn a_port_alone_is_on_loopback_and_a_taken_one_is_an_error() {
    let exporter = exporter();
    assert!(exporter.address.ip().is_loopback());
    let taken = format!(":{}", exporter.address.port());
    let run = madrigal(&["--sim", TREE, "export", "--listen", &taken]).exited(1);
    assert!(
        run.stderr
            .contains(&format!("cannot listen on 127.0.0.1{taken}"))
    );
}

#[test]
fn each_request_gets_its_status() {
    let exporter = exporter();
    let padded = |length: usize| {
        let (start, end) = ("GET /metrics HTTP/1.1\r\nPadding: ", "\r\n\r\n");
        format!(
            "{start}{}{end}",
            "x".repeat(length - start.len() - end.len())
        )
    };
    let headers = |count| format!("GET /metrics HTTP/1.1\r\n{}\r\n", "A: b\r\n".repeat(count));
    for (request, expected) in [
        ("GET /metrics?x=1 HTTP/1.1\r\n\r\n", "200"),
        ("GET / HTTP/1.1\r\n\r\n", "200"),
        ("GET /metric HTTP/1.1\r\n\r\n", "404"),
        (
            "POST /metrics HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi",
            "405",
        ),
        ("\x16\x03\x01\x02\x00", "400"),
        (&padded(8192), "200"),
        (&padded(8193), "431"),
        (&headers(100), "200"),
        (&headers(101), "431"),
    ] {
        assert_eq!(status(&exporter, request), expected, "{request:.40}");
    }
    let head = exchange(exporter.address, b"HEAD /metrics HTTP/1.1\r\n\r\n").unwrap();
    assert!(head.ends_with(b"Connection: close\r\n\r\n"));
}

#[test]
fn the_page_is_packed_only_on_request() {
    let exporter = exporter();
    let body = |coding: &str| {
        let request = format!("GET /metrics HTTP/1.0\r\naccept-encoding: {coding}\r\n\r\n");
        let mut response = exchange(exporter.address, request.as_bytes()).unwrap();
        let end = response.windows(4).position(|it| it == b"\r\n\r\n");
        response.split_off(end.unwrap() + 4)
    };
    assert!(body("br, gzip;q=0").starts_with(b"# HELP"));
    let text = std::io::read_to_string(flate2::read::GzDecoder::new(&body("br, GZIP;q=0.5")[..]));
    assert_eq!(Metrics::parse(&text.unwrap()).get("up"), Some(1.0));
}

#[test]
fn idle_connections_give_way_to_a_scrape() {
    let exporter = exporter();
    let idle = Vec::from_iter((0..200).map(|_| TcpStream::connect(exporter.address).unwrap()));
    assert_eq!(exporter.scrape().get("up"), Some(1.0));
    let is_open = |mut stream: &TcpStream| {
        stream.set_nonblocking(true).unwrap();
        stream.read(&mut [0]).is_err()
    };
    assert!(idle.iter().filter(|stream| is_open(stream)).count() < 64);
}

#[test]
fn a_page_that_is_cut_off_can_be_told_from_a_whole_one() {
    // Its page is larger than the buffers of a socket.
    let options = ["--interval", "1h", "--zero-errors"];
    let exporter = Exporter::start(command().args(["--sim", "fat-tree:1500"]), &options);
    let begin = |version| {
        let mut stream = TcpStream::connect(exporter.address).unwrap();
        write!(stream, "GET /metrics HTTP/{version}\r\n\r\n").unwrap();
        stream.read_exact(&mut [0; 100]).unwrap();
        stream
    };
    let is_whole = |version, mut stream: TcpStream| {
        let mut rest = Vec::new();
        match stream.read_to_end(&mut rest).map_err(|error| error.kind()) {
            Err(ErrorKind::ConnectionReset) => false,
            read => read.is_ok() && (version == "1.0" || rest.ends_with(b"\r\n0\r\n\r\n")),
        }
    };
    for version in ["1.0", "1.1"] {
        assert!(is_whole(version, begin(version)));
        let evicted = begin(version);
        let _newer = Vec::from_iter((0..64).map(|_| begin(version)));
        assert!(!is_whole(version, evicted), "{version}");
    }
    let orphans = ["1.0", "1.1"].map(|version| (version, begin(version)));
    drop(exporter);
    for (version, stream) in orphans {
        assert!(!is_whole(version, stream), "{version}");
    }
}
