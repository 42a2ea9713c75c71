//! Findings that a site knows of and accepts, each at one node or link.

use std::path::Path;

use madrigal_topology::{LoadError, Topology, each_line, excerpt, open_text};

use crate::{Finding, Kind};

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
    /// Reads a file. Its fields are divided by spaces, tabs, commas or semicolons, and may be quoted.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or a line names no kind of finding or no node.
    pub fn load(path: impl AsRef<Path>) -> Result<Accepted, LoadError> {
        let (path, kinds) = (path.as_ref(), Kind::of_findings());
        // What stands above a row of headings is a title.
        let (mut entries, mut error) = (Vec::new(), None);
        each_line(path, open_text(path)?, |number, line| {
            let line = String::from_utf8_lossy(line);
            let line = line
                .split(" #")
                .next()
                .unwrap_or_default()
                .trim_matches([' ', '\t', ',', ';']);
            let (kind, rest) =
                line.split_at(line.find([' ', '\t', ',', ';']).unwrap_or(line.len()));
            let kind = kind.trim_matches('"').to_lowercase().replace('-', "_");
            match kinds.iter().copied().find(|it| it.name() == kind) {
                _ if line.is_empty() => {}
                None if kind == "kind" && entries.is_empty() => error = None,
                Some(kind) if !rest.is_empty() => entries.push(Entry::new(kind, rest)),
                found => {
                    _ = error.get_or_insert_with(|| {
                        let flaw = if found.is_some() {
                            "names no node"
                        } else {
                            "does not begin with a kind of finding"
                        };
                        LoadError::new(
                            path,
                            number,
                            format!(
                                "{} {flaw}; a line is KIND NODE, or KIND NODE PORT",
                                excerpt(line.as_bytes())
                            ),
                        )
                    })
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

impl Entry {
    /// `rest` begins with the separator.
    fn new(kind: Kind, rest: &str) -> Entry {
        let plain = |text: &str| text.trim().trim_matches('"').trim().to_owned();
        let separator = rest
            .trim_start()
            .chars()
            .next()
            .filter(|it| [',', ';'].contains(it));
        let is_separator =
            |it: char| separator.map_or(it.is_whitespace(), |separator| it == separator);
        let rest = rest.trim_start().trim_start_matches(is_separator);
        let mut readings = vec![(plain(rest), None)];
        if let Some((name, port)) = rest.rsplit_once(is_separator)
            && let Ok(port) = plain(port).parse()
        {
            readings.push((plain(name), Some(port)));
        }
        Entry { kind, readings }
    }
}
