//! `ibbbm.h` and `ibcr.h`.

use madrigal::Mad;
use madrigal::wire::VpdDevice;

use super::{given, status};
use crate::boundary::cast::{inputs, output, outputs};
use crate::boundary::guard;
use crate::ibis::abi::{Bbm, Cr, Status};
use crate::ibis::baseboard::{self, Access};
use crate::ibis::registers;

#[unsafe(no_mangle)]
extern "C" fn ibbbm_construct() -> *mut Bbm {
    guard(std::ptr::null_mut(), || baseboard::CLIENTS.construct())
}

#[unsafe(no_mangle)]
extern "C" fn ibbbm_init(bbm: *mut Bbm) -> Status {
    status(|| baseboard::CLIENTS.init(bbm))
}

#[unsafe(no_mangle)]
extern "C" fn ibbbm_bind(bbm: *mut Bbm) -> Status {
    status(|| baseboard::CLIENTS.bind(bbm))
}

#[unsafe(no_mangle)]
extern "C" fn ibbbm_destroy(bbm: *mut Bbm) {
    guard((), || baseboard::CLIENTS.destroy(bbm));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ibbbm_read_vpd(
    bbm: *mut Bbm,
    lid: u16,
    device: u8,
    length: u16,
    offset: u16,
    out: *mut Mad,
) -> Status {
    status(|| {
        // SAFETY: the module's promise.
        let out = given("p_bbm_vpd_mad", unsafe { output(out) })?;
        Access::new(bbm, lid)?.read(VpdDevice(device), offset, length.into(), |mad| {
            _ = out.write(mad)
        })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ibbbm_write_vpd(
    bbm: *mut Bbm,
    lid: u16,
    device: u8,
    length: u16,
    offset: u16,
    data: *const u8,
) -> Status {
    status(|| {
        // SAFETY: the module's promise.
        let data = given("p_data", unsafe { inputs(data, length.into()) })?;
        Access::new(bbm, lid)?.write(VpdDevice(device), offset, data)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibcr_construct() -> *mut Cr {
    guard(std::ptr::null_mut(), || registers::CLIENTS.construct())
}

#[unsafe(no_mangle)]
extern "C" fn ibcr_init(cr: *mut Cr) -> Status {
    status(|| registers::CLIENTS.init(cr))
}

#[unsafe(no_mangle)]
extern "C" fn ibcr_bind(cr: *mut Cr) -> Status {
    status(|| registers::CLIENTS.bind(cr))
}

#[unsafe(no_mangle)]
extern "C" fn ibcr_destroy(cr: *mut Cr) {
    guard((), || registers::CLIENTS.destroy(cr));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ibcr_read(cr: *mut Cr, lid: u16, address: u32, out: *mut Mad) -> Status {
    // SAFETY: there is one LID, and the caller promises room for one result.
    unsafe { ibcr_multi_read(cr, 1, &lid, address, out) }
}

#[unsafe(no_mangle)]
extern "C" fn ibcr_write(cr: *mut Cr, lid: u16, value: u32, address: u32) -> Status {
    // SAFETY: there is one LID.
    unsafe { ibcr_multi_write(cr, 1, &lid, value, address) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ibcr_multi_read(
    cr: *mut Cr,
    count: u8,
    lids: *const u16,
    address: u32,
    out: *mut Mad,
) -> Status {
    status(|| {
        let count = registers::check_count(count)?;
        // SAFETY: the module's promise.
        let (lids, out) = unsafe { (inputs(lids, count), outputs(out, count)) };
        let (lids, out) = (given("lid_list", lids)?, given("the result", out)?);
        let responses = registers::access(cr, lids, address, None)?;
        for (place, response) in out.iter_mut().zip(&responses) {
            place.write(response.unwrap_or(Mad::ZERO));
        }
        registers::first_failure(&responses).map_err(|_| Status::ERROR)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ibcr_multi_write(
    cr: *mut Cr,
    count: u8,
    lids: *const u16,
    value: u32,
    address: u32,
) -> Status {
    status(|| {
        // SAFETY: the module's promise.
        let lids = given("lid_list", unsafe {
            inputs(lids, registers::check_count(count)?)
        })?;
        registers::first_failure(&registers::access(cr, lids, address, Some(value))?)
    })
}
