//! Vital product data, configuration registers and access registers.

use madrigal::wire::{Register, VpdDevice};

use super::client::mdg_client;
use super::mad::{destination, mdg_address};
use super::{Lookup, call, mdg_result};
use crate::boundary::{In, Out};

/// Reads `length` bytes of vital product data, in whichever dialect the node speaks and as many
/// MADs as it takes. They must end within the 64 KiB of the device that `selector` names.
///
/// Ownership: nothing is kept. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_vpd_read(
    client: *mut mdg_client,
    to: In<mdg_address>,
    selector: u8,
    offset: u16,
    bytes: Out<u8>,
    length: usize,
) -> mdg_result {
    call(|| {
        let (to, requester) = (destination(&to)?, client.get()?);
        let bytes = bytes.array(length, "bytes")?;
        let device = VpdDevice(selector);
        bytes.write_copy_of_slice(&requester.baseboard.read(to, device, offset, length)?);
        Ok(())
    })
}

/// Writes vital product data in order, and stops at the first MAD that fails.
///
/// Ownership: nothing is kept. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_vpd_write(
    client: *mut mdg_client,
    to: In<mdg_address>,
    selector: u8,
    offset: u16,
    bytes: In<u8>,
    length: usize,
) -> mdg_result {
    call(|| {
        let (to, requester) = (destination(&to)?, client.get()?);
        let bytes = bytes.array(length, "bytes")?;
        let device = VpdDevice(selector);
        Ok(requester.baseboard.write(to, device, offset, bytes)?)
    })
}

/// Reads the first `length` bytes, up to 3,520, of an access register of an NVIDIA device. `query`
/// has the first `query_length` of them: the index fields, and otherwise zeros. A query that would
/// clear or change anything is MDG_ERROR_INVALID, and is not sent.
///
/// Ownership: nothing is kept. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_register_read(
    client: *mut mdg_client,
    to: In<mdg_address>,
    id: u16,
    query: In<u8>,
    query_length: usize,
    bytes: Out<u8>,
    length: usize,
) -> mdg_result {
    call(|| {
        let (to, requester) = (destination(&to)?, client.get()?);
        // One byte over the limit is refused like any more.
        let mut register = Register::new(id, length.min(3521));
        register.put(0, query.array(query_length, "query")?);
        let bytes = bytes.array(length, "bytes")?;
        bytes.write_copy_of_slice(requester.registers.read(to, &register)?.bytes());
        Ok(())
    })
}

/// Reads `count` consecutive configuration registers (CR-space) of a Mellanox device.
/// Addresses are multiples of 4.
///
/// Ownership: nothing is kept. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_cr_read(
    client: *mut mdg_client,
    to: In<mdg_address>,
    address: u32,
    values: Out<u32>,
    count: usize,
) -> mdg_result {
    call(|| {
        let (to, requester) = (destination(&to)?, client.get()?);
        let values = values.array(count, "values")?;
        values.write_copy_of_slice(&requester.vendor.read_block(to, address, count)?);
        Ok(())
    })
}

/// Writes consecutive registers in order, and stops at the first MAD that fails. A write is
/// never repeated: if its answer is lost, that is MDG_ERROR_OUTCOME_UNKNOWN.
///
/// Ownership: nothing is kept. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_cr_write(
    client: *mut mdg_client,
    to: In<mdg_address>,
    address: u32,
    values: In<u32>,
    count: usize,
) -> mdg_result {
    call(|| {
        let (to, requester) = (destination(&to)?, client.get()?);
        let values = values.array(count, "values")?;
        Ok(requester.vendor.write_block(to, address, values)?)
    })
}

/// Has the device change only the bits of `mask` in one register. It is never repeated either.
///
/// Ownership: nothing is kept. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_cr_write_masked(
    client: *mut mdg_client,
    to: In<mdg_address>,
    address: u32,
    value: u32,
    mask: u32,
) -> mdg_result {
    call(|| {
        let (to, vendor) = (destination(&to)?, &client.get()?.vendor);
        Ok(vendor.write_masked(to, &[(address, value, mask)])?)
    })
}
