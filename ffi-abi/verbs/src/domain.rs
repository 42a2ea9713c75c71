//! Protection domains and address handles.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::Arc;

use madrigal_device::verbs::raw::{RawAddressHandle, RawDomain, WorkCompletion};
use madrigal_device::verbs::{AddressVector, GRH_BYTES};
use nix::errno::Errno;

use crate::attributes::{vector_from, vector_to};
use crate::bindings::{ibv_ah, ibv_ah_attr, ibv_pd};
use crate::call::{Result, code, create, errno, number};
use crate::context::Context;
use crate::handle::{Handle, Kind, Object, Out, store};

pub struct Domain {
    pub raw: RawDomain,
    pub context: Arc<Object<Context>>,
}

impl Kind for Domain {
    type Public = ibv_pd;
}

pub struct Address {
    pub raw: RawAddressHandle,
    pub domain: Arc<Object<Domain>>,
}

impl Kind for Address {
    type Public = ibv_ah;
}

#[unsafe(no_mangle)]
extern "C" fn ibv_alloc_pd(context: Handle<Context>) -> Handle<Domain> {
    create(|| {
        let context = context.share()?;
        let raw = RawDomain::new(&context.verbs).map_err(errno)?;
        let public = ibv_pd {
            context: context.pointer(),
            handle: 0,
        };
        Ok(Object::new(public, Domain { raw, context }).hand_out())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibv_dealloc_pd(domain: Handle<Domain>) -> c_int {
    code(|| domain.destroy().map(drop))
}

fn address(domain: Arc<Object<Domain>>, vector: &AddressVector) -> Result<Handle<Address>> {
    let raw = domain.raw.address_handle(vector).map_err(errno)?;
    let public = ibv_ah {
        context: domain.context.pointer(),
        pd: domain.pointer(),
        handle: 0,
    };
    Ok(Object::new(public, Address { raw, domain }).hand_out())
}

fn way_back(
    domain: &RawDomain,
    port: u8,
    received: Option<&WorkCompletion>,
    grh: Option<&[u8; GRH_BYTES]>,
) -> Result<AddressVector> {
    let (received, grh) = (
        received.ok_or(Errno::EINVAL)?,
        grh.unwrap_or(&[0; GRH_BYTES]),
    );
    domain.reply_vector(port, received, grh).map_err(errno)
}

#[unsafe(no_mangle)]
extern "C" fn ibv_create_ah(domain: Handle<Domain>, to: Option<&ibv_ah_attr>) -> Handle<Address> {
    create(|| address(domain.share()?, &vector_from(to.ok_or(Errno::EINVAL)?)))
}

#[unsafe(no_mangle)]
extern "C" fn ibv_create_ah_from_wc(
    domain: Handle<Domain>,
    received: Option<&WorkCompletion>,
    grh: Option<&[u8; GRH_BYTES]>,
    port: u8,
) -> Handle<Address> {
    create(|| {
        address(
            domain.share()?,
            &way_back(&domain.get()?.raw, port, received, grh)?,
        )
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibv_init_ah_from_wc(
    context: Handle<Context>,
    port: u8,
    received: Option<&WorkCompletion>,
    grh: Option<&[u8; GRH_BYTES]>,
    out: Out<'_, ibv_ah_attr>,
) -> c_int {
    number(|| {
        let domain = RawDomain::new(&context.get()?.verbs).map_err(errno)?;
        store(out, vector_to(&way_back(&domain, port, received, grh)?)).map(|()| 0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibv_destroy_ah(address: Handle<Address>) -> c_int {
    code(|| address.destroy().map(drop))
}
