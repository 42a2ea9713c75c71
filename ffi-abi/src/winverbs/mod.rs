//! WinVerbs' provider and device, as the COM objects that `winverbs.h` declares.
//!
//! "The header's rules" in a safety argument: a pointer that is not null leads to live memory
//! of its type, which nothing else uses during the call.

mod attributes;
mod com;
mod device;
mod notify;
mod overlapped;
mod provider;
mod status;
