//! Protection domains, with their regions, windows and address handles.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::{Arc, Mutex};

use madrigal_device::lock;
use madrigal_device::verbs::backend::{
    Domain, Handle, Pair, PairParts, Region, Result, SharedQueue, Window,
};
use madrigal_device::verbs::raw::Token;
use madrigal_device::verbs::{Access, AddressVector, SharedCapacity, WindowKind};
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

use super::adapter::{Adapter, Owned, operation};
use super::attributes::vector_to;
use super::bindings::{IBV_MW_TYPE_1, IBV_MW_TYPE_2, ibv_ah, ibv_mr, ibv_mw, ibv_pd};
use super::queues::{Qp, Srq};

pub struct Pd(pub Arc<Owned<ibv_pd>>);

pub fn allocate(adapter: &Arc<Adapter>) -> Result<Box<dyn Domain>> {
    let library = adapter.library;
    let action = "allocate a protection domain";
    // SAFETY: the context is open, and a domain needs nothing else.
    let domain = unsafe {
        let made = library.ibv_alloc_pd(adapter.context.as_ptr());
        adapter.own(action, made, library.ibv_dealloc_pd, &[])?
    };
    Ok(Box::new(Pd(Arc::new(domain))))
}

impl Pd {
    /// # Safety
    /// As [`Adapter::own`], with this domain as the parent.
    pub unsafe fn own<T>(
        &self,
        action: &str,
        made: *mut T,
        destroy: unsafe extern "C" fn(*mut T) -> c_int,
    ) -> Result<Owned<T>> {
        let parents = [self.0.clone() as _];
        // SAFETY: the object needs only this domain, which is its parent, and `destroy` frees it.
        unsafe { self.0.adapter.own(action, made, destroy, &parents) }
    }
}

impl Domain for Pd {
    unsafe fn register(
        &self,
        address: *mut u8,
        length: usize,
        access: Access,
    ) -> Result<Box<dyn Region>> {
        let action = match getrlimit(Resource::RLIMIT_MEMLOCK) {
            Ok((RLIM_INFINITY, _)) | Err(_) => format!("register {length} bytes"),
            Ok((limit, _)) => format!(
                "register {length} bytes, where `ulimit -l` allows {} KiB in all",
                limit / 1024
            ),
        };
        let library = self.0.library();
        // SAFETY: `self` keeps the domain alive, and `Domain::register` requires the memory to stay
        // mapped for as long as the region lives.
        let region = unsafe {
            let made =
                library.ibv_reg_mr(self.0.get(), address.cast(), length, access.bits() as c_int);
            self.own(&action, made, library.ibv_dereg_mr)?
        };
        // SAFETY: it is not null, and no other thread knows of it yet.
        let ibv_mr { lkey, rkey, .. } = unsafe { *region.get() };
        Ok(Box::new(Mr { region, lkey, rkey }))
    }

    fn address_handle(&self, to: &AddressVector) -> Result<Box<dyn Handle>> {
        let action = match to.grh {
            Some(grh) => format!("create an address handle for {}", grh.gid),
            None => format!("create an address handle for LID {} with no GRH", to.lid),
        };
        let library = self.0.library();
        // SAFETY: `self` keeps the domain alive, and the attributes are only read during the call.
        let handle = unsafe {
            let made = library.ibv_create_ah(self.0.get(), &mut vector_to(to));
            self.own(&action, made, library.ibv_destroy_ah)?
        };
        Ok(Box::new(handle))
    }

    fn queue_pair(&self, parts: PairParts<'_>) -> Result<Box<dyn Pair>> {
        Ok(Box::new(Qp::create(self, parts)?))
    }

    fn shared_queue(&self, capacity: SharedCapacity) -> Result<Box<dyn SharedQueue>> {
        Ok(Box::new(Srq::create(self, capacity)?))
    }

    fn window(&self, kind: WindowKind) -> Result<Box<dyn Window>> {
        let table = self.0.adapter.operations();
        let (allocate, free) = operation(table.alloc_mw.zip(table.dealloc_mw), "memory windows")?;
        let kind = match kind {
            WindowKind::Type1 => IBV_MW_TYPE_1,
            _ => IBV_MW_TYPE_2,
        };
        let action = "allocate a memory window";
        // SAFETY: `self` keeps the domain alive, and both functions are its own driver's.
        let window = unsafe { self.own(action, allocate(self.0.get(), kind), free) }?;
        Ok(Box::new(Mw {
            // SAFETY: it is not null, and no other thread knows of it yet.
            first_key: unsafe { (*window.get()).rkey },
            window,
            binding: Mutex::default(),
        }))
    }
}

struct Mr {
    region: Owned<ibv_mr>,
    lkey: u32,
    rkey: u32,
}

impl Region for Mr {
    fn keys(&self) -> (u32, u32) {
        (self.lkey, self.rkey)
    }

    fn token(&self) -> Token {
        self.region.get().expose_provenance()
    }

    fn deregister(&mut self) -> Result<()> {
        self.region.destroy("deregister memory")
    }
}

impl Handle for Owned<ibv_ah> {
    fn token(&self) -> Token {
        self.get().expose_provenance()
    }
}

pub struct Mw {
    pub window: Owned<ibv_mw>,
    /// Guards `rkey`, which a binding changes.
    pub binding: Mutex<()>,
    first_key: u32,
}

impl Window for Mw {
    fn first_key(&self) -> u32 {
        self.first_key
    }

    /// The library leaves that to its caller, and some drivers name the window by it.
    fn set_key(&self, key: u32) {
        let _alone = lock(&self.binding);
        // SAFETY: `self` keeps the window alive, and `binding` keeps other users of `rkey` away.
        unsafe { (*self.window.get()).rkey = key };
    }

    fn token(&self) -> Token {
        self.window.get().expose_provenance()
    }
}
