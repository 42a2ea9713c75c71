//! Rings of datagrams with one producer and one consumer, in mapped memory.
//!
//! The other end may be broken or hostile. Every index is bounded, and a slot is copied
//! out once before anything looks at it.

mod adapter;
mod channel;
mod consumer;
mod descriptor;
mod mapping;
mod memory;
#[cfg(test)]
mod model_tests;
mod producer;
mod spin;

pub use adapter::{AdapterRings, ReceiveSlots, SendSlot, SendSlots};
pub use channel::{Channel, Doorbell, Handoff, SLOTS, local, map_sealed, sealed_memory};
pub use consumer::{Consumer, Watch};
pub use descriptor::is_half;
pub use mapping::Mapped;
pub use producer::Producer;
pub use spin::{spin_for, spin_until};
