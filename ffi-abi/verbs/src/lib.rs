//! A `libibverbs.so.1` that puts unmodified programs on madrigal's simulated fabric.
//!
//! Each function has the contract of its namesake in `<infiniband/verbs.h>`, and works on the raw
//! verbs objects of the devices that `Provider::from_environment` lists.

#[allow(dead_code, reason = "the provider converts the other way")]
#[path = "../../../provider/src/ibverbs/attributes.rs"]
mod attributes;
#[path = "../../../provider/src/ibverbs/bindings.rs"]
mod bindings;
mod builder;
mod call;
mod completions;
mod context;
mod devices;
mod domain;
mod events;
mod handle;
mod memory;
mod names;
mod pairs;
mod posting;
mod queries;
mod shared;
mod sysfs;
mod unsupported;
