//! Pools of elements.

#![forbid(unsafe_code)]

use std::ptr;

use super::abi::{Dgrm, Status};
use super::element::Element;
use super::store::{Origin, Pool, Store};
use crate::boundary::new_handle;

/// The most memory in one pool.
const MAX_BYTES: u64 = 4 << 30;

impl Pool {
    /// Allocates all of `count` more elements, or none.
    fn allocate(&mut self, count: u32) -> Result<Vec<Element>, Status> {
        let most = MAX_BYTES / self.shape.bytes() as u64;
        let total = self.total.checked_add(count);
        let total = total.filter(|total| u64::from(*total).max(1) <= most);
        let total = total.ok_or(Status::INSUFFICIENT_RESOURCES)?;
        let elements: Option<_> = (0..count).map(|_| Element::new(&self.shape)).collect();
        let elements = elements.ok_or(Status::INSUFFICIENT_RESOURCES)?;
        // Room for all, so that a put never allocates.
        self.free.reserve(total as usize - self.free.len());
        self.total = total;
        Ok(elements)
    }
}

impl Store {
    pub fn create_pool(&mut self, mut pool: Pool, count: u32) -> Result<usize, Status> {
        let (handle, elements) = (new_handle(), pool.allocate(count)?);
        self.pools.insert(handle, pool);
        self.add_to_pool(handle, elements);
        Ok(handle)
    }

    pub fn grow_pool(&mut self, handle: usize, count: u32) -> Result<(), Status> {
        let pool = self.pools.get_mut(&handle).filter(|pool| pool.can_grow);
        let elements = pool.ok_or(Status::INVALID_PARAMETER)?.allocate(count)?;
        self.add_to_pool(handle, elements);
        Ok(())
    }

    fn add_to_pool(&mut self, handle: usize, elements: Vec<Element>) {
        for element in elements {
            let index = self.add(element, Origin::Pool(handle));
            self.release(index);
        }
    }

    pub fn grow_pool_as_needed(&mut self, handle: usize, low_water: u32, most: u32, step: u32) {
        if let Some(pool) = self.pools.get(&handle)
            && pool.free.len() < low_water as usize
            && pool.total < most
        {
            // The caller learns of a failure when the pool runs out.
            let _ = self.grow_pool(handle, step.min(most - pool.total));
        }
    }

    pub fn destroy_pool(&mut self, handle: usize) -> Result<(), Status> {
        let pool = self.pools.get_mut(&handle);
        let pool = pool.ok_or(Status::INVALID_PARAMETER)?;
        if pool.free.len() != pool.total as usize {
            let of_growable = pool.can_grow.then_some(Status::INVALID_STATE);
            return Err(of_growable.unwrap_or(Status::INVALID_PARAMETER));
        }
        for index in std::mem::take(&mut pool.free) {
            self.remove(index);
        }
        self.pools.remove(&handle);
        self.free_unused();
        Ok(())
    }

    /// A list of 1 to `wanted` elements, and its length.
    #[inline]
    pub fn get(&mut self, handle: usize, wanted: u32) -> Result<(*mut Dgrm, u32), Status> {
        let pool = self.pools.get_mut(&handle).filter(|_| wanted != 0);
        let free = &mut pool.ok_or(Status::INVALID_PARAMETER)?.free;
        let (mut list, mut count) = (ptr::null_mut(), 0);
        while count < wanted
            && let Some(index) = free.pop()
        {
            let slot = &mut self.slots[index];
            slot.mark_held(list);
            list = slot.element.pointer();
            count += 1;
        }
        match count {
            0 => Err(Status::INSUFFICIENT_RESOURCES),
            _ => Ok((list, count)),
        }
    }
}
