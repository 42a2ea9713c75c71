//! Stops panics before they reach C.

#![forbid(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs the body of an exported function, and gives `on_panic` if it panics.
#[inline]
pub fn guard<T>(on_panic: T, body: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or(on_panic)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_becomes_a_value() {
        assert_eq!(super::guard(1, || 0), 0);
        assert_eq!(super::guard(1, || panic!("a bug")), 1);
    }
}
