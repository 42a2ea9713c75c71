//! Pools of MADs.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use madrigal::{Pool, Pooled};

use super::mad::mdg_mad;
use super::result::mdg_result::{MDG_ERROR_EXHAUSTED, MDG_ERROR_HANDLE, MDG_ERROR_STATE};
use super::{Failure, Handle, Lookup, call, create, give, handle, invalid, mdg_result};
use crate::boundary::{Out, lock};

/// MADs to borrow, for a program that keeps many without allocating for each.
pub struct mdg_pool;
handle!(mdg_pool => Arc<PoolState>);

pub struct PoolState {
    pool: Pool,
    /// What is out, by address. `None` once the pool is freed.
    loans: Mutex<Option<HashMap<usize, Pooled>>>,
}

/// Makes a pool of `count` MADs. It grows, when it runs out or is told to, up to `limit`; with
/// a `limit` of 0 it is fixed. No pool holds more than 2^24.
///
/// Ownership: free `*pool`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_pool_new(count: usize, limit: usize, pool: Out<*mut mdg_pool>) -> mdg_result {
    create(pool, "pool", || {
        let pool = match limit {
            0 => Pool::fixed(count)?,
            _ if count > limit => return Err(invalid("`count` is above `limit`")),
            _ => Pool::growable(count, limit)?,
        };
        let loans = Mutex::new(Some(HashMap::default()));
        Ok(Arc::new(PoolState { pool, loans }))
    })
}

/// Frees a pool. While MADs are out it is MDG_ERROR_STATE, and nothing is freed.
///
/// Ownership: ends the handle. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_pool_free(pool: *mut mdg_pool) -> mdg_result {
    call(|| {
        let Some(state) = pool.optional()? else {
            return Ok(());
        };
        let mut loans = lock(&state.loans);
        if let out @ 1.. = loans.as_ref().ok_or_else(mdg_pool::refusal)?.len() {
            let message = format!("{out} of the pool's MADs are out");
            return Err(Failure::new(MDG_ERROR_STATE, message));
        }
        *loans = None;
        mdg_pool::table().remove(pool);
        Ok(())
    })
}

/// Borrows a zeroed MAD. MDG_ERROR_EXHAUSTED if all are out and the pool cannot grow.
///
/// Ownership: put `*mad` back. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_pool_get(pool: *mut mdg_pool, mad: Out<*mut mdg_mad>) -> mdg_result {
    give(mad, "mad", || {
        let state = pool.get()?;
        let mut loans = lock(&state.loans);
        let loans = loans.as_mut().ok_or_else(mdg_pool::refusal)?;
        let empty = || Failure::new(MDG_ERROR_EXHAUSTED, "all of the pool's MADs are out");
        let loan = state.pool.get().ok_or_else(empty)?;
        let loan = loans.entry((&raw const loan.mad).addr()).or_insert(loan);
        Ok(mdg_mad::of_mut(&mut loan.mad))
    })
}

/// Puts a MAD back. MDG_ERROR_HANDLE unless it is out of this pool.
///
/// Ownership: the MAD is the pool's again. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_pool_put(pool: *mut mdg_pool, mad: *mut mdg_mad) -> mdg_result {
    call(|| {
        let state = pool.get()?;
        let mut loans = lock(&state.loans);
        let loan = loans.as_mut().and_then(|loans| loans.remove(&mad.addr()));
        let foreign = || Failure::new(MDG_ERROR_HANDLE, "the MAD is not out of this pool");
        loan.map(drop).ok_or_else(foreign)
    })
}

/// Adds `count` MADs. MDG_ERROR_STATE if the pool is fixed.
///
/// Ownership: they are the pool's. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_pool_grow(pool: *mut mdg_pool, count: usize) -> mdg_result {
    call(|| Ok(pool.get()?.pool.grow(count)?))
}

/// How many MADs are in the pool now, and how many it has in all.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_pool_count(
    pool: *mut mdg_pool,
    available: Out<usize>,
    total: Out<usize>,
) -> mdg_result {
    call(|| {
        let (available, total) = (available.get("available")?, total.get("total")?);
        let state = pool.get()?;
        available.write(state.pool.available());
        total.write(state.pool.total());
        Ok(())
    })
}
