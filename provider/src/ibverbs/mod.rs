//! Verbs on real adapters, through libibverbs, which is loaded when first needed.
//!
//! Posts and polls are inline functions in its header, so they go through the driver's table
//! of operations, as they do from C.

mod adapter;
mod attributes;
mod bindings;
mod completions;
mod context;
mod domain;
mod layouts;
mod queues;
mod watcher;

pub use adapter::needs_grh;
pub use attributes::{mtu_bytes, only, state_code};
pub use context::open;

/// What Soft-RoCE gives as its vendor.
pub const SOFT_ROCE_VENDOR: u32 = 0xff_ffff;
