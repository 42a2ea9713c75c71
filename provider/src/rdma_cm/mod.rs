//! Endpoints on real adapters, through the kernel's connection manager.
//!
//! This speaks the kernel's interface, as librdmacm does, and does not load that library. Once
//! librdmacm has used a device, it keeps a verbs context on it until the process ends. That
//! would leave descriptors behind, and hold up the removal of a device such as Soft-RoCE.

mod bindings;
mod channel;
mod endpoint;
mod values;

pub use endpoint::open;
