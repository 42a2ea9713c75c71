//! Pools of elements.

#![forbid(unsafe_code)]

use std::ptr;

use super::abi::{Dgrm, Status};
use super::element::Shape;
use super::store::{Origin, Pool, Store};
use crate::boundary::new_handle;

/// The most memory in one pool.
const MAX_BYTES: u64 = 4 << 30;

impl Store {
    pub fn create_pool(
        &mut self,
        shape: Shape,
        count: u32,
        can_grow: bool,
    ) -> Result<usize, Status> {
        let handle = new_handle();
        let mut pool = Pool {
            shape,
            can_grow,
            free: Vec::new(),
            total: 0,
        };
        self.fill(handle, &mut pool, count)?;
        self.pools.insert(handle, pool);
        Ok(handle)
    }

    /// Adds all `count` elements, or none.
    fn fill(&mut self, handle: usize, pool: &mut Pool, count: u32) -> Result<(), Status> {
        let most = MAX_BYTES / pool.shape.bytes() as u64;
        let total = pool.total.checked_add(count);
        let total = total.filter(|total| u64::from(*total).max(1) <= most);
        let total = total.ok_or(Status::INSUFFICIENT_RESOURCES)?;
        let before = pool.free.len();
        // Room for all, so that a put never allocates.
        pool.free.reserve(total as usize - before);
        for _ in 0..count {
            let Some(index) = self.add(&pool.shape, Origin::Pool(handle)) else {
                pool.free
                    .drain(before..)
                    .for_each(|index| self.remove(index));
                return Err(Status::INSUFFICIENT_RESOURCES);
            };
            pool.free.push(index);
        }
        pool.total = total;
        Ok(())
    }

    pub fn grow_pool(&mut self, handle: usize, count: u32) -> Result<(), Status> {
        let pool = self.pools.remove(&handle);
        let mut pool = pool.ok_or(Status::INVALID_PARAMETER)?;
        let result = if pool.can_grow {
            self.fill(handle, &mut pool, count)
        } else {
            Err(Status::INVALID_PARAMETER)
        };
        self.pools.insert(handle, pool);
        result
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
        match (pool.free.len() == pool.total as usize, pool.can_grow) {
            (false, true) => return Err(Status::INVALID_STATE),
            (false, false) => return Err(Status::INVALID_PARAMETER),
            (true, _) => {}
        }
        for index in std::mem::take(&mut pool.free) {
            self.remove(index);
        }
        self.pools.remove(&handle);
        self.tidy();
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
            (list, count) = (slot.element.pointer(), count + 1);
        }
        match count {
            0 => Err(Status::INSUFFICIENT_RESOURCES),
            _ => Ok((list, count)),
        }
    }
}
