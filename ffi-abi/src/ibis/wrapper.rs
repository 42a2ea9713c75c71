//! A MAD wrapper, as a request and as its response.

#![allow(unsafe_code)]

use std::time::Duration;

use madrigal::{Address, Class, Destination, Gid, Grh, Lid, Mad, Request, Response};

use super::abi::{BindHandle, MadAddress, Madw, Status};
use super::log::invalid;
use super::object::Shared;
use crate::boundary::pointers::slice;
use crate::boundary::ports::MAX_MESSAGE;

const NO_MESSAGE: u32 = u32::MAX;

/// An `osm_madw_t` and the bytes that it was given.
pub struct Wrapper {
    madw: Shared<Madw>,
    /// At least a whole MAD.
    bytes: Vec<u8>,
}

impl Wrapper {
    pub fn new(bind: BindHandle, size: u32, address: MadAddress) -> Result<Wrapper, Status> {
        if !(Mad::HEADER_SIZE..=MAX_MESSAGE).contains(&(size as usize)) {
            let reason = format_args!("a MAD has 24 bytes to 64 MiB, not {size}");
            return Err(invalid(reason));
        }
        let mut bytes = vec![0; Mad::SIZE.max(size as usize)];
        let madw = Shared::new(Madw {
            bind,
            address,
            size,
            fail_message: NO_MESSAGE,
            mad: bytes.as_mut_ptr(),
            ..Madw::default()
        });
        Ok(Wrapper { madw, bytes })
    }

    pub fn pointer(&self) -> *mut Madw {
        self.madw.pointer()
    }

    pub fn madw_mut(&mut self) -> &mut Madw {
        self.madw.get_mut()
    }

    /// Makes the MAD its own, if the program has pointed it at other bytes that may not last.
    fn own_bytes(&mut self) -> Result<&[u8], Status> {
        let madw = self.madw.get_mut();
        let size = madw.size as usize;
        if !(Mad::HEADER_SIZE..=self.bytes.len()).contains(&size) {
            return Err(invalid(format!("mad_size {size} does not fit the MAD")));
        }
        if madw.mad != self.bytes.as_ptr() {
            // SAFETY: the headers require the `p_mad` of a MAD that is sent to have `mad_size` bytes.
            let theirs = unsafe { slice(madw.mad, size) };
            let theirs = theirs.ok_or_else(|| invalid("p_mad is NULL"))?.to_vec();
            self.bytes[..size].copy_from_slice(&theirs);
            madw.mad = self.bytes.as_mut_ptr();
        }
        Ok(&self.bytes[..size])
    }

    /// What it asks, for a binding of `class` on `port`.
    pub fn request(&mut self, class: Class, port: u16) -> Result<Request, Status> {
        let (bytes, mut mad) = (self.own_bytes()?, Mad::ZERO);
        let first = &bytes[..bytes.len().min(Mad::SIZE)];
        mad.bytes_mut()[..first.len()].copy_from_slice(first);
        let is_smp = mad.class().is_subnet_management();
        if mad.class() != class && !(is_smp && class.is_subnet_management()) {
            let reason = format!("class {} is sent on a binding of {class}", mad.class());
            return Err(invalid(reason));
        }
        let payload = (bytes.len() > Mad::SIZE).then(|| bytes[class.data_offset()..].to_vec());
        let madw = self.madw.get();
        let mut address = address_from(&madw.address, is_smp);
        // OpenSM ignores the address of such an SMP, so IBIS's own client leaves it unset.
        if mad.class() == Class::SUBNET_DIRECTED && mad.route().dr_slid() == Lid::PERMISSIVE {
            address = Address::smi(Lid::PERMISSIVE);
        }
        let destination = Destination::from(address).via(port);
        let mut request = Request::new(destination, mad);
        if madw.timeout_ms != 0 {
            request = request.timeout(Duration::from_millis(madw.timeout_ms.into()));
        }
        Ok(match payload {
            Some(payload) => request.payload(payload),
            None => request,
        })
    }

    /// Turns a request into its response, which keeps the context and the caller's TID.
    pub fn answer(&mut self, response: &Response) {
        let mut first = *response.mad();
        first.bytes_mut()[8..16].copy_from_slice(&self.bytes[8..16]);
        self.bytes.clear();
        self.bytes.extend_from_slice(first.bytes());
        if response.is_rmpp() {
            self.bytes.truncate(first.class().data_offset());
            self.bytes.extend_from_slice(response.data());
        }
        let madw = self.madw.get_mut();
        madw.size = self.bytes.len() as u32;
        self.bytes.resize(self.bytes.len().max(Mad::SIZE), 0);
        madw.mad = self.bytes.as_mut_ptr();
        madw.address = address_to(response.source(), first.class().is_subnet_management());
        madw.status = Status::SUCCESS;
        madw.expects_response = 0;
    }

    /// The bytes of the response that it was turned into.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.madw.get().size as usize]
    }
}

fn address_from(given: &MadAddress, is_smp: bool) -> Address {
    let mut address = Address::smi(Lid(u16::from_be_bytes(given.lid)));
    address.path_bits = given.path_bits;
    if is_smp {
        return address;
    }
    address.qp = u32::from_be_bytes(given.qp);
    address.qkey = match u32::from_be_bytes(given.qkey) {
        0 => Address::GSI_QKEY,
        qkey => qkey,
    };
    address.pkey_index = given.pkey_index;
    address.sl = given.service_level;
    if given.global_route != 0 {
        let grh = address.grh.insert(Grh::new(Gid(given.destination_gid)));
        let word = u32::from_be_bytes(given.version_class_flow);
        grh.traffic_class = (word >> 20) as u8;
        grh.flow_label = word & 0xf_ffff;
        grh.hop_limit = given.hop_limit;
    }
    address
}

fn address_to(source: &Address, is_smp: bool) -> MadAddress {
    let mut address = MadAddress {
        lid: source.lid.0.to_be_bytes(),
        path_bits: source.path_bits,
        ..MadAddress::default()
    };
    if is_smp {
        // Here the union holds the source LID.
        address.qp[..2].copy_from_slice(&address.lid);
        return address;
    }
    address.qp = source.qp.to_be_bytes();
    address.qkey = Address::GSI_QKEY.to_be_bytes();
    address.pkey_index = source.pkey_index;
    address.service_level = source.sl;
    if let Some(grh) = source.grh {
        let word = 6 << 28 | u32::from(grh.traffic_class) << 20 | grh.flow_label;
        address.global_route = 1;
        address.version_class_flow = word.to_be_bytes();
        address.source_gid = grh.gid.0;
        address.destination_gid = grh.gid.0;
        address.hop_limit = grh.hop_limit;
    }
    address
}
