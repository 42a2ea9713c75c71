//! Loading a fabric by the name that a user gives it.

use std::ffi::OsStr;
use std::path::Path;

use crate::generate::{dragonfly, fat_tree, rails, xdr};
use crate::read::read_file;
use crate::{LoadError, Loaded};

/// Loads `source`, which is `fat-tree:HOSTS`, `dragonfly:HOSTS`, `rails:SERVERS`, `xdr:HOSTS`, or
/// the path of a topology file, a dump or a cabling plan. A file may be gzipped, and `-` is
/// standard input.
///
/// # Errors
/// If the size is out of range, the file cannot be read, or as for [`parse`](crate::parse).
pub fn load(source: impl AsRef<OsStr>) -> Result<Loaded, LoadError> {
    let path = Path::new(source.as_ref());
    let text = path.to_str().unwrap_or_default();
    let (shape, size) = text.split_once(':').unwrap_or_default();
    let size = size.parse().unwrap_or(0);
    let generated = match shape {
        "fat-tree" => fat_tree(size).map_err(|error| error.to_string()),
        "dragonfly" if !path.exists() => dragonfly(size),
        "rails" if !path.exists() => rails(size),
        "xdr" if !path.exists() => xdr(size),
        _ => return read_file(path, None),
    };
    Ok(Loaded {
        topology: generated.map_err(|cause| LoadError::new(path, 0, cause))?,
        warnings: Vec::new(),
    })
}
