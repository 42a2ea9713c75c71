//! An InfiniBand fabric simulator.
