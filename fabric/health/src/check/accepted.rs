//! Findings that a site knows of and accepts, each at one node or link.

use std::path::Path;

use madrigal_topology::{LoadError, Topology, each_line, excerpt, open_text};

use crate::{Finding, Kind};

const SEPARATORS: [char; 4] = [' ', '\t', ',', ';'];
const NO_NODE: &str = "names no node";

/// A list of findings to leave out. A line of its file is `KIND NODE`, or `KIND NODE PORT`.
#[derive(Clone, Debug, Default)]
pub struct Accepted(Vec<Entry>);

#[derive(Clone, Debug)]
struct Entry {
    kind: Kind,
    /// A name may end in a number, so the line can be read in two ways.
    readings: Vec<(String, Option<u8>)>,
}

impl Accepted {
    /// Reads a file. Its fields are divided by spaces, tabs, commas or semicolons, and may be quoted. Under a row of
    /// headings it may be any table with a kind, a node or GUID and a port, such as that of `madrigal check --csv`.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or a line names no kind of finding or no node.
    pub fn load(path: impl AsRef<Path>) -> Result<Accepted, LoadError> {
        let path = path.as_ref();
        let (mut entries, mut columns, mut error) = (Vec::new(), None, None);
        each_line(path, open_text(path)?, |number, line| {
            let line = String::from_utf8_lossy(line);
            if line.trim_matches(SEPARATORS).is_empty() {
                return Ok(());
            }
            let entry = match &columns {
                Some(columns) => Columns::entry(columns, &line),
                None if entries.is_empty()
                    && let Some(found) = Columns::find(&line) =>
                {
                    // What stands above the headings is a title.
                    (columns, error) = (Some(found), None);
                    return Ok(());
                }
                None => Entry::parse(&line),
            };
            match entry {
                Ok(entry) => entries.push(entry),
                Err(flaw) => {
                    let cause = format!(
                        "{} {flaw}; a line is KIND NODE, or KIND NODE PORT",
                        excerpt(line.as_bytes())
                    );
                    error.get_or_insert(LoadError::new(path, number, cause));
                }
            }
            Ok(())
        })?;
        error.map_or(Ok(Accepted(entries)), Err)
    }

    /// A test of whether a finding in `topology` is accepted. A node that is not there accepts nothing.
    pub(super) fn matcher(&self, topology: &Topology) -> impl Fn(&Finding) -> bool + use<> {
        let resolve = |entry: &Entry| {
            let mut readings = entry.readings.iter();
            readings.find_map(|(name, port)| {
                Some((entry.kind, topology.find(name).ok()?.guid(), *port))
            })
        };
        let accepted: foldhash::HashSet<_> = self.0.iter().filter_map(resolve).collect();
        move |finding| {
            let at = &finding.location;
            let ends = [(Some(at.guid), at.port), (at.peer_guid, at.peer_port)];
            let has = |guid, port| accepted.contains(&(finding.kind, guid, port));
            ends.into_iter()
                .any(|(guid, port)| guid.is_some_and(|guid| has(guid, port) || has(guid, None)))
        }
    }
}

fn kind_named(text: &str) -> Result<Kind, &'static str> {
    let name = text.trim_matches('"').to_lowercase().replace('-', "_");
    let mut kinds = Kind::of_findings().into_iter();
    kinds
        .find(|it| it.name() == name)
        .ok_or("has no kind of finding")
}

impl Entry {
    fn parse(line: &str) -> Result<Entry, &'static str> {
        let line = line
            .split(" #")
            .next()
            .unwrap_or_default()
            .trim_matches(SEPARATORS);
        let (kind, rest) = line.split_at(line.find(SEPARATORS).unwrap_or(line.len()));
        let (kind, rest) = (kind_named(kind)?, rest.trim_start());
        let separator = rest.chars().next().ok_or(NO_NODE)?;
        let is_separator = |it: char| {
            if SEPARATORS.contains(&separator) {
                it == separator
            } else {
                it.is_whitespace()
            }
        };
        let plain = |text: &str| text.trim().trim_matches('"').trim().to_owned();
        let rest = rest.trim_start_matches(is_separator);
        let mut readings = vec![(plain(rest), None)];
        if let Some((name, port)) = rest.rsplit_once(is_separator)
            && let Ok(port) = plain(port).parse()
        {
            readings.push((plain(name), Some(port)));
        }
        Ok(Entry { kind, readings })
    }
}

/// Where a table has the kind, the node and the port.
struct Columns {
    separator: u8,
    places: [Option<usize>; 3],
}

fn cells(line: &str, separator: u8) -> Vec<String> {
    let mut reader = csv::ReaderBuilder::new();
    let mut reader = reader
        .has_headers(false)
        .delimiter(separator)
        .from_reader(line.as_bytes());
    let row = reader.records().flatten().next().unwrap_or_default();
    row.iter().map(|it| it.trim().into()).collect()
}

impl Columns {
    fn find(line: &str) -> Option<Columns> {
        SEPARATORS.into_iter().rev().find_map(|separator| {
            let headings = cells(&line.to_lowercase(), separator as u8);
            let place =
                |names: &[&str]| headings.iter().position(|it| names.contains(&it.as_str()));
            let places = [
                Some(place(&["kind"])?),
                Some(place(&["node", "guid"])?),
                place(&["port"]),
            ];
            Some(Columns {
                separator: separator as u8,
                places,
            })
        })
    }

    fn entry(&self, line: &str) -> Result<Entry, &'static str> {
        if self.separator == b' ' {
            return Entry::parse(line);
        }
        let cells = cells(line, self.separator);
        let [kind, node, port] = self
            .places
            .map(|it| cells.get(it?).filter(|cell| !cell.is_empty()));
        // A spreadsheet may write a whole number with a point.
        let port = port.map(|it| it.trim_end_matches(".0").parse()).transpose();
        let reading = (
            node.ok_or(NO_NODE)?.clone(),
            port.map_err(|_| "has a port that is no number")?,
        );
        Ok(Entry {
            kind: kind_named(kind.map_or("", |it| it))?,
            readings: vec![reading],
        })
    }
}
