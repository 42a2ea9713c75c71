//! The InfiniBand management stack for Linux.
