//! Latencies in constant memory, at the cost of one increment each.

use std::time::Duration;

/// Each power of two has 2 to this power buckets, so a value is off by less than 1%.
const PRECISION_BITS: u32 = 7;
const BUCKETS: usize = (65 - PRECISION_BITS as usize) << PRECISION_BITS;

pub struct Histogram(Box<[u64; BUCKETS]>);

impl Default for Histogram {
    fn default() -> Self {
        Histogram(Box::new([0; BUCKETS]))
    }
}

impl Histogram {
    #[inline]
    pub fn record(&mut self, latency: Duration) {
        let nanos = latency.as_nanos() as u64;
        let shift = (nanos | 1).ilog2().saturating_sub(PRECISION_BITS);
        self.0[((shift as usize) << PRECISION_BITS) + (nanos >> shift) as usize] += 1;
    }

    pub fn count(&self) -> u64 {
        self.0.iter().sum()
    }

    /// The nanoseconds that this `fraction` of the latencies did not pass.
    pub fn quantile(&self, fraction: f64) -> u64 {
        let rank = (self.count() as f64 * fraction).ceil() as u64;
        let mut seen = 0;
        let reaches_rank = |count: &u64| {
            seen += count;
            seen >= rank
        };
        let bucket = self.0.iter().position(reaches_rank).unwrap_or(0);
        let shift = (bucket >> PRECISION_BITS).saturating_sub(1);
        let start = ((bucket - (shift << PRECISION_BITS)) as u64) << shift;
        start + (1 << shift) / 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_within_one_percent() {
        for unit in [1, 37, 1_000_003, u64::MAX / 100] {
            let mut histogram = Histogram::default();
            (1..=100).for_each(|step| histogram.record(Duration::from_nanos(step * unit)));
            for (fraction, exact) in [(0.5, 50 * unit), (0.99, 99 * unit)] {
                assert!(histogram.quantile(fraction).abs_diff(exact) <= exact / 100);
            }
        }
    }
}
