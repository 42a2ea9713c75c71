//! Figures for people to read.

use std::time::Duration;

/// Three digits and a prefix, such as `1.25k` or `187G`.
pub fn scaled(value: f64) -> String {
    let (mut value, mut prefix) = (value, "");
    for next in ["k", "M", "G", "T", "P", "E"] {
        if value >= 999.5 {
            (value, prefix) = (value / 1e3, next);
        }
    }
    let decimals = match value {
        _ if prefix.is_empty() => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}{prefix}")
}

/// A rate of bytes, in bits as links are rated.
pub fn bits(bytes_per_second: f32) -> String {
    scaled(f64::from(bytes_per_second) * 8.0)
}

/// In its one largest unit.
pub fn brief(time: Duration) -> String {
    match time.as_secs() {
        0 => format!("{} ms", time.as_millis()),
        seconds @ 1..120 => format!("{seconds} s"),
        seconds @ 120..7200 => format!("{} min", seconds / 60),
        seconds => format!("{} h", seconds / 3600),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_makes_a_fourth_digit() {
        let values = [
            0.0,
            999.4,
            999.5,
            9_996.0,
            99_960.0,
            187.2e9,
            u64::MAX as f64,
        ];
        let texts = ["0", "999", "1.00k", "10.0k", "100k", "187G", "18.4E"];
        assert_eq!(values.map(scaled), texts);
    }
}
