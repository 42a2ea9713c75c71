//! WinVerbs, as the COM objects that `winverbs.h` declares.

mod arguments;
mod attributes;
mod com;
mod completions;
mod device;
mod domain;
mod endpoint;
mod endpoint_attributes;
#[cfg(test)]
mod limits;
mod notify;
mod overlapped;
mod pair;
mod pair_attributes;
mod posting;
mod provider;
mod requests;
mod route;
mod shared;
mod slot;
mod status;
