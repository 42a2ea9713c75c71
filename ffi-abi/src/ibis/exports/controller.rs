//! `ibis_gsi_mad_ctrl.h`, `osm_mad_pool.h` and `osm_vendor_api.h`.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use madrigal::{AttributeId, Class};

use super::{Named, status};
use crate::boundary::{Argument, Context, In, InOut, Out, guard};
use crate::ibis::abi::{BindHandle, Callback, Ctrl, MadAddress, MadPool, Madw, Status};
use crate::ibis::log::{fail, invalid};
use crate::ibis::registry::{Counted, registry};
use crate::ibis::wrapper::Wrapper;
use crate::ibis::{batch, controller, object};

#[unsafe(no_mangle)]
extern "C" fn ibis_gsi_mad_ctrl_construct(ctrl: Out<Ctrl>) {
    ibis_gsi_mad_ctrl_destroy(ctrl.as_ptr());
    if let Some(ctrl) = ctrl.optional() {
        ctrl.write(Ctrl::default());
    }
}

#[unsafe(no_mangle)]
extern "C" fn ibis_gsi_mad_ctrl_init(
    ctrl: Out<Ctrl>,
    pool: *mut MadPool,
    vendor: *mut c_void,
    log: *mut u8,
    dispatcher: *mut c_void,
) -> Status {
    status(|| {
        let place = ctrl.get(Named("p_ctrl"))?;
        controller::init(place.as_ptr().addr())?;
        place.write(Ctrl {
            log,
            pool,
            vendor,
            dispatcher,
            ibis: object::pointer(),
            ..Ctrl::default()
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibis_gsi_mad_ctrl_destroy(ctrl: *mut Ctrl) {
    guard((), || controller::destroy(ctrl.addr()));
}

#[unsafe(no_mangle)]
extern "C" fn ibis_gsi_mad_ctrl_is_inited(ctrl: *const Ctrl) -> c_int {
    guard(0, || controller::is_inited(ctrl.addr()).into())
}

#[unsafe(no_mangle)]
extern "C" fn ibis_gsi_mad_ctrl_bind(
    ctrl: *mut Ctrl,
    class: u8,
    _version: u8,
    handle: InOut<BindHandle>,
) -> Status {
    status(|| {
        let handle = handle.get(Named("p_h_bind"))?;
        if !handle.is_null() {
            return Err(fail(Status::ERROR, "the handle must be NULL before a bind"));
        }
        *handle = ptr::without_provenance_mut(controller::bind(ctrl.addr(), Class(class))?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibis_gsi_mad_ctrl_unbind(ctrl: *mut Ctrl, handle: BindHandle) -> Status {
    status(|| controller::unbind(ctrl.addr(), handle.addr()))
}

#[unsafe(no_mangle)]
extern "C" fn ibis_gsi_mad_ctrl_set_class_attr_cb(
    ctrl: *mut Ctrl,
    class: u8,
    attribute: u16,
    callback: Option<Callback>,
    context: *mut c_void,
) -> Status {
    status(|| {
        let pair = (Class(class), AttributeId(attribute));
        let callback = callback.ok_or_else(|| Named("class_attr_cb").refusal())?;
        controller::set_callback(ctrl.addr(), pair, callback, Context::new(context))
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibis_gsi_send_sync_mad_batch(
    ctrl: *mut Ctrl,
    handle: BindHandle,
    count: u16,
    madws: In<*mut Madw>,
    slot_size: usize,
    slots: Out<u8>,
) -> Status {
    ibis_gsi_send_sync_mad_batch_status(ctrl, handle, count, madws, slot_size, slots, Out::NULL)
}

#[unsafe(no_mangle)]
extern "C" fn ibis_gsi_send_sync_mad_batch_status(
    ctrl: *mut Ctrl,
    handle: BindHandle,
    count: u16,
    madws: In<*mut Madw>,
    slot_size: usize,
    slots: Out<u8>,
    codes: Out<Status>,
) -> Status {
    status(|| {
        let count = usize::from(count);
        let has_slots = !slots.as_ptr().is_null();
        let slot_size = if has_slots { slot_size } else { 0 };
        let code_count = if codes.as_ptr().is_null() { 0 } else { count };
        let slots = slots.array(slot_size.saturating_mul(count), Named("res_arr"))?;
        let codes = codes.array(code_count, Named("status_arr"))?;
        let madws = madws.array(count, Named("p_madw_arr"))?;
        let store = |index: usize, response: &[u8], code| {
            let slot = &mut slots[index * slot_size..][..slot_size];
            let (used, padding) = slot.split_at_mut(response.len().min(slot_size));
            used.write_copy_of_slice(&response[..used.len()]);
            padding.fill(MaybeUninit::new(0));
            if let Some(place) = codes.get_mut(index) {
                place.write(code);
            }
        };
        batch::run(ctrl.addr(), handle.addr(), madws, store)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibis_gsi_sync_mad_batch_callback(_context: *mut c_void, _madw: *mut c_void) {}

#[unsafe(no_mangle)]
extern "C" fn ibis_mad_pool_get(
    pool: In<MadPool>,
    handle: BindHandle,
    size: u32,
    address: In<MadAddress>,
) -> *mut Madw {
    let get = || {
        let (pool, address) = (pool.get(Named("p_pool"))?, address.optional());
        if !controller::is_bound(handle.addr()) {
            return Err(invalid("the handle is not bound"));
        }
        let wrapper = Wrapper::new(handle, size, address.copied().unwrap_or_default())?;
        // SAFETY: the header asks that a pool outlive its MADs.
        Ok(registry().add_held(wrapper, unsafe { Counted::new(pool) }))
    };
    guard(ptr::null_mut(), || get().unwrap_or_default())
}

#[unsafe(no_mangle)]
extern "C" fn ibis_mad_pool_put(_pool: *const MadPool, madw: *mut Madw) {
    status(|| registry().take_held(madw.addr()).map(drop));
}

#[unsafe(no_mangle)]
extern "C" fn ibis_vendor_send(
    handle: BindHandle,
    madw: *mut Madw,
    expects_response: c_int,
) -> Status {
    status(|| controller::send(handle.addr(), madw.addr(), expects_response != 0))
}
