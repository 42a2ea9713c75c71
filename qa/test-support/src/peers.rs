//! Finding the outside software that tests compare madrigal with.

use std::io::Write;
use std::path::{Path, PathBuf};

/// The root of the source tree.
pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Says that the running test is skipped and why, or fails it if `MADRIGAL_NO_SKIP` is set.
pub fn skip(reason: &str) {
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    assert!(
        std::env::var_os("MADRIGAL_NO_SKIP").is_none(),
        "{test} cannot run, and MADRIGAL_NO_SKIP is set: {reason}"
    );
    // The harness hides what a passing test prints with `eprintln!`, but not this.
    let _ = writeln!(std::io::stderr(), "SKIPPED {test}: {reason}");
}

/// Where `program` is, on the path or in `/usr/sbin`.
#[must_use]
pub fn find_program(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .chain(["/usr/sbin".into()])
        .map(|folder| folder.join(program))
        .find(|file| file.is_file())
}

/// Whether `program` can be [found](find_program). If not, the test is [`skip`]ped.
#[must_use]
pub fn have_program(program: &str, package: &str) -> bool {
    let found = find_program(program).is_some();
    if !found {
        skip(&format!("{program} is missing (Debian package {package})"));
    }
    found
}

/// Whether the file at `path` exists. If not, the test is [`skip`]ped.
#[must_use]
pub fn have_file(path: &str, package: &str) -> bool {
    let found = Path::new(path).exists();
    if !found {
        skip(&format!("{path} is missing (Debian package {package})"));
    }
    found
}
