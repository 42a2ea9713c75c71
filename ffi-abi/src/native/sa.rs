//! Queries of the subnet administrator.

use std::ffi::c_void;

use madrigal::wire::{ComponentMask, SaStatus};
use madrigal::{AttributeId, Class, Lid, Mad, Method, Request, Response, SaError};
use zerocopy::{Immutable, IntoBytes};

use super::client::mdg_client;
use super::device::mdg_gid;
use super::{Failure, Lookup, Required, call, invalid, mdg_result, query, size};
use crate::boundary::{In, Out};

/// Asks for the one record that matches.
pub const MDG_SA_GET: u8 = 0x01;
/// Adds or replaces a record.
pub const MDG_SA_SET: u8 = 0x02;
/// Asks for every record that matches.
pub const MDG_SA_GET_TABLE: u8 = 0x12;
/// Removes a record.
pub const MDG_SA_DELETE: u8 = 0x15;

/// Takes a record as it is on the wire, perhaps with padding after it.
pub type mdg_record_fn =
    Option<extern "C" fn(context: *mut c_void, record: *const u8, length: usize)>;

/// How one port reaches another.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
pub struct mdg_path {
    pub size: u32,
    /// The slowest link's rate; 0 if its code is unknown.
    pub rate_mbps: u32,
    pub sgid: mdg_gid,
    pub dgid: mdg_gid,
    pub slid: u16,
    pub dlid: u16,
    pub pkey: u16,
    /// 0 if its code is unknown.
    pub mtu_bytes: u16,
    pub flow_label: u32,
    pub sl: u8,
    pub hop_limit: u8,
    pub traffic_class: u8,
    /// A packet lives at most 4.096 microseconds times 2 to this power.
    pub packet_lifetime: u8,
}

/// Asks the subnet administrator of the dispatcher's first port about any kind of record, and
/// gives those of the answer to `each`. `method` is an MDG_SA_ number. `record`, at most 200
/// bytes in wire format, holds the fields that `component_mask` names. If none matches, a table
/// is empty, and anything else is MDG_ERROR_NOT_FOUND.
///
/// Ownership: a record is lent to `each`. Threads: any; it blocks, and `each` runs inside it.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_sa_query(
    client: *mut mdg_client,
    method: u8,
    attribute: u16,
    component_mask: u64,
    record: In<u8>,
    length: usize,
    each: mdg_record_fn,
    context: *mut c_void,
) -> mdg_result {
    call(|| {
        let record = record.array(length, "record")?;
        let (requester, each) = (client.get()?, each.required("each")?);
        if ![MDG_SA_GET, MDG_SA_SET, MDG_SA_GET_TABLE, MDG_SA_DELETE].contains(&method) {
            return Err(invalid(format!("{method:#04x} is not an MDG_SA_ method")));
        }
        let mut mad = Mad::new(Class::SUBNET_ADMIN, Method(method), AttributeId(attribute));
        mad.sa_header_mut().set_sm_key(requester.sm_key);
        mad.sa_header_mut()
            .set_component_mask(ComponentMask(component_mask));
        let room = mad.data_mut().get_mut(..length);
        room.ok_or_else(|| invalid("a record has at most 200 bytes"))?
            .copy_from_slice(record);

        let request = Request::new(requester.sa()?.destination(), mad);
        let is_table = method == MDG_SA_GET_TABLE;
        let response = match requester.client.request(&request).map_err(SaError::from) {
            Err(error) if is_table && error.status() == Some(SaStatus::NoRecords) => return Ok(()),
            answer => answer?,
        };
        let stride = is_table.then(|| table_stride(&response)).transpose()?;
        for record in response.data().chunks(stride.unwrap_or(usize::MAX)) {
            each(context, record.as_ptr(), record.len());
        }
        Ok(())
    })
}

fn table_stride(response: &Response) -> Result<usize, Failure> {
    if !response.is_rmpp() {
        return Err(SaError::TableWithoutRmpp.into());
    }
    let stride = usize::from(response.mad().sa_header().attribute_offset()) * 8;
    let length = response.data().len();
    // Only the padding of the last record may be missing.
    if !length.next_multiple_of(8).is_multiple_of(stride) {
        let message = format!("{length} bytes are not a table of {stride}-byte records");
        return Err(Failure::new(mdg_result::MDG_ERROR_PROTOCOL, message));
    }
    Ok(stride.max(1))
}

/// Asks for a path between two ports that also leads back. MDG_ERROR_NOT_FOUND if there is none.
///
/// Ownership: nothing is kept. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_sa_path(
    client: *mut mdg_client,
    slid: u16,
    dlid: u16,
    path: Out<mdg_path>,
) -> mdg_result {
    query(path, "path", || {
        let requester = client.get()?;
        let found = requester.sa()?.path(Lid(slid), Lid(dlid))?.ok_or_else(|| {
            let message = format!("no path leads from LID {slid} to LID {dlid}");
            Failure::new(mdg_result::MDG_ERROR_NOT_FOUND, message)
        })?;
        Ok(mdg_path {
            size: size::<mdg_path>(),
            rate_mbps: found.rate().mbps().unwrap_or(0),
            sgid: found.sgid().into(),
            dgid: found.dgid().into(),
            slid: found.slid().0,
            dlid: found.dlid().0,
            pkey: found.p_key(),
            mtu_bytes: found.mtu_bytes().unwrap_or(0),
            flow_label: found.flow_label(),
            sl: found.sl(),
            hop_limit: found.hop_limit(),
            traffic_class: found.traffic_class(),
            packet_lifetime: found.lifetime(),
        })
    })
}
