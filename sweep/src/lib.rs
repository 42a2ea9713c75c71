//! Whole-fabric InfiniBand jobs: discovery, inventory and counters.
