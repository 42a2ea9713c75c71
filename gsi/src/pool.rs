//! Pools of datagrams, for programs that keep many without allocating for each.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};

use madrigal_device::{Datagram, lock};

/// The most datagrams in one pool: 7 GiB of them.
const MAX_TOTAL: usize = 1 << 24;

/// Why a pool could not be made or grown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PoolError {
    /// The pool was made with a fixed size.
    #[error("a fixed pool cannot grow")]
    Fixed,
    /// The pool would pass its limit, which is at most 2^24 datagrams.
    #[error("the pool may hold only {0} datagrams")]
    TooLarge(usize),
}

/// Datagrams to borrow. Clones share the pool, and it lives until all are back.
#[derive(Clone, derive_more::Debug)]
#[debug("Pool({} of {} available)", self.available(), self.total())]
pub struct Pool(Arc<Mutex<Store>>);

struct Store {
    #[expect(clippy::vec_box, reason = "a datagram is lent without being moved")]
    free: Vec<Box<Datagram>>,
    total: usize,
    /// `None` for a fixed pool.
    limit: Option<usize>,
}

impl Store {
    fn add(&mut self, count: usize, limit: usize) -> Result<(), PoolError> {
        let total = self.total.checked_add(count).filter(|it| *it <= limit);
        self.total = total.ok_or(PoolError::TooLarge(limit))?;
        // Room for all, so that putting one back never allocates.
        self.free.reserve(self.total - self.free.len());
        self.free.extend((0..count).map(|_| Box::default()));
        Ok(())
    }
}

impl Pool {
    /// A pool of exactly `count` datagrams.
    ///
    /// # Errors
    /// If that is more than 2^24.
    pub fn fixed(count: usize) -> Result<Pool, PoolError> {
        Pool::new(count, None)
    }

    /// A pool of `count` datagrams that grows, when it runs out or is told to, up to `limit`.
    ///
    /// # Errors
    /// If `count` is above `limit`, or above 2^24.
    pub fn growable(count: usize, limit: usize) -> Result<Pool, PoolError> {
        Pool::new(count, Some(limit.min(MAX_TOTAL)))
    }

    fn new(count: usize, limit: Option<usize>) -> Result<Pool, PoolError> {
        let mut store = Store {
            free: Vec::new(),
            total: 0,
            limit,
        };
        store.add(count, limit.unwrap_or(MAX_TOTAL))?;
        Ok(Pool(Arc::new(Mutex::new(store))))
    }

    /// Borrows a zeroed datagram. `None` if all are out and the pool cannot grow.
    pub fn get(&self) -> Option<Pooled> {
        let mut store = lock(&self.0);
        if let (true, Some(limit)) = (store.free.is_empty(), store.limit) {
            store.add(1, limit).ok()?;
        }
        let mut datagram = store.free.pop()?;
        *datagram = Datagram::default();
        Some(Pooled {
            datagram: Some(datagram),
            pool: self.clone(),
        })
    }

    /// Adds `count` datagrams to a growable pool.
    ///
    /// # Errors
    /// If the pool is fixed, or would pass its limit.
    pub fn grow(&self, count: usize) -> Result<(), PoolError> {
        let mut store = lock(&self.0);
        let limit = store.limit.ok_or(PoolError::Fixed)?;
        store.add(count, limit)
    }

    /// How many datagrams are in the pool now.
    pub fn available(&self) -> usize {
        lock(&self.0).free.len()
    }

    /// How many it has, in it and out.
    pub fn total(&self) -> usize {
        lock(&self.0).total
    }
}

/// A borrowed datagram. Dropping it, on any thread, puts it back into its own pool.
#[derive(Debug)]
pub struct Pooled {
    datagram: Option<Box<Datagram>>,
    pool: Pool,
}

impl Deref for Pooled {
    type Target = Datagram;

    fn deref(&self) -> &Datagram {
        self.datagram.as_ref().expect("only `drop` takes it")
    }
}

impl DerefMut for Pooled {
    fn deref_mut(&mut self) -> &mut Datagram {
        self.datagram.as_mut().expect("only `drop` takes it")
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        lock(&self.pool.0).free.extend(self.datagram.take());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fixed_pool_runs_out_and_refuses_to_grow() {
        let pool = Pool::fixed(1).unwrap();
        let mut only = pool.get().unwrap();
        only.mad.set_tid(7);
        assert!(pool.get().is_none());
        assert_eq!(pool.grow(1), Err(PoolError::Fixed));
        drop(only);
        assert_eq!(pool.get().unwrap().mad.tid(), 0);
    }

    #[test]
    fn a_growable_pool_grows_to_its_limit() {
        let pool = Pool::growable(0, 3).unwrap();
        pool.grow(1).unwrap();
        let out: Vec<_> = std::iter::from_fn(|| pool.get()).collect();
        assert_eq!((out.len(), pool.available(), pool.total()), (3, 0, 3));
        assert_eq!(pool.grow(1), Err(PoolError::TooLarge(3)));
    }

    #[test]
    fn each_datagram_of_a_mixed_list_returns_once_to_its_own_pool() {
        let pools = [Pool::fixed(2).unwrap(), Pool::fixed(1).unwrap()];
        let mixed = [pools[0].get(), pools[1].get(), pools[0].get()];
        std::thread::spawn(|| drop(mixed)).join().unwrap();
        assert_eq!(pools.map(|pool| pool.available()), [2, 1]);
    }

    #[test]
    fn pool_sizes_cannot_overflow() {
        assert_eq!(
            Pool::fixed(usize::MAX).err(),
            Some(PoolError::TooLarge(MAX_TOTAL))
        );
        let pool = Pool::growable(1, usize::MAX).unwrap();
        assert_eq!(pool.grow(usize::MAX), Err(PoolError::TooLarge(MAX_TOTAL)));
        assert_eq!(pool.total(), 1);
    }

    #[test]
    #[ignore = "takes 7 GiB"]
    fn the_largest_pool_can_be_made() {
        let pool = Pool::growable(16_777_216, usize::MAX).unwrap();
        assert_eq!(pool.available(), 16_777_216);
        assert_eq!(pool.grow(1), Err(PoolError::TooLarge(16_777_216)));
    }
}
