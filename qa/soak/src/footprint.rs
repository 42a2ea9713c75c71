//! The memory and descriptors that a process holds, and whether they grow.

use std::fs;

use anyhow::{Context, Result, ensure};

/// What may still be touched for the first time late in a run, such as the answers that the nodes
/// keep for a whole wrap. In a full soak it is under a tenth of a byte for each transaction.
const SLACK_KIB: u64 = 4 << 10;
/// As many as the clients that come and go can hold at once.
const SLACK_DESCRIPTORS: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint {
    /// Resident, without the program's own file.
    pub kibibytes: u64,
    pub descriptors: usize,
    /// Mappings of rings.
    pub rings: usize,
}

impl Footprint {
    pub fn of(pid: u32) -> Result<Footprint> {
        let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
        let size = |label: &str| -> Result<u64> {
            let mut lines = status.lines();
            let size = lines.find_map(|line| line.strip_prefix(label)?.strip_suffix("kB"));
            Ok(size.context("a process has ended")?.trim().parse()?)
        };
        let maps = fs::read_to_string(format!("/proc/{pid}/maps"))?;
        Ok(Footprint {
            kibibytes: size("RssAnon:")? + size("RssShmem:")?,
            descriptors: fs::read_dir(format!("/proc/{pid}/fd"))?.count(),
            rings: maps.matches("madrigal-rings").count(),
        })
    }

    /// Whether it holds the same descriptors and rings as `other`.
    pub fn holds_as_much_as(&self, other: &Footprint) -> bool {
        (self.descriptors, self.rings) == (other.descriptors, other.rings)
    }
}

/// Compares the second quarter of a run, when all is warm, with its last, and prints both.
pub fn check_flat(who: &str, samples: &[Footprint]) -> Result<()> {
    let quarter = samples.len().div_ceil(4);
    let [early, late] = [samples.len() / 4, samples.len() - quarter]
        .map(|start| median(&samples[start..start + quarter]));
    println!(
        "{who}: {} to {} KiB, {} to {} descriptors",
        early.0, late.0, early.1, late.1
    );
    ensure!(late.0 <= early.0 + SLACK_KIB, "the {who}'s memory grows");
    ensure!(
        late.1 <= early.1 + SLACK_DESCRIPTORS,
        "the {who}'s descriptors grow"
    );
    Ok(())
}

fn median(samples: &[Footprint]) -> (u64, usize) {
    let (mut sizes, mut counts): (Vec<_>, Vec<_>) = samples
        .iter()
        .map(|sample| (sample.kibibytes, sample.descriptors))
        .unzip();
    sizes.sort_unstable();
    counts.sort_unstable();
    (sizes[samples.len() / 2], counts[samples.len() / 2])
}

#[test]
fn steady_growth_is_not_flat_but_warming_up_is() {
    let is_flat = |at: fn(u64) -> (u64, u64)| {
        let sample = |(kibibytes, descriptors)| Footprint {
            kibibytes,
            descriptors: descriptors as usize,
            rings: 0,
        };
        check_flat("test", &(0..100).map(at).map(sample).collect::<Vec<_>>()).is_ok()
    };
    assert!(is_flat(|time| (1000 * time.min(25), 9)));
    assert!(!is_flat(|time| (200 * time, 9)));
    assert!(!is_flat(|time| (1000, time)));
}
