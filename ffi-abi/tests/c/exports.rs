//! The library exports what the checked-in lists say.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use madrigal_link::MADRIGAL;

use crate::harness::{prefix, stdout_of};

/// The names of the symbols that `file` defines, without those of versions.
fn defined(file: &Path, which: &str) -> BTreeSet<String> {
    // The target keeps nm from reading the bitcode in Rust's own objects.
    let target = format!("--target=elf{}-little", usize::BITS);
    let mut nm = Command::new("nm");
    nm.args(cfg!(target_endian = "little").then_some(target));
    let table = stdout_of(
        nm.args(["--defined-only", "--portability", which])
            .arg(file),
    );
    let symbols = table.lines().filter_map(|line| line.split_once(' '));
    let symbols = symbols.filter(|(_, rest)| !rest.starts_with('A'));
    symbols.map(|(name, _)| name.to_owned()).collect()
}

#[test]
fn the_shared_library_exports_its_lists_with_their_versions() {
    let library = prefix().join("lib/libmadrigal.so");
    let listed = BTreeSet::from_iter(MADRIGAL.symbols().unwrap());
    assert_eq!(defined(&library, "--dynamic"), listed);
    let dynamic = stdout_of(Command::new("readelf").arg("-d").arg(library));
    assert!(dynamic.contains("soname: [libmadrigal.so.1]"), "{dynamic}");
}

#[test]
fn every_function_for_c_is_on_a_list() {
    let listed = MADRIGAL.symbols().unwrap();
    let is_listed = |name: &str| listed.iter().any(|it| it.split('@').next() == Some(name));
    let rlib = MADRIGAL.archive_for_test().unwrap().with_extension("rlib");
    let ours = defined(&rlib, "--extern-only");
    assert!(!ours.is_empty() || listed.is_empty());
    let is_for_c = |name: &&String| !name.starts_with('_') && !name.contains('.');
    let missing: Vec<_> = ours
        .iter()
        .filter(is_for_c)
        .filter(|name| !is_listed(name))
        .collect();
    assert!(missing.is_empty(), "add {missing:?} to ffi-abi/symbols/");
}
