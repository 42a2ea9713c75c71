//! The readers of what other tools have seen of a fabric. Each notes the ports and cables of its
//! format in a [`Listing`], which makes the topology.

pub(super) mod db_csv;
pub(super) mod link_info;
mod listing;
pub(super) mod lst;
pub(super) mod net_dump;
mod tables;

use madrigal_wire::{Guid, Lid, LinkSpeed, LinkWidth};

use super::report::excerpt;
use super::scan::hex;
pub(super) use listing::Listing;
pub use tables::{ForwardingDump, load_tables, parse_tables};

/// The speed with this rate of a lane, in Gb/s. Tools round the rates in several ways.
pub(super) fn lane_speed(text: &[u8]) -> LinkSpeed {
    use LinkSpeed::*;
    let text = str::from_utf8(text).unwrap_or_default().trim();
    match text.parse::<f32>() {
        Ok(2.5) => Sdr,
        Ok(5.0) => Ddr,
        Ok(10.0) => Qdr,
        Ok(14.0..15.0) => Fdr,
        Ok(25.0..26.0) => Edr,
        Ok(50.0..54.0) => Hdr,
        Ok(100.0..107.0) => Ndr,
        Ok(200.0..213.0) => Xdr,
        _ => text.parse().unwrap_or(Unknown),
    }
}

pub(super) fn width(text: &[u8]) -> LinkWidth {
    let text = str::from_utf8(text).unwrap_or_default().trim();
    text.parse().unwrap_or(LinkWidth::Unknown(0))
}

fn expected(what: &str, found: &[u8]) -> String {
    match found {
        [] => format!("expected {what}; is the line cut short?"),
        _ => format!("expected {what}, but found {}", excerpt(found)),
    }
}

fn guid(text: &[u8]) -> Result<Guid, String> {
    hex(text).map(Guid).ok_or_else(|| expected("a GUID", text))
}

fn decimal<T: std::str::FromStr>(text: &[u8], what: &str) -> Result<T, String> {
    let number = str::from_utf8(text)
        .ok()
        .and_then(|it| it.trim().parse().ok());
    number.ok_or_else(|| expected(what, text))
}

fn lid(text: &[u8]) -> Result<Lid, String> {
    decimal(text, "a LID").map(Lid)
}

fn port_number(text: &[u8]) -> Result<u8, String> {
    decimal(text, "a port's number")
}

/// The text before and after the first `mark`.
fn split_once<'a>(text: &'a [u8], mark: &str) -> Option<(&'a [u8], &'a [u8])> {
    let at = memchr::memmem::find(text, mark.as_bytes())?;
    Some((&text[..at], &text[at + mark.len()..]))
}

/// The text before, between and after the outermost quotes.
fn split_quoted(text: &[u8]) -> Option<[&[u8]; 3]> {
    let (first, last) = (memchr::memchr(b'"', text)?, memchr::memrchr(b'"', text)?);
    (first < last).then(|| [&text[..first], &text[first + 1..last], &text[last + 1..]])
}
