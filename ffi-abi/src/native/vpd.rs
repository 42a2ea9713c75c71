//! Vital product data and configuration registers.

#![allow(unsafe_code)]

use madrigal::wire::VpdDevice;

use super::arguments::{Handle, Required};
use super::client::mdg_client;
use super::mad::{destination, mdg_address};
use super::result::{call, mdg_result};
use crate::boundary::cast;

/// Reads `length` bytes of vital product data, in whichever dialect the node speaks and as many
/// MADs as it takes. They must end within the 64 KiB of the device that `selector` names.
///
/// Ownership: nothing is kept. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mdg_vpd_read(
    client: *mut mdg_client,
    to: *const mdg_address,
    selector: u8,
    offset: u16,
    bytes: *mut u8,
    length: usize,
) -> mdg_result {
    call(|| {
        // SAFETY: the header's rules.
        let (to, out) = unsafe { (destination(to)?, cast::outputs(bytes, length)) };
        let (requester, out) = (Handle::object(client)?, out.required("bytes")?);
        out.write_copy_of_slice(&requester.baseboard.read(
            to,
            VpdDevice(selector),
            offset,
            length,
        )?);
        Ok(())
    })
}

/// Writes vital product data in order, and stops at the first MAD that fails.
///
/// Ownership: nothing is kept. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mdg_vpd_write(
    client: *mut mdg_client,
    to: *const mdg_address,
    selector: u8,
    offset: u16,
    bytes: *const u8,
    length: usize,
) -> mdg_result {
    call(|| {
        // SAFETY: the header's rules.
        let (to, bytes) = unsafe { (destination(to)?, cast::inputs(bytes, length)) };
        let (requester, bytes) = (Handle::object(client)?, bytes.required("bytes")?);
        Ok(requester
            .baseboard
            .write(to, VpdDevice(selector), offset, bytes)?)
    })
}

/// Reads `count` consecutive configuration registers (CR-space) of a Mellanox device.
/// Addresses are multiples of 4 below 0x1000000.
///
/// Ownership: nothing is kept. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mdg_cr_read(
    client: *mut mdg_client,
    to: *const mdg_address,
    address: u32,
    values: *mut u32,
    count: usize,
) -> mdg_result {
    call(|| {
        // SAFETY: the header's rules.
        let (to, out) = unsafe { (destination(to)?, cast::outputs(values, count)) };
        let (requester, out) = (Handle::object(client)?, out.required("values")?);
        out.write_copy_of_slice(&requester.vendor.read_block(to, address, count)?);
        Ok(())
    })
}

/// Writes consecutive registers in order, and stops at the first MAD that fails. A write is
/// never repeated: if its answer is lost, that is MDG_ERROR_OUTCOME_UNKNOWN.
///
/// Ownership: nothing is kept. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mdg_cr_write(
    client: *mut mdg_client,
    to: *const mdg_address,
    address: u32,
    values: *const u32,
    count: usize,
) -> mdg_result {
    call(|| {
        // SAFETY: the header's rules.
        let (to, values) = unsafe { (destination(to)?, cast::inputs(values, count)) };
        let (requester, values) = (Handle::object(client)?, values.required("values")?);
        Ok(requester.vendor.write_block(to, address, values)?)
    })
}

/// Has the device change only the bits of `mask` in one register. It is never repeated either.
///
/// Ownership: nothing is kept. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mdg_cr_write_masked(
    client: *mut mdg_client,
    to: *const mdg_address,
    address: u32,
    value: u32,
    mask: u32,
) -> mdg_result {
    call(|| {
        // SAFETY: the header's rules.
        let to = unsafe { destination(to) }?;
        Ok(Handle::object(client)?
            .vendor
            .write_masked(to, &[(address, value, mask)])?)
    })
}
