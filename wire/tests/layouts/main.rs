//! The layouts, against libibmad, OpenSM's headers and literal packets.

mod links;
mod packets;
mod peers;
mod records;
mod text;
