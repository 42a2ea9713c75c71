//! Reading a subnet manager's files of keys, cables and LIDs.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytes;
use foldhash::HashMap;
use madrigal_wire::{Guid, Lid};

const NAMES: [&str; 5] = [
    "guid2mkey",
    "guid2vskey",
    "guid2pmkey",
    "neighbors",
    "guid2lid",
];

/// The cables of the largest subnet take a quarter of this.
const MAX_BYTES: u64 = 64 << 20;

/// Why a folder of keys or an `ibdiag.conf` cannot be used. It never quotes a file, which could show a key.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct KeyFileError {
    path: PathBuf,
    cause: String,
}

#[derive(Default)]
pub(super) struct KeyFiles {
    pub management: HashMap<Guid, u64>,
    pub vendor: HashMap<Guid, u64>,
    pub performance: HashMap<Guid, u64>,
    /// The port GUID at the other end of each cable.
    pub neighbors: HashMap<(Guid, u8), Guid>,
    pub owners: HashMap<Lid, Guid>,
}

/// What changes whenever a file is written or replaced.
type Stamp = Option<(u64, u64, i64, i64)>;

pub(super) struct Folder {
    path: PathBuf,
    stamps: [Stamp; NAMES.len()],
    files: Arc<KeyFiles>,
}

fn stamps(folder: &Path) -> [Stamp; NAMES.len()] {
    NAMES.map(|name| {
        let about = fs::metadata(folder.join(name)).ok()?;
        Some((about.ino(), about.size(), about.ctime(), about.ctime_nsec()))
    })
}

pub(super) fn refusal(path: &Path, cause: impl ToString) -> KeyFileError {
    KeyFileError {
        path: path.into(),
        cause: cause.to_string(),
    }
}

impl Folder {
    pub fn open(path: PathBuf) -> Result<Folder, KeyFileError> {
        fs::metadata(path.join(".")).map_err(|error| refusal(&path, error))?;
        let stamps = stamps(&path);
        let files = Arc::new(KeyFiles::read(&path)?);
        if stamps[..3].iter().all(Option::is_none) {
            let cause = "it has no guid2mkey, guid2vskey or guid2pmkey; OpenSM keeps its own in \
                         /var/cache/opensm";
            return Err(refusal(&path, cause));
        }
        if files.neighbors.is_empty() && files.management.values().any(|&key| key != 0) {
            let cause = "it has M_Keys but no `neighbors`, which tells whose key a route needs";
            return Err(refusal(&path, cause));
        }
        Ok(Folder {
            path,
            stamps,
            files,
        })
    }

    /// The last good contents stay while a file is half written or cannot be read.
    pub fn current(&mut self) -> Arc<KeyFiles> {
        let now = stamps(&self.path);
        if std::mem::replace(&mut self.stamps, now) != now {
            match KeyFiles::read(&self.path) {
                Ok(files) => self.files = Arc::new(files),
                Err(error) => tracing::warn!(%error, "the old keys stay in use"),
            }
        }
        Arc::clone(&self.files)
    }
}

impl KeyFiles {
    fn read(folder: &Path) -> Result<KeyFiles, KeyFileError> {
        let [management, vendor, performance, neighbors, owners] = NAMES.map(|it| folder.join(it));
        let keys = |path: &Path| {
            let key = |words: &[&str]| match words {
                [guid, key] => Some((Guid(hex(guid)?), hex(key)?)),
                _ => None,
            };
            table(path, "a port GUID and a key", key)
        };
        let cable = |words: &[&str]| match words {
            [guid, port, peer, _] => {
                Some(((Guid(hex(guid)?), port.parse().ok()?), Guid(hex(peer)?)))
            }
            _ => None,
        };
        let owner = |words: &[&str]| match words {
            [guid, lid, _] => Some((Lid(hex(lid)?.try_into().ok()?), Guid(hex(guid)?))),
            _ => None,
        };
        Ok(KeyFiles {
            management: keys(&management)?,
            vendor: keys(&vendor)?,
            performance: keys(&performance)?,
            neighbors: table(&neighbors, "two ends of a cable, each as GUID:PORT", cable)?,
            owners: table(&owners, "a port GUID and its first and last LIDs", owner)?,
        })
    }

    pub fn has_no_keys(&self) -> bool {
        self.management.is_empty() && self.vendor.is_empty() && self.performance.is_empty()
    }
}

fn hex(word: &str) -> Option<u64> {
    let digits = word.strip_prefix("0x").or(word.strip_prefix("0X"));
    u64::from_str_radix(digits.unwrap_or(word), 16).ok()
}

/// The words of each line that has any besides its comment, with the line's number.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (Vec<&str>, usize)> {
    let lines = text.lines().flat_map(|line| line.split('\r')).map(|line| {
        let line = line.split('#').next().unwrap_or_default();
        let words = line.split(|it: char| it.is_whitespace() || ",;:=\"'".contains(it));
        Vec::from_iter(words.filter(|word| !word.is_empty()))
    });
    lines.zip(1..).filter(|(words, _)| !words.is_empty())
}

/// A file that is missing is an empty table. Above the first row, lines that begin with no number
/// are titles.
fn table<K: Eq + std::hash::Hash, V>(
    path: &Path,
    expected: &str,
    row: impl Fn(&[&str]) -> Option<(K, V)>,
) -> Result<HashMap<K, V>, KeyFileError> {
    let text = match read_text(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        text => text.map_err(|error| refusal(path, error))?,
    };
    let (mut rows, mut title) = (HashMap::default(), None);
    let wrong = |number| refusal(path, format!("line {number} is not {expected}"));
    for (words, number) in lines(&text) {
        match row(&words) {
            None if rows.is_empty() && !words[0].starts_with('0') => title = title.or(Some(number)),
            row => rows.extend([row.ok_or_else(|| wrong(number))?]),
        }
    }
    match title {
        Some(number) if rows.is_empty() => Err(wrong(number)),
        _ => Ok(rows),
    }
}

pub(super) fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::other(format!(
            "it is larger than {} MiB",
            MAX_BYTES >> 20
        )));
    }
    let mut text = Vec::new();
    DecodeReaderBytes::new(&bytes[..]).read_to_end(&mut text)?;
    Ok(String::from_utf8_lossy(&text).into())
}
