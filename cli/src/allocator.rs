//! How glibc's allocator is set for a command that runs for months.

#![allow(unsafe_code)]

/// A monitor's threads take turns to build large tables and drop them. By default each thread
/// would keep the most that it has ever held.
pub fn reuse_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and the settings only affect later allocations.
    unsafe {
        use nix::libc::{M_ARENA_MAX, M_MMAP_THRESHOLD, mallopt};
        mallopt(M_ARENA_MAX, 1);
        mallopt(M_MMAP_THRESHOLD, 256 << 10);
    }
}

/// Gives the system the pages that a discovery has freed between allocations that stay.
pub fn return_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and touches only memory that is free.
    unsafe {
        nix::libc::malloc_trim(0);
    }
}
