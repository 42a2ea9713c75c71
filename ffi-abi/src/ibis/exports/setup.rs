//! `ibis.h` and `osm_log.h`.

use std::ffi::{c_char, c_int};

use super::{Named, status};
use crate::boundary::{In, Out, guard};
use crate::ibis::abi::{Ctrl, Ibis, IbisOptions, PortStatus, Status};
use crate::ibis::log::{self, fail};
use crate::ibis::{object, session};

/// `GUID_ARRAY_SIZE`.
const MAX_PORTS: usize = 32;

#[unsafe(no_mangle)]
extern "C" fn ibis_get_object() -> *mut Ibis {
    object::pointer()
}

#[unsafe(no_mangle)]
extern "C" fn ibis_construct() {
    guard((), session::close);
}

#[unsafe(no_mangle)]
extern "C" fn ibis_init(options: In<IbisOptions>, log_level: u8) -> Status {
    status(|| {
        session::open(options.get(Named("p_opt"))?, log_level)?;
        // SAFETY: the header asks that the options last until `ibis_destroy`.
        unsafe { object::initialize(options.as_ptr()) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibis_destroy() {
    guard((), session::close);
}

#[unsafe(no_mangle)]
extern "C" fn ibis_set_port(guid: u64) -> c_int {
    let choose = || {
        session::with(|session| session.find_port(guid))?;
        object::set_port_guid(guid);
        Ok(())
    };
    (status(choose) != Status::SUCCESS).into()
}

#[unsafe(no_mangle)]
extern "C" fn ibis_get_port() -> u64 {
    object::port_guid()
}

#[unsafe(no_mangle)]
extern "C" fn ibis_get_ports_status(count: Out<u32>, out: Out<PortStatus>) -> Status {
    status(|| {
        let count = count.get(Named("num_ports"))?;
        let ports = session::ports()?;
        let total = ports.len();
        let room = out.array(total.min(MAX_PORTS), Named("ports_array"))?;
        count.write(room.len() as u32);
        for (place, port) in room.iter_mut().zip(ports) {
            place.write(port);
        }
        if total > MAX_PORTS {
            let reason = format_args!("there are {total} ports");
            return Err(fail(Status::INSUFFICIENT_MEMORY, reason));
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibis_get_tid() -> u64 {
    object::next_tid().to_be()
}

#[unsafe(no_mangle)]
extern "C" fn ibis_get_gsi_mad_ctrl() -> *const Ctrl {
    object::ctrl()
}

#[unsafe(no_mangle)]
extern "C" fn ibis_log_write(text: In<c_char>) {
    if let Some(text) = text.string() {
        guard((), || log::write(text.to_bytes()));
    }
}
