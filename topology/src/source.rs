//! Loading a fabric by the name that a user gives it.

use std::ffi::OsStr;
use std::path::Path;

use crate::read::read_file;
use crate::{LoadError, Loaded, fat_tree};

/// Loads `source`, which is `fat-tree:HOSTS` or the path of a topology file.
pub fn load(source: impl AsRef<OsStr>) -> Result<Loaded, LoadError> {
    let source = source.as_ref();
    let Some(hosts) = source.to_str().and_then(|s| s.strip_prefix("fat-tree:")) else {
        return read_file(Path::new(source));
    };
    match fat_tree(hosts.parse().unwrap_or(0)) {
        Ok(topology) => Ok(Loaded {
            topology,
            warnings: Vec::new(),
        }),
        Err(error) => Err(LoadError::new(Path::new(source), 0, error.to_string())),
    }
}
