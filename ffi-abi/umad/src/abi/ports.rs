//! Opening ports and registering agents.

use std::ffi::{c_int, c_ulong};

use madrigal_wire::Class;
use nix::errno::Errno;

use super::{DeviceName, Out, control, fail, guard};
use crate::cancellation;
use crate::fabric::explain;
use crate::port::{self, Registration};

const OPENIB_OUI: u32 = 0x00_1405;
const USER_RMPP: u32 = 1;

type MethodMask = [c_ulong; 16 / size_of::<c_ulong>()];

/// `struct umad_reg_attr`.
#[repr(C)]
struct Attributes {
    class: u8,
    version: u8,
    flags: u32,
    methods: [u64; 2],
    oui: u32,
    rmpp_version: u8,
}

#[unsafe(no_mangle)]
extern "C" fn umad_open_port(name: DeviceName, number: c_int) -> c_int {
    control(|| {
        let node = name.attach()?;
        let rings = node.device.open_rings(node.port(number)?);
        port::open(rings.map_err(explain)?)
    })
}

/// Every simulated port has an SMI.
#[unsafe(no_mangle)]
extern "C" fn umad_open_smi_port(name: DeviceName, number: c_int) -> c_int {
    umad_open_port(name, number)
}

#[unsafe(no_mangle)]
extern "C" fn umad_close_port(id: c_int) -> c_int {
    control(|| port::close(id).map(|()| 0))
}

#[unsafe(no_mangle)]
extern "C" fn umad_get_fd(id: c_int) -> c_int {
    control(|| port::find(id)?.export().map(|()| id))
}

fn register(id: c_int, registration: Registration) -> Result<u8, Errno> {
    cancellation::deferred(|| guard(|| port::find(id)?.register(registration)))
        .inspect_err(|errno| errno.set())
}

/// The older calls fail with -EPERM, and leave the reason in errno.
fn register_v1(
    id: c_int,
    service: [c_int; 3],
    rmpp_version: u8,
    mask: Option<&MethodMask>,
) -> c_int {
    let [class, version, oui] = service;
    let words = mask.into_iter().flatten().rev();
    let registration = Registration {
        class: Class(class as u8),
        version: version as u8,
        oui: oui as u32,
        methods: words.fold(0, |methods, &word| {
            methods << c_ulong::BITS | u128::from(word)
        }),
        rmpp_version,
        user_rmpp: false,
    };
    register(id, registration).map_or(-(Errno::EPERM as c_int), c_int::from)
}

#[unsafe(no_mangle)]
extern "C" fn umad_register(
    id: c_int,
    class: c_int,
    version: c_int,
    rmpp_version: u8,
    methods: Option<&MethodMask>,
) -> c_int {
    let service = [class, version, OPENIB_OUI as c_int];
    register_v1(id, service, rmpp_version, methods)
}

#[unsafe(no_mangle)]
extern "C" fn umad_register_oui(
    id: c_int,
    class: c_int,
    rmpp_version: u8,
    oui: Option<&[u8; 3]>,
    methods: Option<&MethodMask>,
) -> c_int {
    match oui {
        Some(&[high, middle, low]) if u8::try_from(class).is_ok_and(|it| Class(it).has_oui()) => {
            let oui = c_int::from_be_bytes([0, high, middle, low]);
            register_v1(id, [class, 1, oui], rmpp_version, methods)
        }
        _ => fail(Errno::EINVAL),
    }
}

/// Fails with a positive errno. Unknown flags are replaced by those that are supported.
#[unsafe(no_mangle)]
extern "C" fn umad_register2(
    id: c_int,
    attributes: Option<&mut Attributes>,
    agent: Out<u32>,
) -> c_int {
    let (Some(asked), Some(agent)) = (attributes, agent) else {
        return -fail(Errno::EINVAL);
    };
    if asked.flags & !USER_RMPP != 0 {
        asked.flags = USER_RMPP;
        return -fail(Errno::EINVAL);
    }
    let registration = Registration {
        class: Class(asked.class),
        version: asked.version,
        oui: asked.oui,
        methods: u128::from(asked.methods[1]) << 64 | u128::from(asked.methods[0]),
        rmpp_version: asked.rmpp_version,
        user_rmpp: asked.flags == USER_RMPP,
    };
    let stored = register(id, registration).map(|id| _ = agent.write(id.into()));
    stored.map_or_else(|errno| errno as c_int, |()| 0)
}

#[unsafe(no_mangle)]
extern "C" fn umad_unregister(id: c_int, agent: c_int) -> c_int {
    control(|| port::find(id)?.unregister(agent).map(|()| 0)).max(-1)
}
