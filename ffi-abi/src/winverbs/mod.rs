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

use crate::boundary::{In, Out};

#[allow(unsafe_code)]
#[unsafe(no_mangle)]
extern "C" fn WvGetObject(iid: In<com::Iid>, out: Out<com::This>) -> status::Status {
    provider::get_object(iid, out)
}
