//! What a process holds of the system's.

use std::fs;

use anyhow::{Context, Result};

use crate::wait_until;

/// The descriptors, shared mappings and threads of this process at one moment.
#[derive(Debug, PartialEq, Eq)]
pub struct Holdings {
    descriptors: Vec<String>,
    mappings: Vec<String>,
    threads: usize,
}

impl Holdings {
    /// What it holds now. Private mappings are left out: allocators and loaders keep theirs.
    pub fn now() -> Result<Holdings> {
        let links = fs::read_dir("/proc/self/fd")?;
        let links = links.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
        let mut descriptors: Vec<_> = links.map(|link| link.display().to_string()).collect();
        descriptors.sort();
        let maps = fs::read_to_string("/proc/self/maps")?;
        let is_shared = |line: &&str| line.split(' ').nth(1).is_some_and(|it| it.ends_with('s'));
        Ok(Holdings {
            descriptors,
            mappings: maps.lines().filter(is_shared).map(String::from).collect(),
            threads: fs::read_dir("/proc/self/task")?.count(),
        })
    }

    /// Fails unless the process comes back to these.
    pub fn check_restored(&self) -> Result<()> {
        // A thread is still listed for a moment after it has been joined.
        let is_restored = || Holdings::now().is_ok_and(|now| now == *self);
        wait_until("everything was given back", is_restored)
            .with_context(|| format!("before: {self:#?}\nafter: {:#?}", Holdings::now()))
    }
}
