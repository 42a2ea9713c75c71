//! `ibbbm.h` and `ibcr.h`.

use madrigal::Mad;
use madrigal::wire::VpdDevice;

use super::{Named, status};
use crate::boundary::{In, Out, guard};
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
extern "C" fn ibbbm_read_vpd(
    bbm: *mut Bbm,
    lid: u16,
    device: u8,
    length: u16,
    offset: u16,
    out: Out<Mad>,
) -> Status {
    status(|| {
        let out = out.get(Named("p_bbm_vpd_mad"))?;
        Access::new(bbm, lid)?.read(VpdDevice(device), offset, length.into(), |mad| {
            _ = out.write(mad)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibbbm_write_vpd(
    bbm: *mut Bbm,
    lid: u16,
    device: u8,
    length: u16,
    offset: u16,
    data: In<u8>,
) -> Status {
    status(|| {
        let data = data.array(length.into(), Named("p_data"))?;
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
extern "C" fn ibcr_read(cr: *mut Cr, lid: u16, address: u32, out: Out<Mad>) -> Status {
    status(|| registers::read(cr, &[lid], address, out.array(1, Named("the result"))?))
}

#[unsafe(no_mangle)]
extern "C" fn ibcr_write(cr: *mut Cr, lid: u16, value: u32, address: u32) -> Status {
    status(|| registers::write(cr, &[lid], address, value))
}

#[unsafe(no_mangle)]
extern "C" fn ibcr_multi_read(
    cr: *mut Cr,
    count: u8,
    lids: In<u16>,
    address: u32,
    out: Out<Mad>,
) -> Status {
    status(|| {
        let lids = lids.array(registers::check_count(count)?, Named("lid_list"))?;
        let out = out.array(lids.len(), Named("the result"))?;
        registers::read(cr, lids, address, out)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibcr_multi_write(
    cr: *mut Cr,
    count: u8,
    lids: In<u16>,
    value: u32,
    address: u32,
) -> Status {
    status(|| {
        let lids = lids.array(registers::check_count(count)?, Named("lid_list"))?;
        registers::write(cr, lids, address, value)
    })
}
