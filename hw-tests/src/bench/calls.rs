//! Counts a process's system calls at the kernel's tracepoint.
//!
//! A tracer such as strace would slow the process so much that its batches grew.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

const INSTANCES: &str = "/sys/kernel/tracing/instances";

/// A trace buffer of our own, which leaves any other tracing on the machine as it is.
pub struct Counter(PathBuf);

impl Counter {
    /// Watches the threads that a process has now.
    pub fn new(process: u32) -> Result<Counter> {
        let folder = Path::new(INSTANCES).join(format!("madrigal-{process}"));
        fs::create_dir(&folder).context("that needs root, and tracefs at /sys/kernel/tracing")?;
        let counter = Counter(folder);
        let mut threads = Vec::new();
        for thread in fs::read_dir(format!("/proc/{process}/task"))? {
            threads.push(format!("common_pid == {}", thread?.file_name().display()));
        }
        counter.set("tracing_on", "0")?;
        // `set_event_pid` would patch the scheduler's code. QEMU 7.2 can miss the end of a patch to code
        // that another processor is running, and then the guest hangs.
        counter.set("events/raw_syscalls/sys_enter/filter", &threads.join("||"))?;
        counter.set("events/raw_syscalls/sys_enter/enable", "1")?;
        Ok(counter)
    }

    /// How many calls it makes while `work` runs.
    pub fn count(&self, work: impl FnOnce() -> Result<()>) -> Result<u64> {
        let before = self.total()?;
        self.set("tracing_on", "1")?;
        work()?;
        self.set("tracing_on", "0")?;
        Ok(self.total()? - before)
    }

    /// The events in the buffer, and those that have been overwritten.
    fn total(&self) -> Result<u64> {
        let mut total = 0;
        for processor in fs::read_dir(self.0.join("per_cpu"))? {
            for line in fs::read_to_string(processor?.path().join("stats"))?.lines() {
                if let Some(("entries" | "overrun", count)) = line.split_once(": ") {
                    total += count.parse::<u64>()?;
                }
            }
        }
        Ok(total)
    }

    fn set(&self, name: &str, value: &str) -> Result<()> {
        fs::write(self.0.join(name), value).with_context(|| format!("cannot set {name}"))
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}
