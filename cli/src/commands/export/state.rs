//! The file in which the exporter keeps the links that it knows.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use anyhow::{Context as _, Result};
use madrigal::monitor::{Frame, KnownLinks, WatchedPorts};

use crate::files;
use crate::output::note;

/// Several times what the largest subnet needs.
const MAX_BYTES: u64 = 256 << 20;

/// A file that is missing or empty knows nothing. Any other that is not ours must not be replaced.
pub fn load(path: &Path) -> Result<KnownLinks> {
    let read = || {
        let file = File::open(path)?;
        if file.metadata()?.len() > MAX_BYTES {
            return Err(io::Error::other(format!(
                "it is over the limit of {MAX_BYTES} bytes"
            )));
        }
        let mut input = BufReader::new(file.take(MAX_BYTES));
        match input.fill_buf()? {
            [] => Ok(KnownLinks::default()),
            _ => Ok(serde_json::from_reader(input)?),
        }
    };
    match read() {
        Err::<_, io::Error>(error) if error.kind() == io::ErrorKind::NotFound => {
            Ok(KnownLinks::default())
        }
        result => result
            .with_context(|| format!("cannot take {} for the exporter's state", path.display())),
    }
}

pub struct Keeper {
    path: PathBuf,
    saved: Weak<WatchedPorts>,
    has_failed: bool,
}

impl Keeper {
    pub fn new(path: PathBuf) -> Keeper {
        Keeper {
            path,
            saved: Weak::new(),
            has_failed: false,
        }
    }

    /// The metrics are worth more than the file, so a failure is only told, and tried again at each frame.
    pub fn keep(&mut self, frame: &Frame) {
        if frame.ports.is_empty() || self.saved.ptr_eq(&Arc::downgrade(&frame.ports)) {
            return;
        }
        let known = KnownLinks::from(&*frame.ports);
        let write = |file: &mut dyn io::Write| {
            let mut file = io::BufWriter::new(file);
            serde_json::to_writer(&mut file, &known)?;
            io::Write::flush(&mut file)
        };
        let written = files::replace(&self.path, write);
        match (
            std::mem::replace(&mut self.has_failed, written.is_err()),
            written,
        ) {
            (_, Ok(())) => self.saved = Arc::downgrade(&frame.ports),
            (false, Err(error)) => note(format_args!("warning: {error:#}")),
            _ => {}
        }
    }
}

#[test]
fn a_state_holds_256_mib() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let is_too_large = [256 << 20, (256 << 20) + 1].map(|size| {
        file.as_file().set_len(size).unwrap();
        format!("{:#}", load(file.path()).unwrap_err()).contains("limit of 268435456 bytes")
    });
    assert_eq!(is_too_large, [false, true]);
}
